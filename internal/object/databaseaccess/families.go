package databaseaccess

import (
	"context"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

type fullName struct{ Schema, Name string }

// families are what except needs to know beside an object's name.
type families struct {
	// ancestors are the tables that one is a partition or a child of, at any depth.
	ancestors map[uint32][]fullName
	// heads are the tables that have or can have such.
	heads []fullName
	// names has those of each schema's tables and sequences.
	names map[string][]string
}

const familiesQuery = `
	WITH RECURSIVE family (child, ancestor) AS (
		SELECT inhrelid, inhparent FROM pg_inherits UNION SELECT child, inhparent FROM family JOIN pg_inherits ON inhrelid = ancestor),
	tables AS (SELECT c.oid, nspname AS schema, relname AS name, relkind = 'p' OR relhassubclass AS head
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S'))
	SELECT (SELECT json_object_agg(child, list) FROM (
	            SELECT child, json_agg(json_build_object('schema', schema, 'name', name)) AS list FROM family JOIN tables ON oid = ancestor GROUP BY 1) lists),
	       (SELECT json_agg(json_build_object('schema', schema, 'name', name)) FROM tables WHERE head),
	       (SELECT json_object_agg(schema, list) FROM (SELECT schema, json_agg(name) AS list FROM tables GROUP BY 1) lists)`

// readFamilies reads nothing unless one of the specs has an except.
func readFamilies(ctx context.Context, s *postgres.Session, specs ...DatabaseAccess) (families, error) {
	if !slices.ContainsFunc(specs, func(a DatabaseAccess) bool {
		return slices.ContainsFunc(a.Access, func(e Entry) bool { return len(e.Except) > 0 })
	}) {
		return families{}, nil
	}
	return postgres.Once(s, "access/families", func() (f families, err error) {
		err = s.QueryRow(ctx, familiesQuery).Scan(&f.ancestors, &f.heads, &f.names)
		return f, err
	})
}

// has reports whether any table or sequence passes a test.
func (f families) has(test func(fullName) bool) bool {
	for schema, names := range f.names {
		if slices.ContainsFunc(names, func(name string) bool { return test(fullName{schema, name}) }) {
			return true
		}
	}
	return false
}
