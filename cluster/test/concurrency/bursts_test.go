package concurrency

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestManyDatabasesAtOnce(t *testing.T) {
	harness.BothAdmins(t, func(f *harness.Fixture) {
		f.Apply("Role", "a", "")
		f.Apply("Role", "b", "")
		var all []harness.Object
		for i := range 24 {
			all = append(all, f.Create("Database", fmt.Sprint("d", i), "owner: a"))
		}
		for _, u := range all {
			f.Ready(u)
		}
		f.Ready(f.Edit(all[0], "owner: b"))
		f.Catalog("postgres", "SELECT datdba::regrole::text, count(*) FROM pg_database WHERE oid > 16383 GROUP BY 1 ORDER BY 1", "a|23;b|1")
	})
}

func TestManyGrantsOnOneSchemaTakeTurns(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	f.SQL("DO $$ BEGIN FOR i IN 0..29 LOOP EXECUTE 'CREATE ROLE r' || i; END LOOP; END $$")
	var all []harness.Object
	for i := range 30 {
		all = append(all, f.Create("Grant", fmt.Sprint("g", i), fmt.Sprintf("role: r%d, database: app, schema: s, objectType: schema, privileges: [usage]", i)))
	}
	const holders = "SELECT count(*) FROM pg_namespace, aclexplode(nspacl) WHERE nspname = 's' AND grantee <> nspowner"
	for _, u := range all {
		f.Ready(u)
	}
	f.Catalog("app", holders, "30")
	for _, u := range all {
		f.StartDelete(u)
	}
	for _, u := range all {
		f.Gone(u)
	}
	if f.Catalog("app", holders, "0"); strings.Contains(f.PG.Log(), "ERROR") {
		t.Errorf("the server logged errors:\n%s", f.PG.Log())
	}
}

func TestOnlyOneOfSimultaneousResourcesWins(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.Condition(f.DefaultConfig(), "Ready", "Available")
	var all []harness.Object
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		all = append(all, f.Create("Role", name, "name: same", harness.Adopt))
	}
	var reasons []string
	for _, u := range all {
		f.Await(u, "decided", func() bool {
			return harness.Current(u, "Synced").Reason != "" && harness.Current(u, "Synced").Reason != "Applying"
		})
		reasons = append(reasons, harness.Current(u, "Synced").Reason)
	}
	if got := strings.Join(reasons, " "); strings.Count(got, "Conflict") != 5 || strings.Count(got, "ReconcileSuccess") != 1 {
		t.Errorf("the reasons are %s", got)
	}
}

func TestOneOfTwoNamespacesGetsAName(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.NewClusterConfig("")
	a, b := f.Tenant(), f.Tenant()
	for _, kind := range []string{"Role", "Database"} {
		won, lost := a.Create(kind, "it", "connectionLimit: 1"), b.Create(kind, "it", "connectionLimit: 2")
		f.Eventually(func() string {
			if won, lost = f.Get(lost), f.Get(won); harness.Current(lost, "Synced").Reason != "Forbidden" {
				return "neither is denied: " + harness.Describe(won) + harness.Describe(lost)
			}
			return ""
		})
		f.Delete(lost)
		f.Settled(f.Ready(won))
	}
}
