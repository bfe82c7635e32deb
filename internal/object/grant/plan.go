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
	if err := cmp.Or(g.checkVersion(got.Server), got.Facts.Lacks); err != nil {
		return object.Plan{}, err
	}

	var edits []edit
	for _, t := range found.Targets {
		edits = append(edits, g.edits(got.Server, t)...)
	}
	action := object.Create
	if got.Exists {
		action = object.Update
	}
	plan := g.plan(edits, want, got, action)
	if !g.guarded(want) && g.suitsTerraform(got.Facts, edits) {
		plan.Steps = []object.Step{describe(edits, action)}
		plan.Steps[0].Terraform = g.terraformCall()
	}
	if len(found.Missing) > 0 {
		plan.Unmet = fault.DependencyNotFound.Errorf("spec.forProvider.objects: there is no %s %s; the Grant applies as soon as there is",
			g.ObjectType, postgres.List(found.Missing, func(name string) string { return postgres.Ident(name) }))
	}
	return plan, nil
}

func (g Grant) terraformCall() *object.Call {
	if len(g.Objects) == 0 || len(g.Privileges) == 0 {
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

// knownToTerraform is false for what it lacks, crashes on, or cannot connect to.
func (g Grant) knownToTerraform() bool {
	return !g.serverWide() && !g.on(syntax.OnType, syntax.OnLanguage) && len(g.Except) == 0 &&
		(!g.on(syntax.OnWrapper, syntax.OnServer) || len(g.Objects) == 1) && syntax.Connectable.MatchString(g.Database)
}

// suitsTerraform reports whether one transaction that revokes all and grants again does just the edits, and does no harm.
func (g Grant) suitsTerraform(found Facts, edits []edit) bool {
	// It cannot lock a table, so a migration that met its transaction would fail.
	if g.on(syntax.OnTable, syntax.OnColumn) || !g.knownToTerraform() || len(edits) == 0 || len(found.Targets) > privileges.BatchSize {
		return false
	}
	unsafe := func(t Target) bool {
		edited := slices.ContainsFunc(edits, func(e edit) bool { return e.OID == t.OID })
		// Its REVOKE would strip the owner, fail on what the role has passed on, or miss a third role's grants.
		return !edited || t.Fragile || t.Shared != 0 || t.Owner == g.Role || len(t.Grantable)+len(t.Others) > 0
	}
	// It pastes whatever follows a parenthesis into its statement.
	pasted := func(entry string) bool { return strings.Contains(entry, "(") }
	return !slices.ContainsFunc(found.Targets, unsafe) && !slices.ContainsFunc(g.Objects, pasted) &&
		len(found.Missing)+len(found.Ambiguous) == 0 && !found.Partial && !found.Strangers
}

// plan makes the edits in SQL.
func (g Grant) plan(edits []edit, want Want, got Got, action object.Action) object.Plan {
	var rights []string
	for _, e := range edits {
		rights = append(rights, e.Owner, cmp.Or(e.grantor, e.Owner))
	}
	steps := g.batches(edits, got, action)
	for i, step := range steps {
		// One that revokes may grant too, to give columns back.
		if g.guarded(want) && slices.ContainsFunc(step.SQL, func(sql string) bool { return strings.HasPrefix(sql, "GRANT") }) {
			steps[i].Guard = privileges.Confine{Tenant: want.Tenant, Roles: []string{g.Role}}
		}
	}
	return object.Plan{Steps: steps, Rights: names.Set(rights), Independent: true}
}

func (g Grant) guarded(want Want) bool {
	return want.Tenant.Confined && !g.on(syntax.OnDatabase, syntax.OnWrapper, syntax.OnServer)
}

// PlanDelete revokes what the Grant gave, apart from what its successors keep.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	g, edits := want.Object, revocations(want, got)
	plan := g.plan(edits, want, got, object.Delete)
	// Otherwise the role could outlast its time by passing the privileges on.
	if g.timed() && slices.ContainsFunc(edits, func(e edit) bool { return len(e.Grantable) > 0 }) {
		for _, step := range plan.Steps {
			for i, statement := range step.SQL {
				if strings.HasPrefix(statement, "REVOKE ") {
					step.SQL[i] += " CASCADE"
				}
			}
		}
	} else if len(want.Keep) == 0 && g.suitsTerraform(got.Facts, edits) {
		plan.Steps = []object.Step{describe(edits, object.Delete)}
		plan.Steps[0].Terraform = object.TerraformDestroy(g.withoutPrivileges()).Terraform
	}
	return plan, nil
}

func revocations(want Want, got Got) (edits []edit) {
	g := want.Object
	// A Grant of nothing gave nothing, and handing back what it took could open a database.
	if len(g.Privileges) == 0 {
		return nil
	}
	for _, t := range got.Facts.Targets {
		c := acl.Change{Revoke: g.share(got.Server, t.Without(t.Shared)).Held}
		if g.timed() {
			c.RevokeOption = (acl.SetOf(t.Grantable...) & t.Shared &^ t.SharedOption).Names()
		}
		for _, successor := range got.Facts.Kept[t.Key()] {
			kept := successor.share(got.Server, t.Holding).Held
			c.Revoke, c.RevokeOption = names.Without(c.Revoke, kept), names.Without(c.RevokeOption, kept)
		}
		if c.Loses() && t.Owner != g.Role {
			edits = append(edits, edit{Target: t, from: t.Holding, change: c})
		}
	}
	return edits
}

// explain names the privilege that stayed. A REVOKE without the right to it is only a warning.
func explain(want Want, got Got, err error) error {
	if !errors.Is(err, object.ErrNoEffect) {
		return err
	}
	first := revocations(want, got)[:1]
	return fault.PermissionDenied.Errorf("%s had no effect; the admin needs the rights of the object's owner, role %s",
		want.Object.statements(first)[0], postgres.Ident(first[0].Owner))
}

// needs is for parameters, which have no owner whose rights the admin could get.
func needs(want Want, got Got) (all postgres.Needs) {
	g := want.Object
	if !g.on(syntax.OnParameter) || g.lacksCatalog(got.Server) {
		return nil
	}
	for _, name := range g.Objects {
		for _, privilege := range g.SpelledOut(got.Server) {
			all = append(all, postgres.Need{
				Met: "has_parameter_privilege(" + postgres.Literal(name) + ", " + postgres.Literal(privilege+" WITH GRANT OPTION") + ")",
				Otherwise: "the admin may not pass that privilege on; as a superuser, run GRANT " + privilege + " ON PARAMETER " + postgres.Ident(name) +
					" TO " + postgres.Ident(got.Server.Admin) + " WITH GRANT OPTION",
			})
		}
	}
	return all
}
