package terraform_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"k8s.io/apimachinery/pkg/types"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/sharedpool"
	"github.com/xpg-project/provider-postgresql/internal/terraform"
	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

func newStore(t *testing.T, timeout time.Duration) *terraform.Store[string] {
	s := terraform.NewStore[string](plugin.NewPool("unused", plugin.Timeouts{}, time.Hour, 1), timeout, logging.NewNopLogger())
	t.Cleanup(func() { s.Shutdown(0) })
	return s
}

// A started operation runs until it is told to finish, or is cancelled.
type started struct {
	finish func()
	// ended gets what the callback was given.
	ended <-chan error
}

func tryStart(s *terraform.Store[string], uid types.UID, action terraform.Action) (started, error) {
	finished, ended := make(chan struct{}), make(chan error, 1)
	op := terraform.Operation[string]{Action: action, Revision: "r1", Run: func(ctx context.Context) (string, error) {
		select {
		case <-finished:
		case <-ctx.Done():
		}
		return "result", ctx.Err()
	}}
	return started{finish: func() { close(finished) }, ended: ended}, s.Workspace(uid).Start(op, func(err error, ctx context.Context) error {
		ended <- errors.Join(err, ctx.Err())
		return nil
	})
}

func start(t *testing.T, s *terraform.Store[string], uid types.UID, action terraform.Action) started {
	t.Helper()
	op, err := tryStart(s, uid, action)
	if err != nil {
		t.Fatal(err)
	}
	return op
}

func (s started) wantEnd(t *testing.T, want error) {
	t.Helper()
	if err := <-s.ended; !errors.Is(err, want) {
		t.Fatalf("the operation ended with %v, want %v", err, want)
	}
}

func TestSlowOperationBlocksOnlyItsWorkspace(t *testing.T) {
	s := newStore(t, time.Hour)
	slow, quick := start(t, s, "slow", terraform.Create), start(t, s, "quick", terraform.Create)
	quick.finish()
	quick.wantEnd(t, nil)

	s.Release("slow")
	if running, _ := s.Workspace("slow").Poll(); running != terraform.Create {
		t.Errorf("running is %q", running)
	}
	if _, err := tryStart(s, "slow", terraform.Destroy); !errors.Is(err, terraform.ErrBusy) {
		t.Errorf("a second operation gave %v", err)
	}
	s.Shutdown(0)
	slow.wantEnd(t, context.Canceled)
}

func TestAnOperationEndsAtItsTimeout(t *testing.T) {
	start(t, newStore(t, time.Millisecond), "it", terraform.Update).wantEnd(t, context.DeadlineExceeded)
}

func TestRemoveCancelsOnlyADestroy(t *testing.T) {
	s := newStore(t, time.Hour)
	for action, want := range map[terraform.Action]error{terraform.Create: nil, terraform.Update: nil, terraform.Destroy: context.Canceled} {
		op := start(t, s, "it", action)
		s.Remove("it")
		op.finish()
		op.wantEnd(t, want)
	}
}

func TestOutcomeIsKeptUntilPolled(t *testing.T) {
	s := newStore(t, time.Hour)
	for _, action := range []terraform.Action{terraform.Create, terraform.Destroy} {
		op := start(t, s, "it", action)
		op.finish()
		op.wantEnd(t, nil)
		s.Release("it")
		if _, out := s.Workspace("it").Poll(); out == nil || *out != (terraform.Outcome[string]{Action: action, Revision: "r1", Result: "result"}) {
			t.Fatalf("%s: outcome %+v", action, out)
		}
		if _, again := s.Workspace("it").Poll(); again != nil {
			t.Errorf("%s: the outcome was handed over twice", action)
		}
	}
}

func TestShutdownLetsOperationsFinish(t *testing.T) {
	s := newStore(t, time.Hour)
	op, down := start(t, s, "it", terraform.Create), make(chan struct{})
	go func() {
		defer close(down)
		s.Shutdown(time.Hour)
	}()
	// The shutdown has begun once new operations are refused.
	for i := 0; ; i++ {
		other, err := tryStart(s, types.UID(strconv.Itoa(i)), terraform.Create)
		if other.finish(); errors.Is(err, sharedpool.ErrClosed) {
			break
		}
	}
	op.finish()
	if <-down; len(op.ended) != 1 {
		t.Error("Shutdown returned before the operation had been reported")
	}
	op.wantEnd(t, nil)
}

func TestPanicFailsOnlyItsOperation(t *testing.T) {
	s, ended := newStore(t, time.Hour), make(chan error)
	// An operation without Run is a nil dereference.
	err := s.Workspace("it").Start(terraform.Operation[string]{Action: terraform.Create}, func(err error, _ context.Context) error {
		ended <- err
		return nil
	})
	if err != nil || !errors.Is(<-ended, plugin.ErrInterrupted) {
		t.Fatalf("the panic was not reported; starting gave %v", err)
	}
	next := start(t, s, "it", terraform.Create)
	next.finish()
	next.wantEnd(t, nil)
}
