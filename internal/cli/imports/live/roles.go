package live

import (
	"context"
	"slices"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object/grantrole"
	"github.com/xpg-project/provider-postgresql/internal/object/role"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

type listedRole struct {
	Name string
	// Administered is set if the login has the role's ADMIN OPTION.
	Administered bool
	InDatabases  []struct {
		Database string
		Entries  []string
	}
}

// roleQuery lists all roles or, given databases, those that they name and all members of those.
const roleQuery = `
	WITH RECURSIVE chosen AS (SELECT oid FROM pg_database WHERE datname = ANY ($1::name[])), used (oid) AS (
		SELECT refobjid FROM pg_shdepend WHERE dbid IN (TABLE chosen) OR classid = 'pg_database'::regclass AND objid IN (TABLE chosen)
		UNION SELECT setrole FROM pg_db_role_setting WHERE setdatabase IN (TABLE chosen)
		UNION SELECT member FROM pg_auth_members JOIN used ON roleid = used.oid)
	SELECT rolname::text, pg_has_role(r.oid, 'MEMBER WITH ADMIN OPTION'),
	       (SELECT json_agg(json_build_object('database', datname, 'entries', setconfig) ORDER BY datname)
	        FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase WHERE setrole = r.oid)
	FROM pg_roles r WHERE $1::name[] IS NULL OR r.oid IN (TABLE used) ORDER BY rolname`

func (e *export) roles(ctx context.Context, s *postgres.Session, _ string) error {
	listed, err := list[listedRole](ctx, s, roleQuery, e.Databases)
	if err != nil {
		return err
	}
	listed = slices.DeleteFunc(listed, func(r listedRole) bool {
		own := !reserved(s.Info, r.Name) && config.Role.Rules.Reserved(s, kind.Values{"name": kind.Encode(r.Name)})
		if own {
			e.notes.Add("role "+r.Name, "the login's own role and memberships are left out, as the provider must not change its admin")
		}
		return own || reserved(s.Info, r.Name)
	})
	return each(ctx, s, role.Definition, listed, func(r listedRole) role.Role { return role.Role{Name: r.Name, SkipReassignOwned: true} }, e.addRole)
}

func (e *export) addRole(listed listedRole, got role.Got) {
	r, about := got.Object, "role "+listed.Name
	// A timeout keeps its unit among the settings. Each membership gets a GrantRole, which can have options.
	r.StatementTimeout, r.IdleTimeout, r.Roles, r.DatabaseSettings = 0, 0, nil, nil
	r.Settings = e.settings(about, got.Facts.Settings)
	if len(r.SearchPath) > 0 {
		delete(r.Settings, "search_path")
	}
	if r.AssumeRole != "" {
		delete(r.Settings, "role")
	}
	for _, in := range listed.InDatabases {
		if settings := e.settings(about, in.Entries); len(settings) > 0 {
			r.DatabaseSettings = append(r.DatabaseSettings, role.DatabaseSettings{Database: in.Database, Settings: settings})
		}
	}
	d := e.add(config.Role, about, r)
	if s := e.server; !s.Superuser && (r.Superuser || !listed.Administered && s.Major >= 16 && !s.Service.ManagesAllRoles) {
		d.Note("the login may not administer it, so it could not repair a change; docs/admin.md says what it needs")
	}
	for _, g := range memberships(got) {
		v, _ := describe(config.GrantRole, g)
		// Unlike other fields, these are left out only if they are nil.
		for field, option := range map[string]*bool{"inherit": g.Inherit, "set": g.Set} {
			if option != nil {
				v.Values[field] = kind.Encode(option)
			}
		}
		e.keep(v, "membership of "+g.Role+" in "+g.GrantRole, v.Values)
	}
}

// memberships have only the options that a plain GRANT would not give. What a role's creator gets is no membership.
func memberships(got role.Got) (all []grantrole.GrantRole) {
	rows := got.Facts.Memberships[:0:0]
	for _, row := range got.Facts.Memberships {
		if !row.Creators(got.Server) {
			rows = append(rows, row)
		}
	}
	for _, name := range rows.Roles() {
		g, held := grantrole.GrantRole{Role: got.Object.Name, GrantRole: name}, rows.Of(name).Together()
		if held.Admin {
			g.WithAdminOption = &held.Admin
		}
		if got.Server.Major >= 16 && (held.Inherit != got.Object.Inherit || !held.Usable()) {
			g.Inherit = &held.Inherit
		}
		if !held.Set {
			g.Set = &held.Set
		}
		all = append(all, g)
	}
	return all
}
