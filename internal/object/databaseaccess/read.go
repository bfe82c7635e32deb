package databaseaccess

import (
	"context"
	"fmt"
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
	// lacks is set if a role or a schema that the spec names does not exist.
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

// lacking names a role or a schema that an entry needs. A pattern need not match.
func lacking(want Want, sc scene) error {
	a := want.Object
	schemas := a.Schemas
	for _, e := range a.Access {
		if kind.Passed(e.Until, want.Now) {
			continue
		}
		if schemas = slices.Concat(schemas, e.Schemas); sc.roles[e.Role] == nil && !want.Expects("Role", e.Role) {
			return missing("access", "Role", e.Role)
		}
	}
	for _, name := range schemas {
		if !names.IsPattern(name) && sc.schemas[name] == nil && !want.Expects("Schema", name) {
			return missing("schemas", "Schema", name)
		}
	}
	return nil
}

func missing(field, kindName, name string) error {
	return fault.DependencyNotFound.Errorf("spec.forProvider.%s: the server has no %s %q; create it or correct the name. "+
		"Until then the rest is given, and nothing is taken from PUBLIC or as undeclared", field, kindName, name)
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

func report(ctx context.Context, s *postgres.Session, want Want, got *Got, families families) error {
	a, found := want.Object, got.Facts.findings
	if a.checkVersion(s.Info) != nil {
		return nil // Plan says so.
	}
	breaches, unchecked, err := a.check(ctx, s)
	got.Object.Report = Report{
		UndeclaredCount: found.undeclared.count(), Breaches: first(breaches), ExpiredRoles: a.expired(want.Now),
		PassedOver: first(slices.Concat(a.idle(got.Facts.scene, families), unchecked, found.passedOver.lines())),
	}
	got.Reports("undeclared", kind.Encode(found.undeclared.text()))
	return err
}

func (a DatabaseAccess) expired(now time.Time) (roles []string) {
	for _, e := range a.Access {
		if kind.Passed(e.Until, now) {
			roles = append(roles, e.Role)
		}
	}
	return names.Set(roles)
}

// idle describes the parts of entries that have no effect. A misspelt exception leaves its table open.
func (a DatabaseAccess) idle(sc scene, families families) (notes []string) {
	for _, e := range a.Access {
		if untouchable(sc.server, e.Role) {
			notes = append(notes, e.Role+" is the admin or the service's own, so its entry has no effect; use a Grant")
		}
		for _, name := range e.Except {
			x := newExceptions([]string{name}, families)
			if !names.IsPattern(name) && !slices.ContainsFunc(sc.targets, func(t *target) bool { return t.Creator == "" && x.cover(t.Securable) }) {
				notes = append(notes, fmt.Sprintf("the exception %s matches nothing yet", name))
			}
		}
	}
	return names.Set(notes)
}
