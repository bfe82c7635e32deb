package postgres

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/semaphore"
	"github.com/xpg-project/provider-postgresql/internal/concurrency/sharedpool"
)

// A connection to any database but the config's is kept just long enough to serve
// a burst. PostgreSQL cannot drop, rename or copy a database that has one, and
// waits 5 s for it to close before it gives up.
const (
	visitIdle = 500 * time.Millisecond
	visitLife = 2 * time.Second
)

// Limits hold for all servers.
type Limits struct {
	// Connections is the most to one address, however large its server is.
	Connections int32
	// Idle is how long an unused connection is kept.
	Idle time.Duration
	// LockWait is how long a statement may wait for a lock, or 0 for ever.
	LockWait time.Duration
}

// Servers shares connections among all users of equal Settings.
type Servers struct {
	limits  Limits
	shares  shares
	hosts   *sharedpool.Pool[*host]
	servers *sharedpool.Pool[*server]
	joining *semaphore.Semaphore
}

// NewServers returns servers that have no connection yet.
func NewServers(l Limits) *Servers {
	return &Servers{
		limits: l, shares: shares{byAddress: map[string]measurement{}},
		hosts: sharedpool.NewPool[*host](l.Idle), servers: sharedpool.NewPool[*server](l.Idle), joining: semaphore.New(1),
	}
}

// size is how many connections the settings' server gets now.
func (s *Servers) size(settings Settings) int32 {
	return min(s.limits.Connections, cmp.Or(settings.MaxConnections, s.shares.of(settings.Address())))
}

// Close ends all connections.
func (s *Servers) Close() {
	s.servers.Close()
	s.hosts.Close()
}

// Use calls fn with a session in the settings' own database. Source names
// where the settings came from.
func (s *Servers) Use(ctx context.Context, source string, settings Settings, fn func(*Session) error) error {
	srv, release, err := s.server(ctx, source, settings)
	if err != nil {
		return err
	}
	defer release()
	if last := srv.silence.Load(); last != nil && time.Since(last.at) < ConnectTimeout {
		return last.err
	}
	var info Info
	conn, done, err := srv.pool.acquire(ctx)
	if err == nil {
		info, err = s.info(ctx, srv, conn)
		done()
	}
	if err := srv.answered(ctx, err); err != nil {
		return err
	}
	if info.Connections != srv.size {
		release()
		return s.Use(ctx, source, settings, fn) // with pools of the new size
	}
	return fn(&Session{Querier: srv.pool, Info: info, server: srv})
}

// Check logs in anew, and keeps no connection.
func (s *Servers) Check(ctx context.Context, source string, settings Settings) (info Info, err error) {
	srv, release, err := s.server(ctx, source, settings)
	if err != nil {
		return info, err
	}
	defer release()
	err = srv.visit(ctx, settings.Database, func(conn *pgx.Conn) (err error) {
		info, err = s.info(ctx, srv, conn)
		return err
	})
	return info, srv.answered(ctx, err)
}

// Visit calls fn with a connection to a database that lasts just for the call.
func (s *Servers) Visit(ctx context.Context, source string, settings Settings, database string, fn func(*pgx.Conn) error) error {
	srv, release, err := s.server(ctx, source, settings)
	if err != nil {
		return err
	}
	defer release()
	return srv.visit(ctx, database, fn)
}

func (s *server) visit(ctx context.Context, database string, fn func(*pgx.Conn) error) error {
	c := s.visitor()
	c.Database = database
	// Nothing is asked twice, and so the planner gets to see the arguments.
	c.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn, err := pgx.ConnectConfig(ctx, c)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := prepare(ctx, conn, s.ours); err != nil {
		return err
	}
	return fn(conn)
}

// A server is a host as one admin reaches it.
type server struct {
	settings Settings
	// ours is the SQL that prepares each connection, and size the host's limit.
	ours      string
	size      int32
	host      *host
	leaveHost func()
	// pool serves the settings' own database, and visits the others.
	pool   *pool
	visits *sharedpool.Pool[*pool]

	last    atomic.Pointer[Info]
	silence atomic.Pointer[silence]
	// joining keeps two sessions from granting the same membership at once. All servers share it.
	joining *semaphore.Semaphore
}

// A silence is a login that timed out. For a while, other logins fail at once
// with its error, so that each resource need not wait for a timeout of its own.
type silence struct {
	at  time.Time
	err error
}

// sized is the key of what must be replaced when the limit on connections changes.
type sized[T Settings | string] struct {
	Of   T
	Size int32
}

func (s *Servers) server(ctx context.Context, source string, settings Settings) (*server, func(), error) {
	size := s.size(settings)
	return s.servers.Get(ctx, source, sized[Settings]{settings, size}, func(ctx context.Context) (*server, error) {
		h, leave, err := s.hosts.Get(ctx, source, sized[string]{settings.Address(), size}, func(context.Context) (*host, error) { return newHost(size), nil })
		if err != nil {
			return nil, err
		}
		srv := &server{
			settings: settings, ours: ourSettings(s.limits.LockWait), size: size, host: h, leaveHost: leave,
			visits: sharedpool.NewPool[*pool](visitIdle), joining: s.joining,
		}
		own := shape{size: h.residents.size, idle: s.limits.Idle, life: time.Hour}
		if size < roomyShare {
			own.idle = min(own.idle, time.Second)
		}
		if srv.pool, err = h.residents.newPool(ctx, settings, srv.ours, own); err != nil {
			leave()
			return nil, err
		}
		return srv, nil
	})
}

func (s *server) Alive() bool { return true }

func (s *server) Stop() {
	s.visits.Close()
	s.pool.Stop()
	s.leaveHost()
}

// visitor is the configuration of a connection that no pool keeps.
func (s *server) visitor() *pgx.ConnConfig {
	c := s.pool.Config().ConnConfig
	c.DialFunc = s.host.visitors.dialer(new(atomic.Int32))
	return c
}

// answered explains the error of a first contact, and remembers a timeout.
func (s *server) answered(ctx context.Context, err error) error {
	if err == nil {
		s.silence.Store(nil)
		return nil
	}
	explained := loginError(s.settings, err)
	if timedOut(err) && ctx.Err() == nil {
		s.silence.Store(&silence{at: time.Now(), err: explained})
	}
	return explained
}
