package kinds

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestDatabaseValuesInAnySpellingSettle(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE DATABASE tpl")
	f.SQLIn("tpl", "CREATE TABLE copied ()")
	var all []harness.Object
	for i, spec := range []string{"template: tpl", "encoding: utf-8", "encoding: iso-8859-1", "lcCollate: DEFAULT, lcCtype: POSIX", "tablespaceName: DEFAULT, template: DEFAULT"} {
		all = append(all, f.Apply("Database", fmt.Sprint("d", i), spec))
	}
	f.Catalog("d0", "SELECT to_regclass('copied')", "copied")
	f.Catalog("postgres", "SELECT pg_encoding_to_char(encoding) FROM pg_database WHERE datname IN ('d1', 'd2') ORDER BY datname", "UTF8;LATIN1")
	f.Settled(all...)

	const open = "SELECT datallowconn FROM pg_database WHERE datname = 'closed'"
	closed := f.Apply("Database", "closed", "allowConnections: false")
	f.Catalog("postgres", open, "f")
	f.Settled(closed)
	f.Ready(f.Edit(closed, "allowConnections: null"))
	f.Catalog("postgres", open, "t")
}

func TestALimitedAdminNeedsARightToEndOthersConnections(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	u := f.Apply("Database", "db", "")
	f.SQL("CREATE ROLE r LOGIN PASSWORD 'r'")
	user, err := pgx.Connect(t.Context(), fmt.Sprintf("host=%s port=%d user=r password=r dbname=db sslmode=disable", f.PG.Host, f.PG.Port))
	f.Must(err)
	defer user.Close(t.Context())

	f.Failing(f.StartDelete(u), "PermissionDenied", "GRANT pg_signal_backend")
	f.Must(user.Ping(t.Context()))
	f.SQL("GRANT pg_signal_backend TO admin")
	f.Gone(u)
	f.Catalog("postgres", "SELECT datname FROM pg_database WHERE oid > 16383", "")
}

func TestFailedDropLeavesTheDatabaseOpen(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	const name = "it's"
	u := f.Apply("Database", "db", `name: "it's", isTemplate: true`)
	f.SQLIn(name, "CREATE SUBSCRIPTION s CONNECTION 'dbname=none' PUBLICATION p WITH (connect = false, slot_name = NONE)")
	user := f.Connect(name)
	defer user.Close(t.Context())

	f.Failing(f.StartDelete(u), "InUse", "subscription")
	f.Must(user.Ping(t.Context()))
	f.SQLIn(name, "DROP SUBSCRIPTION s")
	f.Gone(u)
	f.Catalog("postgres", "SELECT datname FROM pg_database WHERE oid > 16383", "")
}

func TestAnOperationThatWaitsTooLongIsEnded(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	harness.RestartProvider(t, "--operation-timeout=3s")
	release := f.Hold("CREATE ROLE r")
	u := f.Failing(f.Create("Role", "r", ""), "Interrupted", "deadline exceeded")
	release()
	f.Ready(u)
}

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
		{"Grant", grant + "objectType: column, objects: [t], columns: [c], privileges: []", "privileges", true},
		{"Grant", grant + "objectType: foreign_server, privileges: [USAGE]", "objects", true},
		{"Grant", grant + `objectType: function, objects: ["f(int) TO r; SELECT (1)"], privileges: [ALL]`, "objects", false},
		{"DefaultPrivileges", "role: public, owner: r, database: a, schema: public, objectType: function, privileges: []", "schema", false},
		{"Function", `body: "a $function$ b"`, "body", true},
		{"Function", `body: "select $q$ select 2 $q$::text"`, "body", true},
		{"Function", `name: a.b, body: x`, "name", true},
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
