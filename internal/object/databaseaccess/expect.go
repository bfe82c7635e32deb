package databaseaccess

import (
	"context"
	"fmt"
	"regexp"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/effective"
)

var qualified = regexp.MustCompile(`(?s)^((?:"[^"]*")+|[^."]*)\.(.*)$`)

// place splits the table's name at its first dot outside quotes.
func (x Expectation) place() (schema, table string) {
	if m := qualified.FindStringSubmatch(x.Table); m != nil {
		return unquote.Replace(m[1]), unquote.Replace(m[2])
	}
	return syntax.Public, unquote.Replace(x.Table)
}

// check returns a sentence for each breach, and for each expectation that has no table to be checked on.
func (a DatabaseAccess) check(ctx context.Context, s *postgres.Session) (breaches, unchecked []string, _ error) {
	var wanted []effective.Expectation
	for _, x := range a.Expect {
		if x.Privilege == syntax.Maintain && s.Major < 17 {
			return nil, nil, kind.Invalid("expect", "MAINTAIN needs PostgreSQL 17, and the server is %s", s.Version)
		}
		schema, table := x.place()
		wanted = append(wanted, effective.Expectation{Schema: schema, Table: table, Privilege: x.Privilege, Only: x.Only})
	}
	findings, err := effective.Breaches(ctx, s, wanted)
	for i, f := range findings {
		x := a.Expect[i]
		if f.Missing {
			unchecked = append(unchecked, fmt.Sprintf("expect is not checked on %s, as there is no such table", x.Table))
		}
		for _, b := range f.Breaches {
			breaches = append(breaches, fmt.Sprintf("%s can %s %s: %s", b.Login, x.Privilege, x.Table, b.How))
		}
	}
	return breaches, unchecked, err
}
