package postgres

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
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
		// The host may have another address, which needs time too.
		conn, err := (&net.Dialer{Timeout: LoginTimeout - Patience}).DialContext(ctx, network, address)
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
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	for {
		q.evict()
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
func (q *quota) evict() {
	for p := range q.pools.Range {
		idle := p.(*pool).AcquireAllIdle()
		if len(idle) == 0 {
			continue
		}
		for _, r := range idle[1:] {
			r.ReleaseUnused()
		}
		c := idle[0].Value()
		idle[0].Hijack()
		hangUp(c.PgConn())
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
