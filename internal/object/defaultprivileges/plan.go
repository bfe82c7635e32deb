package defaultprivileges

import (
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

// Plan has Terraform overwrite the privileges. It uses SQL for the owner's own,
// which Terraform would revoke, for MAINTAIN, which it refuses, beside a DatabaseAccess, and in a database that it cannot reach.
func Plan(want Want, got Got) (object.Plan, error) {
	d := want.Object
	if err := d.CheckVersion(got.Server); err != nil {
		return object.Plan{}, err
	}
	step := d.step(object.Create, got, d.change(got))
	if got.Exists {
		step.Action = object.Update
	}
	if !d.owning() && !got.Facts.Shared && !d.Lists(syntax.Maintain) && syntax.Connectable.MatchString(d.Database) {
		step.SQL, step.Terraform = nil, object.TerraformCreate(d).Terraform
	}
	return object.Steps(step), nil
}

// PlanDelete goes back to what PostgreSQL gives without being told.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	switch d := want.Object; {
	case !got.Exists || d.owning():
		return object.Plan{}, nil
	case d.Schema == "" && d.builtIn() != nil:
		// Terraform would leave a row in pg_default_acl, which would keep the owner from ever being dropped.
		return object.Steps(d.step(object.Update, got, got.Facts.ToAtLeast(d.builtIn()))), nil
	case len(got.Facts.Held) == 0:
		return object.Plan{}, nil
	case got.Facts.Shared, !syntax.Connectable.MatchString(d.Database):
		return object.Steps(d.step(object.Delete, got, got.Facts.To(nil, false))), nil
	}
	return object.DeleteByTerraform(want, got)
}

func (d DefaultPrivileges) change(got Got) acl.Change {
	if d.owning() {
		return got.Facts.ToAtLeast(d.SpelledOut(got.Server))
	}
	return got.Facts.To(d.SpelledOut(got.Server), d.WithGrantOption)
}

func (d DefaultPrivileges) step(action object.Action, got Got, c acl.Change) object.Step {
	prefix := "ALTER DEFAULT PRIVILEGES FOR ROLE " + postgres.Ident(d.Owner) + " "
	if d.Schema != "" {
		prefix += "IN SCHEMA " + postgres.Ident(d.Schema) + " "
	}
	return object.Step{
		Action: action, Changes: privileges.Describe("", got.Facts.Holding, c), Loses: c.Loses(),
		SQL: c.Statements(d.Target(prefix, "", strings.ToUpper(d.ObjectType)+"S")),
	}
}
