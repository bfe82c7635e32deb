package databaseaccess

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// Facts are what a plan needs.
type Facts struct {
	scene
	edits    []edit
	findings findings
	// lacks is set if a role or a schema that the spec names does not exist, or another resource must be waited for.
	lacks error
	// held says who is working on a table now, by its OID.
	held map[uint32]privileges.Holder
}

// Read compares every access list within the boundary with the spec.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) (err error) {
	a, facts := want.Object, &got.Facts
	if facts.scene, err = readScene(ctx, s, want); err != nil {
		return err
	}
	families, err := readFamilies(ctx, s, slices.Concat(want.Earlier, want.Keep, []DatabaseAccess{a})...)
	if err != nil {
		return err
	}
	j := newJudge(want, facts.scene, families)
	if j.others, j.claimed, err = want.GiftsOfOthers(ctx, s, a.Database); err != nil {
		return err
	}
	if !want.Deleting {
		facts.lacks = lacking(want, facts.scene)
		// A misspelt name must not cost the real role its access.
		j.closes, j.sweeps = facts.lacks == nil, facts.lacks == nil && a.Undeclared == syntax.Revoke
	}
	j.run()
	if err := j.awaitOthers(ctx, want, facts); err != nil {
		return err
	}
	facts.edits, facts.findings = j.edits, j.findings
	if len(j.edits) > 0 {
		if facts.held, err = privileges.Holders(ctx, s); err != nil {
			return err
		}
	}
	// It stands for what is there, even before it has given anything.
	if got.Exists = true; want.Deleting {
		return nil
	}
	compare(got)
	return report(ctx, s, want, got, families)
}

// awaitOthers judges anew if another resource waits for a reference, as that one may declare what would be taken.
func (j *judge) awaitOthers(ctx context.Context, want Want, facts *Facts) error {
	if want.Undecided == nil || !slices.ContainsFunc(j.edits, func(e edit) bool { return e.why > ending }) {
		return nil
	}
	other, err := want.Undecided(ctx, want.Object.Database)
	if other != "" {
		facts.lacks = fault.WaitingForReference.Errorf("%s waits for a reference, and may declare more. %s", other, untilThen)
		j.closes, j.sweeps, j.edits, j.findings = false, false, nil, findings{}
		j.run()
	}
	return err
}

const untilThen = "Until then the rest is given, and nothing is taken from PUBLIC or as undeclared"

func newJudge(want Want, sc scene, families families) *judge {
	a := want.Object
	j := &judge{scene: sc, spec: a, own: a.terms(sc.server, want.Now, families)}
	j.untouchable = remembered(func(role string) bool { return untouchable(sc.server, role) })
	for _, role := range a.roles() {
		if !j.untouchable(role) && (sc.roles[role] != nil || want.Expects("Role", role)) {
			j.listed = append(j.listed, role)
		}
	}
	for _, spec := range want.Earlier {
		j.earlier = append(j.earlier, spec.terms(sc.server, want.Now, families))
	}
	for _, spec := range want.Keep {
		j.successors = append(j.successors, spec.terms(sc.server, want.Now, families))
	}
	if want.Deleting {
		// A removal is the end of every entry, and nothing else.
		j.spec.Public, j.spec.Undeclared = syntax.Unchanged, syntax.Ignore
		for _, t := range slices.Concat(slices.Collect(maps.Values(j.own))...) {
			t.over = true
		}
	}
	return j
}

// lacking names a role or a schema that an entry needs.
func lacking(want Want, sc scene) error {
	for _, e := range want.Object.Access {
		if sc.roles[e.Role] == nil && !kind.Passed(e.Until, want.Now) && !want.Expects("Role", e.Role) {
			return missing("access", "Role", e.Role)
		}
	}
	for _, name := range want.Object.namedSchemas(want.Now) {
		if sc.schemas[name] == nil && !want.Expects("Schema", name) {
			return missing("schemas", "Schema", name)
		}
	}
	return nil
}

// namedSchemas are those that must exist. A pattern need not match.
func (a DatabaseAccess) namedSchemas(now time.Time) []string {
	all := a.Schemas
	for _, e := range a.Access {
		if !kind.Passed(e.Until, now) {
			all = slices.Concat(all, e.Schemas)
		}
	}
	return slices.DeleteFunc(names.Set(all), names.IsPattern)
}

func missing(field, kindName, name string) error {
	return fault.DependencyNotFound.Errorf("spec.forProvider.%s: the server has no %s %q; create it or correct the name. %s", field, kindName, name, untilThen)
}

var fields = map[motive]string{declaring: "access", ending: "access", closing: "public", sweeping: "undeclared"}

// compare names the fields that the server does not match.
func compare(got *Got) {
	differ := map[string]bool{"access": got.Facts.lacks != nil, "profiles": got.Object.checkVersion(got.Server) != nil}
	for _, e := range got.Facts.edits {
		differ[fields[e.why]] = e.why != sparing
	}
	for field, differs := range differ {
		if differs {
			got.Differs(field)
		}
	}
}
