// Package grantrole reads and changes one role's membership in another.
package grantrole

import (
	"context"
	"fmt"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A GrantRole is postgresql_grant_role.
type GrantRole struct {
	Role            string `json:"role" sql:"-"`
	GrantRole       string `json:"grant_role" sql:"-"`
	WithAdminOption bool   `json:"with_admin_option" sql:"-"`
}

// ID implements object.Object.
func (g GrantRole) ID() string {
	return fmt.Sprintf("%s_%s_%t", g.Role, g.GrantRole, g.WithAdminOption)
}

// Facts are what a plan needs beside the membership.
type Facts struct {
	Rows membership.Rows `sql:"memberships"`
}

// The arguments of a plan.
type (
	Want = object.Want[GrantRole]
	Got  = object.Got[GrantRole, Facts]
)

var table = object.NewTable[GrantRole, Facts](
	`JOIN pg_roles r ON rolname = a JOIN `+membership.OfRole("pg_get_userbyid(roleid) = b")+` ON memberships IS NOT NULL`, "r.oid")

// Definition is that of the kind GrantRole.
var Definition = object.Definition[GrantRole, Facts]{
	Classes: []object.Class{object.Memberships},
	Covers:  func(g GrantRole) []object.Cover { return object.Memberships.Whole(g.Role, g.GrantRole) },
	Where:   func(g GrantRole) object.Place { return object.OnRole(g.Role) },
	Touches: func(g GrantRole) tenancy.Touches {
		return tenancy.Touches{}.Between(tenancy.Touches{}.In("role", tenancy.Role, g.Role).In("grantRole", tenancy.Role, g.GrantRole))
	},
	Read:       Read,
	Watch:      func(_ postgres.Info, g GrantRole) drift.Probe { return table.Probe(g.Role, g.GrantRole) },
	Plan:       Plan,
	PlanDelete: PlanDelete,
}

// Read looks the membership up, by any grantor.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) error {
	err := table.Read(ctx, s, got, want.Object.Role, want.Object.GrantRole)
	got.Object.WithAdminOption = slices.ContainsFunc(got.Facts.Rows, func(row membership.Row) bool { return row.Admin })
	return err
}

// Plan grants the membership.
func Plan(want Want, got Got) (object.Plan, error) {
	g := want.Object
	switch {
	case got.Exists:
		// Terraform's create overwrites in one transaction, where its replacement
		// would leave a moment without the membership.
		return object.Steps(object.TerraformCreate(g).Making(got.Changes).Losing(!g.WithAdminOption)), nil
	case !got.Server.IAM:
		return object.Steps(object.TerraformCreate(g)), nil
	}
	// Terraform's transaction cannot be guarded, and could lock the admin out.
	statement := membership.Grant(g.GrantRole, g.Role)
	if g.WithAdminOption {
		statement += " WITH ADMIN OPTION"
	}
	return object.Steps(object.Step{Action: object.Create, SQL: []string{statement}, Guard: membership.KeepAdminOut{Field: "grant_role", Member: g.Role}}), nil
}

// PlanDelete uses SQL if another role than the admin granted the membership. From
// PostgreSQL 16, Terraform would leave that grant in place.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	ours := got.Server.Admin
	if got.Server.Superuser {
		ours = got.Server.Bootstrap // It is recorded as the grantor for every superuser.
	}
	if got.Server.Major < 16 || !slices.ContainsFunc(got.Facts.Rows, func(row membership.Row) bool { return row.Grantor != ours }) {
		return object.DeleteByTerraform(want, got)
	}
	return object.Steps(object.SQL(object.Delete, got.Facts.Rows.Revoke(got.Server, want.Object.Role, want.Object.GrantRole)...)), nil
}
