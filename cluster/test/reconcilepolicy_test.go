package test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

const policyKey = "postgresql.crossplane.io/reconcile-policy"

func withPolicy(value string) string {
	return fmt.Sprintf("metadata: {annotations: {%s: %q}}", policyKey, value)
}

func (f *fixture) namespace() object {
	u := &unstructured.Unstructured{}
	u.SetAPIVersion("v1")
	u.SetKind("Namespace")
	u.SetName(f.ns)
	return u
}

// underPolicy creates, repairs and deletes with own as each resource's annotation.
func underPolicy(f *fixture, name, own, want string) {
	f.Helper()
	fresh := f.create("Role", name+"-new", "", withPolicy(own))
	old := f.annotate(f.apply("Role", name, "connectionLimit: 1", withPolicy("manage")), policyKey, own)
	spec := field(f.reconcile(old), "spec")
	f.sql(`ALTER ROLE "` + name + `" CONNECTION LIMIT 2`)
	f.reconcile(old)

	created, repaired, deleted := "-1", "1", ""
	switch want {
	case "skip":
		created, repaired, deleted = "", "2", "2"
		f.failing(fresh, "NotFound")
		f.condition(f.ready(old), "Drifted", "FieldsDiffer", "connectionLimit")
	case "detach-on-delete":
		deleted = "1"
		fallthrough
	default:
		f.ready(fresh)
		f.ready(old)
	}
	f.catalog("postgres", limitOf, created, name+"-new")
	f.catalog("postgres", limitOf, repaired, name)
	f.wantField(old, "spec", spec)
	f.delete(old)
	f.catalog("postgres", limitOf, deleted, name)
	f.must(vanish(f.Context(), fresh))
}

func TestEachPolicyAtEachLevel(t *testing.T) {
	policies := []string{"manage", "skip", "detach-on-delete"}
	namespaced, cluster := newFixture(t, setting{}), newFixture(t, setting{clusterScope: true})
	for i, byDefault := range policies {
		// Each level differs from the ones that it must win over.
		byNamespace, byObject := policies[(i+1)%3], policies[(i+2)%3]
		t.Run("Default="+byDefault, func(t *testing.T) {
			restartProvider(t, "--default-reconcile-policy="+byDefault)
			n, c := namespaced.in(t), cluster.in(t)
			n.annotate(n.namespace(), policyKey, "")
			underPolicy(n, "default-"+byDefault, "", byDefault)
			underPolicy(c, "default-"+byDefault, "", byDefault)

			n.annotate(n.namespace(), policyKey, byNamespace)
			underPolicy(n, "namespace-"+byNamespace, "", byNamespace)
			underPolicy(n, "object-"+byObject, byObject, byObject)
			underPolicy(c, "object-"+byObject, byObject, byObject)
		})
	}
}

func TestPolicyOnlyNarrows(t *testing.T) {
	f := parallel(t, setting{})
	f.failing(f.create("Role", "r", "", withPolicy("manage"), "spec: {managementPolicies: [Observe]}"), "NotFound")
	f.catalog("postgres", limitOf, "", "r")
}

func TestSkipIsADryRun(t *testing.T) {
	f := parallel(t, setting{})
	f.setSecret("pw", map[string]string{"pw": "first secret"})
	u := f.apply("Role", "r", withPassword, withSecret)
	f.condition(f.annotate(u, policyKey, "skip"), "Drifted", "InSync")

	check := f.unwritten()
	f.setSecret("pw", map[string]string{"pw": "second secret"})
	f.condition(f.edit(u, "createRole: true"), "Drifted", "FieldsDiffer", "createRole, passwordSecretRef")
	f.nowhere("second secret", u)
	if check(); f.secret("conn")["password"] != "first secret" {
		t.Error("the Secret has a password that was not applied")
	}

	f.annotate(u, policyKey, "")
	f.awaitLogin("r", "second secret")
	f.await(u, "rid of Drifted", func() bool { return stack.Condition(u, "Drifted").Type == "" })
}

func TestSkipNamesWhatTheObjectDoesNotShow(t *testing.T) {
	f := parallel(t, setting{})
	f.sql("CREATE TABLE a ()", "CREATE TABLE b ()")
	login := f.apply("Role", "r", "login: true", withSecret)
	grant := f.apply("Grant", "g", "role: r, database: postgres, schema: public, objectType: table, objects: [a, b], privileges: [SELECT]")
	for _, u := range []object{login, grant} {
		f.condition(f.annotate(u, policyKey, "skip"), "Drifted", "InSync")
	}

	check := f.unwritten()
	f.condition(f.edit(grant, "objects: [a]"), "Drifted", "FieldsDiffer", "in: objects")
	f.deleteSecret("conn")
	f.condition(login, "Drifted", "FieldsDiffer", "in: passwordSecretRef")
	check()
}

func TestInvalidPolicyPermitsNothing(t *testing.T) {
	f := parallel(t, setting{})
	words := []string{`"Skip"`, "manage, skip or detach-on-delete"}
	own, inherited := f.apply("Role", "own", ""), f.apply("Role", "inherited", "")
	check := f.unwritten()
	f.failing(f.annotate(own, policyKey, "Skip"), "InvalidPolicy", words...)
	f.annotate(f.namespace(), policyKey, "Skip")
	f.failing(inherited, "InvalidPolicy", "Namespace "+f.ns)
	fresh := f.failing(f.create("Role", "fresh", ""), "InvalidPolicy", words...)
	for _, u := range []object{own, inherited} {
		f.failing(f.startDelete(f.get(f.edit(u, "login: true"))), "InvalidPolicy", words...)
	}
	check()

	f.annotate(f.namespace(), policyKey, "manage")
	f.gone(inherited)
	f.ready(fresh)
	f.gone(f.annotate(own, policyKey, "detach-on-delete"))
	f.catalog("postgres", "SELECT rolname FROM pg_roles WHERE oid > 16383 ORDER BY 1", "fresh;own")
}

func TestASecretGoesThoughThePolicyBreaksAfterTheDrop(t *testing.T) {
	f := parallel(t, setting{})
	u := f.annotate(f.apply("Role", "r", "login: true", withSecret), "crossplane.io/paused", "true")
	f.condition(u, "Synced", "ReconcilePaused")
	name := field(u, "spec.writeConnectionSecretToRef.name")
	// This is how a deletion stands just before it lets go.
	f.sql("DROP ROLE r")
	claim := connector.ClaimOf(u, kindOf("Role"))
	claim.Objects = nil
	f.annotate(u, connector.AnnotationClaim, string(kind.Encode(claim)))
	f.startDelete(f.annotate(u, policyKey, "broken"))
	f.gone(f.annotate(u, "crossplane.io/paused", "false"))
	if f.findSecret(name) != nil {
		t.Error("the Secret is left")
	}
}

func TestDetachingFreesAStuckDeletion(t *testing.T) {
	f := parallel(t, setting{})
	db, role := f.apply("Database", "db", ""), f.apply("Role", "r", "")
	release := f.hold("COMMENT ON DATABASE db IS 'locked'")
	f.startDelete(db)
	f.awaitLockWaiters(1)
	f.gone(f.annotate(db, policyKey, "detach-on-delete"))
	f.awaitLockWaiters(0)
	release()
	f.catalog("db", "SELECT current_database()", "db")

	f.pg.Stop()
	f.failing(f.startDelete(role), "ServerUnreachable", policyKey+": detach-on-delete")
	f.annotate(f.namespace(), policyKey, "skip")
	f.gone(role)
}

func TestDeletingANamespaceHonoursItsPolicy(t *testing.T) {
	detached := newFixture(t, setting{})
	managed := detached.neighbour(false, nil)
	manager, err := local.StartControllerManager("namespace", "garbagecollector")
	detached.must(err)
	defer manager.Stop()

	detached.annotate(detached.namespace(), policyKey, "detach-on-delete")
	detached.apply("Role", "kept", "login: true", withSecret)
	detached.apply("Database", "kept", "owner: kept")
	password, stuck := detached.secret("conn")["password"], managed.apply("Database", "stuck", "")
	check := detached.unwritten()

	// The controller takes a namespace's kinds in any order. This is the worst one.
	for _, f := range []*fixture{detached, managed} {
		f.deleteSecret("admin")
		f.startDelete(f.namespace())
	}
	detached.gone(detached.namespace())
	managed.failing(stuck, "SecretNotFound", "/admin", policyKey+": detach-on-delete")
	managed.gone(managed.annotate(managed.namespace(), policyKey, "detach-on-delete"))
	if check(); !detached.canLogIn("kept", password, "kept") || !detached.canLogIn("kept", password, "stuck") {
		t.Error("something was dropped or changed")
	}
}

// crossplaneRights are what Crossplane grants a provider: no Namespaces, and no delete on its own kinds.
const crossplaneRights = `
{apiVersion: v1, kind: Namespace, metadata: {name: crossplane-system}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: provider-postgresql, namespace: crossplane-system}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: provider}
rules:
  - {apiGroups: [postgresql.crossplane.io, postgresql.m.crossplane.io], resources: ["*"], verbs: [get, list, watch, create, update, patch]}
  - {apiGroups: [""], resources: [secrets, events], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: provider}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: provider}
subjects: [{kind: ServiceAccount, name: provider-postgresql, namespace: crossplane-system}]
`

// useAPI makes later starts of the provider use this configuration, until the test ends.
func (f *fixture) useAPI(config *rest.Config) {
	path := filepath.Join(f.TempDir(), "kubeconfig")
	f.must(stack.WriteKubeconfig(path, config))
	kubeconfig = path
	f.Cleanup(func() {
		kubeconfig = ""
		restartProvider(f.T)
	})
}

func (f *fixture) useCrossplaneRights() {
	objects, err := stack.Decode(strings.NewReader(crossplaneRights))
	f.must(err)
	for _, u := range objects {
		f.must(client.IgnoreAlreadyExists(local.Client.Create(f.Context(), u)))
	}
	account, request := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "crossplane-system", Name: "provider-postgresql"}}, &authenticationv1.TokenRequest{}
	f.must(local.Client.SubResource("token").Create(f.Context(), account, request))
	config := rest.CopyConfig(local.Config)
	config.BearerToken = request.Status.Token
	f.useAPI(config)
}

func TestUnreadableNamespaces(t *testing.T) {
	provider.Stop() // It must not see the config with its own, full rights.
	f := newFixture(t, setting{})
	f.useCrossplaneRights()
	install := f.read("cluster/install.yaml")
	if !strings.Contains(field(find(install, "DeploymentRuntimeConfig", "provider-postgresql"), "spec"), "--require-namespace-policy") {
		t.Fatal("the install manifest does not set the flag")
	}
	role, binding := find(install, "ClusterRole", "provider-postgresql:namespaces"), find(install, "ClusterRoleBinding", "provider-postgresql:namespaces")
	f.annotate(f.namespace(), policyKey, "detach-on-delete")
	level := func(reason string) {
		f.condition(f.annotate(f.defaultConfig(), "check", reason), "NamespacePolicy", reason)
	}
	blocked := func(name string) {
		f.failing(f.create("Role", name, ""), "NamespaceUnreadable", f.ns)
		f.apply("Role", name+"-own", "", withPolicy("manage"))
		f.catalog("postgres", limitOf, "", name)
		level("NamespaceUnreadable")
	}

	// A bare install that never had the right works without this level.
	restartProvider(t)
	level("Off")
	f.delete(f.apply("Role", "bare", ""))
	f.catalog("postgres", limitOf, "", "bare")
	f.delete(f.apply("Role", "own", "", withPolicy("detach-on-delete")))
	f.catalog("postgres", limitOf, "-1", "own")
	kept := f.apply("Role", "kept", "")

	restartProvider(t, "--require-namespace-policy")
	blocked("required")

	restartProvider(t)
	for _, u := range []object{role, binding} {
		f.must(local.Client.Create(t.Context(), u))
		t.Cleanup(func() { f.must(client.IgnoreNotFound(local.Client.Delete(context.Background(), u))) })
	}
	f.apply("Role", "granted", "")
	level("Enabled")

	// A right that was lost stays lost across a restart.
	provider.Stop()
	f.delete(binding)
	restartProvider(t)
	blocked("lost")
	f.failing(f.startDelete(kept), "NamespaceUnreadable")
	f.catalog("postgres", limitOf, "-1", "kept")
}
