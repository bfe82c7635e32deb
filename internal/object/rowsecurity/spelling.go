package rowsecurity

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// respell gives each expression the spec's spelling, where the server means the same.
func respell(ctx context.Context, s *postgres.Session, want Want, r *RowSecurity) error {
	for i := range r.Policies {
		p := &r.Policies[i]
		wanted, _ := want.Object.policy(p.Name)
		for stored, text := range map[*string]string{&p.Using: wanted.Using, &p.WithCheck: wanted.WithCheck} {
			if same, err := r.means(ctx, s, want, *stored, text); err != nil {
				return err
			} else if same {
				*stored = text
			}
		}
	}
	r.Recorded = names.Set(r.Recorded)
	return nil
}

// means reports whether a stored expression is the spec's text. A few cannot be
// compared. The form that a write of ours gave those is recorded, and must then stay the same.
func (r *RowSecurity) means(ctx context.Context, s *postgres.Session, want Want, stored, text string) (bool, error) {
	if stored == text || stored == "" || text == "" {
		return stored == text, nil
	}
	digest := fmt.Sprintf("%.12x", sha256.Sum256([]byte(stored+"\x00"+text)))
	if !slices.Contains(want.Seen.Recorded, digest) {
		// If the text is wrong, writing it gives the error.
		if same, err := r.parseAlike(ctx, s, stored, text); same || err != nil || want.Applied != object.JustWritten {
			return same, err
		}
	}
	r.Recorded = append(r.Recorded, digest)
	return true, nil
}

// parseAlike has the parser compare two expressions: it refuses to sort a SELECT DISTINCT by
// anything but what is selected. Nothing is planned, as the planner would run the table owner's functions as the admin.
func (r RowSecurity) parseAlike(ctx context.Context, s *postgres.Session, stored, text string) (bool, error) {
	if runsChecks(stored) {
		return false, nil
	}
	err := s.Transaction(ctx, func(s *postgres.Session) error {
		return s.Run(ctx, "SET LOCAL TRANSACTION READ ONLY", r.searchPath(),
			"PREPARE compare_policies AS SELECT DISTINCT ("+text+") IS TRUE FROM "+r.name()+" ORDER BY ("+faithful(stored)+") IS TRUE", "DEALLOCATE compare_policies")
	})
	if blamesText(err) {
		return false, nil
	}
	return err == nil, err
}

// misread has what the server prints and would then parse as another tree, each with a spelling that gives the same.
var misread = map[string]string{
	// IN on a varchar has a cast on the array, which would become one on each item.
	"::character varying])::text[]": "::character varying])",
	// BETWEEN and IN are groups of their own, which would merge with what follows. A cast that does nothing keeps them apart.
	") AND ": ")::boolean AND ", ") OR ": ")::boolean OR ",
}

var quotedOrMisread = regexp.MustCompile(`"[^"]*"|'[^']*'|::character varying\]\)::text\[\]|\) (AND|OR) `)

// faithful spells a stored expression so that it parses as the one that the server has.
func faithful(stored string) string {
	return quotedOrMisread.ReplaceAllStringFunc(stored, func(text string) string { return cmp.Or(misread[text], text) })
}

// tokens are quoted names, and literals. The groups are the bracket that a literal starts with, and the schema of its type.
var tokens = regexp.MustCompile(`"[^"]*"|'\s*([{(\[])?(?:[^']|'')*'(::(?:(?:"[^"]*")+|\w+)\.)?`)

// runsChecks reports whether a stored expression has an array, row or range literal of a type that is not
// PostgreSQL's own. Just parsing one runs the checks of the domains in it, which anyone may have written.
func runsChecks(stored string) bool {
	return slices.ContainsFunc(tokens.FindAllStringSubmatch(stored, -1), func(m []string) bool { return m[1] != "" && m[2] != "" })
}

// blamesText reports whether the server refused a statement for what it says, and not for being busy or away.
func blamesText(err error) bool {
	code := postgres.Code(err)
	return code != "" && !slices.Contains([]string{"08", "40", "53", "55", "57", "58"}, code[:2])
}
