package sandbox

import (
	"os"
	"strings"
	"testing"
	"time"
)

// patience is far above every limit, because test machines are busy.
const patience = 30 * time.Second

var service = Service[string, string]{Flag: "--serve-tests", Noun: "job", TimeLimit: patience, IdleTimeout: patience}

func TestMain(m *testing.M) {
	service.ServeIfWorker(work)
	os.Exit(m.Run())
}

// work echoes a request, unless it names a way to run away.
func work(request string) string {
	switch request {
	case "double":
		for {
			request += request
		}
	case "fill":
		for all := []string{}; ; {
			all = append(all, strings.Repeat("x", 1e6+len(all)))
		}
	case "allocate":
		return strings.Repeat("x", 1<<29)
	case "recurse":
		return work(request) + "."
	case "hang":
		time.Sleep(time.Hour)
	}
	return request
}

func newPool(t *testing.T) *Pool[string, string] {
	t.Helper()
	w := service.NewPool()
	t.Cleanup(w.Close)
	mustWork(t, w)
	return w
}

func mustWork(t *testing.T, w *Pool[string, string]) {
	t.Helper()
	if got, err := w.Run(t.Context(), NewTurn(), "hello"); got != "hello" || err != nil {
		t.Fatalf("a good request got %q, %v", got, err)
	}
}

func TestARunawayIsNamedAndTheNextRequestWorks(t *testing.T) {
	w := newPool(t)
	for request, want := range map[string]string{
		"allocate": "job ran out of memory: the limit is 160 MiB",
		"recurse":  "job caused a stack overflow: the limit is 16 MiB",
		"hang":     "job ran longer than the time limit of 1ms",
	} {
		if request == "hang" {
			w.service.TimeLimit = time.Millisecond
		}
		if _, err := w.Run(t.Context(), NewTurn(), request); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %q", request, err, want)
		}
		w.service.TimeLimit = patience
		mustWork(t, w)
	}
}

func TestAProcessThatDiedWhileIdleIsReplaced(t *testing.T) {
	w := newPool(t)
	if err := w.idle[0].cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	mustWork(t, w)
}

func TestAnIdleProcessStops(t *testing.T) {
	w := newPool(t)
	p, stopped := w.take(), make(chan struct{})
	release := p.release
	p.release = func() { release(); close(stopped) }
	w.service.IdleTimeout = time.Millisecond
	w.park(p)
	select {
	case <-stopped:
	case <-time.After(patience):
		t.Fatal("the process still runs")
	}
	mustWork(t, w)
}

func TestCloseStopsTheProcessForGood(t *testing.T) {
	w := newPool(t)
	p := w.idle[0]
	w.Close()
	if p.cmd.ProcessState == nil {
		t.Error("the process still runs")
	}
	if _, err := w.Run(t.Context(), NewTurn(), "hello"); err == nil {
		t.Error("a closed pool ran a request")
	}
}
