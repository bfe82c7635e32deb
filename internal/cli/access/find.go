package access

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/effective"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

const identifier = `("(?:[^"]|"")+"|[^".]+)`

var (
	sqlName   = regexp.MustCompile(`^(?:` + identifier + `\.)?` + identifier + `$`)
	signature = regexp.MustCompile(`^((?:"[^"]*"|[^"(])+?) *\((.*)\)$`)
	argument  = regexp.MustCompile(`(?:"[^"]*"|\([^)]*\)|[^,])+`)
)

// asInSQL reads a name with quotes or without. Its schema is "" if it has none.
func asInSQL(typed string) (schema, name string) {
	parts := sqlName.FindStringSubmatch(typed)
	if parts == nil {
		return "", ""
	}
	unquote := func(part string) string { return strings.ReplaceAll(names.Fold(part), `""`, `"`) }
	return unquote(parts[1]), unquote(parts[2])
}

// matching returns what a typed name means: taken letter for letter, or else as SQL reads it. Quotes put SQL first.
func matching(typed string, known []effective.Name) []effective.Name {
	schema, name := asInSQL(typed)
	bare := func(n effective.Name) bool { return n.Schema == "" || n.Schema == "public" }
	readings := []func(effective.Name) bool{
		func(n effective.Name) bool {
			return n.Schema != "" && n.Schema+"."+n.Name == typed || bare(n) && n.Name == typed
		},
		func(n effective.Name) bool { return n.Name == name && (n.Schema == schema || schema == "" && bare(n)) },
	}
	if strings.Contains(typed, `"`) {
		slices.Reverse(readings)
	}
	for _, reading := range readings {
		if found := slices.DeleteFunc(slices.Clone(known), func(n effective.Name) bool { return !reading(n) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

// suggestion is the end of a message, with the name that is nearest to a mistyped one.
func suggestion(typed string, known []effective.Name) string {
	typed = strings.ToLower(strings.ReplaceAll(typed, `"`, ""))
	best, least := "", min(3, len(typed)/3+1)
	for _, n := range known {
		for _, spelling := range []string{n.Schema + "." + n.Name, n.Name} {
			if d := levenshtein.Distance(typed, strings.ToLower(spelling), nil); d < least {
				best, least = "; did you mean "+n.String()+"?", d
			}
		}
	}
	return best
}

// pick finds one of the things that have no schema.
func pick[T any](noun, typed string, all []T, nameOf func(T) string) (none T, _ error) {
	known := make([]effective.Name, len(all))
	for i, item := range all {
		known[i].Name = nameOf(item)
	}
	if found := matching(typed, known); found != nil {
		return all[slices.Index(known, found[0])], nil
	}
	return none, fmt.Errorf("the server has no %s %q%s", noun, typed, suggestion(typed, known))
}

func pickDatabase(typed string, all []*effective.Catalog) (*effective.Catalog, error) {
	return pick("database", typed, all, func(c *effective.Catalog) string { return c.Database.Name.Name })
}

func relationsOf(kinds string) string {
	return `SELECT nspname::text, relname::text, '' FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN (` + kinds + `) AND relpersistence <> 't'`
}

var nameQueries = map[effective.Type]string{
	effective.Schema:   `SELECT '', nspname::text, '' FROM pg_namespace`,
	effective.Table:    relationsOf(`'r', 'p', 'f', 'v', 'm'`),
	effective.Sequence: relationsOf(`'S'`),
	effective.Routine:  `SELECT nspname::text, proname::text, oidvectortypes(proargtypes) FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace`,
}

// find looks a typed name up in the catalog itself. A cast to regclass would need USAGE on the schema.
func find(ctx context.Context, s *postgres.Session, database string, t effective.Type, typed string) (none effective.Name, _ error) {
	rows, err := s.Query(ctx, nameQueries[t]+` ORDER BY 1, 2, 3`)
	if err != nil {
		return none, err
	}
	known, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (effective.Name, error) {
		n := effective.Name{Type: t}
		err := row.Scan(&n.Schema, &n.Name, &n.Arguments)
		return n, err
	})
	if err != nil {
		return none, err
	}
	name, call := typed, signature.FindStringSubmatch(typed)
	if t == effective.Routine && call != nil {
		name = call[1]
	}
	found := matching(name, known)
	if found == nil {
		return none, fmt.Errorf("database %q has no %s %q%s", database, t, typed, suggestion(name, known))
	}
	if name != typed {
		arguments := spelled(ctx, s, call[2])
		i := slices.IndexFunc(found, func(n effective.Name) bool {
			return n.Arguments == arguments || strings.ReplaceAll(n.Arguments, "public.", "") == arguments
		})
		if i < 0 {
			return none, fmt.Errorf("database %q has no routine %q; it has %s", database, typed, list(found))
		}
		return found[i], nil
	}
	if len(found) > 1 {
		return none, fmt.Errorf("%q could mean several; name one of %s", typed, list(found))
	}
	return found[0], nil
}

// spelled writes argument types as the server does, such as bigint for int8. One that it cannot look up stays as typed.
func spelled(ctx context.Context, s *postgres.Session, arguments string) string {
	types := argument.FindAllString(arguments, -1)
	for i, typed := range types {
		types[i] = strings.TrimSpace(typed)
		if known, err := s.Strings(ctx, `SELECT t::text FROM to_regtype($1) t WHERE t IS NOT NULL`, types[i]); err == nil && len(known) == 1 {
			types[i] = known[0]
		}
	}
	return strings.Join(types, ", ")
}

func list(all []effective.Name) string {
	texts := make([]string, len(all))
	for i, n := range all {
		texts[i] = n.String()
	}
	return strings.Join(texts, ", ")
}
