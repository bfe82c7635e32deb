package object_test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

const (
	inSchema = pgtest.InSchema
	onTables = pgtest.OnTables
)

func TestAnEmptyGrantRevokesWhatPublicHasBuiltIn(t *testing.T) {
	objecttest.About(t, "Grant", "DefaultPrivileges")
	objecttest.BothAdmins(t, func(f *objecttest.Fixture) {
		f.WithTables().SQLIn("app", "SET ROLE owner", "CREATE FUNCTION s.f() RETURNS int RETURN 1")
		closed := f.Apply("Grant", "closed", "role: PUBLIC, database: app, objectType: database, privileges: []")
		if f.CanLogIn("r", "r", "app") {
			f.Fatal("PUBLIC can still connect")
		}
		functions := f.Apply("Grant", "functions", "role: public, database: app, schema: s, objectType: function, privileges: []")
		defaults := f.Apply("DefaultPrivileges", "new", "role: public, owner: owner, database: app, objectType: functions, privileges: []")
		f.SQLIn("app", "SET ROLE owner", "CREATE FUNCTION s.g() RETURNS int RETURN 1")
		f.Catalog("app", "SELECT has_function_privilege('r', 's.f()', 'EXECUTE'), has_function_privilege('r', 's.g()', 'EXECUTE')", "f|f")

		connect := f.Apply("Grant", "connect", "role: r, database: app, schema: public, objectType: database, privileges: [connect, TEMP]")
		if !f.CanLogIn("r", "r", "app") {
			f.Fatal("the Grant does not let its role in")
		}
		f.Settled(closed, functions, defaults, connect)

		f.DeleteAll(closed, connect, defaults)
		f.Catalog("app", "SELECT has_database_privilege('r', 'app', 'CONNECT'), (SELECT count(*) FROM pg_default_acl)", "f|0")
	})
}

func TestAllSettlesOnEveryVersion(t *testing.T) {
	objecttest.About(t, "Grant", "DefaultPrivileges")
	t.Parallel()
	for version, want := range map[*tools.Set]string{&tools.PostgreSQL14: "7", &tools.PostgreSQL18: "8"} {
		t.Run(version.Name, func(t *testing.T) {
			f := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{Version: *version}}).WithTables()
			u := f.Apply("Grant", "tables", onTables+"objects: [b], privileges: [all]")
			f.Settled(u,
				f.Apply("Grant", "columns", inSchema+"objectType: column, objects: [a], columns: [x], privileges: [ALL]"),
				f.Apply("DefaultPrivileges", "new", onTables+"owner: owner, privileges: [ALL PRIVILEGES]"))
			f.Catalog("app", "SELECT count(*) FROM pg_class, aclexplode(relacl) WHERE grantee = 'r'::regrole", want)
			f.Catalog("app", "SELECT attname, count(*) FROM pg_attribute, aclexplode(attacl) WHERE grantee = 'r'::regrole GROUP BY 1", "x|4")

			if u.Edit("privileges: [maintain]"); want == "7" {
				u.Failing(fault.InvalidInput, "privileges", "17")
				return
			}
			f.Settled(u.Ready())
			f.Catalog("app", pgtest.TableGrants, "b|MAINTAIN")
		})
	}
}

func TestNoGrantTakesAwayWhatAnOwnerHas(t *testing.T) {
	objecttest.About(t, "Grant", "DefaultPrivileges")
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	f.SQLIn("app", "ALTER TABLE s.a OWNER TO r")
	const rights = "SELECT has_table_privilege('r', 's.a', 'DELETE'), has_table_privilege('r', 's.b', 'SELECT'), (SELECT count(*) FROM pg_default_acl)"
	u := f.Apply("Grant", "g", onTables+"privileges: [SELECT]")
	defaults := f.Apply("DefaultPrivileges", "d", "role: r, owner: r, database: app, objectType: table, privileges: [SELECT]")
	f.Settled(u, defaults)
	f.Catalog("app", rights, "t|t|0")
	u.Delete()
	defaults.Delete()
	f.Catalog("app", rights, "t|f|0")
}

func TestAccessOutlivesItsRole(t *testing.T) {
	objecttest.About(t, "Grant", "DefaultPrivileges", "GrantRole", "UserMapping")
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	f.SQLIn("app", "CREATE FOREIGN DATA WRAPPER w", "CREATE SERVER far FOREIGN DATA WRAPPER w")
	all := []*objecttest.Resource{
		f.Apply("Grant", "g", onTables+"privileges: [SELECT]"),
		f.Apply("GrantRole", "g", "role: r, grantRole: owner"),
		f.Apply("DefaultPrivileges", "d", onTables+"owner: owner, privileges: [SELECT]"),
		f.Apply("UserMapping", "m", "database: app, userName: r, serverName: far"),
	}
	f.SQLIn("app", "DROP OWNED BY r; DROP ROLE r")
	check := f.Unwritten()
	for _, u := range all {
		u.Failing(fault.DependencyNotFound, `Role "r"`)
	}
	f.DeleteAll(all...)
	check()
}
