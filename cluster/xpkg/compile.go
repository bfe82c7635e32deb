package xpkg

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const mainPackage = "./cmd/provider"

// compile returns the provider's binary and the licences of what it links.
func (p Provider) compile(ctx context.Context) ([]file, error) {
	dir, err := os.MkdirTemp("", "xpkg")
	if err != nil {
		return nil, fmt.Errorf("cannot make a folder to compile in: %w", err)
	}
	defer os.RemoveAll(dir)
	out := filepath.Join(dir, "provider")
	if _, err := p.runGo(ctx, "build", "-trimpath", "-gcflags=all=-dwarf=false", "-buildvcs=false", "-ldflags=-s -w -X main.version="+p.Version, "-o", out, mainPackage); err != nil {
		return nil, fmt.Errorf("cannot compile the provider: %w", err)
	}
	binary, err := os.ReadFile(out)
	if err != nil {
		return nil, fmt.Errorf("cannot read the compiled provider: %w", err)
	}
	notices, err := p.linkedLicenses(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot collect the provider's licences: %w", err)
	}
	return append(notices, file{providerPath, executable, binary}), nil
}

func (p Provider) linkedLicenses(ctx context.Context) ([]file, error) {
	// Each line has a package's folder, the top of its module, and their place under /licenses.
	packages, err := p.runGo(ctx, "list", "-deps", "-f", "{{if .Standard}}{{.Dir}}\t{{.Root}}\tgo"+
		"{{else if not .Module.Main}}{{.Dir}}\t{{with .Module}}{{.Dir}}\tmodules/{{.Path}}@{{.Version}}{{end}}{{end}}", mainPackage)
	if err != nil {
		return nil, err
	}
	files, seen := []file{notice("", "SOURCE", []byte(modulesSource))}, map[string]bool{}
	for line := range strings.Lines(packages) {
		dir, module, _ := strings.Cut(strings.TrimSpace(line), "\t")
		root, subject, _ := strings.Cut(module, "\t")
		if !seen[subject] {
			found, err := licenses(root, subject)
			if err != nil {
				return nil, err
			}
			files, seen[subject] = append(files, found...), true
		}
		found, err := nestedLicenses(root, dir, subject)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

func (p Provider) runGo(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = p.Root
	// The caller's own settings for Go must not change the binary.
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+p.Arch,
		"GOAMD64=v1", "GOARM64=v8.0", "GOFLAGS=-mod=readonly", "GOWORK=off")
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, &stderr)
	}
	return string(out), nil
}
