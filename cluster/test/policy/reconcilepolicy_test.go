package policy

import (
	"context"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// underPolicy creates, repairs and deletes with own as each resource's annotation.
func underPolicy(f *harness.Fixture, name, own, want string) {
	f.Helper()
	fresh := f.Create("Role", name+"-new", "", harness.WithPolicy(own))
	old := f.Annotate(f.Apply("Role", name, "connectionLimit: 1", harness.WithPolicy("manage")), harness.PolicyKey, own)
	spec := harness.Field(f.Reconcile(old), "spec")
	f.SQL(`ALTER ROLE "` + name + `" CONNECTION LIMIT 2`)
	f.Reconcile(old)

	created, repaired, deleted := "-1", "1", ""
	switch want {
	case "skip":
		created, repaired, deleted = "", "2", "2"
		f.Failing(fresh, "NotFound")
		f.Condition(f.Ready(old), "Drifted", "FieldsDiffer", "connectionLimit")
	case "detach-on-delete":
		deleted = "1"
		fallthrough
	default:
		f.Ready(fresh)
		f.Ready(old)
	}
	f.Catalog("postgres", harness.LimitOf, created, name+"-new")
	f.Catalog("postgres", harness.LimitOf, repaired, name)
	f.WantField(old, "spec", spec)
	f.Delete(old)
	f.Catalog("postgres", harness.LimitOf, deleted, name)
	f.Must(harness.Vanish(f.Context(), fresh))
}

func TestEachPolicyAtEachLevel(t *testing.T) {
	policies := []string{"manage", "skip", "detach-on-delete"}
	namespaced, cluster := harness.Alone(t, harness.Setting{}), harness.NewFixture(t, harness.Setting{ClusterScope: true})
	for i, byDefault := range policies {
		// Each level differs from the ones that it must win over.
		byNamespace, byObject := policies[(i+1)%3], policies[(i+2)%3]
		t.Run("Default="+byDefault, func(t *testing.T) {
			harness.RestartProvider(t, "--default-reconcile-policy="+byDefault)
			n, c := namespaced.In(t), cluster.In(t)
			n.Annotate(n.Namespace(), harness.PolicyKey, "")
			underPolicy(n, "default-"+byDefault, "", byDefault)
			underPolicy(c, "default-"+byDefault, "", byDefault)

			n.Annotate(n.Namespace(), harness.PolicyKey, byNamespace)
			underPolicy(n, "namespace-"+byNamespace, "", byNamespace)
			underPolicy(n, "object-"+byObject, byObject, byObject)
			underPolicy(c, "object-"+byObject, byObject, byObject)
		})
	}
}

func TestPolicyOnlyNarrows(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.Failing(f.Create("Role", "r", "", harness.WithPolicy("manage"), "spec: {managementPolicies: [Observe]}"), "NotFound")
	f.Catalog("postgres", harness.LimitOf, "", "r")
}

func TestSkipIsADryRun(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SetSecret("pw", map[string]string{"pw": "first secret"})
	u := f.Apply("Role", "r", harness.WithPassword, harness.WithSecret)
	f.Condition(f.Annotate(u, harness.PolicyKey, "skip"), "Drifted", "InSync")

	check := f.Unwritten()
	f.SetSecret("pw", map[string]string{"pw": "second secret"})
	f.Condition(f.Edit(u, "createRole: true"), "Drifted", "FieldsDiffer", "createRole, passwordSecretRef")
	f.Nowhere("second secret", u)
	if check(); f.Secret("conn")["password"] != "first secret" {
		t.Error("the Secret has a password that was not applied")
	}

	f.Annotate(u, harness.PolicyKey, "")
	f.AwaitLogin("r", "second secret")
	f.Await(u, "rid of Drifted", func() bool { return stack.Condition(u, "Drifted").Type == "" })
}

func TestSkipNamesWhatTheObjectDoesNotShow(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE TABLE a ()", "CREATE TABLE b ()")
	login := f.Apply("Role", "r", "login: true", harness.WithSecret)
	grant := f.Apply("Grant", "g", "role: r, database: postgres, schema: public, objectType: table, objects: [a, b], privileges: [SELECT]")
	for _, u := range []harness.Object{login, grant} {
		f.Condition(f.Annotate(u, harness.PolicyKey, "skip"), "Drifted", "InSync")
	}

	check := f.Unwritten()
	f.Condition(f.Edit(grant, "objects: [a]"), "Drifted", "FieldsDiffer", "in: objects")
	f.DeleteSecret("conn")
	f.Condition(login, "Drifted", "FieldsDiffer", "in: passwordSecretRef")
	check()
}

func TestInvalidPolicyPermitsNothing(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	words := []string{`"Skip"`, "keep-data, manage, skip or detach-on-delete"}
	own, inherited := f.Apply("Role", "own", ""), f.Apply("Role", "inherited", "")
	check := f.Unwritten()
	f.Failing(f.Annotate(own, harness.PolicyKey, "Skip"), "InvalidPolicy", words...)
	f.Annotate(f.Namespace(), harness.PolicyKey, "Skip")
	f.Failing(inherited, "InvalidPolicy", "Namespace "+f.NS)
	fresh := f.Failing(f.Create("Role", "fresh", ""), "InvalidPolicy", words...)
	for _, u := range []harness.Object{own, inherited} {
		f.Failing(f.StartDelete(f.Get(f.Edit(u, "login: true"))), "InvalidPolicy", words...)
	}
	check()

	f.Annotate(f.Namespace(), harness.PolicyKey, "manage")
	f.Gone(inherited)
	f.Ready(fresh)
	f.Gone(f.Annotate(own, harness.PolicyKey, "detach-on-delete"))
	f.Catalog("postgres", "SELECT rolname FROM pg_roles WHERE oid > 16383 ORDER BY 1", "fresh;own")
}

func TestASecretGoesThoughThePolicyBreaksAfterTheDrop(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	u := f.Annotate(f.Apply("Role", "r", "login: true", harness.WithSecret), "crossplane.io/paused", "true")
	f.Condition(u, "Synced", "ReconcilePaused")
	name := harness.Field(u, "spec.writeConnectionSecretToRef.name")
	// This is how a deletion stands just before it lets go.
	f.SQL("DROP ROLE r")
	claim := connector.ClaimOf(u, harness.KindOf("Role"))
	claim.Objects = nil
	f.Annotate(u, connector.AnnotationClaim, string(kind.Encode(claim)))
	f.StartDelete(f.Annotate(u, harness.PolicyKey, "broken"))
	f.Gone(f.Annotate(u, "crossplane.io/paused", "false"))
	if f.FindSecret(name) != nil {
		t.Error("the Secret is left")
	}
}

func TestDetachingFreesAStuckDeletion(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	db, role := f.Apply("Database", "db", ""), f.Apply("Role", "r", "")
	release := f.Hold("COMMENT ON DATABASE db IS 'locked'")
	f.StartDelete(db)
	f.AwaitLockWaiters(1)
	f.Gone(f.Annotate(db, harness.PolicyKey, "detach-on-delete"))
	f.AwaitLockWaiters(0)
	release()
	f.Catalog("db", "SELECT current_database()", "db")

	f.PG.Stop()
	f.Failing(f.StartDelete(role), "ServerUnreachable", harness.PolicyKey+": detach-on-delete")
	f.Annotate(f.Namespace(), harness.PolicyKey, "skip")
	f.Gone(role)
}

func TestDeletingANamespaceHonoursItsPolicy(t *testing.T) {
	detached := harness.NewFixture(t, harness.Setting{})
	managed := detached.Neighbour(false, nil)
	manager, err := harness.Local.StartControllerManager("namespace", "garbagecollector")
	detached.Must(err)
	defer manager.Stop()

	detached.Annotate(detached.Namespace(), harness.PolicyKey, "detach-on-delete")
	detached.Apply("Role", "kept", "login: true", harness.WithSecret)
	detached.Apply("Database", "kept", "owner: kept")
	password, stuck := detached.Secret("conn")["password"], managed.Apply("Database", "stuck", "")
	check := detached.Unwritten()

	// The controller takes a namespace's kinds in any order. This is the worst one.
	for _, f := range []*harness.Fixture{detached, managed} {
		f.DeleteSecret("admin")
		f.StartDelete(f.Namespace())
	}
	detached.Gone(detached.Namespace())
	managed.Failing(stuck, "SecretNotFound", "/admin", harness.PolicyKey+": detach-on-delete")
	managed.Gone(managed.Annotate(managed.Namespace(), harness.PolicyKey, "detach-on-delete"))
	if check(); !detached.CanLogIn("kept", password, "kept") || !detached.CanLogIn("kept", password, "stuck") {
		t.Error("something was dropped or changed")
	}
}

func TestUnreadableNamespaces(t *testing.T) {
	harness.StopProvider(t) // It must not see the config with its own, full rights.
	f := harness.NewFixture(t, harness.Setting{})
	f.UseCrossplaneRights()
	install := f.Read("cluster/install.yaml")
	if !strings.Contains(harness.Field(harness.Find(install, "DeploymentRuntimeConfig", "provider-postgresql"), "spec"), "--require-namespace-policy") {
		t.Fatal("the install manifest does not set the flag")
	}
	role, binding := harness.Find(install, "ClusterRole", "provider-postgresql:namespaces"), harness.Find(install, "ClusterRoleBinding", "provider-postgresql:namespaces")
	f.Annotate(f.Namespace(), harness.PolicyKey, "detach-on-delete")
	level := func(reason string) {
		f.Condition(f.Annotate(f.DefaultConfig(), "check", reason), "NamespacePolicy", reason)
	}
	blocked := func(name string) {
		f.Failing(f.Create("Role", name, ""), "NamespaceUnreadable", f.NS)
		f.Apply("Role", name+"-own", "", harness.WithPolicy("manage"))
		f.Catalog("postgres", harness.LimitOf, "", name)
		level("NamespaceUnreadable")
	}

	// A bare install that never had the right works without this level.
	harness.RestartProvider(t)
	level("Off")
	f.Delete(f.Apply("Role", "bare", ""))
	f.Catalog("postgres", harness.LimitOf, "", "bare")
	f.Delete(f.Apply("Role", "own", "", harness.WithPolicy("detach-on-delete")))
	f.Catalog("postgres", harness.LimitOf, "-1", "own")
	kept := f.Apply("Role", "kept", "")

	harness.RestartProvider(t, "--require-namespace-policy")
	blocked("required")

	harness.RestartProvider(t)
	for _, u := range []harness.Object{role, binding} {
		f.Must(harness.Local.Client.Create(t.Context(), u))
		t.Cleanup(func() { f.Must(client.IgnoreNotFound(harness.Local.Client.Delete(context.Background(), u))) })
	}
	f.Apply("Role", "granted", "")
	level("Enabled")

	// A right that was lost stays lost across a restart.
	harness.StopProvider(t)
	f.Delete(binding)
	harness.RestartProvider(t)
	blocked("lost")
	f.Failing(f.StartDelete(kept), "NamespaceUnreadable")
	f.Catalog("postgres", harness.LimitOf, "-1", "kept")
}
