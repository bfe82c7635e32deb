// Package routine finds functions and procedures by their argument types, in any spelling.
package routine

import (
	"context"
	"regexp"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// SplitList splits at the commas that are outside parentheses and quotes.
func SplitList(list string) (items []string) {
	depth, quoted, start := 0, false, 0
	for i, r := range list + "," {
		switch {
		case r == '"':
			quoted = !quoted
		case quoted:
		case r == '(':
			depth++
		case r == ')':
			depth--
		case r == ',' && depth == 0:
			if item := strings.TrimSpace(list[start:i]); item != "" {
				items = append(items, item)
			}
			start = i + 1
		}
	}
	return items
}

var (
	typeModifier = regexp.MustCompile(`\([^)]*\)|^(pg_catalog|public)\.`)
	typeAliases  = map[string]string{
		"int": "int4", "integer": "int4", "bigint": "int8", "smallint": "int2", "boolean": "bool", "decimal": "numeric",
		"real": "float4", "float": "float8", "double precision": "float8",
		"character varying": "varchar", "character": "bpchar", "char": "bpchar", "bit varying": "varbit",
		"timestamp with time zone": "timestamptz", "timestamp without time zone": "timestamp",
		"time with time zone": "timetz", "time without time zone": "time",
	}
)

// TypesKey is equal for the usual spellings of one argument list. It serves
// where no server can be asked.
func TypesKey(types []string) string {
	return postgres.List(types, func(t string) string {
		t, _, array := strings.Cut(typeModifier.ReplaceAllString(strings.ToLower(t), ""), "[")
		t = strings.Join(strings.Fields(t), " ")
		if alias, ok := typeAliases[t]; ok {
			t = alias
		}
		if array {
			t += "[]"
		}
		return t
	})
}

// WithUserNames runs fn in a read-only transaction in which bare type names
// resolve in schema and public too. Those schemas' owners could plant
// operators, so fn's queries must qualify all that they call.
func WithUserNames(ctx context.Context, s *postgres.Session, schema string, fn func(postgres.Querier) error) error {
	return s.Transaction(ctx, func(s *postgres.Session) error {
		if err := s.Run(ctx, "SET LOCAL TRANSACTION READ ONLY", "SET LOCAL search_path = pg_catalog, public, "+postgres.Ident(schema)); err != nil {
			return err
		}
		return fn(s)
	})
}

// Find returns the OID of a routine, or 0 if it or one of its types is absent.
func Find(ctx context.Context, s *postgres.Session, schema, name, types string) (uint32, error) {
	var oid *uint32
	err := WithUserNames(ctx, s, schema, func(tx postgres.Querier) error {
		return tx.QueryRow(ctx, `SELECT pg_catalog.to_regprocedure($1)::pg_catalog.oid`, postgres.Ident(schema, name)+"("+types+")").Scan(&oid)
	})
	if postgres.Undefined(err) {
		return 0, nil
	}
	if postgres.Denied(err) {
		lack, _ := s.Unmet(ctx, s.NeedsPrivilege("USAGE", "SCHEMA", schema)) // Without it, the server's words must do.
		return 0, postgres.Refused(err, lack)
	}
	if err != nil || oid == nil {
		return 0, err
	}
	return *oid, nil
}
