package grant

import (
	"context"
	"maps"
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
	// Kept has the Grants of Want.Keep that cover a target, by its Key.
	Kept map[string][]Grant
	// The rest is read only if something is to change.
	Surroundings
}

// Read looks at every object, and counts PostgreSQL's built-in privileges.
// Terraform skips views, partitioned tables and routines with arguments.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) (err error) {
	g, facts := want.Object, &got.Facts
	for _, parent := range [][2]string{{"Role", g.Role}, {"Database", g.Database}, {"Schema", g.Schema}} {
		if parent[1] == "" {
			continue
		}
		// A role that is about to be made holds nothing, and so the survey finds.
		if ok, err := object.Exists(ctx, s, parent[0], parent[1]); !ok && (err != nil || parent[0] != "Role" || !want.Expects("Role", g.Role)) {
			facts.Lacks = fault.DependencyNotFound.Errorf("the server has no %s %q; create it or correct the name", parent[0], parent[1])
			return err
		}
	}
	if g.lacksCatalog(s.Info) {
		return nil // Plan says so.
	}
	needsWork := func(t Target) bool { return len(g.edits(s.Info, t)) > 0 }
	if want.Deleting {
		needsWork = func(t Target) bool { return len(t.Held) > 0 }
	}
	if facts.Survey, err = g.survey(ctx, s, needsWork); err != nil {
		return err
	}
	if err := readShared(ctx, s, want, &facts.Survey); err != nil {
		return err
	}
	if facts.Kept, err = readKept(ctx, s, want); err != nil {
		return err
	}
	switch g.compare(got); {
	case !want.Deleting && len(got.Changes) == 0:
	case g.on(syntax.OnTable, syntax.OnColumn):
		facts.Surroundings, err = readSurroundings(ctx, s, want, facts.Survey)
	case g.Schema != "" && !s.Superuser:
		facts.Strangers, err = postgres.Once(s, "grant/strangers/"+g.Schema, func() (bool, error) { return s.Exists(ctx, strangers, g.Schema) })
	}
	return err
}

func readKept(ctx context.Context, s *postgres.Session, want Want) (map[string][]Grant, error) {
	kept := map[string][]Grant{}
	for _, k := range want.Keep {
		if k.Role != want.Object.Role || k.Database != want.Object.Database || k.on(syntax.OnParameter) != want.Object.on(syntax.OnParameter) {
			continue
		}
		found, err := k.survey(ctx, s, func(t Target) bool { return len(t.Held) > 0 })
		if err != nil {
			return nil, err
		}
		for _, t := range found.Targets {
			kept[t.Key()] = append(kept[t.Key()], k)
		}
	}
	return kept, nil
}

// compare says from the survey whether the Grant exists, and how it differs.
func (g Grant) compare(got *Got) {
	found := got.Facts.Survey
	holds := slices.ContainsFunc(found.Targets, func(t Target) bool { return len(g.share(got.Server, g.effective(got.Server, t)).Held) > 0 })
	// A Grant that gives nothing, or has nothing to give it on, exists without a trace.
	gives := len(found.Missing) > 0 || slices.ContainsFunc(found.Targets, func(t Target) bool { return !t.Excepted })
	got.Exists = holds || len(g.Privileges) == 0 || !gives
	if len(found.Missing)+len(found.Ambiguous) > 0 {
		got.Differs("objects")
	}
	if g.CheckVersion(got.Server) != nil {
		got.Differs("privileges") // even if there is no object yet
	}
	for _, t := range found.Targets {
		if edits := g.edits(got.Server, t); len(edits) > 0 && t.Excepted {
			got.Differs("except")
			return
		} else if len(edits) > 0 {
			shown := g.share(got.Server, t.Holding)
			for _, e := range edits {
				shown.Held = append(slices.Clone(shown.Held), e.change.Revoke...)
			}
			got.Differs(got.Object.Show(got.Server, shown))
			return
		}
	}
}

// edits are what the target needs to be as g wants it.
func (g Grant) edits(server postgres.Info, t Target) (all []edit) {
	g = g.at(t)
	want := g.SpelledOut(server)
	add := func(grantor string, h acl.Holding, c acl.Change) {
		if !c.None() {
			all = append(all, edit{Target: t, grantor: grantor, from: h, change: c})
		}
	}
	if t.Owner == g.Role {
		add("", t.Holding, t.ToAtLeast(want)) // No Grant takes away what an owner has by owning.
		return all
	}
	c := g.share(server, g.effective(server, t)).To(want, g.WithGrantOption)
	add("", t.Holding, c.Gives())
	add("", t.Holding, c.Takes())
	others := acl.ByGrantor(t.Others)
	for _, grantor := range slices.Sorted(maps.Keys(others)) {
		add(grantor, others[grantor], g.share(server, others[grantor]).To(want, g.WithGrantOption).Takes())
	}
	return all
}

// effective adds to the role's holding what it should have, and has through PUBLIC. It leaves out what only another kind gives.
func (g Grant) effective(server postgres.Info, t Target) acl.Holding {
	want := g.SpelledOut(server)
	if t.Shared != 0 {
		t.Holding = t.Without(t.Shared &^ acl.SetOf(want...))
	}
	if len(t.Open) > 0 {
		t.Held = names.Set(slices.Concat(t.Held, names.Without(want, names.Without(want, t.Open))))
	}
	return t.Holding
}

// share is the part of a holding that g answers for. Grants on one column may
// each take care of some privileges, and one that lists none takes care of all.
func (g Grant) share(server postgres.Info, h acl.Holding) acl.Holding {
	if !g.on(syntax.OnColumn) || len(g.Privileges) == 0 {
		return h
	}
	others := names.Without(h.Held, g.SpelledOut(server))
	return acl.Holding{Held: names.Without(h.Held, others), Grantable: names.Without(h.Grantable, others)}
}
