package xpkg

import (
	"archive/zip"
	"bytes"
	"context"
	"debug/elf"
	_ "embed" // For the generated licences.
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

// pluginLicenses is committed, so that a build downloads none of those modules.
//
//go:embed plugin-licenses.txt
var pluginLicenses []byte

const regenerate = "go run ./cmd/xpkg plugin-licenses cluster/xpkg/plugin-licenses.txt"

const pluginLicensesHeader = `The licences and notices of the Go modules that terraform-provider-postgresql %s links.
Each text is given once, after the files that hold it.

Generated; do not edit. To make it anew: ` + regenerate + "\n"

// PluginLicenses downloads the modules that the pinned Terraform provider
// links, and returns their licences as one text.
func PluginLicenses(ctx context.Context) ([]byte, error) {
	prefix, err := tools.Image["amd64"].Install(ctx)
	if err != nil {
		return nil, err
	}
	program, err := readPlugin(prefix)
	if err != nil {
		return nil, err
	}
	modules, err := linkedModules(program)
	if err != nil {
		return nil, err
	}
	var files []file
	var failures []error
	for _, m := range modules {
		found, err := downloadLicenses(ctx, m)
		if err != nil {
			failures = append(failures, fmt.Errorf("cannot get the licence of %s@%s: %w", m.Path, m.Version, err))
		}
		files = append(files, found...)
	}
	return append(fmt.Appendf(nil, pluginLicensesHeader, tools.ProviderVersion), deduplicate(files)...), errors.Join(failures...)
}

// checkCovered fails unless the text has a licence of each module in the program.
func checkCovered(text, program []byte) error {
	modules, err := linkedModules(program)
	if err != nil {
		return err
	}
	for _, m := range modules {
		if !bytes.Contains(text, []byte("\n"+m.Path+"@"+m.Version+"/")) {
			return fmt.Errorf("no licence of %s@%s is on file; run %s", m.Path, m.Version, regenerate)
		}
	}
	return nil
}

// linkedModules does without debug/buildinfo, which does not take conda-forge's
// build for a Go program.
func linkedModules(program []byte) ([]*debug.Module, error) {
	const headerSize, markerSize = 32, 16
	f, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return nil, fmt.Errorf("cannot read the plugin: %w", err)
	}
	unreadable := errors.New("the plugin does not say which modules it links")
	section := f.Section(".go.buildinfo")
	if section == nil {
		return nil, unreadable
	}
	data, err := section.Data()
	if err != nil || len(data) < headerSize {
		return nil, errors.Join(unreadable, err)
	}
	// Two strings follow the header: Go's version, and the modules between markers.
	_, data = cutSized(data[headerSize:])
	if data, _ = cutSized(data); len(data) < 2*markerSize {
		return nil, unreadable
	}
	info, err := debug.ParseBuildInfo(string(data[markerSize : len(data)-markerSize]))
	if err != nil || len(info.Deps) == 0 {
		return nil, errors.Join(unreadable, err)
	}
	for i, m := range info.Deps {
		if m.Replace != nil {
			info.Deps[i] = m.Replace
		}
	}
	return info.Deps, nil
}

// cutSized splits off a string that starts with its length.
func cutSized(data []byte) (text, rest []byte) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data[n:])) {
		return nil, nil
	}
	return data[n:][:size], data[n:][size:]
}

func downloadLicenses(ctx context.Context, m *debug.Module) ([]file, error) {
	id := m.Path + "@" + m.Version
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", id)
	cmd.Dir = os.TempDir() // In the checkout, it could change go.sum.
	out, err := cmd.Output()
	var got struct{ Zip, Sum, Error string }
	if err = errors.Join(err, json.Unmarshal(out, &got)); err != nil {
		return nil, fmt.Errorf("go mod download: %w: %s", err, got.Error)
	}
	if got.Sum != m.Sum {
		return nil, fmt.Errorf("the download has the checksum %s, but the plugin was built from %s", got.Sum, m.Sum)
	}
	archive, err := zip.OpenReader(got.Zip)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	// The plugin does not name its packages, so the licences of all folders count.
	var files []file
	for _, f := range archive.File {
		if !isLicense(path.Base(f.Name)) || strings.Contains(f.Name, "/testdata/") {
			continue
		}
		text, err := fs.ReadFile(archive, f.Name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{path: f.Name, data: text})
	}
	if !slices.ContainsFunc(files, func(f file) bool { return path.Dir(f.path) == id }) {
		return nil, errors.New("it has no LICENSE or COPYING file")
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.path, b.path) })
	return files, nil
}

// deduplicate gives each text once, under the paths of the files that hold it.
func deduplicate(files []file) (out []byte) {
	var texts []string
	paths := map[string][]string{}
	for _, f := range files {
		text := strings.Trim(strings.ReplaceAll(string(f.data), "\r\n", "\n"), "\n")
		if paths[text] == nil {
			texts = append(texts, text)
		}
		paths[text] = append(paths[text], f.path)
	}
	rule := strings.Repeat("#", 80)
	for _, text := range texts {
		out = fmt.Appendf(out, "\n%s\n%s\n%[1]s\n\n%[3]s\n", rule, strings.Join(paths[text], "\n"), text)
	}
	return out
}
