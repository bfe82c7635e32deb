package databaseaccess

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// report fills in the status, and the notes of a plan.
func report(ctx context.Context, s *postgres.Session, want Want, got *Got, families families) error {
	a, found := want.Object, got.Facts.findings
	breaches, unchecked, err := a.check(ctx, s)
	got.Object.Report = Report{
		UndeclaredCount: found.undeclared.count(), Breaches: first(append(breaches, found.exposed.lines()...)), ExpiredRoles: a.expired(want.Now),
		PassedOver: first(slices.Concat(a.idle(got.Facts.scene, families), unchecked, found.passedOver.lines())),
	}
	got.Reports("undeclared", kind.Encode(found.undeclared.text()))
	note := func(label string, lines []string) {
		for _, line := range lines {
			got.Notes = append(got.Notes, label+line)
		}
	}
	note("a breach before this plan: ", got.Object.Breaches)
	note("passed over: ", got.Object.PassedOver)
	if a.Undeclared == syntax.Report {
		note("undeclared: ", first(found.undeclared.lines()))
	}
	note("its steps in a new schema follow once that is there: ", slices.DeleteFunc(a.namedSchemas(want.Now), func(name string) bool {
		return got.Facts.schemas[name] != nil || !want.Expects("Schema", name)
	}))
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
