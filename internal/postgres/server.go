package postgres

import (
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

// Servers shares connections among all users of equal Settings.
type Servers struct {
	connections int32
	idle        time.Duration
	hosts       *sharedpool.Pool[*host]
	servers     *sharedpool.Pool[*server]
}

// NewServers keeps at most that many connections to each address, half of them
// for the settings' own databases, and closes those that were unused for idle.
func NewServers(connections int32, idle time.Duration) *Servers {
	return &Servers{connections: connections, idle: idle, hosts: sharedpool.NewPool[*host](idle), servers: sharedpool.NewPool[*server](idle)}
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
		info, err = srv.info(ctx, conn)
		done()
	}
	if err := srv.answered(ctx, err); err != nil {
		return err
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
	err = visit(ctx, srv.visitor(), func(conn *pgx.Conn) (err error) {
		info, err = srv.info(ctx, conn)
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
	c := srv.visitor()
	c.Database = database
	return visit(ctx, c, fn)
}

func visit(ctx context.Context, c *pgx.ConnConfig, fn func(*pgx.Conn) error) error {
	// Nothing is asked twice, and so the planner gets to see the arguments.
	c.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn, err := pgx.ConnectConfig(ctx, c)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if err := prepare(ctx, conn); err != nil {
		return err
	}
	return fn(conn)
}

// A server is a host as one admin reaches it.
type server struct {
	settings  Settings
	host      *host
	leaveHost func()
	// pool serves the settings' own database, and visits the others.
	pool   *pool
	visits *sharedpool.Pool[*pool]

	last    atomic.Pointer[Info]
	silence atomic.Pointer[silence]
	// joining keeps two sessions from granting the same membership at once.
	joining *semaphore.Semaphore
}

// A silence is a login that timed out. For a while, other logins fail at once
// with its error, so that each resource need not wait for a timeout of its own.
type silence struct {
	at  time.Time
	err error
}

func (s *Servers) server(ctx context.Context, source string, settings Settings) (*server, func(), error) {
	return s.servers.Get(ctx, source, settings, func(ctx context.Context) (*server, error) {
		h, leave, err := s.hosts.Get(ctx, settings.Address(), settings.Address(), func(context.Context) (*host, error) {
			return &host{residents: newQuota(s.connections/2, s.idle), visitors: newQuota(s.connections/2, visitIdle)}, nil
		})
		if err != nil {
			return nil, err
		}
		own, err := h.residents.newPool(ctx, settings, h.residents.size, time.Hour)
		if err != nil {
			leave()
			return nil, err
		}
		return &server{settings: settings, host: h, leaveHost: leave, pool: own, visits: sharedpool.NewPool[*pool](visitIdle), joining: semaphore.New(1)}, nil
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

// prepare overrides the settings that a database's owner could use to change
// what our statements mean, or how values are printed. On Linux it also has the
// server notice when we hang up, so that no backend goes on waiting for a lock.
func prepare(ctx context.Context, c *pgx.Conn) error {
	_, err := c.Exec(ctx, ourSettings)
	return err
}

const ourSettings = `SET search_path = pg_catalog, pg_temp; SET TimeZone = 'UTC'; SET DateStyle = 'ISO';
		SET statement_timeout = 0; SET idle_session_timeout = 0; SET default_transaction_read_only = off;
		SET quote_all_identifiers = off; SET jit = off;
		SELECT set_config('client_connection_check_interval', '1s', false) WHERE version() ~ 'linux'`
