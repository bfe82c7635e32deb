package terraform_test

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/sharedpool"
	"github.com/xpg-project/provider-postgresql/internal/terraform"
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
	path := scratch(t)
	w := newEngine(t, testPlugin, limits{}).open(file(path, "content", text))
	if res, err := w.Refresh(t.Context()); err != nil || res.Exists {
		t.Fatalf("before create: exists %v, error %v", res.Exists, err)
	}
	apply(t, w)
	wantContent(t, path, text)
	if !upToDate(t, w) {
		t.Error("a plan after create is not empty")
	}

	if err := os.WriteFile(path, []byte("drift"), 0o600); err != nil {
		t.Fatal(err)
	}
	if upToDate(t, w) {
		t.Error("drift is not seen")
	}
	apply(t, w)
	wantContent(t, path, text)

	if err := w.Destroy(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(path); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("after destroy: %v", err)
	}
}

func TestObjectRemovedOutsideIsAbsent(t *testing.T) {
	path := scratch(t)
	w := newEngine(t, testPlugin, limits{}).open(file(path))
	apply(t, w)
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if res, err := w.Refresh(t.Context()); err != nil || res.Exists {
		t.Errorf("exists %v, error %v", res.Exists, err)
	}
}

func TestImport(t *testing.T) {
	e := newEngine(t, testPlugin, limits{})
	r := file(scratch(t), "content", "found")
	r.ImportID = apply(t, e.open(r)).ID

	w := e.open(r)
	res, err := w.Import(t.Context(), nil)
	if err != nil || decode(t, res.State.GetAttributes()).Content != "found" || !upToDate(t, w) {
		t.Errorf("Import gave %s, %v", res.State.GetAttributes(), err)
	}
	r.ImportID = scratch(t)
	if res, err := e.open(r).Import(t.Context(), nil); err != nil || res.Exists {
		t.Errorf("importing nothing: exists %v, error %v", res.Exists, err)
	}
}

func TestReplacementNeedsLeave(t *testing.T) {
	password := func(length string) terraform.Resource {
		return terraform.Resource{Type: "random_string", Config: terraform.Values{"length": json.RawMessage(length)}}
	}
	w := newEngine(t, randomPlugin, limits{}).open(password("12"))
	first := apply(t, w).Result
	if len(first) != 12 || !upToDate(t, w) || apply(t, w).Result != first {
		t.Fatalf("%q is not a stable result of 12 characters", first)
	}

	longer := password("20")
	w.Configure(longer)
	_, planErr := w.Plan(t.Context())
	_, applyErr := w.Apply(t.Context())
	for _, err := range []error{planErr, applyErr} {
		if refused, ok := errors.AsType[*terraform.ReplaceError](err); !ok || !slices.Equal(refused.Attributes, []string{"length"}) {
			t.Fatalf("got %v, want a refusal that names length", err)
		}
	}

	longer.AllowReplace = true
	w.Configure(longer)
	if got := apply(t, w).Result; len(got) != 20 {
		t.Errorf("replaced with %q", got)
	}
}

func TestReplacementDestroysTheOldObject(t *testing.T) {
	before, after := scratch(t), file(scratch(t))
	w := newEngine(t, testPlugin, limits{}).open(file(before))
	apply(t, w)
	after.AllowReplace = true
	w.Configure(after)
	wantContent(t, apply(t, w).ID, "")
	if _, err := os.Stat(before); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the old file: %v", err)
	}
}

func TestInvalidArgumentsAreNamed(t *testing.T) {
	_, err := newEngine(t, testPlugin, limits{}).open(file(scratch(t), "on_write", "nonsense")).Apply(t.Context())
	wantError(t, err, "on_write")
	if e, ok := errors.AsType[*plugin.Error](err); !ok || !e.Invalid {
		t.Errorf("%v is not marked invalid", err)
	}
}

func sleep(create, destroy string) terraform.Resource {
	return terraform.Resource{Type: "time_sleep", Revision: "r1", Config: values("create_duration", create, "destroy_duration", destroy)}
}

func TestSlowOperationBlocksOnlyItsWorkspace(t *testing.T) {
	e := newEngine(t, timePlugin, limits{})
	slow := e.open(sleep("1h", "0s"))
	done, result := callback()
	if err := slow.ApplyAsync(done); err != nil {
		t.Fatal(err)
	}

	apply(t, e.open(sleep("0s", "0s")))
	e.Release("1")
	if running, _ := e.Workspace("1").Poll(); running != terraform.Create {
		t.Errorf("running is %q", running)
	}
	if res, err := slow.Refresh(t.Context()); err != nil || !res.ASyncInProgress {
		t.Errorf("Refresh gave %+v, %v", res, err)
	}
	if err := slow.DestroyAsync(done); !errors.Is(err, terraform.ErrBusy) {
		t.Errorf("a second operation gave %v", err)
	}

	e.Shutdown(0)
	wantError(t, <-result, "canceled")
}

func TestRemoveCancelsOnlyADestroy(t *testing.T) {
	e := newEngine(t, timePlugin, limits{})
	w := e.open(sleep("300ms", "1h"))
	done, result := callback()
	err := w.ApplyAsync(done)
	if e.Remove("1"); errors.Join(err, <-result) != nil {
		t.Fatal("the apply did not finish")
	}

	w = e.open(sleep("0s", "1h"))
	apply(t, w)
	if err := w.DestroyAsync(done); err != nil {
		t.Fatal(err)
	}
	e.Remove("2")
	wantError(t, <-result, "canceled")
}

func TestOutcomeIsKeptUntilPolled(t *testing.T) {
	e := newEngine(t, timePlugin, limits{})
	e.open(sleep("200ms", "200ms"))
	for _, action := range []terraform.Action{terraform.Create, terraform.Destroy} {
		start := e.Workspace("1").ApplyAsync
		if action == terraform.Destroy {
			start = e.Workspace("1").DestroyAsync
		}
		done, result := callback()
		if err := errors.Join(start(done), <-result); err != nil {
			t.Fatal(err)
		}
		e.Release("1")
		_, out := e.Workspace("1").Poll()
		if out == nil || out.Action != action || out.Revision != "r1" || (out.State == nil) != (action == terraform.Destroy) {
			t.Fatalf("%s: outcome %+v", action, out)
		}
		if _, again := e.Workspace("1").Poll(); again != nil {
			t.Errorf("%s: the outcome was handed over twice", action)
		}
	}
}

func TestFailedDestroyKeepsTheObject(t *testing.T) {
	w := newEngine(t, testPlugin, limits{}).open(file(scratch(t), "on_delete", "fail"))
	apply(t, w)
	done, result := callback()
	if err := w.DestroyAsync(done); err != nil {
		t.Fatal(err)
	}
	wantError(t, <-result, "failed on request")
	if res, err := w.Refresh(t.Context()); err != nil || !res.Exists {
		t.Errorf("exists %v, error %v", res.Exists, err)
	}
}

func TestShutdownLetsOperationsFinish(t *testing.T) {
	e := newEngine(t, timePlugin, limits{})
	done, result := callback()
	if err := e.open(sleep("500ms", "0s")).ApplyAsync(done); err != nil {
		t.Fatal(err)
	}
	e.Shutdown(patience)
	if len(result) != 1 || <-result != nil {
		t.Error("the operation did not succeed before Shutdown returned")
	}
	if err := e.open(sleep("0s", "0s")).ApplyAsync(done); !errors.Is(err, sharedpool.ErrClosed) {
		t.Errorf("a new operation gave %v", err)
	}
}

func TestPanicFailsOnlyItsOperation(t *testing.T) {
	r := file(scratch(t))
	r.Driver = struct{ terraform.Driver }{} // Each call is a nil dereference.
	w := newEngine(t, testPlugin, limits{}).open(r)
	done, result := callback()
	if err := w.ApplyAsync(done); err != nil {
		t.Fatal(err)
	}
	wantError(t, <-result, "panicked")
	w.Configure(file(scratch(t)))
	apply(t, w)
}
