package policy

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestObserveOnlyNeverWrites(t *testing.T) {
	harness.BothScopes(t, func(f *harness.Fixture) {
		f.SQL("CREATE ROLE there CONNECTION LIMIT 4")
		check := f.Unwritten()
		const observe = "spec: {managementPolicies: [Observe]}"

		there := f.Apply("Role", "there", "connectionLimit: 1", observe)
		f.WantField(there, "status.atProvider.connectionLimit", "4")
		f.Condition(there, "Drifted", "FieldsDiffer", "connectionLimit")
		f.Delete(there)
		f.Delete(f.Failing(f.Create("Role", "absent", "", observe), "NotFound"))
		check()
	})
}

func TestManagementPoliciesNarrowWhatHappens(t *testing.T) {
	harness.BothScopes(t, func(f *harness.Fixture) {
		u := f.Apply("Role", "once", "connectionLimit: 1, settings: {work_mem: 8MB}", "spec: {managementPolicies: [Observe, Create, Delete]}")
		f.Catalog("postgres", "SELECT rolconfig FROM pg_roles WHERE rolname = 'once'", "{work_mem=8MB}")
		f.Condition(f.Edit(u, "connectionLimit: 2"), "Drifted", "FieldsDiffer", "connectionLimit")
		f.Catalog("postgres", harness.LimitOf, "1", "once")
		f.Delete(u)
		f.Catalog("postgres", harness.LimitOf, "", "once")

		u = f.Apply("Role", "kept", "connectionLimit: 1", "spec: {managementPolicies: [Observe, Create, Update]}")
		f.Delete(f.Ready(f.Edit(u, "connectionLimit: 2")))
		f.Catalog("postgres", harness.LimitOf, "2", "kept")

		f.Apply("Grant", "closed", "role: public, database: postgres, objectType: database, privileges: []", "spec: {managementPolicies: [Observe, Create]}")
		f.Catalog("postgres", "SELECT has_database_privilege('kept', 'postgres', 'CONNECT')", "f")
	})
}

func TestInitProviderOnlyShapesTheCreate(t *testing.T) {
	harness.BothScopes(t, func(f *harness.Fixture) {
		const probe = "SELECT rolconnlimit, rolcreatedb, rolconfig FROM pg_roles WHERE rolname = 'r'"
		f.SetSecret("pw", map[string]string{"pw": "initial"})
		u := f.Apply("Role", "r", "login: true, createDatabase: true",
			"spec: {initProvider: {connectionLimit: 3, createDatabase: false, settings: {work_mem: 8MB}, passwordSecretRef: {name: pw, key: pw, $NS}}}")
		f.Catalog("postgres", probe, "3|t|{work_mem=8MB}")
		f.AwaitLogin("r", "initial")

		f.SQL("ALTER ROLE r CONNECTION LIMIT 9 PASSWORD 'later'", "ALTER ROLE r SET work_mem = '1MB'")
		f.DeleteSecret("pw")
		f.Settled(u)
		f.Ready(f.Edit(u, "createDatabase: false"))
		f.Catalog("postgres", probe, "9|f|{work_mem=1MB}")
		f.AwaitLogin("r", "later")
	})
}

func TestPauseHoldsChangesAndDeletion(t *testing.T) {
	harness.BothScopes(t, func(f *harness.Fixture) {
		u := f.Annotate(f.Apply("Role", "r", "connectionLimit: 1"), "crossplane.io/paused", "true")
		f.Failing(f.Edit(u, "connectionLimit: 2"), "ReconcilePaused")
		f.Catalog("postgres", harness.LimitOf, "1", "r")
		f.Ready(f.Annotate(u, "crossplane.io/paused", "false"))
		f.Catalog("postgres", harness.LimitOf, "2", "r")

		f.Failing(f.StartDelete(f.Annotate(u, "crossplane.io/paused", "true")), "ReconcilePaused")
		f.Catalog("postgres", harness.LimitOf, "2", "r")
		f.Gone(f.Annotate(u, "crossplane.io/paused", "false"))
		f.Catalog("postgres", harness.LimitOf, "", "r")
	})
}

func TestDeletionPolicyOrphanLeavesTheObject(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{ClusterScope: true})
	f.Delete(f.Apply("Database", "kept", "", "spec: {deletionPolicy: Orphan}"))
	f.Catalog("kept", "SELECT current_database()", "kept")
}

func TestPollRepairsDrift(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	harness.RestartProvider(t, "--poll=300ms")
	u := f.Apply("Role", "r", "connectionLimit: 1")
	f.SQL("ALTER ROLE r CONNECTION LIMIT 2")
	f.AwaitCatalog("postgres", "SELECT rolconnlimit FROM pg_roles WHERE rolname = 'r'", "1")
	f.Delete(u)
}

func TestReferencesWaitForTheObjectAndUseItsName(t *testing.T) {
	harness.BothScopes(t, func(f *harness.Fixture) {
		db := f.Failing(f.Create("Database", "db", "ownerRef: {name: $PREFIXowner}"), "WaitingForReference", "spec.forProvider.owner", f.ResourceName("owner"))
		schema := f.Failing(f.Create("Schema", "s", "databaseSelector: {matchLabels: {test: "+f.NS+"}}"), "WaitingForReference", "selector")

		// The Role exists as a resource, but not yet on the server.
		f.Failing(f.Create("Role", "owner", "name: Real Name, passwordSecretRef: {name: pw, key: pw, $NS}"), "SecretNotFound")
		f.Failing(f.Reconcile(db), "WaitingForReference", "to exist on the server")

		f.SetSecret("pw", map[string]string{"pw": "x"})
		f.Patch(f.Ready(db), "metadata: {labels: {test: "+f.NS+"}}")
		f.WantField(db, "spec.forProvider.owner", "Real Name")
		f.Ready(schema)
		f.Catalog("db", "SELECT pg_get_userbyid(datdba), to_regnamespace('s') FROM pg_database WHERE datname = 'db'", "Real Name|s")
	})
}
