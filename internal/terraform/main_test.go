package terraform_test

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

	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/internal/terraform"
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
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", testPlugin, "./testplugin").CombinedOutput(); err != nil {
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

// An engine is a store over one plugin. Zero limits are generous ones.
type engine struct {
	*terraform.Store
	pool   *plugin.Pool
	opened int
}

type limits struct {
	apply, call, idle time.Duration
	processes         int
}

func newEngine(t *testing.T, path string, l limits) *engine {
	t.Helper()
	for _, d := range []*time.Duration{&l.apply, &l.call, &l.idle} {
		if *d == 0 {
			*d = time.Hour
		}
	}
	pool := plugin.NewPool(path, plugin.Timeouts{Apply: l.apply, Call: l.call}, l.idle, cmp.Or(l.processes, 100))
	e := &engine{pool: pool, Store: terraform.NewStore(pool, time.Hour, logging.NewNopLogger())}
	t.Cleanup(func() { e.Shutdown(0) })
	return e
}

func (e *engine) open(r terraform.Resource) *terraform.Workspace {
	e.opened++
	w := e.Workspace(types.UID(fmt.Sprint(e.opened)))
	w.Configure(r)
	return w
}

// values makes string attributes from name, value pairs.
func values(pairs ...string) terraform.Values {
	v := terraform.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		v[pair[0]], _ = json.Marshal(pair[1])
	}
	return v
}

func file(path string, pairs ...string) terraform.Resource {
	return terraform.Resource{Type: "test_file", Config: values(append(pairs, "path", path)...)}
}

func scratch(t *testing.T) string { return filepath.Join(t.TempDir(), "file") }

// state has the attributes that tests look at, of any of the plugins.
type state struct {
	ID, Content, Label, Result string
	PID                        int
	Env                        []string
}

func decode(t *testing.T, raw []byte) (s state) {
	t.Helper()
	if err := json.Unmarshal(raw, &s); err != nil {
		t.Fatalf("state %q: %v", raw, err)
	}
	return s
}

func apply(t *testing.T, w *terraform.Workspace) state {
	t.Helper()
	res, err := w.Apply(t.Context())
	if err != nil {
		t.Fatalf("Apply: %v", err)
	}
	return decode(t, res.State.GetAttributes())
}

func upToDate(t *testing.T, w *terraform.Workspace) bool {
	t.Helper()
	if _, err := w.Refresh(t.Context()); err != nil {
		t.Fatalf("Refresh: %v", err)
	}
	plan, err := w.Plan(t.Context())
	if err != nil {
		t.Fatalf("Plan: %v", err)
	}
	return plan.UpToDate
}

// callback passes an operation's result to the channel.
func callback() (func(error, context.Context) error, <-chan error) {
	done := make(chan error, 1)
	return func(err error, ctx context.Context) error {
		done <- errors.Join(err, ctx.Err())
		return nil
	}, done
}

func eventually(t *testing.T, what string, cond func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, patience, true,
		func(context.Context) (bool, error) { return cond(), nil })
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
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
