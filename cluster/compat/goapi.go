package compat

import (
	"context"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
)

// publicFolders hold the packages that other programs may import.
var publicFolders = []string{"./apis/...", "./config/...", "./pkg/..."}

// A module is the compiled form of a source tree's public packages.
type module struct {
	path     string
	public   []*types.Package
	importer types.Importer
}

func loadModule(ctx context.Context, source string) (*module, error) {
	cmd := exec.CommandContext(ctx, "go", append([]string{"list", "-export", "-deps", "-json=ImportPath,Export,DepOnly,Module"}, publicFolders...)...)
	cmd.Dir = source
	out, err := output(cmd)
	if err != nil {
		return nil, err
	}
	compiled := map[string]string{}
	m := &module{importer: importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })}
	for d := json.NewDecoder(strings.NewReader(out)); d.More(); {
		var listed struct {
			ImportPath, Export string
			DepOnly            bool
			Module             struct{ Path string }
		}
		if err := d.Decode(&listed); err != nil {
			return nil, fmt.Errorf("cannot read the list of packages: %w", err)
		}
		if compiled[listed.ImportPath] = listed.Export; listed.DepOnly || isInternal(listed.ImportPath) || listed.Export == "" {
			continue
		}
		pkg, err := m.importer.Import(listed.ImportPath)
		if err != nil {
			return nil, err
		}
		m.path, m.public = listed.Module.Path, append(m.public, pkg)
	}
	return m, nil
}

func isInternal(path string) bool { return slices.Contains(strings.Split(path, "/"), "internal") }

// goBreaks compares a release's outline with the module's. Both are checked
// against today's dependencies, as those are what an upgraded program gets.
func (m *module) goBreaks(released string) ([]string, error) {
	was, err := m.check(released)
	if err != nil {
		return nil, fmt.Errorf("the release's Go names do not fit today's dependencies: %w", err)
	}
	now, err := m.check(m.outline())
	if err != nil {
		return nil, fmt.Errorf("cannot outline today's Go names: %w", err)
	}
	var found []string
	for _, change := range apidiff.Changes(was, now).Changes {
		if !change.Compatible {
			found = append(found, change.Message)
		}
	}
	return found, nil
}

func (m *module) check(outline string) (*types.Package, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "api.go", outline, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	config := types.Config{Importer: m.importer, IgnoreFuncBodies: true}
	return config.Check("api", positions, []*ast.File{file}, nil)
}
