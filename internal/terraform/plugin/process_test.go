package plugin_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

func labelled(t *testing.T, source, label string) change {
	c := file(scratch(t))
	c.source, c.settings.Config = source, values("label", label)
	return c
}

func TestOnlyEqualSettingsShareAProcess(t *testing.T) {
	pool, labels := newPool(t, testPlugin, limits{}), []string{"a", "b"}
	results := make([]state, 20)
	var wg sync.WaitGroup
	for i := range results {
		c := labelled(t, fmt.Sprint(i), labels[i%2])
		c.settings.Group = fmt.Sprint(i < 10)
		wg.Go(func() { results[i] = apply(t, pool, c) })
	}
	wg.Wait()
	pids := map[int]bool{}
	for i, s := range results {
		if pids[s.PID] = true; s.Label != labels[i%2] {
			t.Errorf("change %d was served by a process configured as %q", i, s.Label)
		}
	}
	if len(pids) != 4 {
		t.Errorf("%d processes served two configurations in two groups", len(pids))
	}
}

func TestChangedSettingsRestartTheProcess(t *testing.T) {
	pool := newPool(t, testPlugin, limits{})
	old := apply(t, pool, labelled(t, "config", "old"))
	if got := apply(t, pool, labelled(t, "config", "new")); got.Label != "new" || got.PID == old.PID {
		t.Errorf("after the change: %+v", got)
	}
	eventually(t, "the old process ends", func() bool { return !running(old.PID) })
}

func TestEnvironmentIsScrubbedAndFilesArePrivate(t *testing.T) {
	t.Setenv("LEAK", "1")
	pool := newPool(t, testPlugin, limits{})
	env := apply(t, pool, file(scratch(t))).Env
	if slices.Contains(env, "LEAK=1") || slices.Contains(env, "HOME="+os.Getenv("HOME")) {
		t.Fatalf("environment: %q", env)
	}
	home := strings.TrimPrefix(env[slices.IndexFunc(env, func(v string) bool { return strings.HasPrefix(v, "HOME=") })], "HOME=")
	if info, err := os.Stat(home); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the process's folder: %v, %v", info, err)
	}
	if pool.Close(); exists(home) {
		t.Error("the folder outlived its process")
	}
}

func TestIdleProcessStops(t *testing.T) {
	pool := newPool(t, testPlugin, limits{idle: 50 * time.Millisecond})
	pid := apply(t, pool, file(scratch(t))).PID
	eventually(t, "the process ends", func() bool { return !running(pid) && pool.Len() == 0 })
	apply(t, pool, file(scratch(t)))
}

func TestBusyProcessIsNotIdle(t *testing.T) {
	apply(t, newPool(t, timePlugin, limits{idle: time.Millisecond}), change{typ: "time_sleep", config: values("create_duration", "300ms")})
}

func TestBrokenCallsEndTheProcessAndTheNextOneWorks(t *testing.T) {
	for request, want := range map[string]string{"crash": "panic: crashed on request", "hang": "deadline exceeded"} {
		t.Run(request, func(t *testing.T) {
			t.Parallel()
			pool := newPool(t, testPlugin, limits{})
			before := apply(t, pool, file(scratch(t))).PID

			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			_, err := file(scratch(t), "on_write", request).try(ctx, pool)
			wantError(t, err, want)
			if !errors.Is(err, plugin.ErrInterrupted) || running(before) {
				t.Errorf("error %v, process running: %v", err, running(before))
			}
			if after := apply(t, pool, file(scratch(t))).PID; after == before {
				t.Error("the process was not restarted")
			}
		})
	}
}

func TestFailedStartIsReportedAndNotKept(t *testing.T) {
	for request, want := range map[string]string{"fail": "failed on request", "crash": "crashed on request", "hang": "deadline exceeded"} {
		t.Run(request, func(t *testing.T) {
			t.Parallel()
			pool, c := newPool(t, testPlugin, limits{call: 3 * time.Second}), file(scratch(t))
			c.settings.Config = values("on_configure", request)
			_, err := c.try(t.Context(), pool)
			wantError(t, err, want)
			if pool.Len() != 0 {
				t.Error("the pool kept the process")
			}
		})
	}
	_, err := file(scratch(t)).try(t.Context(), newPool(t, "/no/such/plugin", limits{}))
	wantError(t, err, "/no/such/plugin")
}

const parentEnv = "PLUGIN_TEST_PARENT"

// actAsParent starts the plugin, prints its process ID and waits to be killed.
func actAsParent(path string) {
	state, err := file(os.DevNull).try(context.Background(), plugin.NewPool(path, plugin.Timeouts{Call: patience}, patience, 1))
	if err != nil {
		panic(err)
	}
	fmt.Println(string(state["pid"]))
	time.Sleep(patience)
	os.Exit(1)
}

func TestProcessDoesNotOutliveAKilledParent(t *testing.T) {
	parent := exec.CommandContext(t.Context(), "/proc/self/exe")
	parent.Env = append(os.Environ(), parentEnv+"="+testPlugin, "TMPDIR="+filepath.Dir(testPlugin))
	out, err := parent.StdoutPipe()
	if err := errors.Join(err, parent.Start()); err != nil {
		t.Fatal(err)
	}
	var pid int
	if _, err := fmt.Fscan(out, &pid); err != nil || !running(pid) {
		t.Fatalf("no plugin is running: %v", err)
	}
	if err := parent.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	wantError(t, parent.Wait(), "killed")
	eventually(t, "the plugin ends", func() bool { return !running(pid) })
}
