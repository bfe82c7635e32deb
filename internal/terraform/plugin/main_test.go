package plugin_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

const patience = time.Minute

var testPlugin, timePlugin, randomPlugin string

func TestMain(m *testing.M) {
	if path := os.Getenv(parentEnv); path != "" {
		actAsParent(path)
	}
	dir, err := os.MkdirTemp("", "engine")
	if err == nil {
		err = preparePlugins(dir)
	}
	code := 1
	if err == nil {
		code = m.Run()
	}
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func preparePlugins(dir string) error {
	ctx := context.Background()
	testPlugin = filepath.Join(dir, "testplugin")
	build := exec.CommandContext(ctx, "go", "build", "-o", testPlugin, "./testplugin")
	// The race detector turns cgo on, which would compile the plugin's dependencies once more.
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the test plugin: %w\n%s", err, out)
	}
	prefix, err := tools.TestPlugins.Install(ctx)
	if err != nil {
		return err
	}
	if timePlugin, err = prefix.Plugin("time"); err != nil {
		return err
	}
	randomPlugin, err = prefix.Plugin("random")
	return err
}

// limits are those of a pool. Zero ones are generous.
type limits struct{ call, idle time.Duration }

func newPool(t *testing.T, path string, l limits) *plugin.Pool {
	t.Helper()
	pool := plugin.NewPool(path, plugin.Timeouts{Call: cmp.Or(l.call, time.Hour), Grace: time.Second}, cmp.Or(l.idle, time.Hour), 100)
	t.Cleanup(pool.Close)
	return pool
}

// A change is all that one plan and apply need.
type change struct {
	source, typ   string
	settings      plugin.Settings
	route         plugin.Route
	prior, config plugin.Values
}

func (c change) try(ctx context.Context, pool *plugin.Pool) (state plugin.Values, err error) {
	err = pool.Use(ctx, c.source, c.settings, func(p *plugin.Process) error {
		plan, err := p.Plan(ctx, c.typ, c.prior, c.config)
		if err == nil {
			state, err = p.Apply(ctx, plan, c.route)
		}
		return err
	})
	return state, err
}

// values makes string attributes from name, value pairs.
func values(pairs ...string) plugin.Values {
	v := plugin.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		v[pair[0]], _ = json.Marshal(pair[1])
	}
	return v
}

func file(path string, pairs ...string) change {
	return change{typ: "test_file", config: values(append(pairs, "path", path)...)}
}

func scratch(t *testing.T) string { return filepath.Join(t.TempDir(), "file") }

// state has the attributes that tests look at, of any of the plugins.
type state struct {
	ID, Content, Label, Result string
	PID, Goroutines            int
	Env                        []string

	values plugin.Values
}

func decode(t *testing.T, v plugin.Values) state {
	t.Helper()
	s := state{values: v}
	raw, err := json.Marshal(v)
	if err := errors.Join(err, json.Unmarshal(raw, &s)); err != nil {
		t.Errorf("state %q: %v", raw, err)
	}
	return s
}

func apply(t *testing.T, pool *plugin.Pool, c change) state {
	t.Helper()
	v, err := c.try(t.Context(), pool)
	if err != nil {
		t.Errorf("the change failed: %v", err)
	}
	return decode(t, v)
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	for start := time.Now(); !cond(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// running treats a zombie as ended, as an orphan may never be reaped here.
func running(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}
