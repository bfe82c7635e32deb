package xpkg

import (
	"archive/tar"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/compression"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func pushBase(t *testing.T, reference, arch string, l v1.Layer) string {
	t.Helper()
	img := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, Config: v1.Config{
		User: "root", Cmd: []string{"sh"}, Env: []string{"PATH=/bin", "LEADER_ELECTION=false"},
	}}))(t)
	check(t, Push(t.Context(), must(mutate.AppendLayers(img, l))(t), reference))
	return reference
}

func TestABaseImageKeepsItsShellLinksAndLoader(t *testing.T) {
	host := startRegistry(t)
	common := []*tar.Header{
		{Name: "bin/sh", Mode: 0o755},
		{Name: "lib64", Typeflag: tar.TypeSymlink, Linkname: "usr/lib64"},
		{Name: "usr/lib64/", Typeflag: tar.TypeDir, Mode: 0o755},
	}
	for name, c := range map[string]struct {
		layer     v1.Layer
		ourLoader bool
	}{
		"WithALoader": {layer: layerOf(t, append([]*tar.Header{
			{Name: "usr/lib64/ld-linux-x86-64.so.2", Typeflag: tar.TypeSymlink, Linkname: "/usr/lib/ld.so"},
			{Name: "usr/lib/ld.so", Mode: 0o755},
		}, common...), tarball.WithMediaType(types.OCILayer))},
		"WithoutOneAndInZstd": {
			layer:     layerOf(t, common, tarball.WithCompression(compression.ZStd), tarball.WithMediaType(types.OCILayerZStd)),
			ourLoader: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := smallProvider(t)
			p.BaseImage = pushBase(t, host+"/base:"+name, "amd64", c.layer)
			img := roundTrip(t, must(p.Build(t.Context()))(t), host+"/provider:"+name)
			annotatedYAML(t, img)

			files := unpack(t, img)
			if files["/bin/sh"].Mode != 0o755 || files["/lib64"].Typeflag != tar.TypeSymlink {
				t.Error("the base image's shell or its link /lib64 is gone")
			}
			for _, path := range []string{"/usr/lib64/ld-linux-x86-64.so.2", "/licenses/glibc/COPYING.LIB"} {
				if got := len(files[path].data) > 0; got != c.ourLoader {
					t.Errorf("has our %s: %t, want %t", path, got, c.ourLoader)
				}
			}
			config := must(img.ConfigFile())(t).Config
			config.Labels = nil
			want := v1.Config{
				User: "2000:2000", Entrypoint: []string{providerPath},
				Env: []string{"PATH=/bin", "TERRAFORM_PROVIDER_PATH=" + pluginPath, "LEADER_ELECTION=true"},
			}
			if diff := cmp.Diff(want, config); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestABaseImageForAnotherArchitectureIsRefused(t *testing.T) {
	p := smallProvider(t)
	p.BaseImage = pushBase(t, startRegistry(t)+"/base:v1", "arm64", layerOf(t, nil))
	if _, err := p.Build(t.Context()); err == nil || !strings.Contains(err.Error(), "linux/arm64, not linux/amd64") {
		t.Errorf("got %v", err)
	}
}
