// Package grantrole reads and changes one role's membership in another.
package grantrole

import (
	"context"
	"fmt"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/sessions"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A GrantRole is postgresql_grant_role.
type GrantRole struct {
	object.Ending
	Role            string `json:"role" sql:"-"`
	GrantRole       string `json:"grant_role" sql:"-"`
	WithAdminOption *bool  `json:"with_admin_option,omitempty" sql:"-"`
	Inherit         *bool  `json:"inherit,omitempty" sql:"-"`
	Set             *bool  `json:"set,omitempty" sql:"-"`
	// AdminOnly follows from the three above. A claim keeps it, as only that tells such a membership from a creator's.
	AdminOnly bool `json:"admin_only,omitempty" sql:"-"`
}

// ID implements object.Object.
func (g GrantRole) ID() string {
	return fmt.Sprintf("%s_%s_%t", g.Role, g.GrantRole, on(g.WithAdminOption))
}

// Facts are what a plan needs beside the membership.
type Facts struct {
	Rows membership.Rows `sql:"memberships"`
	// Inherits is the member's attribute, which a plain GRANT takes over.
	Inherits bool `sql:"rolinherit"`
	// Listed, read only for a deletion, is set if the member's own Role resource lists the membership.
	Listed bool
	// The rest is read only for the removal of a membership that has an end.
	Sessions sessions.Open
	// PassedTo are the roles that may SET ROLE by a grant of the member's, or of one that it has granted to.
	PassedTo []string
}

type (
	// Want is what a plan should reach.
	Want = object.Want[GrantRole]
	// Got is what it starts from.
	Got = object.Got[GrantRole, Facts]
)

var table = object.NewTable[GrantRole, Facts](
	`JOIN pg_roles r ON rolname = a, `+membership.OfRole("pg_get_userbyid(roleid) = b"), "r.oid")

// Definition is that of the kind GrantRole.
var Definition = object.Definition[GrantRole, Facts]{
	Normalize: func(g *GrantRole) error {
		g.AdminOnly = g.AdminOnly || on(g.WithAdminOption) && off(g.Inherit) && off(g.Set)
		return nil
	},
	Classes: []object.Class{object.Memberships},
	Covers:  func(g GrantRole) []object.Cover { return object.Memberships.Whole(g.Role, g.GrantRole) },
	Losses:  losses,
	Where:   func(g GrantRole) object.Place { return object.OnRole(g.Role) },
	Touches: func(g GrantRole) tenancy.Touches {
		return tenancy.Touches{}.Between(tenancy.Touches{}.In("role", tenancy.Role, g.Role).In("grantRole", tenancy.Role, g.GrantRole))
	},
	Read:       Read,
	Watch:      func(_ postgres.Info, g GrantRole) drift.Probe { return table.Probe(g.Role, g.GrantRole) },
	Needs:      needs,
	Plan:       Plan,
	PlanDelete: PlanDelete,
}

func on(option *bool) bool  { return option != nil && *option }
func off(option *bool) bool { return option != nil && !*option }

// grants sorts the rows of a membership.
type grants struct {
	// counted are those that make up the membership, and creators the one that PostgreSQL added, if any.
	counted, creators membership.Rows
	// ours is the grantor of the row that we write.
	ours string
}

func grantsOf(want Want, got Got) grants {
	g := grants{counted: got.Facts.Rows}
	if !slices.ContainsFunc(append(slices.Clone(want.Earlier), want.Object), func(r GrantRole) bool { return r.AdminOnly }) || !got.Server.Superuser {
		g.counted = got.Facts.Rows.Where(func(r membership.Row) bool { return !r.Creators(got.Server) })
		g.creators = got.Facts.Rows.Where(func(r membership.Row) bool { return r.Creators(got.Server) })
	}
	g.ours = g.creators.Grantor(got.Server, want.Object.Role)
	return g
}

// own is the row that we write.
func (g grants) own(server postgres.Info) membership.Rows { return g.counted.Own(server, g.ours) }

// Read looks the membership up, by any grantor.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) (err error) {
	spec, g := want.Object, &got.Object
	if err := table.Read(ctx, s, got, spec.Role, spec.GrantRole); err != nil {
		return err
	}
	rows := grantsOf(want, *got)
	if got.Exists = len(rows.counted) > 0; !got.Exists {
		return readSessions(ctx, s, want, got)
	}
	held := rows.counted.Together()
	g.WithAdminOption = new(held.Admin || on(spec.WithAdminOption) && len(rows.creators) > 0)
	// A spec that leaves the option out has no say on what other grantors give.
	if spec.WithAdminOption == nil && rows.own(s.Info).Together().Admin {
		got.Differs("with_admin_option")
	}
	if s.Major >= 16 {
		g.Inherit, g.Set = &held.Inherit, &held.Set
	} else if field := spec.newOption(); field != "" {
		got.Differs(field)
	}
	if held.Inherit == got.Facts.Inherits && held.Set {
		got.Usual = []string{"inherit", "set"}
	}
	if !want.Deleting {
		return nil
	}
	if got.Facts.Listed, err = want.Declared(ctx, object.ListedMemberships.Whole(spec.Role, spec.GrantRole)[0]); err != nil {
		return err
	}
	return readSessions(ctx, s, want, got)
}

// newOption names a field that is set, and that needs PostgreSQL 16.
func (g GrantRole) newOption() string {
	switch {
	case g.Inherit != nil:
		return "inherit"
	case g.Set != nil:
		return "set"
	default:
		return ""
	}
}
