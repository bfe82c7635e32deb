package kinds

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestARefusedGrantTakesNothingBack(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{Version: tools.PostgreSQL14}))
	f.SQLIn("app", "CREATE FUNCTION s.f(int) RETURNS int RETURN 1", "CREATE FUNCTION s.f(text) RETURNS int RETURN 1",
		"GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA s TO r", "GRANT SELECT ON s.a TO r", "ALTER DEFAULT PRIVILEGES FOR ROLE owner IN SCHEMA s GRANT SELECT ON TABLES TO r")
	check := f.Unwritten()
	u := f.Failing(f.Create("Grant", "f", inSchema+"objectType: function, objects: [f], privileges: [EXECUTE]"), "InvalidInput", "argument types")
	f.Ready(f.Edit(u, `objects: ["f(int)"]`))
	f.Delete(f.Failing(f.Create("Grant", "tables", onTables+"privileges: [MAINTAIN]"), "InvalidInput", "17"))
	f.Delete(f.Failing(f.Create("DefaultPrivileges", "new", onTables+"owner: owner, privileges: [MAINTAIN]"), "InvalidInput", "17"))
	check()

	// A name that has become ambiguous since does not hold up a deletion.
	f.SQLIn("app", "CREATE FUNCTION s.g(int) RETURNS int RETURN 1")
	g := f.Apply("Grant", "g", inSchema+"objectType: function, objects: [g], privileges: [EXECUTE]")
	f.SQLIn("app", "CREATE FUNCTION s.g(text) RETURNS int RETURN 1")
	f.Delete(f.Failing(f.Reconcile(g), "InvalidInput", "argument types"))
	f.Catalog("app", "SELECT p.oid::regprocedure::text FROM pg_proc p, aclexplode(proacl) WHERE grantee = 'r'::regrole ORDER BY 1", "s.f(integer);s.f(text)")
}
