package publication

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// unfit selects the tables on which UPDATE and DELETE fail if a publication includes those
// operations. That is so without a replica identity, if a column list leaves out part of it,
// or if a row filter looks beyond it.
//
// Source selects what is published: an entry, a table's OID, its column list, its row filter,
// and whether its heirs count as its partitions do. Hidden is the condition that the generated
// column g goes unpublished.
func unfit(source, hidden string) string {
	named := func(table, numbers string) string {
		return `ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = ` + table + ` AND attnum = ANY (` + numbers + `))`
	}
	const key = `(indkey::int2[])[0:indnkeyatts - 1]`
	return `WITH RECURSIVE source (entry, root, attrs, qual, heirs) AS (` + source + `),
		family AS (SELECT *, root AS member FROM source UNION ALL SELECT entry, root, attrs, qual, heirs, inhrelid
		           FROM family JOIN pg_inherits ON inhparent = member JOIN pg_class child ON child.oid = inhrelid WHERE heirs OR relispartition)
		SELECT DISTINCT entry, nspname || '.' || relname AS name FROM family
		JOIN pg_class t ON t.oid = member AND relkind = 'r' AND relpersistence = 'p' JOIN pg_namespace n ON n.oid = relnamespace
		LEFT JOIN pg_index ON indrelid = t.oid AND indisvalid AND indimmediate AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END
		WHERE CASE WHEN relreplident = 'f' THEN attrs IS NOT NULL WHEN indkey IS NULL THEN true
		      ELSE attrs IS NOT NULL AND NOT ` + named("t.oid", key) + ` <@ ` + named("root", "attrs") + `
		        OR qual IS NOT NULL AND NOT ` + named("root", `SELECT used[1]::int2 FROM regexp_matches(qual, ':varattno (\d+)', 'g') used`) + ` <@ ` + named("t.oid", key) + ` END
		OR attrs IS NULL AND t.oid IN (SELECT adrelid FROM pg_attrdef JOIN pg_attribute g ON (attrelid, attnum) = (adrelid, adnum) WHERE attgenerated <> '' AND ` + hidden + `)
		   AND EXISTS (SELECT FROM pg_attribute g WHERE attrelid = t.oid AND attgenerated <> '' AND ` + hidden + ` AND (relreplident = 'f' OR attnum = ANY (` + key + `)))`
}

// tablesWhere is a source of whole tables.
func tablesWhere(entry, condition string) string {
	return `SELECT ` + entry + `, k.oid, NULL::int2[], NULL::text, true FROM pg_class k JOIN pg_namespace s ON s.oid = relnamespace
		WHERE k.oid >= 16384 AND relkind IN ('r', 'p') AND ` + condition
}

// unfitNow is a column with the names of those that the row p of pg_publication has.
func unfitNow(major int) string {
	source, hidden := `SELECT '', prrelid, NULL::int2[], NULL::text, false FROM pg_publication_rel WHERE prpubid = p.oid`, "false"
	if major >= 15 {
		source = `SELECT '', prrelid, prattrs::int2[], prqual::text, false FROM pg_publication_rel WHERE prpubid = p.oid UNION ALL ` +
			tablesWhere("''", `s.oid IN (SELECT pnnspid FROM pg_publication_namespace WHERE pnpubid = p.oid)`)
	}
	if major >= 18 {
		hidden = `(p.pubgencols <> 's' OR attgenerated <> 's')`
	}
	return `ARRAY(SELECT name FROM (` + unfit(source+" UNION ALL "+tablesWhere("''", "p.puballtables"), hidden) + `) unfit ORDER BY 1)`
}

// An Unfit table would come with an entry of tables or schemas, or with allTables for "".
type Unfit struct{ Entry, Table string }

// readUnfit looks at what is not published yet.
func readUnfit(ctx context.Context, s *postgres.Session, added Publication) ([]Unfit, error) {
	if !added.AllTables && len(added.Tables)+len(added.Schemas) == 0 {
		return nil, nil
	}
	source := tablesWhere(`nspname || '.' || relname`, `nspname || '.' || relname = ANY ($1)`) + ` UNION ALL ` +
		tablesWhere(`nspname::text`, `nspname::text = ANY ($2)`) + ` UNION ALL ` + tablesWhere("''", "$3")
	// A column list may name the generated columns, which KeepWritable then judges.
	hidden := strconv.FormatBool(s.Major >= 18) + ` AND NOT attrelid::regclass::text = ANY ($4)`
	var filtered []string
	for _, f := range added.Filters {
		filtered = append(filtered, f.Table)
	}
	rows, err := s.Query(ctx, unfit(source, hidden)+" ORDER BY 2", added.Tables, added.Schemas, added.AllTables, append([]string{}, filtered...))
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Unfit])
}

func wouldBreak(tables []string) error {
	return fault.NoReplicaIdentity.Errorf("publishing %s would make the application's UPDATE and DELETE fail; give each a primary key or a REPLICA IDENTITY "+
		"that its column list includes and its row filter keeps to, or set spec.forProvider.publishParam to [insert, truncate]", names.Few(names.Set(tables)))
}

// KeepWritable guards a change to a publication whose effect on UPDATE and DELETE only the server can tell.
type KeepWritable struct{ Name string }

// Run implements object.Guard.
func (k KeepWritable) Run(ctx context.Context, s *postgres.Session, statements []string) error {
	return s.Transaction(ctx, func(s *postgres.Session) error {
		before, err := k.failing(ctx, s)
		if err == nil {
			err = s.Run(ctx, statements...)
		}
		if err != nil {
			return err
		}
		after, err := k.failing(ctx, s)
		if broken := slices.Concat(names.Without(after.updates, before.updates), names.Without(after.deletes, before.deletes)); len(broken) > 0 {
			return wouldBreak(broken)
		}
		return err
	})
}

type failures struct{ updates, deletes []string }

func (k KeepWritable) failing(ctx context.Context, s *postgres.Session) (f failures, err error) {
	err = s.QueryRow(ctx, `SELECT CASE WHEN pubupdate THEN tables END, CASE WHEN pubdelete THEN tables END
		FROM pg_publication p, LATERAL (SELECT `+unfitNow(s.Major)+` AS tables) found WHERE pubname = $1`, k.Name).Scan(&f.updates, &f.deletes)
	if errors.Is(err, pgx.ErrNoRows) {
		return f, nil
	}
	return f, err
}
