package drift

import (
	"context"
	"fmt"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	customizations "github.com/xpg-project/provider-postgresql/resource_customizations"
)

func TestHealthFollowsAResource(t *testing.T) {
	for name, s := range map[string]harness.Setting{"Namespaced": {}, "Cluster": {ClusterScope: true}} {
		t.Run(name, func(t *testing.T) {
			f := harness.Parallel(t, s)
			f.Health(f.DefaultConfig(), "Healthy")
			u := f.Health(f.Create("Database", "db", "owner: shop", harness.WithPolicy("skip")), "Missing")
			f.Health(f.Annotate(u, harness.PolicyKey, "manage"), "Progressing", "DependencyNotFound")
			owner := f.Apply("Role", "shop", "")
			f.WantField(f.Health(u, "Healthy"), "status.atProvider.owner", "shop")
			f.Health(f.Annotate(u, "crossplane.io/paused", "true"), "Suspended")
			f.Health(f.Annotate(u, "crossplane.io/paused", "false"), "Healthy")
			f.Health(f.Edit(u, "settings: {work_mem: lots}"), "Degraded", "work_mem")
			f.Health(f.StartDelete(owner), "Progressing", "Cannot delete yet", "database db")
		})
	}
}

func TestHealthSeesASubscriberStopAndRecover(t *testing.T) {
	watched := harness.Setting{Config: "spec: {driftInterval: 10s}"}
	f := harness.Parallel(t, watched)
	publisher := harness.NewFixture(t, watched)
	publisher.SQL("CREATE TABLE t (a text)", "CREATE PUBLICATION stock FOR TABLE t")
	f.SQL("CREATE TABLE t (a text)")
	f.SetSecret("publisher", map[string]string{"it": publisher.PG.URL("postgres")})
	slot := publisher.Apply("ReplicationSlot", "feed", "plugin: pgoutput",
		`metadata: {annotations: {postgresql.crossplane.io/max-retained-wal-bytes: "16777216"}}`)
	subscription := f.Create("Subscription", "feed", "publications: [stock], createSlot: false, conninfoSecretRef: {name: publisher, key: it}")
	f.Health(subscription, "Healthy")
	publisher.Health(slot, "Healthy")

	f.SQL("ALTER SUBSCRIPTION feed DISABLE")
	publisher.AwaitCatalog("postgres", "SELECT active FROM pg_replication_slots WHERE slot_name = 'feed'", "f")
	publisher.SQL("INSERT INTO t VALUES ('late')", "SELECT pg_logical_emit_message(true, 'filler', repeat('x', 20 << 20))")
	f.Health(subscription, "Degraded", "disabled")
	publisher.Health(slot, "Degraded", "no consumer", "16 MiB")
	f.AwaitEvent("feed", "HealthChanged", "Degraded")

	f.SQL("ALTER SUBSCRIPTION feed ENABLE")
	f.Health(subscription, "Healthy")
	publisher.Health(slot, "Healthy")
	f.AwaitEvent("feed", "HealthChanged", "Healthy")
	f.AwaitCatalog("postgres", "TABLE t", "late")
}

func TestHealthChangesWithTheTimeAlone(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	u := f.Create("Role", "r", fmt.Sprintf("login: true, validUntil: %q", time.Now().Add(20*time.Second).Format(time.RFC3339)))
	f.Health(u, "Healthy", "The password expire")
	f.Health(u, "Healthy", "expired at")
}

func TestHealthOverrides(t *testing.T) {
	f := harness.NewFixture(t, harness.Setting{})
	role, database := f.Apply("Role", "r", ""), f.Apply("Database", "db", "")
	series := func(status string) string {
		return `provider_postgresql_resource_health\{.*kind="Role",name="r",namespace="` + f.NS + `",status="` + status + `"`
	}
	const broken = "provider_postgresql_health_overrides_broken"

	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.NS, Name: customizations.ConfigMap}}
	f.Must(harness.Local.Client.Create(t.Context(), cm))
	t.Cleanup(func() { f.Must(client.IgnoreNotFound(harness.Local.Client.Delete(context.Background(), cm))) })
	override := func(script string) {
		cm.Data = map[string]string{"resource.customizations.health.postgresql.m.crossplane.io_Role": script}
		f.Must(harness.Local.Client.Update(t.Context(), cm))
	}
	override(`return {status = "Degraded", message = "outdated"}`)

	// A standby follows the ConfigMap and writes nothing.
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.NS, Name: "crossplane-leader-election-provider-postgresql"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600))},
	}
	f.Must(harness.Local.Client.Create(t.Context(), lease))
	metric := f.Metrics("--namespace="+f.NS, "--leader-election", "--leader-election-namespace="+f.NS)
	override("return {")
	f.AwaitMetric(metric, broken, 1)
	override(`local types = {}
		for _, c in ipairs(obj.status.conditions) do types[c.type] = true end
		return {status = "Suspended", message = "Ready " .. tostring(types.Ready) .. ", HealthCheck " .. tostring(types.HealthCheck)}`)
	f.AwaitMetric(metric, broken, 0)
	override("return {")
	f.AwaitMetric(metric, broken, 1)
	if err := harness.Local.Client.Get(t.Context(), client.ObjectKey{Namespace: f.NS, Name: cm.Name + "-last-good"}, &corev1.ConfigMap{}); !kerrors.IsNotFound(err) {
		t.Errorf("the standby kept a copy: %v", err)
	}

	// It takes over with the last good scripts, and reports the broken ones.
	f.Must(harness.Local.Client.Delete(t.Context(), lease))
	version := f.Health(role, "Suspended", "Ready true, HealthCheck nil").GetResourceVersion()
	f.AwaitMetric(metric, series("Suspended"), 1)
	f.AwaitEvent("r", "HealthChanged", "Suspended")
	f.AwaitEvent(cm.Name, "InvalidScripts", "_Role")

	// A restart while the ConfigMap is broken changes nothing.
	metric = f.Metrics("--namespace=" + f.NS)
	f.AwaitMetric(metric, broken, 1)
	f.AwaitMetric(metric, series("Suspended"), 1)
	if f.Get(role).GetResourceVersion() != version {
		t.Errorf("the Role was written to: %s", harness.Describe(role))
	}

	for i, script := range []string{"while true do end", `local s = "x" while true do s = s .. s end`} {
		override(script)
		f.Health(role, "Unknown", []string{"time", "memory"}[i])
		f.Ready(f.Edit(role, fmt.Sprint("connectionLimit: ", i)))
		f.Catalog("postgres", harness.LimitOf, fmt.Sprint(i), "r")
	}
	f.Health(database, "Healthy")

	f.Must(harness.Local.Client.Delete(t.Context(), cm))
	f.AwaitMetric(metric, series("Healthy"), 1)
	f.AwaitMetric(metric, series(".*"), 1)
	f.Delete(f.Health(role, "Healthy"))
	f.AwaitMetric(metric, series(".*"), 0)
}
