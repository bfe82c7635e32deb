package effective

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A Role is a login or a group.
type Role struct {
	OID              uint32
	Name             string
	Login, Superuser bool
	// Expired is set once VALID UNTIL has passed. That stops only logins by password.
	Expired bool
	// Barred is set if its connection limit is 0.
	Barred bool

	inherit, createRole, bypassRLS bool
	memberships                    []membership
}

// A membership is one grant of a role. A member may have several, from different grantors.
type membership struct {
	of                  *Role
	inherit, set, admin bool
}

// Roles are all those of a server.
type Roles struct {
	// All is sorted by name.
	All []*Role

	major  int
	byOID  map[uint32]*Role
	byName map[string]*Role
}

// Named returns nil if there is no such role.
func (r *Roles) Named(name string) *Role { return r.byName[name] }

// perGrantOptions is the version since which each membership says whether it inherits and allows SET ROLE.
const perGrantOptions = 16

// ReadRoles reads all roles and their memberships.
func ReadRoles(ctx context.Context, s *postgres.Session) (*Roles, error) {
	r := &Roles{major: s.Major, byOID: map[uint32]*Role{}, byName: map[string]*Role{}}
	options := "inherit_option, set_option"
	if s.Major < perGrantOptions {
		options = "(SELECT rolinherit FROM pg_roles WHERE oid = member), true"
	}
	batch := &pgx.Batch{}
	batch.Queue(`SELECT oid, rolname::text, rolcanlogin, rolsuper, (rolvaliduntil < now()) IS TRUE, rolconnlimit = 0 AND NOT rolsuper,
		rolinherit, rolcreaterole, rolbypassrls FROM pg_roles ORDER BY rolname`).Query(func(rows pgx.Rows) error {
		var next Role
		_, err := pgx.ForEachRow(rows, []any{&next.OID, &next.Name, &next.Login, &next.Superuser, &next.Expired, &next.Barred,
			&next.inherit, &next.createRole, &next.bypassRLS}, func() error {
			role := next
			r.All, r.byOID[role.OID], r.byName[role.Name] = append(r.All, &role), &role, &role
			return nil
		})
		return err
	})
	batch.Queue(`SELECT member, roleid, admin_option, ` + options + ` FROM pg_auth_members ORDER BY pg_get_userbyid(roleid)`).Query(func(rows pgx.Rows) error {
		var member, of uint32
		var m membership
		_, err := pgx.ForEachRow(rows, []any{&member, &of, &m.admin, &m.inherit, &m.set}, func() error {
			// Either role may be newer than the first query.
			if m.of = r.byOID[of]; m.of != nil && r.byOID[member] != nil {
				r.byOID[member].memberships = append(r.byOID[member].memberships, m)
			}
			return nil
		})
		return err
	})
	if err := s.Batch(ctx, batch); err != nil {
		return nil, fmt.Errorf("cannot read the roles: %w", err)
	}
	return r, nil
}
