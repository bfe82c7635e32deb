package xpkg

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// must takes a call's two results, and then the test to fail.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// smallProvider has the layout of this checkout, and compiles in a moment.
func smallProvider(t *testing.T) Provider {
	t.Helper()
	return Provider{Version: "v1.0.0", Root: folderWith(t, map[string]string{
		"go.mod":                  "module example.com/small\ngo 1.26\nrequire example.com/dep v1.0.0\nreplace example.com/dep => ./dep\n",
		"cmd/provider/main.go":    "package main\nimport _ \"example.com/dep\"\nvar version string\nfunc main() { println(version) }\n",
		"dep/go.mod":              "module example.com/dep\n",
		"dep/dep.go":              "package dep\n",
		"dep/LICENSE":             "Terms.\n",
		"package/crossplane.yaml": "kind: Provider\n",
		"package/crds/a.yaml":     "kind: CustomResourceDefinition\n",

		"package/webhookconfigurations/a.yaml": "kind: MutatingWebhookConfiguration\n",
	})}
}

// startRegistry returns the host of a registry on loopback.
func startRegistry(t *testing.T) string {
	t.Helper()
	t.Setenv("DOCKER_CONFIG", folderWith(t, map[string]string{"config.json": "{}"}))
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// layerOf holds entries that have no content.
func layerOf(t *testing.T, headers []*tar.Header, options ...tarball.LayerOption) v1.Layer {
	t.Helper()
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, h := range headers {
		check(t, w.WriteHeader(h))
	}
	check(t, w.Close())
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return must(tarball.LayerFromOpener(open, options...))(t)
}

type entry struct {
	tar.Header
	data []byte
}

func entries(t *testing.T, archive io.ReadCloser) map[string]entry {
	t.Helper()
	defer archive.Close()
	found := map[string]entry{}
	for r := tar.NewReader(archive); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return found
		}
		check(t, err)
		found[path.Clean("/"+h.Name)] = entry{*h, must(io.ReadAll(r))(t)}
	}
}

func unpack(t *testing.T, img v1.Image) map[string]entry {
	t.Helper()
	return entries(t, mutate.Extract(img))
}

// annotatedYAML finds package.yaml as Crossplane does.
func annotatedYAML(t *testing.T, img v1.Image) string {
	t.Helper()
	for _, l := range must(img.Manifest())(t).Layers {
		if l.Annotations["io.crossplane.xpkg"] != "base" {
			continue
		}
		files := entries(t, must(must(img.LayerByDigest(l.Digest))(t).Uncompressed())(t))
		if len(files) != 1 {
			t.Errorf("the annotated layer has %d entries, want only package.yaml", len(files))
		}
		return string(files["/package.yaml"].data)
	}
	t.Fatal("no layer is annotated")
	return ""
}
