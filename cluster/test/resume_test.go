package test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// blockedCreate starts a Database whose CREATE waits for a lock on its template.
// That statement goes on even when its client is gone.
func (f *fixture) blockedCreate() (u object, release func()) {
	f.Helper()
	f.sql("CREATE DATABASE tpl")
	release = f.hold("COMMENT ON DATABASE tpl IS 'locked'")
	u = f.create("Database", "db", "template: tpl, settings: {work_mem: 8MB}")
	f.awaitLockWaiters(1)
	return u, release
}

const finishedDatabase = "SELECT datname, datconnlimit, setconfig FROM pg_database LEFT JOIN pg_db_role_setting ON setdatabase = oid WHERE datname = 'db'"

func (f *fixture) neverSaid(reason string) { //nolint:unparam // The calls read better with it.
	f.Helper()
	events := &corev1.EventList{}
	f.must(local.Client.List(f.Context(), events, client.InNamespace(f.ns)))
	for _, e := range events.Items {
		if e.Reason == reason {
			f.Errorf("%s said %s: %s", e.InvolvedObject.Name, reason, e.Message)
		}
	}
}

// plugins are the provider's own child processes.
func (f *fixture) plugins() []int {
	pids := f.children()
	if len(pids) == 0 {
		f.Fatal("no plugin is running")
	}
	return pids
}

func (f *fixture) children() (pids []int) {
	all, err := procfs.AllProcs()
	f.must(err)
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.PPID == provider.PID() {
			pids = append(pids, p.PID)
		}
	}
	return pids
}

func TestSIGKILLWhileACreateWaitsOnALock(t *testing.T) {
	f := newFixture(t, setting{})
	u, release := f.blockedCreate()
	provider.Kill()
	restartProvider(t)

	// The second attempt queues behind the first, which nobody waits for.
	f.awaitLockWaiters(2)
	if stack.Ready(f.get(u)) {
		t.Fatal("Ready before it exists")
	}
	release()
	f.ready(u)
	f.catalog("postgres", finishedDatabase, "db|-1|{work_mem=8MB}")
	f.neverSaid("AlreadyExists")
}

func TestKillingOnlyThePlugin(t *testing.T) {
	f := newFixture(t, setting{})
	restartProvider(t) // so that its only plugin is this test's
	u, release := f.blockedCreate()
	f.must(syscall.Kill(f.plugins()[0], syscall.SIGKILL))
	f.failing(u, "Interrupted")

	release()
	f.ready(u)
	f.catalog("postgres", finishedDatabase, "db|-1|{work_mem=8MB}")
	f.neverSaid("AlreadyExists")
}

func TestSIGTERMLetsAnOperationFinish(t *testing.T) {
	f := newFixture(t, setting{})
	defer restartProvider(t)
	_, release := f.blockedCreate()
	provider.Signal(syscall.SIGTERM)
	f.eventually(func() string {
		if !strings.Contains(provider.Log(), "All workers finished") {
			return "the provider is not shutting down"
		}
		return ""
	})
	release()
	if state := provider.State(); !state.Success() {
		t.Errorf("the provider ended with %s:\n%s", state, provider.Tail(5))
	}
	// Only the provider adds the settings.
	f.catalog("postgres", finishedDatabase, "db|-1|{work_mem=8MB}")
}

func TestChangesDuringAnOperationComeAfterIt(t *testing.T) {
	t.Parallel()
	t.Run("Edit", func(t *testing.T) {
		f := parallel(t, setting{})
		u, release := f.blockedCreate()
		f.failing(f.edit(u, "connectionLimit: 5, settings: null"), "Applying")
		release()
		f.ready(u)
		f.catalog("postgres", finishedDatabase, "db|5|")
	})
	t.Run("Delete", func(t *testing.T) {
		f := parallel(t, setting{})
		u, release := f.blockedCreate()
		f.condition(f.startDelete(u), "Ready", "Deleting")
		release()
		f.gone(u)
		if f.catalog("postgres", finishedDatabase, ""); !strings.Contains(f.pg.Log(), "DROP DATABASE") {
			t.Error("the database was never made and dropped")
		}
	})
}

// With a poll of 50 ms for one of a minute, a neighbour's 60 polls are an hour.
func TestFatalErrorIsNotRetriedUntilSomethingChanges(t *testing.T) {
	f := newFixture(t, setting{})
	metric := f.metrics("--poll=50ms")
	u := f.apply("Role", "r", "settings: {work_mem: 8MB}")
	f.failing(f.edit(u, "settings: {work_mem: lots}"), "InvalidInput", "work_mem", "22023")
	f.condition(u, "Ready", "Updating")
	f.apply("Schema", "clock", "")
	passes, attempts := f.rolePassesAtRest(metric), strings.Count(f.pg.Log(), "lots")

	f.patch(u, "metadata: {annotations: {example.com/note: hello}, labels: {a: b}}")
	f.eventually(func() string {
		if n := metric(strings.Replace(rolePasses, "role", "schema", 1)); n < 60 {
			return fmt.Sprint("only ", n, " polls")
		}
		return ""
	})
	if metric(rolePasses) != passes || strings.Count(f.pg.Log(), "lots") != attempts {
		t.Error("it was tried again")
	}

	f.ready(f.edit(u, "settings: {work_mem: 8MB}"))
	f.catalog("postgres", "SELECT rolconfig FROM pg_roles WHERE rolname = 'r'", "{work_mem=8MB}")
}

func TestSettledResourcesAreQuietAcrossARestart(t *testing.T) {
	st := newStage(t, setting{})
	for _, s := range st.stories {
		st.apply(s.kind, s.name, s.spec, "spec: {writeConnectionSecretToRef: {name: "+s.name+"}}")
	}
	config, subscription := st.defaultConfig(), st.resource("Subscription", "copy", "")
	st.await(config, "counted", func() bool { return field(config, "status.users") == fmt.Sprint(len(st.stories)) })
	st.await(subscription, "running", func() bool { return field(st.reconcile(subscription), "status.atProvider.running") == "true" })

	writes, check, version := st.trapAPI(), st.unwritten(), config.GetResourceVersion()
	metric := st.metrics("--poll=100ms")
	for _, s := range st.stories {
		st.eventually(func() string {
			if metric(strings.Replace(rolePasses, "role", strings.ToLower(s.kind), 1)) < 3 {
				return s.kind + " was not polled"
			}
			return ""
		})
	}
	if check(); writes.calls.Load() != 0 || st.get(config).GetResourceVersion() != version {
		t.Errorf("the provider sent %d writes to the API, or changed the config", writes.calls.Load()/2)
	}
}

func TestTheLeaderWorksAndGivesUpItsLease(t *testing.T) {
	f := newFixture(t, setting{})
	restartProvider(t, "--leader-election", "--leader-election-namespace="+f.ns)
	f.apply("Role", "r", "")
	provider.Stop()
	leases := &coordinationv1.LeaseList{}
	f.must(local.Client.List(t.Context(), leases, client.InNamespace(f.ns)))
	if len(leases.Items) != 1 || *leases.Items[0].Spec.HolderIdentity != "" {
		t.Errorf("the leases are %v", leases.Items)
	}
}
