package kinds

import (
	"fmt"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

const membershipsOf = "SELECT roleid::regrole, admin_option FROM pg_auth_members WHERE member = $1::regrole ORDER BY roleid::regrole::text"

func TestEachMembershipHasOneOwner(t *testing.T) {
	harness.BothAdmins(t, func(f *harness.Fixture) {
		f.AsAdmin("postgres", "CREATE ROLE a", "CREATE ROLE b", "CREATE ROLE c")
		f.SetSecret("pw", map[string]string{"pw": "old"})
		u := f.Apply("Role", "r", harness.WithPassword)
		grant := f.Apply("GrantRole", "g", "role: r, grantRole: a, withAdminOption: true")
		f.AsAdmin("postgres", "GRANT c TO r")

		f.SetSecret("pw", map[string]string{"pw": "new"})
		f.AwaitLogin("r", "new")
		f.Catalog("postgres", membershipsOf, "a|t;c|f", "r")

		f.Ready(f.Edit(u, "roles: [b]"))
		f.Catalog("postgres", membershipsOf, "a|t;b|f", "r")
		f.Settled(u, grant)

		f.Ready(f.Edit(u, "inherit: false"))
		f.Catalog("postgres", "SELECT pg_has_role('r', 'a', 'USAGE'), pg_has_role('r', 'b', 'USAGE')", "f|f")
		f.Catalog("postgres", membershipsOf, "a|t;b|f", "r")

		f.Ready(f.Edit(u, "roles: null"))
		f.Delete(grant)
		f.Settled(u)
		f.Catalog("postgres", membershipsOf, "", "r")
	})
}

func TestDeletingAGrantRoleRevokesEveryGrantorsGrant(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE ROLE a", "CREATE ROLE r", "CREATE ROLE boss", "GRANT a TO boss WITH ADMIN OPTION", "GRANT a TO r GRANTED BY boss")
	f.Delete(f.Apply("GrantRole", "g", "role: r, grantRole: a"))
	f.Catalog("postgres", membershipsOf, "", "r")
}

func TestRoleValuesInAnySpellingSettle(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Postgres: stack.PostgresOptions{Settings: []string{"timezone=Asia/Tokyo", "datestyle=German"}}})
	for i, spelling := range []string{"2040-01-02", "2040-01-02T00:00:00Z", "2040-01-01T19:00:00-05:00", "2040-01-02 01:00:00+01"} {
		u := f.Apply("Role", fmt.Sprint("r", i), fmt.Sprintf("validUntil: %q", spelling))
		f.Catalog("postgres", "SELECT rolvaliduntil = '2040-01-02Z' FROM pg_roles WHERE rolname = $1", "t", u.GetName())
		f.Settled(u)
	}

	u := f.Apply("Role", "r", `statementTimeout: 30000, searchPath: [$user, 'q"x', "a, b", Upper]`)
	f.Catalog("postgres", "SELECT c FROM pg_roles, unnest(rolconfig) c WHERE rolname = 'r' ORDER BY 1", `search_path="$user", "q""x", "a, b", "Upper";statement_timeout=30000`)
	f.SQL("ALTER ROLE r SET statement_timeout = '30s'")
	f.Settled(u)
	f.Failing(f.Annotate(u, "crossplane.io/external-name", "renamed"), "Immutable", "name")
	f.Catalog("postgres", harness.LimitOf, "", "renamed")
	f.SQL("ALTER ROLE r SET statement_timeout = '1min'")
	f.Delete(u)
	f.Catalog("postgres", harness.LimitOf, "", "r")
}

func TestSettings(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	const stored = "SELECT c FROM pg_db_role_setting, unnest(setconfig) c ORDER BY c"
	for kind, alter := range map[string]string{"Role": "ALTER ROLE x", "Database": "ALTER DATABASE x"} {
		u := f.Apply(kind, "x", `settings: {pgaudit.log: "write, ddl", DateStyle: ISO, search_path: '"$user",App', statement_timeout: 30s, my.text: "it's \\"}`)
		f.Catalog("postgres", stored, `DateStyle=ISO;my.text=it's \;pgaudit.log=write, ddl;search_path="$user", app;statement_timeout=30s`)
		f.SQL(alter + " SET work_mem = '1MB'")
		f.Settled(u)

		f.SQL(alter + " SET pgaudit.log = none")
		f.Ready(f.Edit(u, "settings: {DateStyle: null, search_path: null, my.text: null}"))
		f.Catalog("postgres", stored, "pgaudit.log=write, ddl;statement_timeout=30s;work_mem=1MB")

		f.Failing(f.Edit(u, "settings: {maintenance_work_mem: lots}"), "InvalidInput", "maintenance_work_mem")
		f.Failing(f.Edit(u, "settings: {maintenance_work_mem: null, work_mme: 1MB}"), "InvalidInput", "work_mme")
		f.Settled(f.Ready(f.Edit(u, "settings: null")))
		f.Catalog("postgres", stored, "work_mem=1MB")
		f.Delete(u)
	}
}

func TestRoleDeletionNeverHandsObjectsToTheAdmin(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	u := f.Apply("Role", "r", "")
	f.SQL("CREATE DATABASE other", "CREATE FUNCTION f() RETURNS int SECURITY DEFINER RETURN 1", "ALTER FUNCTION f OWNER TO r")
	f.SQLIn("other", "GRANT USAGE ON SCHEMA public TO r")
	f.Failing(f.StartDelete(u), "InUse", "owns objects in database postgres", "has privileges on objects in database other")
	f.Catalog("postgres", "SELECT proowner::regrole FROM pg_proc WHERE proname = 'f'", "r")

	f.SQL("DROP DATABASE other")
	f.Gone(f.Edit(u, "skipReassignOwned: false"))
	f.Catalog("postgres", "SELECT proowner::regrole, to_regrole('r') FROM pg_proc WHERE proname = 'f'", "postgres|")
}

func TestWhatALimitedAdminMayNotDoIsNamed(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	for _, u := range []harness.Object{
		f.Create("Role", "boss", "superuser: true, login: true", harness.WithSecret),
		f.Create("PhysicalReplicationSlot", "slot", ""),
		f.Create("Extension", "fdw", "name: file_fdw"),
	} {
		f.Nowhere(harness.LimitedPassword, f.Failing(u, "PermissionDenied"))
	}

	// A failed create claims nothing, so a later namesake is not taken over.
	namesake := func(u harness.Object) harness.Object {
		f.Failing(f.Annotate(u, "crossplane.io/paused", "true"), "ReconcilePaused")
		f.AsAdmin("postgres", "CREATE ROLE "+u.GetName()+" LOGIN PASSWORD 'theirs'")
		return f.Failing(f.Annotate(f.Edit(u, "superuser: false"), "crossplane.io/paused", "false"), "AlreadyExists")
	}
	f.Delete(namesake(f.Resource("Role", "boss", "")))
	f.Catalog("postgres", harness.LimitOf, "-1", "boss")

	f.Ready(f.Patch(namesake(f.Failing(f.Create("Role", "late", "superuser: true, login: true", harness.WithSecret), "PermissionDenied")), harness.Adopt))
	if f.Secret("conn")["password"] != "" || !f.CanLogIn("late", "theirs", "postgres") {
		t.Error("the password of a failed create was published for the adopted role, or applied to it")
	}
}

func TestAccessOutlivesItsRole(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	f.SQLIn("app", "CREATE FOREIGN DATA WRAPPER w", "CREATE SERVER far FOREIGN DATA WRAPPER w")
	all := []harness.Object{
		f.Apply("Grant", "g", onTables+"privileges: [SELECT]"),
		f.Apply("GrantRole", "g", "role: r, grantRole: owner"),
		f.Apply("DefaultPrivileges", "d", onTables+"owner: owner, privileges: [SELECT]"),
		f.Apply("UserMapping", "m", "database: app, userName: r, serverName: far"),
	}
	f.SQLIn("app", "DROP OWNED BY r; DROP ROLE r")
	check := f.Unwritten()
	for _, u := range all {
		f.Failing(f.Reconcile(u), "DependencyNotFound", `Role "r"`)
	}
	f.DeleteAll(all...)
	check()
}
