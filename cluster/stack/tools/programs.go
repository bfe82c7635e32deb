package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Program is one that conda-forge lacks. It is built from a module of its
// own under modules/, so that it does not move the product's versions.
type Program struct{ Name, Module, Package string }

// The programs.
var (
	Crossplane = Program{"crossplane", "github.com/crossplane/crossplane/v2", "/cmd/crossplane"}
	Templating = Program{"function", "github.com/crossplane-contrib/function-go-templating", ""}
)

// Build returns the program's binary. The first build takes minutes, and Go
// skips later ones.
func (p Program) Build(ctx context.Context) (string, error) {
	home, err := folder()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(home, "go", p.Name)
	// Crossplane's RBAC manager has no flag to keep it off port 8080.
	_, err = p.goCommand(ctx, "build", "-gcflags=all=-dwarf=false -l", "-buildvcs=false", "-o", binary,
		"-ldflags=-s -w -X sigs.k8s.io/controller-runtime/pkg/metrics/server.DefaultBindAddress=0"+p.versionFlag(ctx), p.Module+p.Package)
	return binary, err
}

// versionFlag tells Crossplane its version, which it checks packages against.
func (p Program) versionFlag(ctx context.Context) string {
	version, _ := p.goCommand(ctx, "list", "-m", "-f", "{{.Version}}", p.Module) // The build reports what is wrong.
	return " -X github.com/crossplane/crossplane-runtime/v2/pkg/version.version=" + version
}

// Source is the folder of the program's module, once it is built.
func (p Program) Source(ctx context.Context) (string, error) {
	return p.goCommand(ctx, "list", "-m", "-f", "{{.Dir}}", p.Module)
}

func (p Program) goCommand(ctx context.Context, args ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stderr = filepath.Join(root, "cluster", "stack", "tools", "modules", p.Name), &complaints
	// These need a newer Go than the product. GOGC makes its compiler faster.
	cmd.Env = append(os.Environ(), "GOTOOLCHAIN=auto", "GOGC=400")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s of %s: %w\n%s", args[0], p.Name, err, &complaints)
	}
	return strings.TrimSpace(string(out)), nil
}
