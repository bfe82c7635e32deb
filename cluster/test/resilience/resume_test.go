package resilience

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

// blockedCreate starts a Database whose CREATE waits for a lock on its template.
func blockedCreate(f *harness.Fixture) (u harness.Object, release func()) {
	f.Helper()
	f.SQL("CREATE DATABASE tpl")
	release = f.Hold("COMMENT ON DATABASE tpl IS 'locked'")
	u = f.Create("Database", "db", "template: tpl, settings: {work_mem: 8MB}")
	f.AwaitLockWaiters(1)
	return u, release
}

const finishedDatabase = "SELECT datname, datconnlimit, setconfig FROM pg_database LEFT JOIN pg_db_role_setting ON setdatabase = oid WHERE datname = 'db'"

// plugins are the provider's own child processes.
func plugins(f *harness.Fixture) []int {
	pids := f.Children()
	if len(pids) == 0 {
		f.Fatal("no plugin is running")
	}
	return pids
}

func TestSIGKILLWhileACreateWaitsOnALock(t *testing.T) {
	f := harness.NewFixture(t, harness.Setting{})
	u, release := blockedCreate(f)
	const waiters = "FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
	first := f.Query("postgres", "SELECT pid "+waiters)
	harness.KillProvider(t)
	harness.RestartProvider(t)

	// The first attempt may still be there, as the server takes a second to notice that its client is gone.
	f.AwaitCatalog("postgres", "SELECT count(*) "+waiters+" AND pid <> "+first, "1")
	if stack.Ready(f.Get(u)) {
		t.Fatal("Ready before it exists")
	}
	release()
	f.Ready(u)
	f.Catalog("postgres", finishedDatabase, "db|-1|{work_mem=8MB}")
	f.NeverSaid("AlreadyExists")
}

func TestKillingOnlyThePlugin(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	harness.RestartProvider(t) // so that its only plugin is this test's
	u, release := blockedCreate(f)
	f.Must(syscall.Kill(plugins(f)[0], syscall.SIGKILL))
	f.Failing(u, "Interrupted")

	release()
	f.Ready(u)
	f.Catalog("postgres", finishedDatabase, "db|-1|{work_mem=8MB}")
	f.NeverSaid("AlreadyExists")
}

func TestSIGTERMLetsAnOperationFinish(t *testing.T) {
	f := harness.NewFixture(t, harness.Setting{})
	defer harness.StopProvider(t)
	_, release := blockedCreate(f)
	harness.Provider.Signal(syscall.SIGTERM)
	f.Eventually(func() string {
		if !strings.Contains(harness.Provider.Log(), "All workers finished") {
			return "the provider is not shutting down"
		}
		return ""
	})
	release()
	if state := harness.Provider.State(); !state.Success() {
		t.Errorf("the provider ended with %s:\n%s", state, harness.Provider.Tail(5))
	}
	// Only the provider adds the settings.
	f.Catalog("postgres", finishedDatabase, "db|-1|{work_mem=8MB}")
}

func TestChangesDuringAnOperationComeAfterIt(t *testing.T) {
	t.Parallel()
	t.Run("Edit", func(t *testing.T) {
		f := harness.Parallel(t, harness.Setting{})
		u, release := blockedCreate(f)
		f.Failing(f.Edit(u, "connectionLimit: 5, settings: null"), "Applying")
		release()
		f.Ready(u)
		f.Catalog("postgres", finishedDatabase, "db|5|")
	})
	t.Run("Delete", func(t *testing.T) {
		f := harness.Parallel(t, harness.Setting{})
		u, release := blockedCreate(f)
		f.Condition(f.StartDelete(u), "Ready", "Deleting")
		release()
		f.Gone(u)
		if f.Catalog("postgres", finishedDatabase, ""); !strings.Contains(f.PG.Log(), "DROP DATABASE") {
			t.Error("the database was never made and dropped")
		}
	})
}

// With a poll of 50 ms for one of a minute, a neighbour's 60 polls are an hour.
func TestFatalErrorIsNotRetriedUntilSomethingChanges(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	metric := f.Metrics("--poll=50ms")
	u := f.Apply("Role", "r", "settings: {work_mem: 8MB}")
	f.Failing(f.Edit(u, "settings: {work_mem: lots}"), "InvalidInput", "work_mem", "22023")
	f.Condition(u, "Ready", "Updating")
	f.Apply("Schema", "clock", "")
	passes, attempts := f.RolePassesAtRest(metric), strings.Count(f.PG.Log(), "lots")

	f.Patch(u, "metadata: {annotations: {example.com/note: hello}, labels: {a: b}}")
	f.Eventually(func() string {
		if n := metric(strings.Replace(harness.RolePasses, "role", "schema", 1)); n < 60 {
			return fmt.Sprint("only ", n, " polls")
		}
		return ""
	})
	if metric(harness.RolePasses) != passes || strings.Count(f.PG.Log(), "lots") != attempts {
		t.Error("it was tried again")
	}

	f.Ready(f.Edit(u, "settings: {work_mem: 8MB}"))
	f.Catalog("postgres", "SELECT rolconfig FROM pg_roles WHERE rolname = 'r'", "{work_mem=8MB}")
}

func TestSettledResourcesAreQuietAcrossARestart(t *testing.T) {
	st := harness.NewStage(t, harness.Setting{})
	for _, s := range st.Stories {
		st.Apply(s.Kind, s.Name, s.Spec, "spec: {writeConnectionSecretToRef: {name: "+s.Name+"}}")
	}
	config, subscription := st.DefaultConfig(), st.Resource("Subscription", "copy", "")
	st.Await(config, "counted", func() bool { return harness.Field(config, "status.users") == fmt.Sprint(len(st.Stories)) })
	st.Await(subscription, "running", func() bool { return harness.Field(st.Reconcile(subscription), "status.atProvider.running") == "true" })

	writes, check, version := st.TrapAPI(), st.Unwritten(), config.GetResourceVersion()
	metric := st.Metrics("--poll=100ms")
	for _, s := range st.Stories {
		st.Eventually(func() string {
			if metric(strings.Replace(harness.RolePasses, "role", strings.ToLower(s.Kind), 1)) < 3 {
				return s.Kind + " was not polled"
			}
			return ""
		})
	}
	if check(); writes.Calls.Load() != 0 || st.Get(config).GetResourceVersion() != version {
		t.Errorf("the provider sent %d writes to the API, or changed the config", writes.Calls.Load()/2)
	}
}

func TestTheLeaderWorksAndGivesUpItsLease(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	harness.RestartProvider(t, "--leader-election", "--leader-election-namespace="+f.NS)
	f.Apply("Role", "r", "")
	harness.StopProvider(t)
	leases := &coordinationv1.LeaseList{}
	f.Must(harness.Local.Client.List(t.Context(), leases, client.InNamespace(f.NS)))
	if len(leases.Items) != 1 || *leases.Items[0].Spec.HolderIdentity != "" {
		t.Errorf("the leases are %v", leases.Items)
	}
}
