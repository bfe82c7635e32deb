package sharedpool

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type item struct{ stopped atomic.Bool }

func (i *item) Alive() bool { return !i.stopped.Load() }
func (i *item) Stop()       { i.stopped.Store(true) }

func get(ctx context.Context, p *Pool[*item], name string) (*item, func(), error) {
	return p.Get(ctx, name, name, func(context.Context) (*item, error) {
		if name == "broken" {
			return nil, errors.New(name)
		}
		return &item{}, nil
	})
}

func mustGet(t *testing.T, p *Pool[*item], name string) (*item, func()) {
	t.Helper()
	i, release, err := get(t.Context(), p, name)
	if err != nil {
		t.Fatal(err)
	}
	return i, release
}

func TestABoundedPoolGivesUpWhatWasUnusedForLongest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewBoundedPool[*item](time.Hour, 2)
		defer p.Close()
		if _, _, err := get(t.Context(), p, "broken"); err == nil {
			t.Fatal("a failed start gave no error")
		}
		a, releaseA := mustGet(t, p, "a")
		b, releaseB := mustGet(t, p, "b")
		releaseB()
		time.Sleep(time.Second)
		releaseA()
		if mustGet(t, p, "c"); !a.Alive() || b.Alive() || p.Len() != 2 {
			t.Errorf("a lives: %t, b lives: %t, of %d", a.Alive(), b.Alive(), p.Len())
		}
	})
}

func TestABoundedPoolWaitsForWhatIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := NewBoundedPool[*item](time.Hour, 1)
		defer p.Close()
		a, release := mustGet(t, p, "a")
		impatient, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, _, err := get(impatient, p, "b"); !errors.Is(err, context.DeadlineExceeded) || !a.Alive() {
			t.Fatalf("got %v, and a lives: %t", err, a.Alive())
		}
		time.AfterFunc(time.Minute, release)
		if mustGet(t, p, "c"); a.Alive() || p.Len() != 1 {
			t.Errorf("a lives: %t, of %d", a.Alive(), p.Len())
		}
	})
}
