package postgres

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A pool holds the connections of one login to one database.
type pool struct {
	*pgxpool.Pool
	quota *quota
	// held counts its places, also those of logins that are under way.
	held atomic.Int32
}

// A shape says how many connections a pool has at most, and for how long.
type shape struct {
	size       int32
	idle, life time.Duration
}

func (q *quota) newPool(ctx context.Context, settings Settings, ours string, s shape) (*pool, error) {
	c, err := pgxpool.ParseConfig("sslmode=disable")
	if err != nil {
		return nil, err
	}
	if c.ConnConfig, err = settings.connConfig(); err != nil {
		return nil, err
	}
	p := &pool{quota: q}
	c.BeforeConnect = func(_ context.Context, c *pgx.ConnConfig) error {
		c.DialFunc = q.dialer(&p.held)
		return nil
	}
	c.AfterConnect = func(ctx context.Context, c *pgx.Conn) error { return prepare(ctx, c, ours) }
	c.MaxConns, c.MaxConnLifetime, c.MaxConnIdleTime, c.HealthCheckPeriod = s.size, s.life, s.idle, max(s.idle/4, time.Millisecond)
	if p.Pool, err = pgxpool.NewWithConfig(ctx, c); err != nil {
		return nil, err
	}
	q.pools.Store(p, nil)
	return p, nil
}

// growAfter is how long a caller waits for a busy connection before it logs in for another.
// Most come back in a moment, so a burst needs only a few.
const growAfter = 50 * time.Millisecond

func (p *pool) awaitIdle() {
	for start := time.Now(); time.Since(start) < growAfter; time.Sleep(time.Millisecond) {
		if s := p.Stat(); s.IdleConns() > 0 || s.TotalConns() == 0 || s.TotalConns() == s.MaxConns() {
			return
		}
	}
}

func (p *pool) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	p.awaitIdle()
	return p.Pool.Query(ctx, sql, args...)
}

func (p *pool) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	p.awaitIdle()
	return p.Pool.QueryRow(ctx, sql, args...)
}

// acquire returns a connection. Release keeps it for the next caller, unless its place is wanted.
func (p *pool) acquire(ctx context.Context) (_ *pgx.Conn, release func(), _ error) {
	p.awaitIdle()
	// The margin lets a login report its own timeout.
	limited, cancel := context.WithTimeout(ctx, ConnectTimeout+time.Second)
	defer cancel()
	conn, err := p.Acquire(limited)
	if err != nil && limited.Err() != nil && (p.Stat().AcquiredConns() > 0 || p.held.Load() == 0 && len(p.quota.places) == cap(p.quota.places)) {
		err = errCrowded
	}
	if err != nil {
		return nil, nil, err
	}
	return conn.Conn(), func() {
		if p.quota.waiting.Load() > 0 && p.Stat().TotalConns() > 1 {
			_ = conn.Conn().Close(ctx) // Its place is free either way.
		}
		conn.Release()
	}, nil
}

func (*pool) Alive() bool { return true }

func (p *pool) Stop() {
	p.quota.pools.Delete(p)
	p.Close()
}
