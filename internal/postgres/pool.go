package postgres

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/puddle/v2"
)

const (
	// growAfter is how long a caller waits for a busy connection before it logs in for another.
	// Most come back in a moment, so a burst needs only a few.
	growAfter = 50 * time.Millisecond
	// A connection that was idle for pingAfter must answer within pingWait.
	pingAfter, pingWait = time.Second, 5 * time.Second
)

// A pool holds the connections of one login to one database.
type pool struct {
	*puddle.Pool[*conn]
	shape
	quota *quota
	// held counts its places, also those of logins that are under way.
	held atomic.Int32
	stop func()
}

// A shape says how many connections a pool has at most, for how long, and where they come from.
type shape struct {
	size       int32
	idle, life time.Duration
	connect    func(context.Context, pgconn.DialFunc) (*conn, error)
	// astray reports whether the address no longer leads to the connection's server.
	astray func(*conn) bool
}

func (q *quota) newPool(s shape) (_ *pool, err error) {
	p := &pool{shape: s, quota: q}
	p.Pool, err = puddle.NewPool(&puddle.Config[*conn]{
		MaxSize:     s.size,
		Constructor: func(ctx context.Context) (*conn, error) { return s.connect(ctx, q.dialer(&p.held)) },
		Destructor:  func(c *conn) { hangUp(c.PgConn()) },
	})
	if err != nil {
		return nil, err
	}
	stopped := make(chan struct{})
	p.stop = sync.OnceFunc(func() { close(stopped) })
	go p.prune(stopped)
	q.pools.Store(p, nil)
	return p, nil
}

// hangUp frees the connection's place, whether or not the server hears of it.
func hangUp(c *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	_ = c.Close(ctx)
	select {
	case <-c.CleanupDone():
	case <-ctx.Done():
	}
}

func (p *pool) prune(stopped <-chan struct{}) {
	for tick := time.Tick(max(p.idle/4, time.Millisecond)); ; {
		select {
		case <-stopped:
			return
		case <-tick:
		}
		for _, r := range p.AcquireAllIdle() {
			if r.IdleDuration() > p.idle || p.spent(r.Value()) {
				r.Destroy()
			} else {
				r.ReleaseUnused()
			}
		}
	}
}

func (p *pool) spent(c *conn) bool {
	return c.IsClosed() || c.PgConn().IsBusy() || c.PgConn().TxStatus() != 'I' || time.Since(c.opened) > p.life || p.astray(c)
}

func (p *pool) awaitIdle() {
	for start := time.Now(); time.Since(start) < growAfter; time.Sleep(time.Millisecond) {
		if s := p.Stat(); s.IdleResources() > 0 || s.TotalResources() == 0 || s.TotalResources() == s.MaxResources() {
			return
		}
	}
}

// acquire returns a connection. Release keeps it for the next caller, unless its place is wanted.
func (p *pool) acquire(ctx context.Context) (_ *conn, release func(), _ error) {
	p.awaitIdle()
	// The margin lets a login report its own timeout.
	limited, cancel := context.WithTimeout(ctx, LoginTimeout+time.Second)
	defer cancel()
	r, err := p.working(limited)
	if err != nil && limited.Err() != nil && (p.Stat().AcquiredResources() > 0 || p.held.Load() == 0 && len(p.quota.places) == cap(p.quota.places)) {
		err = errCrowded
	}
	if err != nil {
		return nil, nil, err
	}
	return r.Value(), func() {
		if p.spent(r.Value()) || p.quota.waiting.Load() > 0 && p.Stat().TotalResources() > 1 {
			r.Destroy()
		} else {
			r.Release()
		}
	}, nil
}

func (p *pool) working(ctx context.Context) (*puddle.Resource[*conn], error) {
	for start := time.Now(); ; {
		r, err := p.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		if c := r.Value(); c.opened.After(start) || !p.spent(c) && (r.IdleDuration() < pingAfter || answers(ctx, c)) {
			return r, nil
		}
		r.Destroy()
	}
}

func answers(ctx context.Context, c *conn) bool {
	ctx, cancel := context.WithTimeout(ctx, pingWait)
	defer cancel()
	return c.Ping(ctx) == nil
}

func (*pool) Alive() bool { return true }

// Stop closes all connections, once they are back.
func (p *pool) Stop() {
	p.quota.pools.Delete(p)
	p.stop()
	p.Close()
}
