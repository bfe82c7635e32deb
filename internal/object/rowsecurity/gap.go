package rowsecurity

import (
	"context"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// PostgreSQL changes row security only under a lock that excludes all queries, and
// while a statement waits for that lock, every new query waits behind it.
const (
	// brief is the most that a change waits in that queue.
	brief = "SET LOCAL lock_timeout = '100ms'"
	// longest is how long a transaction may last before it counts as a long one.
	longest = 500 * time.Millisecond
)

// AfterLongTransactions keeps a change out of the queue for a table's lock while
// a long transaction uses the table. Other sorts of lock are left to the step's Lock.
type AfterLongTransactions struct{ Schema, Table string }

// users selects the transactions that have queried or written a table, and their sessions. $3 narrows them down, unless it is null.
const users = `
	SELECT coalesce(array_agg(virtualtransaction), '{}'), min(CASE WHEN l.pid IS NULL THEN 'a prepared transaction' ELSE ` + postgres.Described + ` END)
	FROM pg_locks l LEFT JOIN pg_stat_activity a ON a.pid = l.pid
	WHERE granted AND mode IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock') AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
	AND relation = (SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2)
	AND (l.pid IS NULL OR a.usename IS NOT NULL)
	AND ($3::text[] IS NULL OR virtualtransaction = ANY ($3))`

// Run implements object.Guard.
func (g AfterLongTransactions) Run(ctx context.Context, s *postgres.Session, statements []string) error {
	var open []string
	for start := time.Now(); ; time.Sleep(longest / 20) {
		var who *string
		switch err := s.QueryRow(ctx, users, g.Schema, g.Table, open).Scan(&open, &who); {
		case err != nil:
			return err
		case who == nil:
			return s.Run(ctx, statements...)
		case time.Since(start) > longest:
			return fault.Blocked.Errorf("the change waits for %s, and has given way; it is retried until that transaction ends", *who)
		}
	}
}
