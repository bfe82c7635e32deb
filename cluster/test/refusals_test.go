package test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

func TestARefusedGrantTakesNothingBack(t *testing.T) {
	f := withTables(parallel(t, setting{version: tools.PostgreSQL14}))
	f.sqlIn("app", "CREATE FUNCTION s.f(int) RETURNS int RETURN 1", "CREATE FUNCTION s.f(text) RETURNS int RETURN 1",
		"GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA s TO r", "GRANT SELECT ON s.a TO r", "ALTER DEFAULT PRIVILEGES FOR ROLE owner IN SCHEMA s GRANT SELECT ON TABLES TO r")
	check := f.unwritten()
	u := f.failing(f.create("Grant", "f", inSchema+"objectType: function, objects: [f], privileges: [EXECUTE]"), "InvalidInput", "argument types")
	f.ready(f.edit(u, `objects: ["f(int)"]`))
	f.delete(f.failing(f.create("Grant", "tables", onTables+"privileges: [MAINTAIN]"), "InvalidInput", "17"))
	f.delete(f.failing(f.create("DefaultPrivileges", "new", onTables+"owner: owner, privileges: [MAINTAIN]"), "InvalidInput", "17"))
	check()

	// A name that has become ambiguous since does not hold up a deletion.
	f.sqlIn("app", "CREATE FUNCTION s.g(int) RETURNS int RETURN 1")
	g := f.apply("Grant", "g", inSchema+"objectType: function, objects: [g], privileges: [EXECUTE]")
	f.sqlIn("app", "CREATE FUNCTION s.g(text) RETURNS int RETURN 1")
	f.delete(f.failing(f.reconcile(g), "InvalidInput", "argument types"))
	f.catalog("app", "SELECT p.oid::regprocedure::text FROM pg_proc p, aclexplode(proacl) WHERE grantee = 'r'::regrole ORDER BY 1", "s.f(integer);s.f(text)")
}
