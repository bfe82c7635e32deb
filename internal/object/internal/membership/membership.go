// Package membership reads and changes the memberships of roles, for Role and GrantRole.
package membership

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// usable skips the row that PostgreSQL 16 and later give a role's creator, which
// lets it administer the role but not use it.
const usable = `NOT to_jsonb(m) @> '{"inherit_option": false, "set_option": false}'`

// A Row is one grant of a membership. From PostgreSQL 16, each grantor's stands alone.
type Row struct {
	Role, Grantor string
	Options
}

// Options say what a member may do. Before PostgreSQL 16, Inherit and Set are always true.
type Options struct{ Admin, Inherit, Set bool }

// Usable reports whether the member can get the role's rights.
func (o Options) Usable() bool { return o.Inherit || o.Set }

// Creators reports whether the row is like the one that PostgreSQL gives a role's creator.
func (r Row) Creators(server postgres.Info) bool {
	return r.Admin && !r.Usable() && r.Grantor == server.Bootstrap
}

// Rows are those of one member.
type Rows []Row

// OfRole selects, as the column memberships, the Rows of the row r of pg_roles.
// Only those that meet the condition on the row m of pg_auth_members are included.
func OfRole(condition string) string {
	return `LATERAL (SELECT json_agg(json_build_object('role', pg_get_userbyid(roleid), 'grantor', pg_get_userbyid(grantor), 'admin', admin_option,
		'inherit', to_jsonb(m)->>'inherit_option' IS DISTINCT FROM 'false', 'set', to_jsonb(m)->>'set_option' IS DISTINCT FROM 'false')
		ORDER BY roleid, grantor) AS memberships FROM pg_auth_members m WHERE member = r.oid AND ` + condition + `) held`
}

// Where returns the rows that meet a condition.
func (rows Rows) Where(keep func(Row) bool) Rows {
	return slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return !keep(r) })
}

// Usable returns the rows that give rights.
func (rows Rows) Usable() Rows { return rows.Where(Row.Usable) }

// Of returns the rows for one role.
func (rows Rows) Of(role string) Rows { return rows.Where(func(r Row) bool { return r.Role == role }) }

// Together is what the member may do by any of the rows.
func (rows Rows) Together() (o Options) {
	for _, r := range rows {
		o = Options{Admin: o.Admin || r.Admin, Inherit: o.Inherit || r.Inherit, Set: o.Set || r.Set}
	}
	return o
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
		if slices.Contains(roles, row.Role) {
			sql = append(sql, "REVOKE "+row.From(server, member))
		}
	}
	return sql
}

// From names the row, in a REVOKE.
func (r Row) From(server postgres.Info, member string) string {
	return postgres.Ident(r.Role) + " FROM " + postgres.Ident(member) + r.GrantedBy(server)
}

// GrantedBy is the clause that picks the row from others of the same membership.
func (r Row) GrantedBy(server postgres.Info) string {
	if server.Major < 16 || r.elevated(server) {
		return ""
	}
	return " GRANTED BY " + postgres.Ident(r.Grantor)
}

// elevated reports whether the service has recorded a grant of the admin's as the first superuser's.
func (r Row) elevated(server postgres.Info) bool {
	return server.Service.ManagesAllRoles && !server.Superuser && r.Grantor == server.Bootstrap
}

// Own returns the rows that a grant under that grantor would change. Before PostgreSQL 16 there is only one.
func (rows Rows) Own(server postgres.Info, grantor string) Rows {
	return rows.Where(func(r Row) bool { return r.Grantor == grantor || r.elevated(server) || server.Major < 16 })
}

// Grantor is the role that our grant of a membership is recorded under, given
// the rows that it has. For a superuser, that is the first superuser. But so is
// it for the row of a creator, which must stay as it is. The member then grants
// the role to itself, as PostgreSQL does under createrole_self_grant.
func (rows Rows) Grantor(server postgres.Info, member string) string {
	switch {
	case !server.Superuser:
		return server.Admin
	case slices.ContainsFunc(rows, func(r Row) bool { return r.Creators(server) }):
		return member
	default:
		return server.Bootstrap
	}
}

// Grant is the statement that makes a role a member of another, given the rows of that membership. Options are SQL.
func (rows Rows) Grant(server postgres.Info, role, member string, options ...string) string {
	statement := "GRANT " + postgres.Ident(role) + " TO " + postgres.Ident(member)
	if len(options) > 0 {
		statement += " WITH " + strings.Join(options, ", ")
	}
	if server.Superuser && rows.Grantor(server, member) != server.Bootstrap {
		statement += " GRANTED BY " + postgres.Ident(member)
	}
	return statement
}

// Option is the SQL that turns INHERIT or SET on or off.
func Option(name string, on bool) string { return name + " " + strconv.FormatBool(on) }

// NeedsToRevoke is what the admin needs in order to take back rows that others have granted.
func (rows Rows) NeedsToRevoke(server postgres.Info) (needs postgres.Needs) {
	for _, r := range rows {
		if r.GrantedBy(server) != "" {
			needs = append(needs, postgres.Need{
				Met: "pg_has_role(" + postgres.Literal(r.Grantor) + ", 'USAGE')",
				Otherwise: fmt.Sprintf("the membership in %s was granted by %s, whose rights the admin lacks; revoke it as that role",
					postgres.Ident(r.Role), postgres.Ident(r.Grantor)),
			})
		}
	}
	return needs
}
