package xpkg

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// A base is what the provider's image takes from the image below it. The zero
// value is no image.
type base struct {
	layers []v1.Layer
	env    []string
	files  tree
}

func pullBase(ctx context.Context, reference, arch string) (base, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return base{}, err
	}
	img, err := remote.Image(ref, append(remoteOptions(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))...)
	if err != nil {
		return base{}, err
	}
	config, err := img.ConfigFile()
	if err != nil {
		return base{}, err
	}
	// The platform above only chooses from an index.
	if config.OS != "linux" || config.Architecture != arch {
		return base{}, fmt.Errorf("it is for %s/%s, not linux/%s", config.OS, config.Architecture, arch)
	}
	layers, err := img.Layers()
	if err != nil {
		return base{}, err
	}
	for i, l := range layers {
		if layers[i], err = gzipped(l); err != nil {
			return base{}, err
		}
	}
	files, err := list(img)
	return base{layers, config.Config.Env, files}, err
}

// gzipped compresses a layer again unless Docker's media type is true of it.
func gzipped(l v1.Layer) (v1.Layer, error) {
	kind, err := l.MediaType()
	if err != nil || kind == types.DockerLayer || kind == types.OCILayer {
		return l, err
	}
	return tarball.LayerFromOpener(l.Uncompressed, tarball.WithCompressedCaching)
}

// A tree has the entries of an image by absolute path.
type tree map[string]*tar.Header

func list(img v1.Image) (tree, error) {
	flat := mutate.Extract(img)
	defer flat.Close()
	files := tree{}
	for r := tar.NewReader(flat); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			// A failed download ends the archive early, and only then reports its error.
			_, err = io.Copy(io.Discard, flat)
			return files, err
		}
		if err != nil {
			return nil, err
		}
		files[path.Clean("/"+h.Name)] = h
	}
}

// maxLinks is as many links as Linux follows in one path.
const maxLinks = 40

// resolve follows the symbolic links in an absolute path.
func (t tree) resolve(name string) string {
	done, todo := "/", strings.Split(name, "/")
	for links := 0; len(todo) > 0; {
		next := path.Join(done, todo[0])
		todo = todo[1:]
		h := t[next]
		if h == nil || h.Typeflag != tar.TypeSymlink || links == maxLinks {
			done = next
			continue
		}
		links++
		if path.IsAbs(h.Linkname) {
			done = "/"
		}
		todo = append(strings.Split(h.Linkname, "/"), todo...)
	}
	return done
}

func (t tree) has(name string) bool { return t[t.resolve(name)] != nil }
