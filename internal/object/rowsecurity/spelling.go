package rowsecurity

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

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

// means reports whether a stored expression is the spec's text. Where the server cannot
// tell, the form that a write of ours gave it is recorded, and must then stay the same.
func (r *RowSecurity) means(ctx context.Context, s *postgres.Session, want Want, stored, text string) (bool, error) {
	if stored == text || stored == "" || text == "" {
		return stored == text, nil
	}
	digest := fmt.Sprintf("%.12x", sha256.Sum256([]byte(stored+"\x00"+text)))
	if !slices.Contains(want.Seen.Recorded, digest) {
		same, err := r.planAlike(ctx, s, stored, text)
		if !cannotPlan(err) {
			return same, err
		} else if want.Applied != object.JustWritten {
			return false, nil // If the text is wrong, writing it gives the error.
		}
	}
	r.Recorded = append(r.Recorded, digest)
	return true, nil
}

// planAlike compares how the planner prints two expressions. It uses just the table's
// row type, as planning a scan would run the functions of its indexes.
func (r RowSecurity) planAlike(ctx context.Context, s *postgres.Session, a, b string) (bool, error) {
	var plans [2]string
	err := s.Transaction(ctx, func(s *postgres.Session) error {
		// With any of these on, the planner could leave out a subquery's conditions, and so make two look alike.
		err := s.Run(ctx, "SET LOCAL TRANSACTION READ ONLY", r.searchPath(),
			"SET LOCAL row_security = off", "SET LOCAL enable_partition_pruning = off", "SET LOCAL constraint_exclusion = off")
		for i, expression := range []string{a, b} {
			if err == nil {
				err = s.QueryRow(ctx, "EXPLAIN (VERBOSE, COSTS OFF, FORMAT YAML) SELECT ("+expression+") IS TRUE FROM pg_catalog.unnest(NULL::"+r.name()+"[]) "+
					postgres.Ident(r.Table), pgx.QueryExecModeExec).Scan(&plans[i])
			}
		}
		return err
	})
	return err == nil && withoutQueryID(plans[0]) == withoutQueryID(plans[1]), err
}

// withoutQueryID drops the line that pg_stat_statements brings. It tells an implicit cast from one that is spelled out.
func withoutQueryID(plan string) string {
	plan, _, _ = strings.Cut(plan, "\n  Query Identifier: ")
	return plan
}

// cannotPlan reports whether the expression itself made planning fail: by its text, by a table
// that the admin may not read in full, or by a function that the planner has called.
func cannotPlan(err error) bool {
	code := postgres.Code(err)
	return code != "" && !slices.Contains([]string{"08", "40", "53", "55", "57", "58"}, code[:2])
}
