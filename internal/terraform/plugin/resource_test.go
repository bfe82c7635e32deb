package plugin_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestLifecycle(t *testing.T) {
	const text = `a${1+1}b\c'd"e %{x}`
	pool, path := newPool(t, testPlugin, limits{}), scratch(t)
	c := file(path, "content", text)
	c.prior = apply(t, pool, c).values
	wantContent(t, path, text)

	// The file shows that a plan without changes is not applied.
	if err := os.WriteFile(path, []byte("drift"), 0o600); err != nil {
		t.Fatal(err)
	}
	apply(t, pool, c)
	wantContent(t, path, "drift")

	maps.Copy(c.prior, values("content", "drift"))
	apply(t, pool, c)
	wantContent(t, path, text)

	c.config = nil
	if got := apply(t, pool, c); got.values != nil || exists(path) {
		t.Errorf("after destroy: state %v, file exists %t", got.values, exists(path))
	}
}

func TestAReplacementIsRefused(t *testing.T) {
	pool := newPool(t, randomPlugin, limits{})
	c := change{typ: "random_string", config: plugin.Values{"length": json.RawMessage("12")}}
	first := apply(t, pool, c)
	if c.prior = first.values; len(first.Result) != 12 || apply(t, pool, c).Result != first.Result {
		t.Fatalf("%q is not a stable result of 12 characters", first.Result)
	}
	c.config = plugin.Values{"length": json.RawMessage("20")}
	_, err := c.try(t.Context(), pool)
	if refused, ok := errors.AsType[*plugin.ReplaceError](err); !ok || !slices.Equal(refused.Attributes, []string{"length"}) {
		t.Fatalf("got %v, want a refusal that names length", err)
	}
}

func TestInvalidArgumentsAreNamed(t *testing.T) {
	_, err := file(scratch(t), "on_write", "nonsense").try(t.Context(), newPool(t, testPlugin, limits{}))
	wantError(t, err, "on_write")
	if e, ok := errors.AsType[*plugin.Error](err); !ok || !e.Invalid {
		t.Errorf("%v is not marked invalid", err)
	}
}

func TestFailedDestroyKeepsTheObject(t *testing.T) {
	pool, path := newPool(t, testPlugin, limits{}), scratch(t)
	_, err := change{typ: "test_file", prior: apply(t, pool, file(path, "on_delete", "fail")).values}.try(t.Context(), pool)
	wantError(t, err, "failed on request")
	wantContent(t, path, "")
}

// Each change writes its file as it starts, and ends only once all have started.
func TestChangesKeepTheirRoutesAndRunSideBySide(t *testing.T) {
	pool, finish := newPool(t, testPlugin, limits{}), scratch(t)
	var changes, starts sync.WaitGroup
	for i := range 8 {
		path, label, taken := scratch(t), fmt.Sprint("route", i), make(chan struct{})
		c := file(path, "wait_for", finish)
		c.route = plugin.Route{Config: values("label", label), Taken: taken}
		changes.Go(func() {
			if got := apply(t, pool, c).Label; got != label {
				t.Errorf("the change for %s went by %s", label, got)
			}
		})
		starts.Go(func() {
			defer close(taken)
			eventually(t, label+" starts", func() bool { return exists(path) })
		})
	}
	starts.Wait()
	if err := os.WriteFile(finish, nil, 0o600); err != nil {
		t.Error(err)
	}
	changes.Wait()
}

func TestRoutesLeaveNothingBehindInTheProcess(t *testing.T) {
	pool, c := newPool(t, testPlugin, limits{}), file(scratch(t))
	first, last := apply(t, pool, c), state{}
	for i := range 200 {
		c.route.Config = values("label", fmt.Sprint(i))
		last = apply(t, pool, c)
	}
	if last.PID != first.PID || last.Goroutines > first.Goroutines+50 {
		t.Errorf("process %d had %d goroutines, and after 200 routes process %d has %d", first.PID, first.Goroutines, last.PID, last.Goroutines)
	}
}
