package kinds

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

const (
	inSchema = "role: r, database: app, schema: s, "
	onTables = inSchema + "objectType: table, "
	// tableGrants lists what r may do with each relation.
	tableGrants = `SELECT relname, string_agg(privilege_type || CASE WHEN is_grantable THEN '*' ELSE '' END, ',' ORDER BY privilege_type)
		FROM pg_class, aclexplode(relacl) WHERE grantee = 'r'::regrole GROUP BY 1 ORDER BY 1`
)

func TestAnEmptyGrantRevokesWhatPublicHasBuiltIn(t *testing.T) {
	harness.BothAdmins(t, func(f *harness.Fixture) {
		harness.WithTables(f).SQLIn("app", "SET ROLE owner", "CREATE FUNCTION s.f() RETURNS int RETURN 1")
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
		f.WantField(closed, "spec.forProvider.privileges", "[]")

		for _, u := range []harness.Object{closed, connect, defaults} {
			f.Delete(u)
		}
		f.Catalog("app", "SELECT has_database_privilege('r', 'app', 'CONNECT'), (SELECT count(*) FROM pg_default_acl)", "f|0")
	})
}

func TestOverlappingGrantsConflict(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	a := f.Apply("Grant", "a", onTables+"objects: [a], privileges: [SELECT]")
	b := f.Apply("Grant", "b", onTables+"objects: [b], privileges: [INSERT]")
	for i, objects := range []string{"[a]", "[b, c]", "[]"} {
		f.Delete(f.Failing(f.Create("Grant", fmt.Sprint("g", i), onTables+"privileges: [UPDATE], objects: "+objects), "Conflict"))
	}
	f.Failing(f.Edit(a, "objects: [a, b]"), "Conflict", "/b")
	f.Settled(b)
	f.Catalog("app", tableGrants, "a|SELECT;b|INSERT")
}

func TestAllSettlesOnEveryVersion(t *testing.T) {
	t.Parallel()
	for version, want := range map[*tools.Set]string{&tools.PostgreSQL14: "7", &tools.PostgreSQL18: "8"} {
		t.Run(version.Name, func(t *testing.T) {
			f := harness.WithTables(harness.Parallel(t, harness.Setting{Version: *version}))
			u := f.Apply("Grant", "tables", onTables+"objects: [b], privileges: [all]")
			f.Settled(u,
				f.Apply("Grant", "columns", inSchema+"objectType: column, objects: [a], columns: [x], privileges: [ALL]"),
				f.Apply("DefaultPrivileges", "new", onTables+"owner: owner, privileges: [ALL PRIVILEGES]"))
			f.Catalog("app", "SELECT count(*) FROM pg_class, aclexplode(relacl) WHERE grantee = 'r'::regrole", want)
			f.Catalog("app", "SELECT attname, count(*) FROM pg_attribute, aclexplode(attacl) WHERE grantee = 'r'::regrole GROUP BY 1", "x|4")

			if f.Edit(u, "privileges: [maintain]"); want == "7" {
				f.Failing(u, "InvalidInput", "privileges", "17")
				return
			}
			f.Settled(f.Ready(u))
			f.Catalog("app", tableGrants, "b|MAINTAIN")
		})
	}
}

func TestGrantsSeeEveryKindOfDrift(t *testing.T) {
	harness.BothAdmins(t, func(f *harness.Fixture) {
		harness.WithTables(f)
		all := f.Apply("Grant", "all", onTables+"privileges: [select, insert]")
		f.Settled(f.Ready(f.Edit(all, "privileges: [select]")))
		f.SQLIn("app", "SET ROLE owner", "CREATE VIEW s.v AS SELECT 1", "CREATE TABLE s.p (x int) PARTITION BY LIST (x)")
		f.Ready(f.Reconcile(all))
		f.Catalog("app", tableGrants, "a|SELECT;b|SELECT;p|SELECT;v|SELECT")

		// The edit takes back what it no longer covers.
		named := f.Ready(f.Edit(all, "objects: [b, v], withGrantOption: true"))
		f.Catalog("app", tableGrants, "b|SELECT*;v|SELECT*")
		f.SQLIn("app", "REVOKE GRANT OPTION FOR SELECT ON s.b FROM r")
		f.Ready(f.Reconcile(named))
		f.Catalog("app", tableGrants, "b|SELECT*;v|SELECT*")

		f.SQLIn("app", "DROP TABLE s.b", "REVOKE ALL ON s.v FROM r")
		f.Failing(f.Reconcile(named), "DependencyNotFound", `table "b"`)
		f.Catalog("app", tableGrants, "v|SELECT*")
		f.Delete(named)
		f.Catalog("app", tableGrants, "")
	})
}

func TestGrantsOnRoutines(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	const grants = "SELECT p.oid::regprocedure::text FROM pg_proc p, aclexplode(proacl) WHERE grantee = 'r'::regrole ORDER BY 1"
	f.SQLIn("app", "CREATE FUNCTION s.f(int) RETURNS int RETURN 1", "CREATE FUNCTION s.f(s.a) RETURNS int RETURN 1", "CREATE PROCEDURE s.p() BEGIN ATOMIC END")
	u := f.Apply("Grant", "g", inSchema+"objectType: function, privileges: [EXECUTE]")
	f.Settled(u)
	f.Catalog("app", grants, "s.f(integer);s.f(s.a)")

	f.Failing(f.Edit(u, "objects: [f]"), "InvalidInput", "argument types")
	f.Ready(f.Edit(u, `objectType: routine, objects: ["f(int4)", p]`))
	f.SQLIn("app", "REVOKE ALL ON FUNCTION s.f(int) FROM r")
	f.Ready(f.Reconcile(u))
	f.Catalog("app", grants, "s.f(integer);s.p()")
}

func TestNoGrantTakesAwayWhatAnOwnerHas(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	f.SQLIn("app", "ALTER TABLE s.a OWNER TO r")
	const rights = "SELECT has_table_privilege('r', 's.a', 'DELETE'), has_table_privilege('r', 's.b', 'SELECT'), (SELECT count(*) FROM pg_default_acl)"
	u := f.Apply("Grant", "g", onTables+"privileges: [SELECT]")
	defaults := f.Apply("DefaultPrivileges", "d", "role: r, owner: r, database: app, objectType: table, privileges: [SELECT]")
	f.Settled(u, defaults)
	f.Catalog("app", rights, "t|t|0")
	f.Delete(u)
	f.Delete(defaults)
	f.Catalog("app", rights, "t|f|0")
}

func TestColumnGrantsShareAColumnAndSurviveATableGrant(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	const grants = "SELECT attname, privilege_type FROM pg_attribute, aclexplode(attacl) WHERE grantee = 'r'::regrole ORDER BY 1, 2"
	column := inSchema + "objectType: column, objects: [a], "
	read, write := f.Apply("Grant", "read", column+"columns: [x, 'y'], privileges: [SELECT]"), f.Apply("Grant", "write", column+"columns: [x], privileges: [UPDATE]")
	f.Delete(f.Apply("Grant", "table", onTables+"privileges: [INSERT]"))
	f.Settled(read, write)

	f.Ready(f.Edit(read, "columns: ['y']"))
	f.Ready(f.Edit(write, "privileges: [INSERT]"))
	f.Catalog("app", grants, "x|INSERT;y|SELECT")
}

func TestAGrantThatHasNoEffectIsNotReady(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{Limited: true}))
	f.SQL("ALTER DATABASE app OWNER TO postgres")
	u := f.Failing(f.Create("Grant", "g", "role: r, database: app, objectType: database, privileges: [CREATE]"), "NotApplied", "member of the object's owner")
	f.Condition(u, "Ready", "Creating")
}

func TestAGrantOnAllPassesOverWhatOnlyASuperuserCanGrant(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{Limited: true}))
	f.SQLIn("app", "CREATE EXTENSION citext SCHEMA s", "CREATE TABLE s.member ()", "ALTER EXTENSION citext ADD TABLE s.member",
		"SET ROLE owner", "CREATE FUNCTION s.f() RETURNS int RETURN 1")
	const functions = "SELECT proname FROM pg_proc, aclexplode(proacl) WHERE grantee = 'r'::regrole"
	all := []harness.Object{f.Apply("Grant", "tables", onTables+"privileges: [SELECT]"), f.Apply("Grant", "functions", inSchema+"objectType: function, privileges: [EXECUTE]")}
	f.Settled(all...)
	f.Catalog("app", tableGrants, "a|SELECT;b|SELECT")
	f.Catalog("app", functions, "f")
	f.DeleteAll(all...)
	f.Catalog("app", tableGrants, "")
	f.Catalog("app", functions, "")

	// One that is asked for by name is not passed over.
	f.Failing(f.Create("Grant", "named", onTables+"objects: [member], privileges: [SELECT]"), "PermissionDenied", "member")
}

func TestGrantsOnAnEmptySchemaSettle(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL(`CREATE ROLE "a=b"`, "CREATE SCHEMA s")
	const spec, usage = "role: a=b, database: postgres, schema: s, ", "SELECT has_schema_privilege('a=b', 's', 'USAGE')"
	all := []harness.Object{f.Apply("Grant", "schema", spec+"objectType: schema, privileges: [USAGE]"), f.Apply("Grant", "tables", spec+"objectType: table, privileges: [SELECT]")}
	f.Settled(all...)
	f.Catalog("postgres", usage, "t")
	f.DeleteAll(all...)
	f.Catalog("postgres", usage, "f")
}

func TestATenantCannotOpenAnExtensionsSchema(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.NewClusterConfig("")
	me := f.Tenant()
	me.CreateNamed("mine", "Role $", "Database $ owner: $", "Role $-reader")
	f.SQLIn("mine", "CREATE SCHEMA own", "CREATE SCHEMA theirs", "ALTER EXTENSION plpgsql ADD SCHEMA theirs")
	const create = "role: mine-reader, database: mine, objectType: schema, privileges: [CREATE], "
	me.Failing(me.Create("Grant", "theirs", create+"schema: theirs"), "Forbidden", "CREATE on schema theirs")
	me.Apply("Grant", "own", create+"schema: own")
	f.Catalog("mine", "SELECT has_schema_privilege('mine-reader', 'theirs', 'CREATE'), has_schema_privilege('mine-reader', 'own', 'CREATE')", "f|t")
}

func TestAccessIsReplacedFreely(t *testing.T) {
	t.Parallel()
	st := harness.NewStage(t, harness.Setting{})
	st.SQL("CREATE ROLE next")
	for _, s := range st.Stories {
		if !harness.KindOf(s.Kind).Access {
			continue
		}
		name := map[string]string{"GrantRole": "grantRole", "UserMapping": "userName", "SecurityLabel": "objectName"}[s.Kind]
		u := st.Ready(st.Edit(st.Apply(s.Kind, s.Name, s.Spec), cmp.Or(name, "role")+": next"))
		probe := strings.Replace(s.Probe, "FROM pg_user_mapping,", "FROM (SELECT * FROM pg_user_mapping WHERE umuser = 'reader'::regrole) m,", 1)
		st.Catalog("app", probe, "")
		st.Catalog("app", strings.ReplaceAll(probe, "reader", "next"), s.Created)
		st.Settled(u)
	}
}
