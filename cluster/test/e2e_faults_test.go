//go:build e2e

package test

import (
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// A wave is two teams, 200 resources, on a server of their own.
type wave struct {
	*fixture
	resources []object
}

var waveTeams = []string{"red", "blue"}

func (f *fixture) startWave() *wave {
	f.Helper()
	w := &wave{fixture: f}
	for _, team := range waveTeams {
		w.resources = append(w.resources, stack.Team(f.ns, team)...)
	}
	for _, u := range w.resources {
		f.must(local.Client.Create(f.Context(), u))
	}
	return w
}

// midway starts a wave, and returns once part of it is applied. A lock keeps
// all the rest in flight, some in the middle of a write, until release.
func (f *fixture) midway() (w *wave, release func()) {
	f.Helper()
	release = f.hold(`CREATE ROLE "red-group0"; CREATE ROLE "blue-user0"`)
	w = f.startWave()
	f.awaitLockWaiters(2)
	return w, release
}

// slowly is eventually for a check that lists hundreds of resources.
func (w *wave) slowly(check func() string) {
	w.Helper()
	w.every(time.Second, check)
}

// whole checks that all are Ready, that each object was made once, and that each password works.
func (w *wave) whole() {
	w.Helper()
	w.slowly(func() string {
		live := w.parts()
		if i := slices.IndexFunc(live, func(u object) bool { return !stack.Ready(u) || current(u, "Synced").Status != "True" }); i >= 0 {
			return describe(live[i])
		}
		if len(live) != len(w.resources) {
			w.Fatalf("%d of %d resources are left", len(live), len(w.resources))
		}
		return ""
	})
	w.neverSaid("AlreadyExists")
	for _, team := range waveTeams {
		w.catalog(team, stack.TeamQuery, stack.TeamWhole)
	}
	secrets := w.list("v1", "Secret", client.InNamespace(w.ns))
	for _, s := range secrets {
		if login := w.secret(s.GetName()); s.GetName() != "admin" && !w.canLogIn(s.GetName(), login["password"], login["dbname"]) {
			w.Errorf("the password of %s does not work", s.GetName())
		}
	}
	if usages := w.list("postgresql.m.crossplane.io/v1alpha1", "ProviderConfigUsage", client.InNamespace(w.ns)); len(secrets) != 41 || len(usages) != len(w.resources) {
		w.Errorf("there are %d Secrets and %d usages", len(secrets), len(usages))
	}
}

func (w *wave) startDeleting() {
	w.Helper()
	for _, u := range slices.Backward(w.resources) {
		w.startDelete(u)
	}
}

// cleared checks that nothing is left, in the API or on the server.
func (w *wave) cleared() {
	w.Helper()
	w.slowly(func() string {
		if live := w.parts(); len(live) > 0 {
			return fmt.Sprint(len(live), " are left, like ", describe(live[0]))
		}
		return ""
	})
	w.catalog("postgres", "SELECT rolname FROM pg_roles WHERE rolname ~ '^(red|blue)' UNION SELECT datname FROM pg_database WHERE datname ~ '^(red|blue)'", "")
	if left := w.secretVersions(); len(left) != 1 {
		w.Errorf("Secrets are left: %v", left)
	}
}

// surviveFaults has each fault strike while 200 resources are being created, or deleted.
func surviveFaults(t *testing.T) {
	f := platform(t)
	f.patch(find(f.installManifest(), "DeploymentRuntimeConfig", "provider-postgresql"), "spec: {deploymentTemplate: {spec: {replicas: 2}}}")
	for _, fault := range []struct {
		name string
		run  func(*fixture)
	}{{"LeaderKilledThenAdminPassword", leaderThenPassword}, {"PostgreSQLThenAPIServer", restartBoth}, {"SilentServer", silentServer}} {
		if !t.Run(fault.name, func(t *testing.T) { fault.run(newFixture(t, setting{})) }) {
			return
		}
	}
}

// leader waits for two running replicas, and returns the one that holds the lease.
func (f *fixture) leader() (leader corev1.Pod) {
	f.Helper()
	f.eventually(func() string {
		pods := &corev1.PodList{}
		f.must(local.Client.List(f.Context(), pods, client.InNamespace(stack.CrossplaneNamespace)))
		var leaders []corev1.Pod
		for _, pod := range pods.Items {
			if len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready {
				return pod.Name + " is not ready"
			}
			if f.metricsAt(pod.Status.PodIP+":8082/metrics")("leader_election_master_status") == 1 {
				leaders = append(leaders, pod)
			}
		}
		if len(pods.Items) != 2 || len(leaders) != 1 {
			return fmt.Sprintf("%d of %d pods lead", len(leaders), len(pods.Items))
		}
		leader = leaders[0]
		return ""
	})
	return leader
}

func leaderThenPassword(f *fixture) {
	first := f.leader()
	w, release := f.midway()
	// The pod is killed without a chance to give up its lease, and cannot come back for it.
	f.must(standIn.Kill(first.Namespace, first.Name))
	f.must(local.Client.Delete(f.Context(), &first, client.GracePeriodSeconds(0)))
	release()
	w.whole()
	if f.leader().UID == first.UID {
		f.Error("the leader is the same")
	}

	release = f.hold(`COMMENT ON ROLE "blue-group8" IS 'held'`)
	w.startDeleting()
	f.awaitLockWaiters(1)
	credentials := f.secret("admin")
	credentials["password"] = "changed"
	f.sql("ALTER ROLE postgres PASSWORD 'changed'")
	f.pg.Password = "changed"
	f.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name ~ 'provider'")
	release()
	f.failing(find(w.resources, "Role", "blue-group8"), "AuthenticationFailed")
	f.setSecret("admin", credentials)
	w.cleared()
}

func restartBoth(f *fixture) {
	w, _ := f.midway()
	f.pg.Stop()
	f.failing(find(w.resources, "Role", "red-group0"), "ServerUnreachable")
	f.must(f.pg.Start(f.Context()))
	w.whole()

	release := f.hold(`COMMENT ON ROLE "blue-group8" IS 'held'`)
	w.startDeleting()
	f.awaitLockWaiters(1)
	f.must(local.RestartAPIServer(f.Context()))
	release()
	w.cleared()
}

// A gag stands before a server. While it is on, it accepts connections and never answers.
type gag struct {
	on   atomic.Bool
	port int
	// stuck counts the logins that it left hanging, and ended those that gave up.
	stuck, ended atomic.Int32
}

func (f *fixture) newGag() *gag {
	l, err := new(net.ListenConfig).Listen(f.Context(), "tcp", "127.0.0.1:0")
	f.must(err)
	f.Cleanup(func() { f.must(l.Close()) })
	g := &gag{port: l.Addr().(*net.TCPAddr).Port}
	g.on.Store(true)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			if !g.on.Load() {
				go new(trap).relay(conn, fmt.Sprint(f.pg.Host, ":", f.pg.Port))
				continue
			}
			g.stuck.Add(1)
			go func() {
				defer g.ended.Add(1)
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn) // It ends when the client gives up.
			}()
		}
	}()
	return g
}

func silentServer(silent *fixture) {
	other, g := newFixture(silent.T, setting{}), silent.newGag()
	// The wave waits for its credentials, and then turns to the server all at once.
	silent.patch(silent.defaultConfig(), "spec: {credentials: {secretRef: {name: missing}}}")
	w := silent.startWave()
	last := w.resources[len(w.resources)-1]
	silent.await(last, "waiting", func() bool { return current(last, "Synced").Status == "False" })
	silent.patch(silent.defaultConfig(), fmt.Sprintf("spec: {port: %d, credentials: {secretRef: {name: admin}}}", g.port))
	silent.eventually(func() string {
		if g.stuck.Load() < 8 {
			return "too few logins hang"
		}
		return ""
	})
	// Behind shared workers it would wait until logins of the wave timed out.
	other.catalog("postgres", "SELECT rolcanlogin FROM pg_roles WHERE rolname = $1", "t", other.apply("Role", "red-user0", "login: true").GetName())
	if n := g.ended.Load(); n >= 8 {
		silent.Errorf("%d logins timed out before the other server's Role was Ready", n)
	}
	silent.failing(last, "ServerUnreachable")
	g.on.Store(false)
	w.whole()
	w.startDeleting()
	w.cleared()
}
