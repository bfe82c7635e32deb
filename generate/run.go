package generate

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/crossplane/upjet/v2/pkg/pipeline"
	"github.com/crossplane/upjet/v2/pkg/types"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// Paths, from the top of the checkout.
const (
	SchemaFile = "config/schema.json"
	crdFolder  = "package/crds"
)

// OpenTofu is what reads the Terraform provider's schema.
type OpenTofu struct {
	// Binary is the path of tofu, and PluginDir a mirror that has the provider.
	Binary, PluginDir string
	// Module is the text of a module that requires the provider.
	Module string
}

// Run regenerates everything. The working directory must be the top of the checkout.
func Run(ctx context.Context, tofu OpenTofu) error {
	schema, err := tofu.readSchema(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the Terraform provider's schema: %w", err)
	}
	if err := os.WriteFile(SchemaFile, schema, 0o644); err != nil {
		return err
	}
	if err := clean(); err != nil {
		return err
	}
	if err := writeKinds(ctx, config.Kinds, schema); err != nil {
		return err
	}
	return writeReference()
}

// writeKinds writes the types, controllers and CRDs.
func writeKinds(ctx context.Context, kinds []*kind.Kind, schema []byte) error {
	if err := runUpjet(ctx, kinds, schema); err != nil {
		return err
	}
	if err := goTool(ctx, "controller-gen", "object", "crd", "paths=./apis/...", "output:crd:dir="+crdFolder); err != nil {
		return err
	}
	if err := goTool(ctx, "angryjet", "generate-methodsets", "./apis/..."); err != nil {
		return err
	}
	return finishCRDs(kinds)
}

func (tofu OpenTofu) readSchema(ctx context.Context) ([]byte, error) {
	dir, err := os.MkdirTemp("", "schema")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(tofu.Module), 0o600); err != nil {
		return nil, err
	}
	if _, err := output(ctx, tofu.Binary, "-chdir="+dir, "init", "-plugin-dir", tofu.PluginDir); err != nil {
		return nil, err
	}
	raw, err := output(ctx, tofu.Binary, "-chdir="+dir, "providers", "schema", "-json")
	if err != nil {
		return nil, err
	}
	var pretty bytes.Buffer
	err = json.Indent(&pretty, raw, "", "  ")
	return pretty.Bytes(), err
}

// clean removes generated files, so that those of a removed kind do not linger.
func clean() error {
	for _, dir := range []string{"apis", "internal/controller"} {
		err := filepath.WalkDir(dir, func(name string, d fs.DirEntry, err error) error {
			if err == nil && strings.HasPrefix(d.Name(), "zz_") {
				return os.Remove(name) //nolint:gosec // The tree is the developer's own checkout.
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return os.RemoveAll(crdFolder)
}

func runUpjet(ctx context.Context, kinds []*kind.Kind, schema []byte) error {
	// Upjet runs goimports from PATH.
	goimports, err := output(ctx, "go", "tool", "-n", "goimports")
	if err != nil {
		return err
	}
	if err := os.Setenv("PATH", filepath.Dir(string(goimports))+string(os.PathListSeparator)+os.Getenv("PATH")); err != nil {
		return err
	}
	for group, scope := range map[string]types.CRDScope{ClusterGroup: types.CRDScopeCluster, NamespacedGroup: types.CRDScopeNamespaced} {
		p, err := providerOf(kinds, schema, group)
		if err != nil {
			return err
		}
		apis, controllers := "apis/"+strings.ToLower(string(scope)), "internal/controller/"+strings.ToLower(string(scope))
		(&pipeline.PipelineRunner{
			Scope: scope, DirHack: "generate/templates",
			DirAPIs: apis, ModulePathAPIs: path.Join(module, apis),
			DirControllers: controllers, ModulePathControllers: path.Join(module, controllers),
		}).Run(p)
	}
	return nil
}

func goTool(ctx context.Context, args ...string) error {
	fmt.Println("Running", args[0])
	_, err := output(ctx, "go", append([]string{"tool"}, args...)...)
	return err
}

func output(ctx context.Context, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return out, nil
}
