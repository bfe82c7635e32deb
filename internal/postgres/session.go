package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/fault"
)

// ErrNoDatabase is returned by In for a database that does not exist.
var ErrNoDatabase = errors.New("the database does not exist")

// A Session runs statements as the admin, in one database.
type Session struct {
	link
	Info
	server *server
	// database is "" for the settings' own.
	database string
	// watched, if set, learns of each connection that the session takes.
	watched *backends
}

// Settings are what the session's server was reached with.
func (s *Session) Settings() Settings { return s.server.settings }

// In calls fn with a session in the named database, or in this one for "".
func (s *Session) In(ctx context.Context, database string, fn func(*Session) error) error {
	if s.isHome(database) && s.watched == nil {
		return fn(s)
	}
	c, release, err := s.acquire(ctx, database)
	if err != nil {
		return err
	}
	defer release()
	return fn(&Session{link: c.link(), Info: s.Info, server: s.server, database: database})
}

func (s *Session) isHome(database string) bool {
	return database == "" || database == s.server.settings.Database
}

// acquire takes a connection to a database out of its pool, until release is called.
func (s *Session) acquire(ctx context.Context, database string) (_ *conn, release func(), err error) {
	settings, from, leavePool := s.server.settings, s.server.pool, func() {}
	if !s.isHome(database) {
		var d door
		if d, err = once(s.server, database, "door", func() (door, error) { return s.awaitUnlocked(ctx, database) }); err != nil {
			return nil, nil, err
		}
		settings.Database = database
		visitors := s.server.host.visitors
		size := d.share(visitors.size)
		from, leavePool, err = s.server.visits.Get(ctx, database, sized[string]{database, size}, func(context.Context) (*pool, error) {
			return visitors.newPool(s.server.shape(database, size, visitIdle, visitLife))
		})
		if err != nil {
			return nil, nil, err
		}
		if d.closed {
			from.Reset() // A connection from before it was closed must not be a way in.
		}
	}
	c, giveBack, err := from.acquire(ctx)
	if err != nil {
		leavePool()
		return nil, nil, loginError(settings, err)
	}
	unwatch := s.watched.add(ctx, c, settings.Database)
	return c, func() {
		unwatch()
		giveBack()
		leavePool()
	}, nil
}

// LockedDatabases selects the OIDs of the databases that are being copied, moved
// or dropped. A login to one waits, and takes up a connection of the server's
// even after its client has given up.
const LockedDatabases = `SELECT objid FROM pg_locks
	WHERE locktype = 'object' AND classid = 'pg_database'::regclass AND mode IN ('ShareLock', 'AccessExclusiveLock')`

// A door is how a database takes connections. Its limit is -1 for none.
type door struct {
	closed bool
	limit  int32
}

// share is how many of our places the database gets. If it is stuck, most remain
// for the others. Of its own limit, most remains for the application.
func (d door) share(places int32) int32 {
	share := max(places/3, leastShare)
	if d.limit >= 0 {
		return min(share, max(d.limit/3, 1))
	}
	return share
}

// awaitUnlocked looks before a login, which would hang on a locked database, and
// fill the server's log for one that is absent.
func (s *Session) awaitUnlocked(ctx context.Context, database string) (d door, err error) {
	for start := time.Now(); time.Since(start) < Patience; time.Sleep(100 * time.Millisecond) {
		var locked bool
		err := s.QueryRow(ctx, `SELECT oid IN (`+LockedDatabases+`), NOT datallowconn, datconnlimit FROM pg_database WHERE datname = $1`, database).Scan(&locked, &d.closed, &d.limit)
		if errors.Is(err, pgx.ErrNoRows) {
			return d, ErrNoDatabase
		} else if !locked {
			return d, err
		}
	}
	return d, fault.ServerBusy.Errorf("database %s is being copied, moved or dropped; retrying", Ident(database))
}

// Exists reports whether a query returns a row.
func (s *Session) Exists(ctx context.Context, query string, args ...any) (ok bool, err error) {
	err = s.QueryRow(ctx, "SELECT EXISTS ("+query+")", args...).Scan(&ok)
	return ok, err
}

// Strings returns the one column of a query.
func (s *Session) Strings(ctx context.Context, query string, args ...any) ([]string, error) {
	rows, err := s.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// Run executes statements. Several of them run in one transaction.
func (s *Session) Run(ctx context.Context, statements ...string) error {
	if len(statements) == 0 {
		return nil
	}
	_, err := s.Exec(ctx, script(statements...))
	return err
}

// Transaction calls fn with a session whose statements commit only if it succeeds.
func (s *Session) Transaction(ctx context.Context, fn func(*Session) error) error {
	c, release, err := s.link(ctx)
	if err != nil {
		return err
	}
	defer release()
	var options pgx.TxOptions
	if c.pooled {
		options.BeginQuery = script("BEGIN", c.preamble())
	}
	return pgx.BeginTxFunc(ctx, c, options, func(pgx.Tx) error {
		return fn(&Session{link: c.link(), Info: s.Info, server: s.server, database: s.database})
	})
}
