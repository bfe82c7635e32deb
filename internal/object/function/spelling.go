package function

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/object/internal/routine"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// sameness has the server compare two spellings. It keeps the first error.
type sameness struct {
	ctx     context.Context //nolint:containedctx // It lives for one read.
	session *postgres.Session
	schema  string
	err     error
}

// compare runs a query on each spelling. One that the server rejects equals nothing.
func (s *sameness) compare(a, b string, query func(string) (string, []any)) bool {
	if a == b || a == "" || b == "" {
		return a == b
	}
	var results [2]string
	err := routine.WithUserNames(s.ctx, s.session, s.schema, func(tx postgres.Querier) error {
		for i, spelling := range []string{a, b} {
			sql, args := query(spelling)
			if err := tx.QueryRow(s.ctx, sql, args...).Scan(&results[i]); err != nil {
				return err
			}
		}
		return nil
	})
	if code := postgres.Code(err); !strings.HasPrefix(code, "42") && !strings.HasPrefix(code, "22") && !postgres.Undefined(err) {
		s.err = cmp.Or(s.err, err)
	}
	return err == nil && results[0] == results[1]
}

func (s *sameness) typ(a, b string) bool {
	return s.compare(a, b, func(t string) (string, []any) {
		return `SELECT $1::pg_catalog.text::pg_catalog.regtype::pg_catalog.oid::pg_catalog.text`, []any{t}
	})
}

// value compares how the planner prints two expressions, without running them.
func (s *sameness) value(a, b, typ string) bool {
	return s.compare(a, b, func(e string) (string, []any) {
		return "EXPLAIN (VERBOSE, COSTS OFF, FORMAT YAML) SELECT (" + e + ")::" + typ, nil
	})
}

var (
	setResult    = regexp.MustCompile(`(?si)^SETOF\s+(.*)$`)
	resultColumn = regexp.MustCompile(`(?s)^("[^"]+"|\S+)\s+(.*)$`)
)

func (s *sameness) result(a, b string) bool {
	if x, y := tableResult.FindStringSubmatch(a), tableResult.FindStringSubmatch(b); x != nil && y != nil {
		return slices.EqualFunc(routine.SplitList(x[1]), routine.SplitList(y[1]), func(a, b string) bool {
			x, y := resultColumn.FindStringSubmatch(a), resultColumn.FindStringSubmatch(b)
			return x != nil && y != nil && names.Fold(x[1]) == names.Fold(y[1]) && s.typ(x[2], y[2])
		})
	}
	if x, y := setResult.FindStringSubmatch(a), setResult.FindStringSubmatch(b); x != nil && y != nil {
		return s.typ(x[1], y[1])
	}
	return s.typ(a, b)
}
