package role

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// Plan creates the role by Terraform, and updates it by SQL. Any update by
// Terraform would revoke all the role's memberships, and grant back only those
// in roles, without their options.
func Plan(want Want, got Got) (object.Plan, error) {
	if want.Secret != nil && (want.Object.PasswordIsVerifier || got.Server.PlainPasswords) {
		if _, err := reveal(want.Object, got.Server, want.Secret); err != nil {
			return object.Plan{}, err
		}
	}
	if got.Exists {
		return awaitDatabases(endSessions(object.Steps(update(want.Object, got)), want.Object, got), got.Facts.MissingDatabases)
	}
	first, made := create(want, got.Server)
	got.Object, got.Changes = made, object.Diff(want.Object, made)
	got.Object.NotInherited, got.Object.NotSettable = want.Seen.NotInherited, want.Seen.NotSettable
	return awaitDatabases(object.Steps(first, update(want.Object, got)), got.Facts.MissingDatabases)
}

// create returns the first step, and the role as that leaves it.
func create(want Want, server postgres.Info) (_ object.Step, made Role) {
	// Terraform cannot mark it in the same transaction, and without a mark its namespace
	// would lose it. And it mangles some passwords, though no verifier.
	if want.Tenant.Shared || server.PlainPasswords && want.Secret != nil {
		sql := []string{"CREATE ROLE " + ident(want.Object.Name)}
		if want.Secret != nil {
			sql[0] += " PASSWORD " + object.Secret
		}
		if want.Tenant.Shared {
			sql = append(sql, want.Tenant.MarkRole(want.Object.Name))
		}
		made = defaults
		made.Name, made.ValidUntil = want.Object.Name, "infinity"
		return object.SQL(object.Create, sql...), made
	}

	made = want.Object
	made.Settings, made.DatabaseSettings = nil, nil
	made.Roles = names.Without(made.Roles, slices.Concat(want.Seen.NotInherited, want.Seen.NotSettable))
	if slices.ContainsFunc(made.SearchPath, func(s string) bool { return strings.Contains(s, ", ") }) {
		made.SearchPath = nil // Terraform refuses these.
	}
	if server.IAM {
		made.Roles = nil // They need the guard: under createrole_self_grant, the admin is a member from the start.
	}
	config := made
	if want.Secret != nil {
		config.Password = object.Secret
	}
	return object.TerraformCreate(config), made
}

func update(want Role, got Got) object.Step {
	alter, stored := "ALTER ROLE "+ident(want.Name), got.Object.allSettings()
	for _, name := range got.Facts.Blank {
		if got.Changes.Has(fieldOf(name)) {
			stored[name] = ""
		}
	}
	added := names.Without(want.Roles, got.Object.Roles)
	revokes := got.Facts.Memberships.Usable().Revoke(got.Server, want.Name, got.Facts.Surplus...)
	// Only what changes is named, as some options need rights even to stay as they are.
	sql := slices.Concat(got.Facts.MarkRepairs, got.Changes.Clauses(alter, want.clauses()), want.allSettings().Statements(alter, stored),
		setInDatabases(want, got), followInherit(want, got), grants(want, got, added), revokes)

	step := object.SQL(object.Update, sql...).Making(got.Changes.Except(openSessions)).Losing(got.Exists && loses(got))
	turnedOff := slices.DeleteFunc(got.Changes.Except("inherit"), func(c object.Change) bool { return string(c.To) != "false" })
	if taken := append(turnedOff.Clauses(alter, want.clauses()), revokes...); got.Exists && len(taken) < len(sql) {
		step.AtLeast = taken
	}
	if got.Server.IAM && len(added) > 0 || got.Server.AdminIAM && len(revokes) > 0 {
		step.Guard = membership.KeepAdminsLogin{Field: "roles", Member: want.Name}
	}
	return step
}

func (r Role) clauses() map[string]string {
	return map[string]string{
		"login":                     flag(r.Login, "LOGIN"),
		"superuser":                 flag(r.Superuser, "SUPERUSER"),
		"create_database":           flag(r.CreateDatabase, "CREATEDB"),
		"create_role":               flag(r.CreateRole, "CREATEROLE"),
		"inherit":                   flag(r.Inherit, "INHERIT"),
		"replication":               flag(r.Replication, "REPLICATION"),
		"bypass_row_level_security": flag(r.BypassRLS, "BYPASSRLS"),
		"connection_limit":          "CONNECTION LIMIT " + strconv.Itoa(r.ConnectionLimit),
		"valid_until":               "VALID UNTIL " + postgres.Literal(r.ValidUntil),
		"password":                  "PASSWORD " + object.Secret,
	}
}

// followInherit passes a change of the attribute on. From PostgreSQL 16, it is only the default for later memberships.
func followInherit(want Role, got Got) (sql []string) {
	if !got.Changes.Has("inherit") || got.Server.Major < 16 {
		return nil
	}
	rows := got.Facts.Memberships.Usable()
	// If some membership inherits, the attribute was changed by hand, and those that do not were meant so.
	if want.Inherit && rows.Together().Inherit {
		return nil
	}
	for _, row := range rows {
		// Without either option, it would no longer count as the membership that the spec lists.
		lastOption := !row.Set && slices.Contains(want.Roles, row.Role)
		if row.Inherit != want.Inherit && !lastOption && (!want.Inherit || got.Object.restricted(row.Role).Inherit) {
			sql = append(sql, fmt.Sprintf("GRANT %s TO %s WITH INHERIT %t%s", ident(row.Role), ident(want.Name), want.Inherit, row.GrantedBy(got.Server)))
		}
	}
	return sql
}

// grants add memberships, each no wider than it was last seen.
func grants(want Role, got Got, added []string) (sql []string) {
	for _, name := range added {
		var options []string
		if most := got.Object.restricted(name); got.Server.Major >= 16 && !most.Inherit {
			options = append(options, membership.Option("INHERIT", false))
		} else if got.Server.Major >= 16 && !most.Set {
			options = append(options, membership.Option("INHERIT", true), membership.Option("SET", false))
		}
		sql = append(sql, got.Facts.Memberships.Of(name).Grant(got.Server, name, want.Name, options...))
	}
	return sql
}

// loses reports whether the role gives up a membership or an attribute, or the password that it had.
func loses(got Got) bool {
	turnedOff := func(c object.Change) bool { return string(c.To) == "false" }
	return len(got.Facts.Surplus) > 0 || got.Changes.Has("password") || slices.ContainsFunc(got.Changes, turnedOff)
}

func flag(on bool, word string) string {
	if on {
		return word
	}
	return "NO" + word
}

func ident(name string) string { return postgres.Ident(name) }
