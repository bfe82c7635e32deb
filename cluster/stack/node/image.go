package node

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

type image struct {
	v1.Config
	root string
}

// images holds one unpacked folder for each digest.
type images struct {
	dir string
	mu  sync.Mutex
}

// loopbackOnly also holds where a registry redirects.
var loopbackOnly = &http.Transport{DisableKeepAlives: true, DialContext: dial}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	if err := checkLoopback(address); err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func checkLoopback(address string) error {
	if host := (&url.URL{Host: address}).Hostname(); host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("the stand-in node reaches only loopback addresses, and %s is not one", address)
	}
	return nil
}

func (i *images) pull(ctx context.Context, reference string) (*image, error) {
	ref, err := name.ParseReference(reference, name.Insecure)
	if err != nil {
		return nil, err
	}
	if err := checkLoopback(ref.Context().RegistryStr()); err != nil {
		return nil, err
	}
	img, err := remote.Image(ref, remote.WithContext(ctx), remote.WithTransport(loopbackOnly),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
	if err != nil {
		return nil, err
	}
	digest, digestErr := img.Digest()
	file, configErr := img.ConfigFile()
	if err := errors.Join(digestErr, configErr); err != nil {
		return nil, err
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	root := filepath.Join(i.dir, digest.Hex)
	if _, err := os.Stat(root); err != nil {
		if err := unpack(img, root); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot unpack %s: %w", reference, err), os.RemoveAll(root))
		}
	}
	return &image{Config: file.Config, root: root}, nil
}

func unpack(img v1.Image, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	flat := mutate.Extract(img)
	defer flat.Close()
	for r := tar.NewReader(flat); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := unpackEntry(root, h, r); err != nil {
			return err
		}
	}
}

func unpackEntry(root *os.Root, h *tar.Header, content io.Reader) error {
	path := filepath.Join(".", h.Name) //nolint:gosec // os.Root keeps it inside.
	if err := root.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	switch h.Typeflag {
	case tar.TypeDir:
		return root.MkdirAll(path, 0o755)
	case tar.TypeLink:
		return root.Link(filepath.Join(".", h.Linkname), path) //nolint:gosec // As above.
	case tar.TypeSymlink:
		target := h.Linkname
		// Bubblewrap cannot mount below an absolute link, such as /var/run.
		if relative, err := filepath.Rel(filepath.Dir("/"+path), target); err == nil {
			target = relative
		}
		return root.Symlink(target, path)
	case tar.TypeReg:
		f, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE, h.FileInfo().Mode().Perm())
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close())
	}
	return nil
}
