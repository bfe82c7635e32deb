package resilience

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestMetrics(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	metric := f.Metrics("--idle-timeout=200ms")
	await := func(pattern string, want int) {
		t.Helper()
		f.AwaitMetric(metric, pattern, want)
	}
	standard := func(name string, want int) {
		t.Helper()
		await(`crossplane_managed_resource_`+name+`\{gvk="postgresql.m.crossplane.io/v1alpha1, Kind=Database"`, want)
	}
	const (
		creating  = `provider_postgresql_operations_in_flight\{action="create",resource="postgresql_database"`
		processes = `provider_postgresql_plugin_processes`
	)

	u, release := blockedCreate(f)
	await(creating, 1)
	await(processes, 1)
	standard("exists", 1)
	standard("first_time_to_reconcile_seconds_count", 1)
	standard("ready", 0)

	release()
	f.Ready(u)
	await(creating, 0)
	await(`provider_postgresql_operation_duration_seconds_count\{action="create",resource="postgresql_database",result="success"`, 1)
	standard("ready", 1)
	standard("synced", 1)
	standard("first_time_to_readiness_seconds_count", 1)

	f.Ready(f.Edit(u, "connectionLimit: 3"))
	f.SQL("ALTER DATABASE db CONNECTION LIMIT 4")
	f.Ready(f.Reconcile(u))
	standard("drift_seconds_count", 1)
	standard("first_time_to_readiness_seconds_count", 1)

	f.Delete(u)
	standard("deletion_seconds_count", 1)
	standard("exists", 0)
	await(processes, 0)
}
