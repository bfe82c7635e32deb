package grant_test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func TestMain(m *testing.M) { objecttest.Main(m) }

const (
	inSchema    = pgtest.InSchema
	onTables    = pgtest.OnTables
	tableGrants = pgtest.TableGrants
)

func TestGrantsSeeEveryKindOfDrift(t *testing.T) {
	objecttest.BothAdmins(t, func(f *objecttest.Fixture) {
		f.WithTables()
		all := f.Apply("Grant", "all", onTables+"privileges: [select, insert]")
		f.Settled(all.Edit("privileges: [select]").Ready())
		f.SQLIn("app", "SET ROLE owner", "CREATE VIEW s.v AS SELECT 1", "CREATE TABLE s.p (x int) PARTITION BY LIST (x)")
		all.Ready()
		f.Catalog("app", tableGrants, "a|SELECT;b|SELECT;p|SELECT;v|SELECT")

		// The edit takes back what it no longer covers.
		named := all.Edit("objects: [b, v], withGrantOption: true").Ready()
		f.Catalog("app", tableGrants, "b|SELECT*;v|SELECT*")
		f.SQLIn("app", "REVOKE GRANT OPTION FOR SELECT ON s.b FROM r")
		named.Ready()
		f.Catalog("app", tableGrants, "b|SELECT*;v|SELECT*")

		f.SQLIn("app", "DROP TABLE s.b", "REVOKE ALL ON s.v FROM r")
		named.Failing(fault.DependencyNotFound, `table "b"`)
		f.Catalog("app", tableGrants, "v|SELECT*")
		named.Delete()
		f.Catalog("app", tableGrants, "")
	})
}

func TestGrantsOnRoutines(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	const grants = "SELECT p.oid::regprocedure::text FROM pg_proc p, aclexplode(proacl) WHERE grantee = 'r'::regrole ORDER BY 1"
	f.SQLIn("app", "CREATE FUNCTION s.f(int) RETURNS int RETURN 1", "CREATE FUNCTION s.f(s.a) RETURNS int RETURN 1", "CREATE PROCEDURE s.p() BEGIN ATOMIC END")
	u := f.Apply("Grant", "g", inSchema+"objectType: function, privileges: [EXECUTE]")
	f.Settled(u)
	f.Catalog("app", grants, "s.f(integer);s.f(s.a)")

	u.Edit("objects: [f]").Failing(fault.InvalidInput, "argument types")
	u.Edit(`objectType: routine, objects: ["f(int4)", p]`).Ready()
	f.SQLIn("app", "REVOKE ALL ON FUNCTION s.f(int) FROM r")
	u.Ready()
	f.Catalog("app", grants, "s.f(integer);s.p()")
}

func TestColumnGrantsShareAColumnAndSurviveATableGrant(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	const grants = "SELECT attname, privilege_type FROM pg_attribute, aclexplode(attacl) WHERE grantee = 'r'::regrole ORDER BY 1, 2"
	column := inSchema + "objectType: column, objects: [a], "
	read, write := f.Apply("Grant", "read", column+"columns: [x, 'y'], privileges: [SELECT]"), f.Apply("Grant", "write", column+"columns: [x], privileges: [UPDATE]")
	f.Apply("Grant", "table", onTables+"privileges: [INSERT]").Delete()
	f.Settled(read, write)

	read.Edit("columns: ['y']").Ready()
	write.Edit("privileges: [INSERT]").Ready()
	f.Catalog("app", grants, "x|INSERT;y|SELECT")
}

func TestAGrantOnAllPassesOverWhatOnlyASuperuserCanGrant(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true}).WithTables()
	f.SQLIn("app", "CREATE EXTENSION citext SCHEMA s", "CREATE TABLE s.member ()", "ALTER EXTENSION citext ADD TABLE s.member",
		"SET ROLE owner", "CREATE FUNCTION s.f() RETURNS int RETURN 1")
	const functions = "SELECT proname FROM pg_proc, aclexplode(proacl) WHERE grantee = 'r'::regrole"
	all := []*objecttest.Resource{f.Apply("Grant", "tables", onTables+"privileges: [SELECT]"), f.Apply("Grant", "functions", inSchema+"objectType: function, privileges: [EXECUTE]")}
	f.Settled(all...)
	f.Catalog("app", tableGrants, "a|SELECT;b|SELECT")
	f.Catalog("app", functions, "f")
	f.DeleteAll(all...)
	f.Catalog("app", tableGrants, "")
	f.Catalog("app", functions, "")

	// One that is asked for by name is not passed over.
	f.Resource("Grant", "named", onTables+"objects: [member], privileges: [SELECT]").Failing(fault.PermissionDenied, "member")
}

func TestGrantsOnAnEmptySchemaSettle(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL(`CREATE ROLE "a=b"`, "CREATE SCHEMA s")
	const spec, usage = "role: a=b, database: postgres, schema: s, ", "SELECT has_schema_privilege('a=b', 's', 'USAGE')"
	all := []*objecttest.Resource{f.Apply("Grant", "schema", spec+"objectType: schema, privileges: [USAGE]"), f.Apply("Grant", "tables", spec+"objectType: table, privileges: [SELECT]")}
	f.Settled(all...)
	f.Catalog("postgres", usage, "t")
	f.DeleteAll(all...)
	f.Catalog("postgres", usage, "f")
}

func TestATenantCannotOpenAnExtensionsSchema(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	me := f.Tenant()
	me.Apply("Role", "mine", "")
	me.Apply("Role", "mine-reader", "")
	me.Apply("Database", "mine", "owner: mine")
	f.SQLIn("mine", "CREATE SCHEMA own", "CREATE SCHEMA theirs", "ALTER EXTENSION plpgsql ADD SCHEMA theirs")
	const create = "role: mine-reader, database: mine, objectType: schema, privileges: [CREATE], "
	me.Resource("Grant", "theirs", create+"schema: theirs").Failing(fault.Forbidden, "CREATE on schema theirs")
	me.Apply("Grant", "own", create+"schema: own")
	f.Catalog("mine", "SELECT has_schema_privilege('mine-reader', 'theirs', 'CREATE'), has_schema_privilege('mine-reader', 'own', 'CREATE')", "f|t")
}
