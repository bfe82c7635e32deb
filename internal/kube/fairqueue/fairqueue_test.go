package fairqueue

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// A bench runs passes that each take a minute of the test's own clock. A request
// is lane/name, and urgent if the name ends in "!".
type bench struct {
	*dispatcher
	mu      sync.Mutex
	started []string
	due     map[string]time.Time
}

func newBench(t *testing.T, width int, pass func(name string, run int) (reconcile.Result, error)) *bench {
	b := &bench{}
	sort := func(_ context.Context, req reconcile.Request) Place {
		return Place{Lane: req.Namespace, Urgent: strings.HasSuffix(req.Name, "!"), Due: b.due[req.Name]}
	}
	b.dispatcher = newDispatcher(Options{Width: width, Rate: rate.NewLimiter(rate.Inf, 1), Metrics: NewMetrics(), Backlog: &Backlog{}}, "test", sort,
		reconcile.Func(func(_ context.Context, req reconcile.Request) (reconcile.Result, error) {
			b.mu.Lock()
			b.started = append(b.started, req.String())
			run := strings.Count(strings.Join(b.started, " "), req.String())
			b.mu.Unlock()
			time.Sleep(time.Minute)
			if pass == nil {
				return reconcile.Result{}, nil
			}
			return pass(req.Name, run)
		}))
	b.queue = workqueue.NewTypedDelayingQueue[reconcile.Request]()
	t.Cleanup(b.queue.ShutDown)
	go func() {
		for req, closed := b.queue.Get(); !closed; req, closed = b.queue.Get() {
			_, _ = b.Reconcile(t.Context(), req) // It never fails.
			b.queue.Done(req)
		}
	}()
	return b
}

func (b *bench) add(requests ...string) {
	for _, r := range requests {
		lane, name, _ := strings.Cut(r, "/")
		b.queue.Add(reconcile.Request{NamespacedName: types.NamespacedName{Namespace: lane, Name: name}})
		synctest.Wait()
	}
}

func (b *bench) want(t *testing.T, after time.Duration, started ...string) {
	t.Helper()
	time.Sleep(after)
	synctest.Wait()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slices.Equal(b.started, started) {
		t.Errorf("started %v, want %v", b.started, started)
	}
}

func TestAFullLaneHoldsUpOnlyItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, 2, nil)
		b.add("slow/a", "slow/b", "slow/c", "other/a")
		b.want(t, 0, "slow/a", "slow/b", "other/a")
		b.want(t, time.Hour, "slow/a", "slow/b", "other/a", "slow/c")
		if len(b.lanes)+len(b.jobs) > 0 {
			t.Errorf("%v and %v are left", b.lanes, b.jobs)
		}
	})
}

func TestUrgentRequestsGoFirstAndRepeatsAreOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, 1, nil)
		b.add("l/a", "l/b", "l/b", "l/c!")
		b.want(t, time.Hour, "l/a", "l/c!", "l/b")
	})
}

func TestTheBacklogIsWhatWaitsUrgentlyInOneLane(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, 1, nil)
		b.add("l/runs!", "l/a!", "l/a!", "l/b!", "l/poll", "other/runs!", "other/a!")
		if got := b.Backlog.Span("l"); got != 2*perPass {
			t.Errorf("the span is %s, want that of two passes", got)
		}
		b.sort = func(context.Context, reconcile.Request) Place { return Place{Lane: "other", Urgent: true} }
		if b.add("l/b!"); b.Backlog.Span("l") != perPass || b.Backlog.Span("other") != 2*perPass {
			t.Errorf("after a move to another lane, %v wait", b.Backlog.waiting)
		}
		if time.Sleep(time.Hour); b.Backlog.Span("l")+b.Backlog.Span("other") != 0 || len(b.Backlog.waiting) > 0 {
			t.Errorf("%v is left", b.Backlog.waiting)
		}
	})
}

func TestARequestThatFallsDueWaitsForNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, 1, nil)
		b.due = map[string]time.Time{"soon!": time.Now().Add(90 * time.Second), "late": time.Now().Add(-time.Hour)}
		b.add("l/a!", "l/b!", "l/c!", "l/soon!", "l/late")
		b.want(t, 0, "l/a!", "l/late")
		b.want(t, 89*time.Second, "l/a!", "l/late", "l/b!")
		b.want(t, time.Second, "l/a!", "l/late", "l/b!", "l/soon!")
		b.want(t, time.Hour, "l/a!", "l/late", "l/b!", "l/soon!", "l/c!")
	})
}

func TestRoutineRequestsAreNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, 1, nil)
		b.add("l/a!", "l/poll", "l/b!", "l/c!", "l/d!")
		b.want(t, time.Hour, "l/a!", "l/b!", "l/c!", "l/poll", "l/d!")
	})
}

func TestARequestDuringItsPassRunsAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, 8, nil)
		b.add("l/a", "l/a", "l/a")
		b.want(t, 0, "l/a")
		b.want(t, time.Hour, "l/a", "l/a")
	})
}

func TestResultsErrorsAndPanicsBringAnotherPass(t *testing.T) {
	for _, name := range []string{"result", "error", "panic"} {
		synctest.Test(t, func(t *testing.T) {
			b := newBench(t, 1, func(_ string, run int) (reconcile.Result, error) {
				switch {
				case run > 1:
					return reconcile.Result{}, nil
				case name == "result":
					return reconcile.Result{RequeueAfter: time.Second}, nil
				case name == "error":
					return reconcile.Result{}, errors.New("no")
				}
				panic("no")
			})
			b.add("l/" + name)
			b.want(t, time.Minute, "l/"+name)
			b.want(t, time.Hour, "l/"+name, "l/"+name)
		})
	}
}
