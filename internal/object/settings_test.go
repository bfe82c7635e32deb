package object_test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func TestSettings(t *testing.T) {
	objecttest.About(t, "Role", "Database")
	f := objecttest.Parallel(t, objecttest.Setting{})
	const stored = "SELECT c FROM pg_db_role_setting, unnest(setconfig) c ORDER BY c"
	for kind, alter := range map[string]string{"Role": "ALTER ROLE x", "Database": "ALTER DATABASE x"} {
		u := f.Apply(kind, "x", `settings: {pgaudit.log: "write, ddl", DateStyle: ISO, search_path: '"$user",App', statement_timeout: 30s, my.text: "it's \\"}`)
		f.Catalog("postgres", stored, `DateStyle=ISO;my.text=it's \;pgaudit.log=write, ddl;search_path="$user", app;statement_timeout=30s`)
		f.SQL(alter + " SET work_mem = '1MB'")
		f.Settled(u)

		f.SQL(alter + " SET pgaudit.log = none")
		u.Edit(`settings: {pgaudit.log: "write, ddl", statement_timeout: 30s}`).Ready()
		f.Catalog("postgres", stored, "pgaudit.log=write, ddl;statement_timeout=30s;work_mem=1MB")

		u.Edit("settings: {statement_timeout: 30s, maintenance_work_mem: lots}").Failing(fault.InvalidInput, "maintenance_work_mem")
		u.Edit("settings: {statement_timeout: 30s, work_mme: 1MB}").Failing(fault.InvalidInput, "work_mme")
		f.Settled(u.Edit("settings: null").Ready())
		f.Catalog("postgres", stored, "work_mem=1MB")
		u.Delete()
	}
}

func TestNoSettingChangesTheProvidersSessions(t *testing.T) {
	objecttest.About(t, "Database", "Function")
	objecttest.BothAdmins(t, func(f *objecttest.Fixture) {
		f.Apply("Role", "app", "")
		f.Apply("Database", "db", `owner: app, settings: {role: app, check_function_bodies: "off", default_transaction_isolation: serializable, standard_conforming_strings: "off"}`)
		f.SQL("ALTER ROLE " + f.Admin.Username + " SET role = app")
		// The second and third calls get a session that has been reset.
		for _, name := range []string{"f", "g"} {
			f.Apply("Function", name, "database: db, language: sql, returns: int, securityDefiner: true, body: SELECT 1")
		}
		f.Resource("Function", "broken", "database: db, language: sql, returns: int, body: SELECT x FROM absent").Failing(fault.DependencyNotFound, "absent")
		f.Catalog("db", "SELECT DISTINCT proowner::regrole FROM pg_proc WHERE oid > 16383", f.Admin.Username)
	})
}

func TestALoginWithoutPowersActsAsTheRoleThatItIsSetTo(t *testing.T) {
	objecttest.About(t, "Database")
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true})
	f.SQL("CREATE ROLE rotated LOGIN PASSWORD 'rotated' IN ROLE admin", "ALTER ROLE rotated SET role = admin")
	f.Admin.Username, f.Admin.Password = "rotated", []byte("rotated")
	f.Apply("Database", "db", "")
	f.Catalog("postgres", "SELECT datdba::regrole FROM pg_database WHERE datname = 'db'", "admin")
}

func TestOneConnectionToADatabaseIsEnough(t *testing.T) {
	objecttest.About(t, "Schema", "Extension", "Function", "Grant", "DefaultPrivileges", "Publication")
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true})
	f.Admin.MaxConnections = 2
	f.Apply("Role", "r", "")
	f.Apply("Database", "db", "connectionLimit: 1")
	all := []*objecttest.Resource{
		f.Apply("Schema", "s", "database: db, owner: r, dropCascade: true"), f.Apply("Extension", "citext", "database: db"), f.Apply("Publication", "p", "database: db"),
		f.Apply("Function", "f", "database: db, language: sql, body: SELECT"),
		f.Apply("Grant", "g", "database: db, role: r, schema: public, objectType: schema, privileges: [CREATE]"),
		f.Apply("DefaultPrivileges", "d", "database: db, role: r, owner: admin, objectType: table, privileges: [SELECT]"),
	}
	const made = "SELECT count(*) FROM (SELECT oid FROM pg_namespace UNION SELECT oid FROM pg_extension UNION SELECT oid FROM pg_publication UNION SELECT oid FROM pg_default_acl) o WHERE oid > 16383"
	f.Catalog("db", made, "4")
	f.AwaitCatalog("postgres", "SELECT count(*) FROM pg_stat_activity WHERE datname = 'db' AND usename = 'postgres'", "0")
	f.DeleteAll(all...)
	f.Catalog("db", made, "0")
}
