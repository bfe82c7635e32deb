package test

import (
	"crypto/rand"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// shop makes the role and the database that credential names.
func (f *fixture) shop() { f.createNamed("shop", "Role $", "Database $ owner: $") }

func (f *fixture) newCredential(more ...string) object {
	f.Helper()
	return f.create("Credential", "app", "", append([]string{"spec: {forProvider: null, role: shop, database: shop, secretName: app-db}"}, more...)...)
}

func (f *fixture) credential(more ...string) object {
	f.Helper()
	return f.phase(f.ready(f.newCredential(more...)), "Idle")
}

// phase waits for a phase, in which the Credential is blocked by all the words.
func (f *fixture) phase(u object, phase string, words ...string) object {
	f.Helper()
	return f.await(u, fmt.Sprintf("%s with %q", phase, words), func() bool {
		ok := field(u, "status.phase") == phase
		for _, w := range words {
			ok = ok && strings.Contains(field(u, "status.blockedBy"), w)
		}
		return ok
	})
}

// request starts a rotation, and returns a wait for its end.
func (f *fixture) request(u object, force bool) (ended func()) {
	f.Helper()
	token := rand.Text()
	annotations := api.AnnotationRotateRequestedAt + ": " + token
	if force {
		annotations += ", " + api.AnnotationRotateForce + ": " + token
	}
	f.patch(u, "metadata: {annotations: {"+annotations+"}}")
	return func() {
		f.Helper()
		f.await(u, "rotated", func() bool { return field(u, "status.lastHandledRequest") == token })
	}
}

func (f *fixture) rotate(u object) {
	f.Helper()
	f.request(u, false)()
}

func (f *fixture) works(login map[string]string) bool {
	return f.canLogIn(login["username"], login["password"], login["database"])
}

func (f *fixture) wantLogins(valid bool, logins ...map[string]string) {
	f.Helper()
	for _, l := range logins {
		if f.works(l) != valid {
			f.Fatalf("whether %s can log in should be %t", l["username"], valid)
		}
	}
}

func (f *fixture) session(login map[string]string) *pgx.Conn {
	f.Helper()
	conn, err := pgx.Connect(f.Context(), login["uri"])
	f.must(err)
	f.Cleanup(func() { _ = conn.Close(f.Context()) })
	return conn
}

// consumer creates a pod that nothing runs.
func (f *fixture) consumer(name string, parts ...string) object {
	f.Helper()
	f.must(client.IgnoreAlreadyExists(local.Client.Create(f.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "default"}})))
	u := f.manifest("Pod", name, append([]string{"{apiVersion: v1, spec: {containers: [{name: app, image: none}]}}"}, parts...)...)
	f.must(f.tryCreate(u))
	return u
}

const mountsSecret = "spec: {volumes: [{name: v, secret: {secretName: app-db}}]}"

func TestCredentialExample(t *testing.T) {
	f := parallel(t, setting{})
	created, err := local.CreateExamples(t.Context(), f.ns, "rotation/credential.yaml")
	f.must(err)
	f.created.all = append(f.created.all, created...)
	u := f.failing(created[0], "WaitingForReference", "spec.roleRef")
	f.shop()
	f.health(f.ready(u), "Healthy")
	first := f.secret("app-db")
	if out, err := f.psql(first["uri"], "CREATE TABLE t ()"); err != nil || field(u, "status.nextRotationTime") == "" {
		t.Fatal(out, describe(u))
	}
	f.catalog("shop", "SELECT tableowner FROM pg_tables WHERE tablename = 't'", "shop")

	out, stderr, code := f.xpg("", "rotate", "app", "-n", f.ns, "--timeout=1m")
	if code != 0 || !strings.Contains(out, "Done: the Secret has login "+f.ns+"_app_b") {
		t.Fatalf("exit code %d\n%s%s", code, out, stderr)
	}
	f.wantLogins(false, first)
	f.wantLogins(true, f.secret("app-db"))
	f.rotate(u)
	if third := f.secret("app-db"); third["username"] != first["username"] || f.works(first) || !f.works(third) {
		t.Error("the first login should be back, with only its new password")
	}
	if strings.Contains(describe(u), f.secret("app-db")["password"]) {
		t.Error("the status shows the password")
	}
	version := f.findSecret("app-db").ResourceVersion
	if f.settled(u); f.findSecret("app-db").ResourceVersion != version {
		t.Error("a pass wrote the Secret")
	}
}

func TestCredentialMetrics(t *testing.T) {
	f := newFixture(t, setting{})
	metric := f.metrics()
	series := func(name string) string {
		return `provider_postgresql_credential_` + name + `\{name="app",namespace="` + f.ns + `"`
	}
	f.shop()
	u, pod := f.credential(), f.consumer("bare", mountsSecret)
	ended := f.request(u, false)
	f.awaitMetric(metric, series("pods_left"), 1)
	f.awaitMetric(metric, series("phase")+`,phase="Moving"`, 1)
	f.delete(pod)
	ended()
	f.awaitMetric(metric, series("rotations_total"), 1)
	f.delete(u)
	f.awaitMetric(metric, series(`\w+`), 0)
}

func TestCredentialRotatesOnTime(t *testing.T) {
	f := parallel(t, setting{})
	f.shop()
	u := f.credential()
	// An earlier forced request must not force the scheduled ones.
	f.request(u, true)()
	held := f.session(f.secret("app-db"))
	f.phase(f.patch(u, "spec: {rotation: {every: 2s}}"), "Retiring", "still has connections")
	f.must(held.Ping(t.Context()))
	f.must(held.Close(t.Context()))
	f.await(u, "rotated twice more", func() bool {
		revision, _ := strconv.Atoi(field(u, "status.revision"))
		return revision >= 5
	})
	f.failing(f.patch(u, "spec: {rotation: {every: null, schedule: daily}}"), "InvalidInput", "spec.rotation.schedule")
	if err := f.tryPatch(u, "spec: {rotation: {schedule: null, every: 30d}}"); err == nil || !strings.Contains(err.Error(), "no unit for days") {
		t.Errorf("30d gave %v", err)
	}
}

func TestCredentialWaitsForWhatItCannotEvict(t *testing.T) {
	f := parallel(t, setting{})
	f.shop()
	u := f.credential("spec: {rollout: {reloadDelay: 1h}}")
	first := f.secret("app-db")
	const key = "{name: app-db, key: uri}"
	waitedFor := []object{
		f.consumer("volume", mountsSecret),
		f.consumer("projected", "spec: {volumes: [{name: v, projected: {sources: [{secret: {name: app-db}}]}}]}"),
		f.consumer("init", "spec: {initContainers: [{name: i, image: none, env: [{name: A, valueFrom: {secretKeyRef: "+key+"}}]}]}"),
		f.consumer("job", "spec: {containers: [{name: a, image: none, envFrom: [{secretRef: {name: app-db}}]}]}",
			"metadata: {ownerReferences: [{apiVersion: batch/v1, kind: Job, name: nightly, uid: none, controller: true}]}"),
	}
	reloader := f.consumer("reloader", mountsSecret, "metadata: {annotations: {"+api.AnnotationReloadsSecrets+`: "true"}}`)
	f.consumer("unrelated")
	held := f.session(first)

	f.request(u, false)
	f.phase(u, "Moving", "pod volume has no owner", "pod projected", "pod init", "pod job belongs to Job nightly", "pod reloader")
	second := f.secret("app-db")
	late := f.consumer("late", mountsSecret)
	ended := f.request(u, false)
	f.patch(u, "spec: {rollout: {reloadDelay: 1s}}")
	f.await(u, "done with the reloader", func() bool { return field(u, "status.podsLeft") == "4" })
	f.health(u, "Progressing", "Moving")
	f.deleteAll(waitedFor...)
	f.wantField(f.phase(u, "Retiring", first["username"]+" still has connections"), "status.revision", "2")
	f.wantLogins(true, first, second)

	// The second request starts only now, and finds the late pod stale.
	f.must(held.Close(t.Context()))
	f.wantField(f.phase(u, "Moving", "pod late"), "status.revision", "3")
	f.delete(late)
	ended()
	f.wantLogins(false, first, second)
	f.get(reloader)
}

func TestCredentialForced(t *testing.T) {
	f := parallel(t, setting{limited: true})
	f.shop()
	u := f.credential()
	first := f.secret("app-db")
	pod, held := f.consumer("bare", mountsSecret), []*pgx.Conn{f.session(first)}
	f.request(u, false)
	f.phase(u, "Moving", "pod bare")
	second := f.secret("app-db")
	held = append(held, f.session(second))

	// A plain request after a forced one does not take its force away.
	f.request(f.failing(f.annotate(u, "crossplane.io/paused", "true"), "ReconcilePaused"), true)
	ended := f.request(u, false)
	f.annotate(u, "crossplane.io/paused", "false")
	ended()
	f.wantLogins(false, first, second)
	f.wantLogins(true, f.secret("app-db"))
	for _, conn := range held {
		if conn.Ping(t.Context()) == nil {
			t.Errorf("%s is still connected", conn.Config().User)
		}
	}
	f.get(pod)
}

func TestCredentialPublishesOnlyWhatWorks(t *testing.T) {
	f := parallel(t, setting{limited: true})
	f.sql("CREATE ROLE shop", "CREATE DATABASE shop")
	f.setSecret("app-db", map[string]string{"theirs": "kept"})
	u := f.failing(f.newCredential(), "SecretNotOwned", "app-db")
	if got := f.secret("app-db"); !maps.Equal(got, map[string]string{"theirs": "kept"}) {
		t.Errorf("the Secret has %v", got)
	}
	f.deleteSecret("app-db")
	f.failing(u, "PermissionDenied", `GRANT "shop" TO "admin" WITH ADMIN OPTION`)
	f.catalog("postgres", "SELECT count(*) FROM pg_roles WHERE rolname LIKE '%app%'", "0")
	f.sql("GRANT shop TO admin WITH ADMIN OPTION")
	first := f.secret(field(f.ready(f.reconcile(u)), "spec.secretName"))

	f.ready(f.manifest("Role", "app-b"))
	f.sql("ALTER ROLE "+f.ns+"_app_b IN DATABASE shop SET role = none", "REVOKE "+f.ns+"_app_a FROM admin CASCADE")
	ended := f.request(u, false)
	grant := `GRANT "` + f.ns + `_app_a" TO "admin" WITH ADMIN OPTION`
	if f.failing(u, "PermissionDenied", grant); f.findSecret("app-b-password") != nil {
		t.Error("a rotation has started that cannot end")
	}
	f.sql(grant)
	f.phase(f.failing(f.reconcile(u), "NotApplied", "acts as"), "Issuing")
	f.deleteSecret("app-db")
	f.await(u, "Ready with its Secret back", func() bool { return f.findSecret("app-db") != nil && stack.Ready(u) })
	f.sql("REVOKE CONNECT ON DATABASE shop FROM PUBLIC", "ALTER ROLE "+f.ns+"_app_b IN DATABASE shop RESET role")
	f.failing(f.reconcile(u), "PermissionDenied", "CONNECT")
	if !maps.Equal(f.secret("app-db"), first) {
		t.Error("a login that does not work was published")
	}
	f.sql("GRANT CONNECT ON DATABASE shop TO shop")
	f.reconcile(u)
	ended()

	second := f.secret("app-db")
	f.sql("CREATE DATABASE closed", "REVOKE ALL ON DATABASE closed FROM PUBLIC")
	for database, reason := range map[string]string{"typo": "DependencyNotFound", "closed": "PermissionDenied"} {
		f.condition(f.failing(f.patch(u, "spec: {database: "+database+"}"), reason, database), "Ready", "Unavailable")
		if f.reconcile(u); !maps.Equal(f.secret("app-db"), second) {
			t.Errorf("database %s was published", database)
		}
	}
}

func TestCredentialHonoursPolicyAndPause(t *testing.T) {
	f := parallel(t, setting{})
	f.shop()
	u := f.health(f.newCredential(withPolicy("skip")), "Missing")
	f.phase(f.ready(f.annotate(u, policyKey, "manage")), "Idle")
	role := f.ready(f.manifest("Role", "app-b"))
	first, unwritten := f.secret("app-db"), f.unwritten()

	ended := f.request(f.annotate(u, policyKey, "skip"), false)
	f.phase(u, "Idle", "policy is skip")
	f.condition(role, "Drifted", "InSync")
	f.health(f.patch(u, `metadata: {annotations: {crossplane.io/paused: "true", `+policyKey+`: manage}}`), "Suspended")
	f.failing(role, "ReconcilePaused")
	if unwritten(); !maps.Equal(f.secret("app-db"), first) {
		t.Error("the Secret has changed")
	}
	f.patch(u, "metadata: {annotations: {crossplane.io/paused: null}}")
	ended()

	f.delete(f.annotate(u, policyKey, "detach-on-delete"))
	f.wantField(f.get(role), "metadata.name", "app-b")
	if f.wantLogins(true, f.secret("app-db")); role.GetAnnotations()[policyKey] != "detach-on-delete" {
		t.Errorf("the Role would be dropped: %v", role.GetAnnotations())
	}

	// A namesake that does not adopt the logins leaves their Secret alone.
	f.deleteAll(role, f.manifest("Role", "app-a"))
	f.delete(f.failing(f.newCredential(), "AlreadyExists"))
	f.wantLogins(true, f.secret("app-db"))
}

func TestACredentialThatCannotRestoreItsSecretIsNotReady(t *testing.T) {
	f := parallel(t, setting{})
	f.shop()
	u := f.reconcile(f.annotate(f.credential(), policyKey, "skip"))
	f.deleteSecret("app-db")
	if f.failing(u, "NotFound"); stack.Ready(u) {
		t.Error(describe(u))
	}
	f.ready(f.annotate(u, policyKey, "manage"))
	f.wantLogins(true, f.secret("app-db"))
}

func TestCredentialSurvivesLosses(t *testing.T) {
	f := parallel(t, setting{})
	f.shop()
	u := f.credential()
	first, pod := f.secret("app-db"), f.consumer("bare", mountsSecret)
	f.request(u, false)
	f.phase(u, "Moving", "pod bare")
	second := f.secret("app-db")

	u = f.phase(f.restore(u), "Moving", "pod bare")
	for _, name := range []string{"app-db", "app-b-password"} {
		f.deleteSecret(name)
		f.eventually(func() string {
			if s := f.findSecret(name); s == nil || string(s.Data["password"]) != second["password"] {
				return name + " is not back"
			}
			return ""
		})
	}
	f.deleteSecret("app-a-password")
	f.ready(f.reconcile(f.manifest("Role", "app-a")))
	f.phase(f.reconcile(u), "Moving", "pod bare")
	f.wantLogins(true, first, second)
	f.delete(pod)
	f.wantField(f.phase(u, "Idle"), "status.revision", "2")
	f.ready(f.get(f.manifest("Role", "app-a")))
	f.wantLogins(false, first)

	// With both copies gone, the login in use keeps its password until its pods have moved.
	pod = f.consumer("bare", mountsSecret)
	f.failing(f.annotate(u, "crossplane.io/paused", "true"), "ReconcilePaused")
	f.deleteSecret("app-b-password")
	f.deleteSecret("app-db")
	// This shows that the provider has seen both go.
	f.failing(f.create("Role", "witness", "passwordSecretRef: {name: app-db, key: password}"), "SecretNotFound")
	f.phase(f.annotate(u, "crossplane.io/paused", "false"), "Moving", "pod bare")
	f.wantLogins(true, second, f.secret("app-db"))
	f.delete(pod)
	if owner := metav1.GetControllerOf(f.get(f.manifest("Role", "app-a"))); owner.UID != u.GetUID() {
		t.Error("the restored Credential does not own its Role")
	}
}

func TestCredentialIsConfined(t *testing.T) {
	f := parallel(t, setting{})
	f.newClusterConfig("")
	me, neighbour := f.tenant(), f.tenant()
	neighbour.shop()
	neighbour.rotate(neighbour.credential())
	me.createNamed("mine", "Role $", "Database $ owner: $")
	unchanged := f.unchanged()
	u := me.newCredential()
	for _, role := range []string{"shop", "postgres", "pg_read_all_data"} {
		me.failing(me.patch(u, "spec: {database: mine, role: "+role+"}"), "Forbidden", "spec.role", role)
	}
	for _, database := range []string{"shop", "postgres", "template1"} {
		me.failing(me.patch(u, "spec: {role: mine, database: "+database+"}"), "Forbidden", "spec.database", database)
	}
	unchanged()
	me.failing(me.patch(u, "spec: {database: mine, settings: {log_statement: none}}"), "Forbidden", "allowedSettings")
	me.ready(me.patch(u, "spec: {settings: {log_statement: null, work_mem: 5MB}}"))
	if out, _ := f.psql(me.secret("app-db")["uri"], "SHOW work_mem"); out != "5MB" {
		t.Errorf("work_mem is %s", out)
	}
}
