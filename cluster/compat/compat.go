// Package compat keeps two promises: what was written against a release keeps
// working, and what a release stored opens in every later one.
//
// Each folder of testdata describes one release. The command in record writes
// it, and this package's tests compare the checkout with every such folder.
package compat

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// The files of a Release.
const (
	crdsFile     = "crds.json.gz"
	commandsFile = "commands.txt.gz"
	goAPIFile    = "api.go.gz"
)

// A Release is the folder that describes one.
type Release string

// A Build is a source tree, and the programs that were built from it.
type Build struct {
	Source, Provider, CLI string
}

// RecordInterfaces saves the CRDs, commands and Go names of a build.
func (r Release) RecordInterfaces(ctx context.Context, b Build) error {
	crds, err := encodeCRDs(b.Source)
	if err != nil {
		return err
	}
	commands, err := describeCommands(ctx, b)
	if err != nil {
		return err
	}
	module, err := loadModule(ctx, b.Source)
	if err != nil {
		return err
	}
	return errors.Join(r.Write(crdsFile, crds), r.Write(commandsFile, commands), r.Write(goAPIFile, module.outline()))
}

// Write packs text into one of the release's files.
func (r Release) Write(name, text string) error {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	if err := errors.Join(err, w.Close(), os.MkdirAll(string(r), 0o755)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(string(r), name), packed.Bytes(), 0o644)
}

// Read unpacks one of the release's files.
func (r Release) Read(name string) (string, error) {
	packed, err := os.ReadFile(filepath.Join(string(r), name))
	if err != nil {
		return "", err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return "", fmt.Errorf("cannot unpack %s: %w", name, err)
	}
	text, err := io.ReadAll(unpacked)
	return string(text), err
}

// output runs a program. If it fails, the error has its complaints.
func output(cmd *exec.Cmd) (string, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("cannot run %s: %w\n%s", filepath.Base(cmd.Path), err, &complaints)
	}
	return string(out), nil
}

// Compile builds those of the programs that b lacks into a folder.
func (b *Build) Compile(ctx context.Context, folder string) error {
	for name, binary := range map[string]*string{"provider": &b.Provider, "kubectl-xpg": &b.CLI} {
		if *binary != "" {
			continue
		}
		*binary = filepath.Join(folder, name)
		cmd := exec.CommandContext(ctx, "go", "build", "-o", *binary, "./cmd/"+name)
		cmd.Dir = b.Source
		if _, err := output(cmd); err != nil {
			return err
		}
	}
	return nil
}
