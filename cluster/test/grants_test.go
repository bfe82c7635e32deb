package test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

// withTables gives a database app whose schema s, with tables a and b, belongs to owner.
func withTables(f *fixture) *fixture {
	f.Helper()
	f.asAdmin("postgres", "CREATE ROLE owner", "CREATE ROLE r LOGIN PASSWORD 'r'")
	f.sql("CREATE DATABASE app OWNER owner")
	f.sqlIn("app", "SET ROLE owner", "CREATE SCHEMA s", "CREATE TABLE s.a (x int, y int)", "CREATE TABLE s.b (x int)")
	return f
}

const (
	inSchema = "role: r, database: app, schema: s, "
	onTables = inSchema + "objectType: table, "
	// tableGrants lists what r may do with each relation.
	tableGrants = `SELECT relname, string_agg(privilege_type || CASE WHEN is_grantable THEN '*' ELSE '' END, ',' ORDER BY privilege_type)
		FROM pg_class, aclexplode(relacl) WHERE grantee = 'r'::regrole GROUP BY 1 ORDER BY 1`
)

func TestAnEmptyGrantRevokesWhatPublicHasBuiltIn(t *testing.T) {
	bothAdmins(t, func(f *fixture) {
		withTables(f).sqlIn("app", "SET ROLE owner", "CREATE FUNCTION s.f() RETURNS int RETURN 1")
		closed := f.apply("Grant", "closed", "role: PUBLIC, database: app, objectType: database, privileges: []")
		if f.canLogIn("r", "r", "app") {
			f.Fatal("PUBLIC can still connect")
		}
		functions := f.apply("Grant", "functions", "role: public, database: app, schema: s, objectType: function, privileges: []")
		defaults := f.apply("DefaultPrivileges", "new", "role: public, owner: owner, database: app, objectType: functions, privileges: []")
		f.sqlIn("app", "SET ROLE owner", "CREATE FUNCTION s.g() RETURNS int RETURN 1")
		f.catalog("app", "SELECT has_function_privilege('r', 's.f()', 'EXECUTE'), has_function_privilege('r', 's.g()', 'EXECUTE')", "f|f")

		connect := f.apply("Grant", "connect", "role: r, database: app, schema: public, objectType: database, privileges: [connect, TEMP]")
		if !f.canLogIn("r", "r", "app") {
			f.Fatal("the Grant does not let its role in")
		}
		f.settled(closed, functions, defaults, connect)
		f.wantField(closed, "spec.forProvider.privileges", "[]")

		for _, u := range []object{closed, connect, defaults} {
			f.delete(u)
		}
		f.catalog("app", "SELECT has_database_privilege('r', 'app', 'CONNECT'), (SELECT count(*) FROM pg_default_acl)", "f|0")
	})
}

func TestManyGrantsOnOneSchemaTakeTurns(t *testing.T) {
	f := withTables(parallel(t, setting{}))
	f.sql("DO $$ BEGIN FOR i IN 0..29 LOOP EXECUTE 'CREATE ROLE r' || i; END LOOP; END $$")
	var all []object
	for i := range 30 {
		all = append(all, f.create("Grant", fmt.Sprint("g", i), fmt.Sprintf("role: r%d, database: app, schema: s, objectType: schema, privileges: [usage]", i)))
	}
	const holders = "SELECT count(*) FROM pg_namespace, aclexplode(nspacl) WHERE nspname = 's' AND grantee <> nspowner"
	for _, u := range all {
		f.ready(u)
	}
	f.catalog("app", holders, "30")
	for _, u := range all {
		f.startDelete(u)
	}
	for _, u := range all {
		f.gone(u)
	}
	if f.catalog("app", holders, "0"); strings.Contains(f.pg.Log(), "ERROR") {
		t.Errorf("the server logged errors:\n%s", f.pg.Log())
	}
}

func TestOverlappingGrantsConflict(t *testing.T) {
	f := withTables(parallel(t, setting{}))
	a := f.apply("Grant", "a", onTables+"objects: [a], privileges: [SELECT]")
	b := f.apply("Grant", "b", onTables+"objects: [b], privileges: [INSERT]")
	for i, objects := range []string{"[a]", "[b, c]", "[]"} {
		f.delete(f.failing(f.create("Grant", fmt.Sprint("g", i), onTables+"privileges: [UPDATE], objects: "+objects), "Conflict"))
	}
	f.failing(f.edit(a, "objects: [a, b]"), "Conflict", "/b")
	f.settled(b)
	f.catalog("app", tableGrants, "a|SELECT;b|INSERT")
}

func TestAllSettlesOnEveryVersion(t *testing.T) {
	t.Parallel()
	for version, want := range map[*tools.Set]string{&tools.PostgreSQL14: "7", &tools.PostgreSQL18: "8"} {
		t.Run(version.Name, func(t *testing.T) {
			f := withTables(parallel(t, setting{version: *version}))
			u := f.apply("Grant", "tables", onTables+"objects: [b], privileges: [all]")
			f.settled(u,
				f.apply("Grant", "columns", inSchema+"objectType: column, objects: [a], columns: [x], privileges: [ALL]"),
				f.apply("DefaultPrivileges", "new", onTables+"owner: owner, privileges: [ALL PRIVILEGES]"))
			f.catalog("app", "SELECT count(*) FROM pg_class, aclexplode(relacl) WHERE grantee = 'r'::regrole", want)
			f.catalog("app", "SELECT attname, count(*) FROM pg_attribute, aclexplode(attacl) WHERE grantee = 'r'::regrole GROUP BY 1", "x|4")

			if f.edit(u, "privileges: [maintain]"); want == "7" {
				f.failing(u, "InvalidInput", "privileges", "17")
				return
			}
			f.settled(f.ready(u))
			f.catalog("app", tableGrants, "b|MAINTAIN")
		})
	}
}

func TestGrantsSeeEveryKindOfDrift(t *testing.T) {
	bothAdmins(t, func(f *fixture) {
		withTables(f)
		all := f.apply("Grant", "all", onTables+"privileges: [select, insert]")
		f.settled(f.ready(f.edit(all, "privileges: [select]")))
		f.sqlIn("app", "SET ROLE owner", "CREATE VIEW s.v AS SELECT 1", "CREATE TABLE s.p (x int) PARTITION BY LIST (x)")
		f.ready(f.reconcile(all))
		f.catalog("app", tableGrants, "a|SELECT;b|SELECT;p|SELECT;v|SELECT")

		// The edit takes back what it no longer covers.
		named := f.ready(f.edit(all, "objects: [b, v], withGrantOption: true"))
		f.catalog("app", tableGrants, "b|SELECT*;v|SELECT*")
		f.sqlIn("app", "REVOKE GRANT OPTION FOR SELECT ON s.b FROM r")
		f.ready(f.reconcile(named))
		f.catalog("app", tableGrants, "b|SELECT*;v|SELECT*")

		f.sqlIn("app", "DROP TABLE s.b", "REVOKE ALL ON s.v FROM r")
		f.failing(f.reconcile(named), "DependencyNotFound", `table "b"`)
		f.catalog("app", tableGrants, "v|SELECT*")
		f.delete(named)
		f.catalog("app", tableGrants, "")
	})
}

func TestGrantsOnRoutines(t *testing.T) {
	f := withTables(parallel(t, setting{}))
	const grants = "SELECT p.oid::regprocedure::text FROM pg_proc p, aclexplode(proacl) WHERE grantee = 'r'::regrole ORDER BY 1"
	f.sqlIn("app", "CREATE FUNCTION s.f(int) RETURNS int RETURN 1", "CREATE FUNCTION s.f(s.a) RETURNS int RETURN 1", "CREATE PROCEDURE s.p() BEGIN ATOMIC END")
	u := f.apply("Grant", "g", inSchema+"objectType: function, privileges: [EXECUTE]")
	f.settled(u)
	f.catalog("app", grants, "s.f(integer);s.f(s.a)")

	f.failing(f.edit(u, "objects: [f]"), "InvalidInput", "argument types")
	f.ready(f.edit(u, `objectType: routine, objects: ["f(int4)", p]`))
	f.sqlIn("app", "REVOKE ALL ON FUNCTION s.f(int) FROM r")
	f.ready(f.reconcile(u))
	f.catalog("app", grants, "s.f(integer);s.p()")
}

func TestNoGrantTakesAwayWhatAnOwnerHas(t *testing.T) {
	f := withTables(parallel(t, setting{}))
	f.sqlIn("app", "ALTER TABLE s.a OWNER TO r")
	const rights = "SELECT has_table_privilege('r', 's.a', 'DELETE'), has_table_privilege('r', 's.b', 'SELECT'), (SELECT count(*) FROM pg_default_acl)"
	u := f.apply("Grant", "g", onTables+"privileges: [SELECT]")
	defaults := f.apply("DefaultPrivileges", "d", "role: r, owner: r, database: app, objectType: table, privileges: [SELECT]")
	f.settled(u, defaults)
	f.catalog("app", rights, "t|t|0")
	f.delete(u)
	f.delete(defaults)
	f.catalog("app", rights, "t|f|0")
}

func TestColumnGrantsShareAColumnAndSurviveATableGrant(t *testing.T) {
	f := withTables(parallel(t, setting{}))
	const grants = "SELECT attname, privilege_type FROM pg_attribute, aclexplode(attacl) WHERE grantee = 'r'::regrole ORDER BY 1, 2"
	column := inSchema + "objectType: column, objects: [a], "
	read, write := f.apply("Grant", "read", column+"columns: [x, 'y'], privileges: [SELECT]"), f.apply("Grant", "write", column+"columns: [x], privileges: [UPDATE]")
	f.delete(f.apply("Grant", "table", onTables+"privileges: [INSERT]"))
	f.settled(read, write)

	f.ready(f.edit(read, "columns: ['y']"))
	f.ready(f.edit(write, "privileges: [INSERT]"))
	f.catalog("app", grants, "x|INSERT;y|SELECT")
}

func TestAGrantThatHasNoEffectIsNotReady(t *testing.T) {
	f := withTables(parallel(t, setting{limited: true}))
	f.sql("ALTER DATABASE app OWNER TO postgres")
	u := f.failing(f.create("Grant", "g", "role: r, database: app, objectType: database, privileges: [CREATE]"), "NotApplied", "member of the object's owner")
	f.condition(u, "Ready", "Creating")
}

func TestAGrantOnAllPassesOverWhatOnlyASuperuserCanGrant(t *testing.T) {
	f := withTables(parallel(t, setting{limited: true}))
	f.sqlIn("app", "CREATE EXTENSION citext SCHEMA s", "CREATE TABLE s.member ()", "ALTER EXTENSION citext ADD TABLE s.member",
		"SET ROLE owner", "CREATE FUNCTION s.f() RETURNS int RETURN 1")
	const functions = "SELECT proname FROM pg_proc, aclexplode(proacl) WHERE grantee = 'r'::regrole"
	all := []object{f.apply("Grant", "tables", onTables+"privileges: [SELECT]"), f.apply("Grant", "functions", inSchema+"objectType: function, privileges: [EXECUTE]")}
	f.settled(all...)
	f.catalog("app", tableGrants, "a|SELECT;b|SELECT")
	f.catalog("app", functions, "f")
	f.deleteAll(all...)
	f.catalog("app", tableGrants, "")
	f.catalog("app", functions, "")

	// One that is asked for by name is not passed over.
	f.failing(f.create("Grant", "named", onTables+"objects: [member], privileges: [SELECT]"), "PermissionDenied", "member")
}

func TestGrantsOnAnEmptySchemaSettle(t *testing.T) {
	f := parallel(t, setting{})
	f.sql(`CREATE ROLE "a=b"`, "CREATE SCHEMA s")
	const spec, usage = "role: a=b, database: postgres, schema: s, ", "SELECT has_schema_privilege('a=b', 's', 'USAGE')"
	all := []object{f.apply("Grant", "schema", spec+"objectType: schema, privileges: [USAGE]"), f.apply("Grant", "tables", spec+"objectType: table, privileges: [SELECT]")}
	f.settled(all...)
	f.catalog("postgres", usage, "t")
	f.deleteAll(all...)
	f.catalog("postgres", usage, "f")
}

func TestATenantCannotOpenAnExtensionsSchema(t *testing.T) {
	f := parallel(t, setting{})
	f.newClusterConfig("")
	me := f.tenant()
	me.createNamed("mine", "Role $", "Database $ owner: $", "Role $-reader")
	f.sqlIn("mine", "CREATE SCHEMA own", "CREATE SCHEMA theirs", "ALTER EXTENSION plpgsql ADD SCHEMA theirs")
	const create = "role: mine-reader, database: mine, objectType: schema, privileges: [CREATE], "
	me.failing(me.create("Grant", "theirs", create+"schema: theirs"), "Forbidden", "CREATE on schema theirs")
	me.apply("Grant", "own", create+"schema: own")
	f.catalog("mine", "SELECT has_schema_privilege('mine-reader', 'theirs', 'CREATE'), has_schema_privilege('mine-reader', 'own', 'CREATE')", "f|t")
}

func TestAccessIsReplacedFreely(t *testing.T) {
	t.Parallel()
	st := newStage(t, setting{})
	st.sql("CREATE ROLE next")
	for _, s := range st.stories {
		if !kindOf(s.kind).Access {
			continue
		}
		name := map[string]string{"GrantRole": "grantRole", "UserMapping": "userName", "SecurityLabel": "objectName"}[s.kind]
		u := st.ready(st.edit(st.apply(s.kind, s.name, s.spec), cmp.Or(name, "role")+": next"))
		probe := strings.Replace(s.probe, "FROM pg_user_mapping,", "FROM (SELECT * FROM pg_user_mapping WHERE umuser = 'reader'::regrole) m,", 1)
		st.catalog("app", probe, "")
		st.catalog("app", strings.ReplaceAll(probe, "reader", "next"), s.created)
		st.settled(u)
	}
}
