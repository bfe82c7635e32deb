package xpkg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Write saves an image as an .xpkg file. A failure leaves an older file as it was.
func Write(path string, img v1.Image) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return fmt.Errorf("cannot write package %s: %w", path, err)
	}
	partial := path + ".partial"
	defer os.Remove(partial)
	if err := tarball.WriteToFile(partial, nil, img); err != nil {
		return fmt.Errorf("cannot write package %s: %w", path, err)
	}
	return os.Rename(partial, path)
}

// Read opens an .xpkg file, which must stay in place while the image is used.
func Read(path string) (v1.Image, error) {
	img, err := tarball.ImageFromPath(path, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot read package %s: %w", path, err)
	}
	config, configErr := img.ConfigFile()
	layers, layersErr := img.Layers()
	if err := errors.Join(configErr, layersErr); err != nil {
		return nil, fmt.Errorf("cannot read package %s: %w", path, err)
	}
	return annotated(config, layers)
}

// Push sends an image to a registry, with the login that Docker or Podman has for it.
func Push(ctx context.Context, img v1.Image, reference string) error {
	// A forgotten host must not publish the image on the default registry.
	ref, err := name.ParseReference(reference, name.StrictValidation)
	if err != nil {
		return fmt.Errorf("want a reference like registry.example.com/org/name:v1.0.0: %w", err)
	}
	if err := remote.Write(ref, img, remoteOptions(ctx)...); err != nil {
		return fmt.Errorf("cannot push %s: %w", reference, err)
	}
	return nil
}

func remoteOptions(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
}
