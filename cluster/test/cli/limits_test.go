package cli

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

// memoryCap is in KiB of writable memory. Past it, the Go runtime ends the command with a trace.
const memoryCap = 400 << 10

// endless repeats a text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(e), len(p)/len(e)+1)), nil
}

func TestHugeInputIsRefusedUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	f := &harness.Fixture{Server: pgtest.Server{T: t}}
	aliases := "{kind: A, a: &a " + strings.Repeat("x", 190_000) + ", b: [" + strings.Repeat("*a, ", 5000) + "]}"
	printing := func(config, patches string) string {
		return fmt.Sprintf("#!/bin/sh\nif [ \"$1\" = --config ]; then cat %s; else cat %s >$KUBERNETES_PATCH_PATH; fi\n", config, patches)
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"aliases.yaml":           aliases,
		"role.yaml":              "{apiVersion: postgresql.m.crossplane.io/v1alpha1, kind: Role, metadata: {name: a}}",
		"blob.yaml":              fmt.Sprintf("{kind: ConfigMap, data: {resource.customizations: %q}}", aliases),
		"actions.yaml":           fmt.Sprintf("{kind: ConfigMap, data: {resource.customizations.actions.A: %q}}", aliases),
		"dense.json":             "[" + strings.Repeat("{},", 5e6) + "{}]",
		"nested.json":            strings.Repeat("[", 1e6),
		"startup.yaml":           "{binding: onStartup}",
		"good.yaml":              "{configVersion: v1, onStartup: 1}",
		"quoted.yaml":            fmt.Sprintf("{operation: Create, object: %q}", aliases),
		"filter.yaml":            "{operation: JQPatch, kind: A, name: a, jqFilter: '" + strings.Repeat("[", 1e6) + strings.Repeat("]", 1e6) + "'}",
		"config.sh":              printing("aliases.yaml", ""),
		"patch.sh":               printing("good.yaml", "aliases.yaml"),
		"quoted.sh":              printing("good.yaml", "quoted.yaml"),
		"filter.sh":              printing("good.yaml", "filter.yaml"),
		"t1/A/health_test.yaml":  aliases,
		"t2/A/health_test.yaml":  "tests: [{inputPath: ../../aliases.yaml}]",
		"t3/A/health_test.yaml":  "tests: [{inputPath: ../../endless.lua}]",
		"scripts/A/actions/none": "",
		"a.yaml":                 "{apiVersion: v1, kind: A, metadata: {name: a}}",
	} {
		f.Must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		f.Must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
	}
	for _, name := range []string{"endless.lua", "scripts/A/health.lua"} {
		f.Must(os.Symlink("/dev/zero", filepath.Join(dir, name)))
	}

	const expands, large = "aliases expand to more than the limit of 8 MiB", "larger than the limit of 64 MiB"
	for _, c := range []struct {
		args  string
		stdin io.Reader
		code  int
		want  string
	}{
		{args: "health -f aliases.yaml", code: 2, want: expands},
		{args: "health -f /dev/zero", code: 2, want: large},
		{args: "health -f -", stdin: endless("kind: A\n---\n"), code: 2, want: large},
		{args: "health -f dense.json", code: 2, want: "limit of 2000000 values"},
		{args: "health -f role.yaml --config-map blob.yaml", code: 2, want: expands},
		{args: "health -f role.yaml --config-map actions.yaml", code: 2, want: expands},
		{args: "health -f a.yaml --scripts scripts", code: 1, want: "larger than 256 KiB"},
		{args: "test t1", code: 1, want: expands},
		{args: "test t2", code: 1, want: expands},
		{args: "test t3", code: 1, want: large},
		{args: "hook config endless.lua", code: 1, want: "larger than 256 KiB"},
		{args: "hook config config.sh", code: 1, want: expands},
		{args: "hook run patch.sh -f aliases.yaml", code: 2, want: expands},
		{args: "hook run patch.sh -f /dev/zero", code: 2, want: large},
		{args: "hook run patch.sh -f startup.yaml", code: 1, want: expands},
		{args: "hook run quoted.sh -f startup.yaml", code: 1, want: expands},
		{args: "hook run filter.sh -f startup.yaml", code: 1, want: "jqFilter: filter "},
		{args: "import /dev/zero", code: 2, want: "larger than the limit of 128 MiB"},
		{args: "import", stdin: endless(" "), code: 2, want: "larger than the limit of 128 MiB"},
		{args: "import dense.json", code: 2, want: "limit of 4000000 values"},
		{args: "import nested.json", code: 2, want: "limit of 100 levels"},
	} {
		xpg := f.XPGCommand(strings.Fields(c.args)...)
		cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", fmt.Sprintf(`ulimit -d %d && exec "$@"`, memoryCap), "sh"}, xpg.Args...)...)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, xpg.Env, c.stdin
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != c.code || !strings.Contains(string(out), c.want) {
			t.Errorf("%s: got %v, want exit code %d and %q:\n%.500s", c.args, err, c.code, c.want, out)
		}
	}
}
