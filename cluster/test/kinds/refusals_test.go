package kinds

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestUnsafeInputIsRefusedByFieldName(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE DATABASE a", `CREATE DATABASE "a#b"`, "CREATE ROLE r")
	check := f.Unwritten()
	const grant = "role: r, database: a, schema: public, "
	for i, tc := range []struct {
		kind, spec, field string
		admission         bool
	}{
		{"Schema", `database: "a#b"`, "database", true},
		{"Extension", `database: "a?b"`, "database", true},
		{"Role", "name: " + strings.Repeat("é", 32), "name", true},
		{"Role", `searchPath: [""]`, "searchPath", true},
		{"Role", `validUntil: soon`, "validUntil", true},
		{"Role", `validUntil: "2040-13-01"`, "validUntil", false},
		{"Role", `settings: {"a; b": c}`, "settings", true},
		{"Role", `name: "e\u0301"`, "name", false},
		{"Role", `name: PUBLIC`, "name", true},
		{"Grant", grant + "objectType: table, privileges: [FLY]", "privileges", true},
		{"Grant", grant + "objectType: table, privileges: [EXECUTE]", "privileges", true},
		{"Grant", grant + "objectType: table", "privileges", true},
		{"Grant", grant + "objectType: foreign_server, privileges: [USAGE]", "objects", true},
		{"Grant", grant + `objectType: function, objects: ["f(int) TO r; SELECT (1)"], privileges: [ALL]`, "objects", false},
		{"Grant", grant + "objectType: schema, except: [t], privileges: [USAGE]", "except", true},
		{"Grant", "role: r, objectType: language, objects: [sql], privileges: [USAGE]", "database", true},
		{"Role", "databaseSettings: [{settings: {work_mem: 1MB}}]", "database", true},
		{"Database", "localeProvider: glibc", "localeProvider", true},
		{"RowSecurity", `table: t, policies: [{name: p, using: "true); SELECT (1"}]`, "policies", false},
		{"DefaultPrivileges", "role: public, owner: r, database: a, schema: public, objectType: function, privileges: []", "schema", false},
		{"Function", `returns: "int; SELECT 1", body: x`, "returns", false},
		{"Function", `arg: [{type: "int) RETURNS int --"}], body: x`, "type", true},
		{"Function", `arg: [{type: int, default: "1) RETURNS (int"}], body: x`, "arg", false},
		{"Publication", "tables: [a.b.c]", "tables", false},
		{"ReplicationSlot", "name: my-slot, plugin: pgoutput", "name", true},
		{"PhysicalReplicationSlot", "", "name", false},
		{"UserMapping", "userName: r, serverName: s, options: {password: x}", "options", true},
		{"SecurityLabel", `labelProvider: p, objectType: "role r IS NULL; --", objectName: r, label: x`, "objectType", true},
	} {
		u := f.Resource(tc.kind, fmt.Sprint("bad-", i), tc.spec)
		switch err := f.TryCreate(u); {
		case (err != nil) != tc.admission || err != nil && !strings.Contains(err.Error(), tc.field):
			t.Errorf("%s {%s}: admission gave %v", tc.kind, tc.spec, err)
		case err == nil:
			f.Failing(u, "InvalidInput", "spec.forProvider."+tc.field)
		}
	}

	// A reference can bring a name that admission never saw.
	f.Apply("Database", "hash", `name: "a#b"`, "spec: {managementPolicies: [Observe]}")
	f.Failing(f.Create("Schema", "s", "databaseRef: {name: hash}"), "InvalidInput", "spec.forProvider.database")
	check()
}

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

func TestAnOperationThatWaitsTooLongIsEnded(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	harness.RestartProvider(t, "--operation-timeout=3s", "--lock-timeout=0")
	release := f.Hold("CREATE ROLE r")
	u := f.Failing(f.Create("Role", "r", ""), "Interrupted", "deadline exceeded")
	release()
	f.Ready(u)
}
