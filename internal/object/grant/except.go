package grant

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// exceptPattern matches the names in except. One that is given with its schema must not be missed, as it would be granted.
func (g Grant) exceptPattern() *regexp.Regexp {
	var forms names.Patterns
	for _, entry := range g.Except {
		forms = append(forms, entry, strings.TrimPrefix(entry, g.Schema+"."))
	}
	return forms.Regexp()
}

func (g Grant) checkExcept() error {
	if len(g.Except) > 0 && !g.inSchemasContents() {
		return kind.Invalid("except", "cannot be set for objectType %s", g.ObjectType)
	}
	for _, entry := range g.Except {
		if _, _, typed := g.splitObject(entry); typed {
			return kind.Invalid("except", "%q has argument types; give the name alone, which stands for all routines of that name", entry)
		}
	}
	return nil
}

// parents selects, for each partition in schema $1, the tables of that schema that it is a part of at any depth.
const parents = `
	WITH RECURSIVE family (partition, parent) AS (
		SELECT inhrelid, inhparent FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace n ON n.oid = relnamespace WHERE relispartition AND nspname = $1
		UNION ALL SELECT partition, inhparent FROM family JOIN pg_inherits ON inhrelid = parent)
	SELECT partition, array_agg(relname::text) FROM family JOIN pg_class c ON c.oid = parent JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 GROUP BY 1`

// exception returns the test for whether except covers a target.
func (g Grant) exception(ctx context.Context, s *postgres.Session) (_ func(Target) bool, err error) {
	if len(g.Except) == 0 {
		return func(Target) bool { return false }, nil
	}
	var partOf map[uint32][]string
	if g.on(syntax.OnTable) {
		partOf, err = postgres.Once(s, "grant/parents/"+g.Schema, func() (map[uint32][]string, error) { return readParents(ctx, s, g.Schema) })
	}
	matches := g.exceptPattern().MatchString
	return func(t Target) bool { return matches(t.Name) || slices.ContainsFunc(partOf[t.OID], matches) }, err
}

func readParents(ctx context.Context, s *postgres.Session, schema string) (map[uint32][]string, error) {
	rows, err := s.Query(ctx, parents, schema)
	if err != nil {
		return nil, err
	}
	partOf := map[uint32][]string{}
	var partition uint32
	var tables []string
	_, err = pgx.ForEachRow(rows, []any{&partition, &tables}, func() error {
		partOf[partition] = slices.Clone(tables)
		return nil
	})
	return partOf, err
}

// at is the Grant as it applies to one target.
func (g Grant) at(t Target) Grant {
	if t.Excepted {
		g.Privileges, g.WithGrantOption = nil, false
	}
	return g
}
