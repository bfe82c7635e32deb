package privileges

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// BatchSize bounds the objects of one transaction. Each takes a place in the
// lock table, which the whole server shares, and has 64 for each connection.
const BatchSize = 50

// A Holder is what has a lock on a table that conflicts with ours.
type Holder int

// The holders.
const (
	Nobody Holder = iota
	// Maintenance is a vacuum, an analysis or a concurrent index build. It can take hours, and changes no privileges.
	Maintenance
	Migration
)

const holders = `
	SELECT relation, bool_and(mode = 'ShareUpdateExclusiveLock' AND pid IN (
		SELECT pid FROM pg_stat_progress_vacuum UNION ALL SELECT pid FROM pg_stat_progress_analyze UNION ALL SELECT pid FROM pg_stat_progress_create_index)) IS TRUE
	FROM pg_locks WHERE locktype = 'relation' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
	AND mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock', 'SIReadLock') GROUP BY relation`

// Holders says who is working on a table now, by its OID.
func Holders(ctx context.Context, s *postgres.Session) (map[uint32]Holder, error) {
	return postgres.Once(s, "holders", func() (map[uint32]Holder, error) { return readHolders(ctx, s) })
}

func readHolders(ctx context.Context, s *postgres.Session) (map[uint32]Holder, error) {
	rows, err := s.Query(ctx, holders)
	if err != nil {
		return nil, err
	}
	held := map[uint32]Holder{}
	var oid uint32
	var maintained bool
	_, err = pgx.ForEachRow(rows, []any{&oid, &maintained}, func() error {
		if held[oid] = Migration; maintained {
			held[oid] = Maintenance
		}
		return nil
	})
	return held, err
}
