package role

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// Plan creates the role by Terraform, and updates it by SQL. Any update by
// Terraform would revoke all the role's memberships, and grant back only those
// in roles, without their options.
func Plan(want Want, got Got) (object.Plan, error) {
	if got.Exists {
		return object.Steps(update(want.Object, got)), nil
	}
	first, made := create(want, got.Server)
	got.Object, got.Changes = made, object.Diff(want.Object, made)
	return object.Steps(first, update(want.Object, got)), nil
}

// create returns the first step, and the role as that leaves it.
func create(want Want, server postgres.Info) (_ object.Step, made Role) {
	if want.Tenant.Shared {
		// Terraform cannot mark it in the same transaction, and without a mark its namespace would lose it.
		statement := "CREATE ROLE " + ident(want.Object.Name)
		if want.Secret != nil {
			statement += " PASSWORD " + object.Secret
		}
		made = defaults
		made.Name, made.ValidUntil = want.Object.Name, "infinity"
		return object.SQL(object.Create, statement, want.Tenant.MarkRole(made.Name)), made
	}

	made = want.Object
	made.Settings = nil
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
	alter, have := "ALTER ROLE "+ident(want.Name), got.Object
	// Only what changes is named, as some options need rights even to stay as they are.
	sql := slices.Concat(got.Facts.MarkRepairs, got.Changes.Clauses(alter, map[string]string{
		"login":                     flag(want.Login, "LOGIN"),
		"superuser":                 flag(want.Superuser, "SUPERUSER"),
		"create_database":           flag(want.CreateDatabase, "CREATEDB"),
		"create_role":               flag(want.CreateRole, "CREATEROLE"),
		"inherit":                   flag(want.Inherit, "INHERIT"),
		"replication":               flag(want.Replication, "REPLICATION"),
		"bypass_row_level_security": flag(want.BypassRLS, "BYPASSRLS"),
		"connection_limit":          "CONNECTION LIMIT " + strconv.Itoa(want.ConnectionLimit),
		"valid_until":               "VALID UNTIL " + postgres.Literal(want.ValidUntil),
		"password":                  "PASSWORD " + object.Secret,
	}), want.allSettings().Statements(alter, have.allSettings()))

	if got.Changes.Has("inherit") && got.Server.Major >= 16 {
		// From 16, the attribute is only the default for later memberships.
		for _, row := range got.Facts.Memberships {
			sql = append(sql, fmt.Sprintf("%s WITH INHERIT %t GRANTED BY %s", membership.Grant(row.Role, want.Name), want.Inherit, ident(row.Grantor)))
		}
	}
	added := names.Without(want.Roles, have.Roles)
	for _, name := range added {
		sql = append(sql, membership.Grant(name, want.Name))
	}
	sql = append(sql, got.Facts.Memberships.Revoke(got.Server, want.Name, got.Facts.Surplus...)...)

	step := object.SQL(object.Update, sql...).Making(got.Changes).Losing(got.Exists && loses(got))
	if got.Server.IAM && len(added) > 0 {
		step.Guard = membership.KeepAdminOut{Field: "roles", Member: want.Name}
	}
	return step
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

// PlanDelete drops the role, unless something would block that. Terraform's error would not say what.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	if want.Object.SkipReassignOwned && len(got.Facts.Blockers) > 0 {
		return object.Plan{}, inUse(got)
	}
	return object.DeleteByTerraform(want, got)
}

func explain(_ Want, got Got, err error) error {
	if len(got.Facts.Blockers) > 0 && fault.ReasonOf(postgres.Classify(err)) == fault.InUse {
		return fmt.Errorf("cannot reassign everything: %w", inUse(got))
	}
	return err
}

func inUse(got Got) error {
	return fault.InUse.Errorf("role %s %s; delete or reassign these first", ident(got.Object.Name), strings.Join(got.Facts.Blockers, ", "))
}

func ident(name string) string { return postgres.Ident(name) }
