package postgres

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A Querier runs statements on a connection, or on any of a pool's.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	// The caller must close the rows.
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// A conn is one of the admin's connections.
type conn struct {
	*pgx.Conn
	waits  Waits
	opened time.Time
	// instance tells the running server that it reached from all others.
	instance                       string
	pooled, standby, countermanded bool
}

// A link is a Querier that takes a connection for each statement.
type link func(context.Context) (_ *conn, release func(), _ error)

// link always gives this connection.
func (c *conn) link() link {
	return func(context.Context) (*conn, func(), error) { return c, func() {}, nil }
}

func (l link) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	if len(args) > 0 {
		rows, err := l.Query(ctx, sql, args...)
		if err != nil {
			return pgconn.CommandTag{}, err
		}
		rows.Close()
		return rows.CommandTag(), rows.Err()
	}
	c, release, err := l(ctx)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	defer release()
	if c.needsPreamble() && !StandsAlone(sql) {
		sql = script(c.preamble(), sql)
	}
	return c.Exec(ctx, sql)
}

func (l link) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	c, release, err := l(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := c.query(ctx, sql, args)
	if err != nil {
		release()
		return nil, err
	}
	return closing{rows, sync.OnceFunc(release)}, nil
}

func (c *conn) query(ctx context.Context, sql string, args []any) (pgx.Rows, error) {
	if !c.needsPreamble() {
		return c.Query(ctx, sql, args...)
	}
	batch := c.newBatch()
	// A batch takes no mode. Behind a pooler, this is the mode anyway.
	if len(args) > 0 && args[0] == any(pgx.QueryExecModeExec) {
		args = args[1:]
	}
	batch.Queue(sql, args...)
	results := c.SendBatch(ctx, batch)
	for range batch.Len() - 1 {
		_, _ = results.Exec() // The query's result repeats the error.
	}
	rows, err := results.Query()
	if err != nil {
		return nil, cmp.Or(err, results.Close())
	}
	return closing{rows, func() { _ = results.Close() }}, nil
}

// newBatch starts statements that share a transaction.
func (c *conn) newBatch() *pgx.Batch {
	batch := &pgx.Batch{}
	if c.needsPreamble() {
		for _, sql := range c.localSettings() {
			batch.Queue(sql)
		}
	}
	return batch
}

// Batch sends queries at once, and calls their callbacks.
func (l link) Batch(ctx context.Context, queries *pgx.Batch) error {
	c, release, err := l(ctx)
	if err != nil {
		return err
	}
	defer release()
	batch := c.newBatch()
	batch.QueuedQueries = append(batch.QueuedQueries, queries.QueuedQueries...)
	return c.SendBatch(ctx, batch).Close()
}

func (l link) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	return row(func(targets ...any) error {
		rows, err := l.Query(ctx, sql, args...)
		if err == nil {
			_, err = pgx.CollectOneRow(rows, func(r pgx.CollectableRow) (struct{}, error) { return struct{}{}, r.Scan(targets...) })
		}
		return err
	})
}

type row func(...any) error

func (r row) Scan(targets ...any) error { return r(targets...) }

// closing rows do something more once they are closed.
type closing struct {
	pgx.Rows
	then func()
}

func (c closing) Close() {
	c.Rows.Close()
	c.then()
}
