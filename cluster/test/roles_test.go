package test

import (
	"fmt"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

const membershipsOf = "SELECT roleid::regrole, admin_option FROM pg_auth_members WHERE member = $1::regrole ORDER BY roleid::regrole::text"

func TestEachMembershipHasOneOwner(t *testing.T) {
	bothAdmins(t, func(f *fixture) {
		f.asAdmin("postgres", "CREATE ROLE a", "CREATE ROLE b", "CREATE ROLE c")
		f.setSecret("pw", map[string]string{"pw": "old"})
		u := f.apply("Role", "r", withPassword)
		grant := f.apply("GrantRole", "g", "role: r, grantRole: a, withAdminOption: true")
		f.asAdmin("postgres", "GRANT c TO r")

		f.setSecret("pw", map[string]string{"pw": "new"})
		f.awaitLogin("r", "new")
		f.catalog("postgres", membershipsOf, "a|t;c|f", "r")

		f.ready(f.edit(u, "roles: [b]"))
		f.catalog("postgres", membershipsOf, "a|t;b|f", "r")
		f.settled(u, grant)

		f.ready(f.edit(u, "inherit: false"))
		f.catalog("postgres", "SELECT pg_has_role('r', 'a', 'USAGE'), pg_has_role('r', 'b', 'USAGE')", "f|f")
		f.catalog("postgres", membershipsOf, "a|t;b|f", "r")

		f.ready(f.edit(u, "roles: null"))
		f.delete(grant)
		f.settled(u)
		f.catalog("postgres", membershipsOf, "", "r")
	})
}

func TestDeletingAGrantRoleRevokesEveryGrantorsGrant(t *testing.T) {
	f := parallel(t, setting{})
	f.sql("CREATE ROLE a", "CREATE ROLE r", "CREATE ROLE boss", "GRANT a TO boss WITH ADMIN OPTION", "GRANT a TO r GRANTED BY boss")
	f.delete(f.apply("GrantRole", "g", "role: r, grantRole: a"))
	f.catalog("postgres", membershipsOf, "", "r")
}

func TestRoleValuesInAnySpellingSettle(t *testing.T) {
	f := parallel(t, setting{postgres: stack.PostgresOptions{Settings: []string{"timezone=Asia/Tokyo", "datestyle=German"}}})
	for i, spelling := range []string{"2040-01-02", "2040-01-02T00:00:00Z", "2040-01-01T19:00:00-05:00", "2040-01-02 01:00:00+01"} {
		u := f.apply("Role", fmt.Sprint("r", i), fmt.Sprintf("validUntil: %q", spelling))
		f.catalog("postgres", "SELECT rolvaliduntil = '2040-01-02Z' FROM pg_roles WHERE rolname = $1", "t", u.GetName())
		f.settled(u)
	}

	u := f.apply("Role", "r", `statementTimeout: 30000, searchPath: [$user, 'q"x', "a, b", Upper]`)
	f.catalog("postgres", "SELECT c FROM pg_roles, unnest(rolconfig) c WHERE rolname = 'r' ORDER BY 1", `search_path="$user", "q""x", "a, b", "Upper";statement_timeout=30000`)
	f.sql("ALTER ROLE r SET statement_timeout = '30s'")
	f.settled(u)
	f.failing(f.annotate(u, "crossplane.io/external-name", "renamed"), "Immutable", "name")
	f.catalog("postgres", limitOf, "", "renamed")
	f.sql("ALTER ROLE r SET statement_timeout = '1min'")
	f.delete(u)
	f.catalog("postgres", limitOf, "", "r")
}

func TestSettings(t *testing.T) {
	f := parallel(t, setting{})
	const stored = "SELECT c FROM pg_db_role_setting, unnest(setconfig) c ORDER BY c"
	for kind, alter := range map[string]string{"Role": "ALTER ROLE x", "Database": "ALTER DATABASE x"} {
		u := f.apply(kind, "x", `settings: {pgaudit.log: "write, ddl", DateStyle: ISO, search_path: '"$user",App', statement_timeout: 30s, my.text: "it's \\"}`)
		f.catalog("postgres", stored, `DateStyle=ISO;my.text=it's \;pgaudit.log=write, ddl;search_path="$user", app;statement_timeout=30s`)
		f.sql(alter + " SET work_mem = '1MB'")
		f.settled(u)

		f.sql(alter + " SET pgaudit.log = none")
		f.ready(f.edit(u, "settings: {DateStyle: null, search_path: null, my.text: null}"))
		f.catalog("postgres", stored, "pgaudit.log=write, ddl;statement_timeout=30s;work_mem=1MB")

		f.failing(f.edit(u, "settings: {maintenance_work_mem: lots}"), "InvalidInput", "maintenance_work_mem")
		f.failing(f.edit(u, "settings: {maintenance_work_mem: null, work_mme: 1MB}"), "InvalidInput", "work_mme")
		f.settled(f.ready(f.edit(u, "settings: null")))
		f.catalog("postgres", stored, "work_mem=1MB")
		f.delete(u)
	}
}

func TestRoleDeletionNeverHandsObjectsToTheAdmin(t *testing.T) {
	f := parallel(t, setting{})
	u := f.apply("Role", "r", "")
	f.sql("CREATE DATABASE other", "CREATE FUNCTION f() RETURNS int SECURITY DEFINER RETURN 1", "ALTER FUNCTION f OWNER TO r")
	f.sqlIn("other", "GRANT USAGE ON SCHEMA public TO r")
	f.failing(f.startDelete(u), "InUse", "owns objects in database postgres", "has privileges on objects in database other")
	f.catalog("postgres", "SELECT proowner::regrole FROM pg_proc WHERE proname = 'f'", "r")

	f.sql("DROP DATABASE other")
	f.gone(f.edit(u, "skipReassignOwned: false"))
	f.catalog("postgres", "SELECT proowner::regrole, to_regrole('r') FROM pg_proc WHERE proname = 'f'", "postgres|")
}

func TestWhatALimitedAdminMayNotDoIsNamed(t *testing.T) {
	f := parallel(t, setting{limited: true})
	for _, u := range []object{
		f.create("Role", "boss", "superuser: true, login: true", withSecret),
		f.create("PhysicalReplicationSlot", "slot", ""),
		f.create("Extension", "fdw", "name: file_fdw"),
	} {
		f.nowhere(limitedPassword, f.failing(u, "PermissionDenied"))
	}

	// A failed create claims nothing, so a later namesake is not taken over.
	namesake := func(u object) object {
		f.failing(f.annotate(u, "crossplane.io/paused", "true"), "ReconcilePaused")
		f.asAdmin("postgres", "CREATE ROLE "+u.GetName()+" LOGIN PASSWORD 'theirs'")
		return f.failing(f.annotate(f.edit(u, "superuser: false"), "crossplane.io/paused", "false"), "AlreadyExists")
	}
	f.delete(namesake(f.resource("Role", "boss", "")))
	f.catalog("postgres", limitOf, "-1", "boss")

	f.ready(f.patch(namesake(f.failing(f.create("Role", "late", "superuser: true, login: true", withSecret), "PermissionDenied")), adopt))
	if f.secret("conn")["password"] != "" || !f.canLogIn("late", "theirs", "postgres") {
		t.Error("the password of a failed create was published for the adopted role, or applied to it")
	}
}

func TestAccessOutlivesItsRole(t *testing.T) {
	f := withTables(parallel(t, setting{}))
	f.sqlIn("app", "CREATE FOREIGN DATA WRAPPER w", "CREATE SERVER far FOREIGN DATA WRAPPER w")
	all := []object{
		f.apply("Grant", "g", onTables+"privileges: [SELECT]"),
		f.apply("GrantRole", "g", "role: r, grantRole: owner"),
		f.apply("DefaultPrivileges", "d", onTables+"owner: owner, privileges: [SELECT]"),
		f.apply("UserMapping", "m", "database: app, userName: r, serverName: far"),
	}
	f.sqlIn("app", "DROP OWNED BY r; DROP ROLE r")
	check := f.unwritten()
	for _, u := range all {
		f.failing(f.reconcile(u), "DependencyNotFound", `Role "r"`)
	}
	f.deleteAll(all...)
	check()
}
