// Package membership reads and changes the memberships of roles, for Role and GrantRole.
package membership

import (
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// usable skips the row that PostgreSQL 16 and later give a role's creator, which
// lets it administer the role but not use it.
const usable = `NOT to_jsonb(m) @> '{"inherit_option": false, "set_option": false}'`

// A Row is one grant of a membership. From PostgreSQL 16, each grantor's stands alone.
type Row struct {
	Role, Grantor string
	Admin         bool
}

// Rows are those of one member.
type Rows []Row

// OfRole selects, as the column memberships, the Rows of the row r of pg_roles.
// Only those that meet the condition on the row m of pg_auth_members are included.
func OfRole(condition string) string {
	return `LATERAL (SELECT json_agg(json_build_object('role', pg_get_userbyid(roleid), 'grantor', pg_get_userbyid(grantor), 'admin', admin_option)
		ORDER BY roleid, grantor) AS memberships FROM pg_auth_members m WHERE member = r.oid AND ` + usable + ` AND ` + condition + `) held`
}

// Roles names the roles that the member is in. It is never nil.
func (rows Rows) Roles() []string {
	roles := []string{}
	for _, row := range rows {
		roles = append(roles, row.Role)
	}
	return names.Set(roles)
}

// Revoke gives the statements that take a member out of some roles, whoever granted them.
func (rows Rows) Revoke(server postgres.Info, member string, roles ...string) (sql []string) {
	for _, row := range rows {
		if !slices.Contains(roles, row.Role) {
			continue
		}
		statement := "REVOKE " + postgres.Ident(row.Role) + " FROM " + postgres.Ident(member)
		if server.Major >= 16 {
			statement += " GRANTED BY " + postgres.Ident(row.Grantor)
		}
		sql = append(sql, statement)
	}
	return sql
}

// Grant is the statement that makes a role a member of another.
func Grant(role, member string) string {
	return "GRANT " + postgres.Ident(role) + " TO " + postgres.Ident(member)
}
