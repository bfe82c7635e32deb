package watch

import (
	"context"
	"errors"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/xpg-project/provider-postgresql/internal/hook"
	"github.com/xpg-project/provider-postgresql/internal/hook/jq"
)

func TestMain(m *testing.M) {
	jq.ServeIfWorker()
	os.Exit(m.Run())
}

func TestTooManyHeldEventsBecomeASynchronization(t *testing.T) {
	for name, c := range map[string]struct{ events, size, wantEmitted, wantOverflows int }{
		"AtTheCount":   {MaxHeld, 1, MaxHeld, 0},
		"PastTheCount": {MaxHeld + 1, 1, 0, 1},
		"AtTheSize":    {64, MaxHeldBytes / 64, 64, 0},
		"PastTheSize":  {65, MaxHeldBytes / 64, 0, 1},
	} {
		emitted, overflows := 0, 0
		b := New(&hook.Watch{ExecuteHookOnEvent: []hook.WatchEvent{hook.Modified}}, Options{
			Emit:     func(hook.WatchEvent, hook.Item) error { emitted++; return nil },
			Overflow: func() { overflows++ },
		})
		e := event{hook.Modified, hook.Item{Object: make([]byte, c.size)}}
		for range 2 { // A retry of the Synchronization starts afresh.
			b.Synchronize()
			for range c.events {
				b.emit(e)
			}
		}
		if b.Open(); emitted != c.wantEmitted || overflows != c.wantOverflows {
			t.Errorf("%s: got %d events and %d overflows", name, emitted, overflows)
		}
	}
}

func filtering(t *testing.T, source string) *Binding {
	t.Helper()
	filter, err := jq.Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return New(&hook.Watch{Filter: filter}, Options{})
}

func pod(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"kind": "Pod", "metadata": map[string]any{"name": name, "uid": name}}}
}

func TestAFilterThatFailedOnceIsTriedAgain(t *testing.T) {
	b := filtering(t, ".kind")
	outOfTime, cancel := context.WithCancel(t.Context())
	cancel()
	b.source.put(b.source.reduce(outOfTime, pod("a")))
	b.source.update(t.Context(), func() { b.source.listed = true })
	if state, _ := b.Status(); state.Ready || state.Problem == "" {
		t.Errorf("while the filter fails, the state is %+v", state)
	}
	b.source.finishList(t.Context())
	if state, _ := b.Status(); !state.Ready || state.Problem != "" || len(b.Snapshot()) != 1 {
		t.Errorf("the state is %+v, with %s", state, b.Snapshot())
	}
}

func TestFilterResultsTogetherHaveALimit(t *testing.T) {
	s := filtering(t, `"x" * 1000`).source
	if err := s.surplus.set("others", maxSurplus-1500); err != nil {
		t.Fatal(err)
	}
	first := s.reduce(t.Context(), pod("a"))
	if again := s.reduce(t.Context(), pod("a")); first.err != nil || again.err != nil {
		t.Fatalf("one object, filtered twice, got %v and %v", first.err, again.err)
	}
	if o := s.reduce(t.Context(), pod("b")); !errors.Is(o.err, errSurplus) || o.item.FilterResult != nil {
		t.Errorf("past the limit, %d bytes are kept, with the error %v", len(o.item.FilterResult), o.err)
	}
	s.remove(first)
	if o := s.reduce(t.Context(), pod("b")); o.err != nil {
		t.Errorf("a deletion made no room: %v", o.err)
	}
}
