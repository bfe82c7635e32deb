package postgres

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestAQuotaBoundsConcurrentDials(t *testing.T) {
	const size = 3
	q, address := newQuota(size), listen(t).Addr().String()
	var open atomic.Int32
	var dials errgroup.Group
	for range 40 {
		dials.Go(func() error {
			conn, err := q.dialer(new(atomic.Int32))(t.Context(), "tcp", address)
			if err != nil {
				return err
			}
			if n := open.Add(1); n > size {
				t.Errorf("%d connections are open", n)
			}
			_, err = conn.Write([]byte{0})
			open.Add(-1)
			return errors.Join(err, conn.Close())
		})
	}
	if err := dials.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestAPlaceIsFreedExactlyOnce(t *testing.T) {
	q, address, closed := newQuota(1), listen(t).Addr().String(), listen(t)
	_ = closed.Close()
	if _, err := q.dialer(new(atomic.Int32))(t.Context(), "tcp", closed.Addr().String()); err == nil || len(q.places) > 0 {
		t.Fatalf("a refused dial gave %v, and holds %d places", err, len(q.places))
	}
	dial := func() net.Conn {
		conn, err := q.dialer(new(atomic.Int32))(t.Context(), "tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		return conn
	}
	first := dial()
	_ = first.Close()
	defer dial().Close()
	_ = first.Close()

	over, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := q.dialer(new(atomic.Int32))(over, "tcp", address); !errors.Is(err, errCrowded) {
		t.Errorf("a dial past the quota gave %v", err)
	}
}

func TestARequestToCancelNeedsNoPlace(t *testing.T) {
	var held atomic.Int32
	dial, address := newQuota(1).dialer(&held), listen(t).Addr().String()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range 2 {
		conn, err := dial(ctx, "tcp", address)
		if err != nil || held.Load() != 1 {
			t.Fatalf("the dial gave %v, and %d places are held", err, held.Load())
		}
		defer conn.Close()
	}
}

func TestWaitingForAnotherPoolsPlaceIsCrowding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := newQuota(1)
		q.places <- struct{}{}
		p, err := q.newPool(shape{size: 1, idle: time.Minute, life: time.Hour, connect: func(ctx context.Context, dial pgconn.DialFunc) (*conn, error) {
			_, err := dial(ctx, "tcp", "127.0.0.1:1")
			return nil, err
		}})
		if err != nil {
			t.Fatal(err)
		}
		defer p.Stop()
		// The second one's login starts late, so it does not get to report its own timeout.
		var waiters sync.WaitGroup
		for range 2 {
			waiters.Go(func() {
				if _, _, err := p.acquire(t.Context()); !errors.Is(err, errCrowded) {
					t.Errorf("acquire gave %v", err)
				}
			})
		}
		waiters.Wait()
	})
}
