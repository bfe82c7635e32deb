package grant

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// Plan gives the role exactly the privileges. Terraform's way is to revoke everything
// and grant again. Where that is not right, SQL changes just what differs.
func Plan(want Want, got Got) (object.Plan, error) {
	g, found := want.Object, got.Facts.Survey
	if len(found.Ambiguous) > 0 {
		return object.Plan{}, kind.Invalid("objects", "several routines are named %q; add the argument types", found.Ambiguous[0])
	}
	if err := cmp.Or(g.CheckVersion(got.Server), got.Facts.Lacks); err != nil {
		return object.Plan{}, err
	}

	step := g.step(found, func(t Target) acl.Change { return g.change(got.Server, t) })
	if step.Action = object.Create; got.Exists {
		step.Action = object.Update
	}
	switch {
	case want.Tenant.Confined && !g.on(syntax.OnDatabase, syntax.OnWrapper, syntax.OnServer):
		step.Guard = Confine{Tenant: want.Tenant, Role: g.Role}
	case g.suitsTerraform(found):
		step.SQL, step.Terraform = nil, g.terraformCall()
	}
	plan := object.Steps(step).WithRights(found.owners()...)
	if len(found.Missing) > 0 {
		plan.Unmet = fault.DependencyNotFound.Errorf("spec.forProvider.objects: there is no %s %s; the Grant applies as soon as there is",
			g.ObjectType, postgres.List(found.Missing, func(name string) string { return postgres.Ident(name) }))
	}
	return plan, nil
}

func (g Grant) terraformCall() *object.Call {
	if g.on(syntax.OnColumn) || len(g.Objects) == 0 || len(g.Privileges) == 0 {
		return object.TerraformCreate(g).Terraform
	}
	return object.TerraformUpdate(g.withoutPrivileges(), g).Terraform
}

// withoutPrivileges is a prior state from which Terraform revokes all. On named
// objects, it otherwise revokes only what the state lists.
func (g Grant) withoutPrivileges() Grant {
	g.Privileges = []string{}
	return g
}

func (g Grant) suitsTerraform(found Survey) bool {
	unsafe := func(t Target) bool {
		// Its REVOKE would strip the owner, or fail on what the role has passed on.
		return t.Fragile || t.Owner == g.Role || len(t.Grantable) > 0
	}
	// It pastes whatever follows a parenthesis into its statement.
	pasted := func(entry string) bool { return strings.Contains(entry, "(") }
	return !slices.ContainsFunc(found.Targets, unsafe) && !slices.ContainsFunc(g.Objects, pasted) &&
		len(found.Missing)+len(found.Ambiguous) == 0 && !found.Partial &&
		!g.Lists(syntax.Maintain) && (!g.on(syntax.OnColumn) || len(g.Privileges) == 1)
}

// step makes each target's change in SQL.
func (g Grant) step(found Survey, changeOf func(Target) acl.Change) (step object.Step) {
	for _, t := range found.Targets {
		c := changeOf(t)
		if c.None() {
			continue
		}
		step.SQL = append(step.SQL, c.Statements(g.Target("", t.Column, t.On))...)
		step.Changes = append(step.Changes, privileges.Describe(t.On+t.Column, t.Holding, c)...)
		step.Loses = step.Loses || c.Loses()
	}
	return step
}

func (s Survey) owners() (owners []string) {
	for _, t := range s.Targets {
		owners = append(owners, t.Owner)
	}
	return names.Set(owners)
}

// PlanDelete revokes what the Grant gave, apart from what its successor keeps.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	g, found, step := want.Object, got.Facts.Survey, revoke(want, got)
	// A Grant of nothing gave nothing, and handing back what it took could open a database.
	if len(g.Privileges) == 0 || len(step.SQL) == 0 {
		return object.Plan{}, nil
	}
	if want.Keep == nil && g.suitsTerraform(found) {
		if !g.on(syntax.OnColumn) {
			g = g.withoutPrivileges()
		}
		step.SQL, step.Terraform = nil, object.TerraformDestroy(g).Terraform
	}
	return object.Steps(step).WithRights(found.owners()...), nil
}

func revoke(want Want, got Got) object.Step {
	g, kept := want.Object, map[[2]string]bool{}
	for _, t := range got.Facts.Kept.Targets {
		kept[[2]string{t.On, t.Column}] = true
	}
	step := g.step(got.Facts.Survey, func(t Target) acl.Change {
		if t.Owner == g.Role {
			return acl.Change{}
		}
		held := g.share(got.Server, t).Held
		if kept[[2]string{t.On, t.Column}] {
			held = names.Without(held, want.Keep.share(got.Server, t).Held)
		}
		return acl.Change{Revoke: held}
	})
	step.Action = object.Delete
	return step
}

// explain names the privilege that stayed. A REVOKE without the right to it is only a warning.
func explain(want Want, got Got, err error) error {
	if !errors.Is(err, object.ErrNoEffect) {
		return err
	}
	return fault.PermissionDenied.Errorf("%s had no effect; make the admin a member of the object's owner", revoke(want, got).SQL[0])
}
