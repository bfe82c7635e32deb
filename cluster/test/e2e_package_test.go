//go:build e2e

package test

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/config"
)

// TestE2E follows one install from its first day to its removal.
func TestE2E(t *testing.T) {
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"Install", installWithCrossplanesRights},
		{"TwoKindsActivated", twoKindsActivated},
		{"AllKindsActivated", allKindsActivated},
		{"WebhookWithoutRights", podWebhookWithoutRights},
		{"RotationWithoutRights", rotateWithoutRights},
		{"InstallManifest", installWholeManifest},
		{"Webhook", podWebhook},
		{"AppDatabase", composeAppDatabase},
		{"RotationUnderLoad", rotateUnderLoad},
		{"Rotation", rotateWorkloads},
		{"Upgrade", upgradeQuietly},
		{"LuaHook", luaHook},
		{"Faults", surviveFaults},
		{"Remove", removeProvider},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func installWithCrossplanesRights(t *testing.T) {
	f := platform(t)
	image := f.pushProvider("v0.1.0")
	objects := f.installManifest("                - --require-namespace-policy\n", "")
	f.activate("roles.postgresql.m.crossplane.io, databases.postgresql.m.crossplane.io")
	f.install(find(objects, "DeploymentRuntimeConfig", "provider-postgresql"), find(objects, "Provider", "provider-postgresql"))
	f.healthy(find(objects, "Provider", "provider-postgresql"))

	pod := f.providerPod(image)
	security := pod.Spec.Containers[0].SecurityContext
	if pod.Spec.ServiceAccountName != "provider-postgresql" || *security.RunAsUser != 2000 || !*security.ReadOnlyRootFilesystem {
		t.Errorf("the pod runs as %s with %v", pod.Spec.ServiceAccountName, security)
	}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+pod.Status.PodIP+":8081"+pod.Spec.Containers[0].LivenessProbe.HTTPGet.Path, nil)
	f.must(err)
	rsp, err := http.DefaultClient.Do(req)
	f.must(err)
	defer rsp.Body.Close()
	if rsp.StatusCode != http.StatusOK {
		t.Errorf("the liveness probe got %s", rsp.Status)
	}
}

var loggedError = regexp.MustCompile(`"level":"error".*`)

// quiet checks that the provider logs no error from now on, and does not restart.
func (f *fixture) quiet(pod corev1.Pod) (check func()) {
	offset := len(providerLog(pod))
	return func() {
		f.Helper()
		if errors := loggedError.FindAllString(providerLog(pod)[offset:], -1); len(errors) > 0 {
			f.Errorf("the provider logged:\n%s", strings.Join(errors, "\n"))
		}
		if now := f.providerPod(""); now.UID != pod.UID || now.Status.ContainerStatuses[0].RestartCount != pod.Status.ContainerStatuses[0].RestartCount {
			f.Errorf("the provider has restarted:\n%s", providerLog(pod))
		}
	}
}

// awaitControllers waits until just that many managed kinds have a controller.
func (f *fixture) awaitControllers(pod corev1.Pod, want int) {
	f.Helper()
	f.eventually(func() string {
		if got := f.metricsAt(pod.Status.PodIP + ":8082/metrics")(`controller_runtime_max_concurrent_reconciles\{controller="managed/`); got != want {
			return fmt.Sprintf("%d controllers run, want %d", got, want)
		}
		return ""
	})
}

func twoKindsActivated(t *testing.T) {
	pod := platform(t).providerPod("")
	platform(t).awaitControllers(pod, 2)
	f := newFixture(t, setting{})
	defer f.quiet(pod)()
	if err := f.tryCreate(f.resource("Schema", "s", "")); err == nil {
		t.Error("Schema is served")
	}
	resources := f.createNamed("shop", "Database $ ownerRef: {name: $}", "Role $ login: true, connectionDatabase: $, roles: []")
	if out, err := f.psql(f.secret("shop")["uri"], "CREATE TABLE t ()"); err != nil {
		t.Error(out)
	}
	f.delete(f.failing(f.create("Role", "early", "searchPathRefs: [{name: s}]"), "WaitingForReference", "Schema", "not activated"))

	// Over many passes and looks for new kinds, nothing is logged.
	lines := providerLog(pod)
	metric := f.metricsAt(pod.Status.PodIP + ":8082/metrics")
	for _, u := range resources {
		f.annotate(u, "crossplane.io/poll-interval", "1s")
	}
	passes := metric(rolePasses)
	f.eventually(func() string {
		if metric(rolePasses) < passes+12 {
			return "too few passes"
		}
		return ""
	})
	if more := strings.TrimPrefix(providerLog(pod), lines); more != "" {
		t.Errorf("the provider logged:\n%s", more)
	}
	f.deleteAll(resources...)
	f.catalog("postgres", "SELECT rolname FROM pg_roles WHERE rolname = 'shop'", "")
}

func allKindsActivated(t *testing.T) {
	f := newFixture(t, withLabelProvider(t, setting{}))
	pod := f.providerPod("")
	defer f.quiet(pod)()
	platform(t).activate(`"*.postgresql.m.crossplane.io", "*.postgresql.crossplane.io"`)
	f.awaitControllers(pod, 2*len(config.Kinds))
	f.condition(f.defaultConfig(), "NamespacePolicy", "Off")

	cluster := f.neighbour(true, nil)
	cluster.delete(cluster.apply("Role", "wide", ""))
	f.runExamples()
	if n := strings.Count(providerLog(pod), "policy of Namespaces is off"); n != 1 {
		t.Errorf("the provider said %d times that it lacks a right", n)
	}
}

func installWholeManifest(t *testing.T) {
	f := platform(t)
	f.install(f.installManifest()...)
	f.providerPod("--require-namespace-policy")
	f.installAppDatabase()
	f = newFixture(t, setting{})
	f.condition(f.defaultConfig(), "NamespacePolicy", "Enabled")
}

// sharedServer has the ClusterProviderConfig that resources use by default.
func sharedServer(t *testing.T, s setting) *fixture {
	f := newFixture(t, s)
	config := f.newClusterConfig("metadata: {name: default}")
	f.condition(config, "Ready", "Available")
	return f
}

func (f *fixture) appDatabase(more string) object {
	f.Helper()
	u := f.read("examples/appdatabase/orders.yaml")[0]
	u.SetNamespace(f.ns)
	f.install(u)
	if more != "" {
		f.patch(u, more)
	}
	return f.await(u, "Ready", func() bool { return stack.Ready(u) })
}

func (f *fixture) parts() (parts []object) {
	for _, kind := range []string{"Credential", "Role", "Database", "Schema", "Extension", "Grant", "GrantRole", "DefaultPrivileges"} {
		for _, u := range f.list("postgresql.m.crossplane.io/v1alpha1", kind, client.InNamespace(f.ns)) {
			parts = append(parts, &u)
		}
	}
	return parts
}

func (f *fixture) deleteComposite(u object, how metav1.DeletionPropagation) {
	f.Helper()
	parts := f.parts()
	f.must(local.Client.Delete(f.Context(), u, client.PropagationPolicy(how)))
	for _, part := range append(parts, u) {
		f.gone(part)
	}
}

func (f *fixture) secretVersions() map[string]string {
	versions := map[string]string{}
	for _, s := range f.list("v1", "Secret", client.InNamespace(f.ns)) {
		versions[s.GetName()] = s.GetResourceVersion()
	}
	return versions
}

func (f *fixture) wantSQL(secret, query, want string) {
	f.Helper()
	if out, _ := f.psql(f.secret(secret)["uri"], query); !strings.Contains(out, want) {
		f.Errorf("%s as %s gave %q, want %q", query, secret, out, want)
	}
}

func composeAppDatabase(t *testing.T) {
	for how, s := range map[metav1.DeletionPropagation]setting{metav1.DeletePropagationBackground: {}, metav1.DeletePropagationForeground: {limited: true}} {
		t.Run(string(how), func(t *testing.T) {
			f := sharedServer(t, s)
			defer f.quiet(f.providerPod(""))()
			asItWas := f.unchanged()
			team, neighbour := f.tenant(), f.tenant()
			orders, theirs := team.appDatabase(""), neighbour.appDatabase("")

			team.wantSQL("orders-rw", "CREATE TABLE orders (id serial, email citext); INSERT INTO orders (email) VALUES ('A@example.com')", "INSERT 0 1")
			team.wantSQL("orders-ro", "SELECT email, last_value FROM orders, orders_id_seq WHERE email = 'a@example.com'", "A@example.com|1")
			for _, write := range []string{"DELETE FROM orders", "CREATE TABLE t ()", "CREATE TEMP TABLE t ()", "SELECT nextval('orders_id_seq')"} {
				team.wantSQL("orders-ro", write, "permission denied")
			}
			database, login := field(orders, "status.database"), neighbour.secret(field(theirs, "status.readWriteSecret"))
			f.catalog(database, "SELECT schemaname, tableowner FROM pg_tables WHERE tablename = 'orders'", "app|"+database+"_owner")
			if f.canLogIn(login["username"], login["password"], database) {
				t.Error("the neighbour can connect")
			}

			team.rotate(team.get(team.manifest("Credential", "orders-rw")))
			team.wantSQL("orders-rw", "ALTER TABLE orders ADD note text", "ALTER TABLE")

			team.deleteComposite(orders, how)
			neighbour.deleteComposite(theirs, how)
			asItWas()
			if left := team.secretVersions(); len(left) > 0 {
				t.Errorf("Secrets are left: %v", left)
			}
		})
	}

	t.Run("DetachAndAdopt", detachAndAdopt)
	t.Run("Refused", refuseAppDatabase)
}

func detachAndAdopt(t *testing.T) {
	// No role's name may start as this namespace's does.
	team := sharedServer(t, setting{}).tenantNamed("pg")
	orders := team.appDatabase("spec: {reconcilePolicy: manage}")
	awaitPolicy := func(want string) {
		team.eventually(func() string {
			if slices.ContainsFunc(team.parts(), func(u object) bool { return u.GetAnnotations()[policyKey] != want }) {
				return "a part lacks the policy " + want
			}
			return ""
		})
	}
	awaitPolicy("manage")
	team.annotate(orders, policyKey, "detach-on-delete")
	awaitPolicy("detach-on-delete")
	team.wantSQL("orders-rw", "CREATE TABLE kept AS SELECT 'still here'", "SELECT 1")
	team.deleteComposite(orders, metav1.DeletePropagationForeground)
	orders = team.appDatabase(adopt)
	team.wantSQL("orders-ro", "TABLE kept", "still here")
	team.deleteComposite(orders, metav1.DeletePropagationBackground)
}

// refuseAppDatabase uses an unconfined config, so only the composition protects what exists.
func refuseAppDatabase(t *testing.T) {
	f := newFixture(t, setting{})
	f.sql("CREATE DATABASE legacy", "CREATE DATABASE taken", "CREATE ROLE taken_owner", "CREATE ROLE taken_reader")
	f.sqlIn("legacy", "CREATE EXTENSION citext")
	asItWas := f.unchanged()
	for database, refused := range map[string]object{"legacy": f.manifest("Database", "legacy-database"), "taken": f.manifest("Role", "taken-owner")} {
		u := f.read("examples/appdatabase/orders.yaml", "orders", database, "spec:", "spec:\n  database: "+database+"\n  providerConfigRef: {kind: ProviderConfig}\n  reconcilePolicy: skip")[0]
		u.SetNamespace(f.ns)
		f.install(u)
		f.await(u, "composed", func() bool { return current(u, "Synced").Status == metav1.ConditionTrue })
		for _, part := range f.parts() {
			f.reconcile(part)
		}
		f.annotate(u, policyKey, "manage")
		f.eventually(func() string {
			if err := local.Client.Get(t.Context(), client.ObjectKeyFromObject(refused), refused); err != nil {
				return err.Error()
			}
			return ""
		})
		f.failing(refused, "AlreadyExists")
		for _, part := range f.parts() {
			if part.GetKind() != "Role" && part.GetName() != refused.GetName() {
				t.Errorf("it has made %s", describe(part))
			}
		}
		f.deleteComposite(u, metav1.DeletePropagationBackground)
		asItWas()
	}
}

func upgradeQuietly(t *testing.T) {
	f := sharedServer(t, setting{})
	team := f.tenant()
	orders := team.appDatabase("")
	image := f.pushProvider("v0.1.1")
	unwritten, secrets := f.unwritten(), team.secretVersions()

	provider := find(f.installManifest(), "Provider", "provider-postgresql")
	f.healthy(f.patch(provider, fmt.Sprintf("spec: {package: %q}", image)))
	f.providerPod(image)
	f.settled(team.parts()...)
	unwritten()
	if now := team.secretVersions(); len(now) != 4 || !maps.Equal(now, secrets) {
		t.Errorf("the Secrets were %v and are %v", secrets, now)
	}
	team.wantSQL("orders-rw", "SELECT 'works'", "works")
	team.deleteComposite(orders, metav1.DeletePropagationBackground)
}

func removeProvider(t *testing.T) {
	f := platform(t)
	f.deleteAll(f.read("examples/appdatabase/install.yaml")...)
	f.deleteAll(f.installManifest()...)
	f.eventually(func() string {
		left := f.list("v1", "Pod", client.InNamespace(f.ns))
		for _, crd := range f.list("apiextensions.k8s.io/v1", "CustomResourceDefinition") {
			if strings.Contains(crd.GetName(), ".postgresql.") {
				left = append(left, crd)
			}
		}
		if len(left) > 0 {
			return fmt.Sprint(len(left), " are left, like ", left[0].GetKind(), " ", left[0].GetName())
		}
		return ""
	})
}
