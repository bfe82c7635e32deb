package grant

import (
	"context"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// Facts are what a plan needs beside the Grant.
type Facts struct {
	Survey
	// Lacks is set if the role, the database or the schema does not exist.
	Lacks error
	// Kept is the survey for Want.Keep, if that is for the same role and database.
	Kept Survey
}

// Read looks at every object, and counts PostgreSQL's built-in privileges.
// Terraform skips views, partitioned tables and routines with arguments.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) (err error) {
	g, facts := want.Object, &got.Facts
	for _, parent := range [][2]string{{"Role", g.Role}, {"Database", g.Database}, {"Schema", g.Schema}} {
		if parent[1] == "" {
			continue
		}
		if ok, err := object.Exists(ctx, s, parent[0], parent[1]); !ok {
			facts.Lacks = fault.DependencyNotFound.Errorf("the server has no %s %q; create it or correct the name", parent[0], parent[1])
			return err
		}
	}
	if facts.Survey, err = g.survey(ctx, s); err != nil {
		return err
	}
	if k := want.Keep; k != nil && k.Role == g.Role && k.Database == g.Database {
		if facts.Kept, err = k.survey(ctx, s); err != nil {
			return err
		}
	}
	g.compare(got)
	return nil
}

// compare says from the survey whether the Grant exists, and how it differs.
func (g Grant) compare(got *Got) {
	found := got.Facts.Survey
	holds := slices.ContainsFunc(found.Targets, func(t Target) bool { return len(g.share(got.Server, t).Held) > 0 })
	// A Grant that gives nothing, or has nothing to give it on, exists without a trace.
	got.Exists = holds || len(g.Privileges) == 0 || len(found.Targets)+len(found.Missing) == 0
	if len(found.Missing)+len(found.Ambiguous) > 0 {
		got.Differs("objects")
	}
	if g.CheckVersion(got.Server) != nil {
		got.Differs("privileges") // even if there is no object yet
	}
	for _, t := range found.Targets {
		if !g.change(got.Server, t).None() {
			got.Differs(got.Object.Show(got.Server, g.share(got.Server, t)))
			return
		}
	}
}

// change is what the target needs to be as g wants it.
func (g Grant) change(server postgres.Info, t Target) acl.Change {
	if t.Owner == g.Role {
		return t.ToAtLeast(g.SpelledOut(server)) // No Grant takes away what an owner has by owning.
	}
	return g.share(server, t).To(g.SpelledOut(server), g.WithGrantOption)
}

// share is the part of a holding that g answers for. Grants on one column may
// each take care of some privileges.
func (g Grant) share(server postgres.Info, t Target) acl.Holding {
	if !g.on(syntax.OnColumn) {
		return t.Holding
	}
	others := names.Without(t.Held, g.SpelledOut(server))
	return acl.Holding{Held: names.Without(t.Held, others), Grantable: names.Without(t.Grantable, others)}
}
