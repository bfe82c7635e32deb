package cli

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// wantEvents checks how often a resource has said something. Events are sent in order, so it is for after AwaitEvent of a later one.
func wantEvents(f *harness.Fixture, u harness.Object, reason string, want int32) {
	f.Helper()
	events := &corev1.EventList{}
	f.Must(harness.Local.Client.List(f.Context(), events, client.MatchingFields{"involvedObject.uid": string(u.GetUID()), "reason": reason}))
	var got int32
	for _, e := range events.Items {
		got += e.Count
	}
	if got != want {
		f.Errorf("%s has %d %s events, want %d: %v", u.GetName(), got, reason, want, events.Items)
	}
}

func TestEachChangeIsRecordedOnce(t *testing.T) {
	f := withOrders(t, harness.Setting{})
	grant := f.Apply("Grant", "etl", etlOn+"objects: [orders], privileges: [SELECT]")
	f.AwaitEvent("etl", "CreatedExternalResource", "Updated the Grant on the server after an edit: etl loses INSERT, UPDATE on sales.orders; "+
		"privileges: [INSERT, SELECT, UPDATE] -> [SELECT] on sales.orders")

	f.SetSecret("password", map[string]string{"it": "first secret"})
	role := f.Apply("Role", "app", "login: true, connectionLimit: 5, passwordSecretRef: {name: password, key: it}")
	f.Ready(f.Edit(role, "connectionLimit: 20, settings: {work_mem: 8MB}"))
	f.AwaitEvent("app", "UpdatedExternalResource", "after an edit: connectionLimit: 5 -> 20; settings.work_mem: (none) -> 8MB")
	f.SQL("ALTER ROLE app CREATEDB")
	f.Ready(f.Reconcile(role))
	f.AwaitEvent("app", "UpdatedExternalResource", "to repair drift: app loses CREATEDB; createDatabase: true -> false")
	f.SetSecret("password", map[string]string{"it": "second secret"})
	f.AwaitEvent("app", "UpdatedExternalResource", "after an edit: app loses its old password; password changes")

	f.Settled(role, grant)
	f.Nowhere("first secret", role)
	f.Nowhere("second secret", role)
	f.Nowhere("SCRAM-SHA-256$", role)
	f.Delete(role)
	f.AwaitEvent("app", "DeletedExternalResource", "Deleted the Role on the server: app loses all access")
	wantEvents(f, role, "UpdatedExternalResource", 3)
	wantEvents(f, grant, "UpdatedExternalResource", 0)
	wantEvents(f, role, "AccessLeftInPlace", 0)
	var causes []string
	for _, l := range f.Changes(role) {
		causes = append(causes, string(l.Change.Action)+" by "+l.Cause)
	}
	if want := []string{"create by edit", "update by edit", "update by drift", "update by edit", "delete by deletion"}; !slices.Equal(causes, want) {
		t.Errorf("the log has %q, want %q", causes, want)
	}
}

func TestLostProtectionAndAccessThatStaysAreWarnedOf(t *testing.T) {
	f := withOrders(t, harness.Setting{})
	f.Annotate(f.Namespace(), harness.PolicyKey, "detach-on-delete")
	database := f.Condition(f.Apply("Database", "shop", "", harness.Adopt), "Retained", "ReconcilePolicy", "detach-on-delete")
	schema := f.Apply("Schema", "s", "database: shop")
	grant := f.Apply("Grant", "etl", etlOn+"privileges: [SELECT]")
	observer := f.Apply("Role", "etl", "", "spec: {managementPolicies: [Observe]}")
	skipped := f.Apply("Role", "reports", "", harness.WithPolicy("skip"))
	for _, u := range []harness.Object{schema, observer, grant, skipped} {
		f.Delete(u)
	}
	f.AwaitEvent("etl", "AccessLeftInPlace", "leaves the Grant on the server")
	f.AwaitEvent("reports", "AccessLeftInPlace", "leaves the Role on the server")
	f.Catalog("shop", "SELECT has_table_privilege('etl', 'sales.orders', 'SELECT')", "t")

	f.Condition(f.Annotate(database, harness.PolicyKey, "skip"), "Retained", "ReconcilePolicy", "skip")
	f.Annotate(f.Namespace(), harness.PolicyKey, "")
	f.Annotate(database, harness.PolicyKey, "")
	f.AwaitEvent("shop", "ProtectionLost", "no longer protected by the policy skip")
	f.Settled(database)
	f.Condition(f.Patch(database, "spec: {managementPolicies: [Observe, Update]}"), "Retained", "ManagementPolicies")
	f.Patch(database, `spec: {managementPolicies: ["*"]}`)
	f.AwaitEvent("shop", "ProtectionLost", "by spec.managementPolicies")
	wantEvents(f, database, "ProtectionLost", 2)
	wantEvents(f, grant, "AccessLeftInPlace", 1)
	wantEvents(f, schema, "AccessLeftInPlace", 0)
	wantEvents(f, observer, "AccessLeftInPlace", 0)
}

func TestOutagesAndRefusalsAreLoggedOnce(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	roles := []harness.Object{f.Apply("Role", "a", ""), f.Apply("Role", "b", "")}
	counts := func() (all []int) {
		for _, what := range []postgres.Happening{postgres.Outage, postgres.Recovery, postgres.LoginRefused, postgres.LoginAccepted} {
			all = append(all, len(f.Logged(string(what))))
		}
		return all
	}
	before := counts()
	meet := func(reason string, want ...int) {
		for _, u := range slices.Concat(roles, roles) {
			f.Condition(f.Reconcile(u), "Synced", reason)
		}
		for i, n := range counts() {
			if n-before[i] != want[i] {
				t.Fatalf("after %s, the log has %v lines, which were %v; want %v more", reason, counts(), before, want)
			}
		}
	}
	f.PG.Stop()
	meet("ServerUnreachable", 1, 0, 0, 0)
	f.Must(f.PG.Start(t.Context()))
	meet("ReconcileSuccess", 1, 1, 0, 0)

	right := f.Secret("admin")
	wrong := f.Secret("admin")
	wrong["password"] = "hunter2"
	f.SetSecret("admin", wrong)
	meet("AuthenticationFailed", 1, 1, 1, 0)
	f.SetSecret("admin", right)
	meet("ReconcileSuccess", 1, 1, 1, 1)
	f.Nowhere("hunter2", roles...)
}
