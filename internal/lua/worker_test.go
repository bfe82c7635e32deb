package lua

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience is far above every limit, because test machines are busy.
const patience = 15 * time.Second

const backtracks = `string.find(string.rep("a", 200), string.rep("a*", 30) .. "b")`

func newWorker(t *testing.T) *Worker {
	t.Helper()
	w := NewWorker()
	t.Cleanup(w.Close)
	return w
}

func healthIn(t *testing.T, w *Worker, source string) Health {
	t.Helper()
	h, _ := Engine{Overrides: widgetScripts(t, source), Worker: w}.Health(t.Context(), widget())
	return h
}

func mustWork(t *testing.T, w *Worker) {
	t.Helper()
	if h := healthIn(t, w, saying("1")); h.Status != Healthy {
		t.Fatalf("a good script got %+v", h)
	}
}

func TestARunawayScriptIsUnknownAndTheNextOneWorks(t *testing.T) {
	const either = "script ran " // Whichever limit it meets first.
	cases := map[string]struct{ source, reason string }{
		"Loops":             {`while true do end`, "time limit of 1s"},
		"CatchesTheTimeout": {`while true do pcall(function() while true do end end) end`, "time limit of 1s"},
		"Recurses":          {`local function f() return 1 + f() end return f()`, "overflow"},
		"RecursesInGo":      {`local t = setmetatable({}, {__tostring = tostring}) return tostring(t)`, "overflow"},
		"Backtracks":        {backtracks, "time limit of 1s"},
		"DoublesAString":    {`local s = "x" while true do s = s .. s end`, either},
		"FillsATable":       {`local t = {} while true do t[#t + 1] = {string.rep("x", 1e5)} end`, either},
		"AllocatesAtOnce":   {`return {status = "Healthy", message = #string.rep("x", 2^28) .. ""}`, "out of memory"},
		"ReturnsTooMuch":    {`local s, t = string.rep("x", 1e6), {} for i = 1, 1e3 do t[i] = s end return t`, "more than 4 MiB"},
		"ReturnsTooDeep":    {`local t = {} for i = 1, 2e3 do t = {t} end return t`, "nested more than"},
	}
	w := newWorker(t)
	mustWork(t, w)
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			start := time.Now()
			if h := healthIn(t, w, tc.source); h.Status != Unknown || !strings.Contains(h.Message, tc.reason) {
				t.Errorf("got %.200v, want Unknown with %q", h, tc.reason)
			}
			if took := time.Since(start); took > patience {
				t.Errorf("took %s", took)
			}
			mustWork(t, w)
		})
	}
}

func TestHugeMessagesAreCut(t *testing.T) {
	for _, source := range []string{saying(`string.rep("é", 1e5)`), `error(string.rep("é", 5e6))`} {
		h := healthIn(t, shared, source)
		if len(h.Message) > maxMessage || !strings.HasSuffix(h.Message, "é... (truncated)") {
			t.Errorf("%s: got %d bytes: %.100s", source, len(h.Message), h.Message)
		}
	}
}

func TestALargeObjectFitsInTheWorker(t *testing.T) {
	obj, items := widget(), make([]any, 10000)
	for i := range items {
		items[i] = map[string]any{"name": fmt.Sprint("item-", i), "note": strings.Repeat("x", 100), "size": int64(i)}
	}
	obj.Object["items"] = items
	e := Engine{Overrides: widgetScripts(t, saying("#obj.items")), Worker: newWorker(t)}
	for range 5 {
		if h, _ := e.Health(t.Context(), obj); h.Message != "10000" {
			t.Fatalf("got %+v", h)
		}
	}
}

func TestOneRunawayScriptDoesNotHoldUpOthers(t *testing.T) {
	w := newWorker(t)
	runaway := Engine{Overrides: widgetScripts(t, backtracks), Worker: w}
	ctx, cancel := context.WithCancel(t.Context())
	const runs = 100
	started, finished := make(chan struct{}, runs), make(chan struct{}, runs)
	var all sync.WaitGroup
	for range runs {
		all.Go(func() {
			started <- struct{}{}
			runaway.Health(ctx, widget())
			finished <- struct{}{}
		})
	}
	for range runs {
		<-started
	}
	mustWork(t, w)
	if n := len(finished); n > runs/4 {
		t.Errorf("a good script waited for %d runs of a bad one", n)
	}
	cancel()
	all.Wait()
}

func TestConcurrentRunsGetTheirOwnAnswers(t *testing.T) {
	var all sync.WaitGroup
	for i := range 20 {
		s := widgetScripts(t, saying(fmt.Sprint(i)))
		for _, e := range []Engine{{Overrides: s, Worker: shared}, {Bundled: s}} {
			all.Go(func() {
				if h, _ := e.Health(t.Context(), widget()); h.Message != fmt.Sprint(i) {
					t.Errorf("run %d got %+v", i, h)
				}
			})
		}
	}
	all.Wait()
}

func TestCancellingEndsARun(t *testing.T) {
	inBothPlaces(t, `while true do end`, func(t *testing.T, e Engine) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := e.Run(ctx, widget(), "go", nil); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestWithoutAWorkerAScriptIsUnknown(t *testing.T) {
	w := newWorker(t)
	mustWork(t, w)
	w.Close()
	for _, w := range []*Worker{w, nil} {
		if h := healthIn(t, w, saying("1")); h.Status != Unknown {
			t.Errorf("got %+v", h)
		}
	}
}
