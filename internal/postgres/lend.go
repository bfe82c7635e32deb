package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"
)

// A Lent connection is one of the pool's, in the hands of another program.
type Lent struct {
	*pgconn.PgConn
	// Preamble is set behind a pooler. Each transaction must then start with it, and nothing may outlast one.
	Preamble string

	conn    *conn
	release func()
}

// A SearchPath says where a lent connection looks for names without a schema.
type SearchPath int

const (
	// CatalogOnly keeps a database's owner from planting an operator or a
	// function that the borrower's queries would then run as the admin.
	CatalogOnly SearchPath = iota
	// DatabaseDefault is the path that the admin has after a plain login.
	DatabaseDefault
)

// Lend takes a connection to a database out of its pool, until it is returned.
func (s *Session) Lend(ctx context.Context, database string, path SearchPath) (*Lent, error) {
	c, release, err := s.acquire(ctx, database)
	if err != nil {
		return nil, err
	}
	l := &Lent{PgConn: c.PgConn(), conn: c, release: release}
	switch {
	case c.pooled && path == DatabaseDefault:
		l.Preamble = script(c.preamble(), "SET LOCAL search_path TO DEFAULT")
	case c.pooled:
		l.Preamble = c.preamble()
	case path == DatabaseDefault:
		if err := l.Exec(ctx, "RESET search_path").Close(); err != nil {
			l.Discard(ctx)
			return nil, err
		}
	}
	return l, nil
}

// reset is DISCARD ALL, except that it keeps our prepared statements, whose
// planning would otherwise be paid for after each loan. It ends by selecting
// any that the borrower prepared.
func (l *Lent) reset() string {
	return `CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL; UNLISTEN *; DISCARD TEMP; DISCARD SEQUENCES;
	` + l.conn.preparation() + `; SELECT pg_advisory_unlock_all(); SELECT FROM pg_prepared_statements WHERE from_sql`
}

// Return resets the connection and puts it back. If anything of the borrower's
// could be left in it, it is closed instead.
func (l *Lent) Return(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	if l.TxStatus() == 'I' && (l.conn.pooled || l.resets(ctx)) {
		l.release()
	} else {
		l.Discard(ctx)
	}
}

func (l *Lent) resets(ctx context.Context) bool {
	results, err := l.Exec(ctx, l.reset()).ReadAll()
	return err == nil && len(results[len(results)-1].Rows) == 0
}

// Discard closes the connection, and frees its place.
func (l *Lent) Discard(ctx context.Context) {
	_ = l.Close(ctx) // Its place is free either way.
	l.release()
}
