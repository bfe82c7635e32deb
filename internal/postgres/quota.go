package postgres

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// evictEvery is how often a login that waits for a place looks for an idle connection.
const evictEvery = 20 * time.Millisecond

var errCrowded = errors.New("all of the provider's connections to the server are in use; look for a lock or an overloaded server, or raise the config's maxConnections and --max-server-connections")

// A host has the connection limits of one address, for all configs that use it.
// Residents are connections to a config's own database, and visitors are all
// others. Opening a visitor needs a resident, so each sort has places of its own.
type host struct{ residents, visitors *quota }

func newHost(size int32) *host {
	if size < 2*leastShare {
		both := newQuota(size)
		return &host{residents: both, visitors: both}
	}
	return &host{residents: newQuota(size / 2), visitors: newQuota(size / 2)}
}

func (*host) Alive() bool { return true }
func (*host) Stop()       {}

// A quota bounds the connections of several pools.
type quota struct {
	places  chan struct{}
	size    int32
	waiting atomic.Int32
	pools   sync.Map
}

func newQuota(size int32) *quota { return &quota{places: make(chan struct{}, size), size: size} }

// dialer opens one connection, and counts its place in held. pgx also sends cancel
// requests through it while that connection is open. Those need no place, or
// they could wait for the very statement that they are meant to end.
func (q *quota) dialer(held *atomic.Int32) pgconn.DialFunc {
	var open atomic.Bool
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if open.Load() {
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		if err := q.enter(ctx); err != nil {
			return nil, err
		}
		open.Store(true)
		held.Add(1)
		leave := sync.OnceFunc(func() {
			open.Store(false)
			held.Add(-1)
			<-q.places
		})
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			leave()
			return nil, err
		}
		return counted{Conn: conn, leave: leave}, nil
	}
}

func (q *quota) enter(ctx context.Context) error {
	select {
	case q.places <- struct{}{}:
		return nil
	default:
	}
	q.waiting.Add(1)
	defer q.waiting.Add(-1)
	for {
		q.evict(ctx)
		select {
		case q.places <- struct{}{}:
			return nil
		case <-ctx.Done():
			return errCrowded
		case <-time.After(evictEvery):
		}
	}
}

// evict closes one idle connection, if there is any.
func (q *quota) evict(ctx context.Context) {
	for p := range q.pools.Range {
		idle := p.(*pool).AcquireAllIdle(ctx)
		if len(idle) == 0 {
			continue
		}
		for _, conn := range idle[1:] {
			conn.Release()
		}
		_ = idle[0].Hijack().Close(ctx) // Its place is free either way.
		return
	}
}

type counted struct {
	net.Conn
	leave func()
}

func (c counted) Close() error {
	defer c.leave()
	return c.Conn.Close()
}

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

// acquire returns a connection. Release keeps it for the next caller, unless its place is wanted.
func (p *pool) acquire(ctx context.Context) (_ *pgx.Conn, release func(), _ error) {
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
