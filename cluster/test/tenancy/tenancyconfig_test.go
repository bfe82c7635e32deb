package tenancy

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestTheConfigLiftsEachLimit(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	config, me := f.NewClusterConfig(""), f.Tenant()
	me.CreateNamed("mine", "Role $", "Database $ owner: $")
	lift := func(u harness.Object, setting, value string, words ...string) {
		t.Helper()
		me.Failing(u, "Forbidden", append(words, "spec.tenancy."+setting, f.NS)...)
		f.Patch(config, "spec: {tenancy: {"+setting+": "+value+"}}")
	}

	me.Delete(me.Failing(me.Create("Schema", "homeless", ""), "Forbidden", `database: database "postgres"`, "set the field to a database of its own"))

	me.SetSecret("publisher", map[string]string{"it": "host=127.0.0.1 port=1"})
	for _, kind := range []string{"Function", "Subscription", "ForeignServer", "UserMapping", "SecurityLabel", "ReplicationSlot", "PhysicalReplicationSlot", "RowSecurity"} {
		me.Delete(me.Failing(me.Create(kind, "it", allowedSpecs[kind]), "Forbidden", "kind:", "add "+kind+" to spec.tenancy.allowedKinds"))
	}
	function := me.Create("Function", "it", allowedSpecs["Function"]+", securityDefiner: true")
	lift(function, "allowedKinds", "[Function]")
	me.Ready(function)
	me.Failing(me.Create("Grant", "wrapper", "role: mine, database: mine, objectType: foreign_data_wrapper, objects: [any], privileges: [USAGE]"),
		"Forbidden", "objectType", "add ForeignServer")

	u := me.Create("Role", "audited", "settings: {PGAudit.log: all}")
	lift(u, "allowedSettings", "[pgaudit.LOG]", "settings", "pgaudit.log")
	me.Ready(u)

	// earthdistance needs cube, which is trusted.
	u = me.Create("Extension", "earthdistance", "database: mine, createCascade: true")
	lift(u, "allowedExtensions", "[earthdistance, dblink]", "name", "earthdistance")
	me.Ready(u)
	f.Catalog("mine", "SELECT extname, extnamespace::regnamespace FROM pg_extension WHERE oid > 16383 ORDER BY 1", "cube|public;earthdistance|public")

	// What lies in its database but runs with the admin's rights is not its to grant.
	me.Apply("Extension", "dblink", "database: mine")
	const execute = "role: mine, database: mine, schema: public, objectType: function, privileges: [EXECUTE], "
	me.Delete(me.Failing(me.Create("Grant", "g", execute+`objects: ["dblink_connect_u(text)"]`), "Forbidden", "objects", "dblink_connect_u"))
	me.Delete(me.Failing(me.Create("Grant", "g", execute+"objects: [it]"), "Forbidden", "objects", `role "postgres"`))
	f.SQLIn("mine", "CREATE TABLE private ()", "ALTER EXTENSION dblink ADD TABLE private")
	me.Delete(me.Failing(me.Create("Grant", "g", execute+"objectType: table, privileges: [SELECT]"), "Forbidden", "objects", "SELECT on table public.private"))
	me.Apply("Grant", "g", execute+"objects: [earth]")
	f.Catalog("mine", "SELECT has_function_privilege('mine', 'dblink_connect_u(text)', 'EXECUTE')", "f")

	// A denial holds a deletion up, as long as the object may still be there.
	brief := me.CreateNamed("brief", "Database $", "Extension $ name: dblink, database: $", "Function $ database: $, language: sql, body: SELECT")
	f.Patch(config, "spec: {tenancy: {allowedKinds: null, allowedExtensions: null}}")
	for _, u := range brief[1:] {
		me.Failing(u, "Forbidden")
	}
	me.DeleteAll(brief...)
	me.Failing(me.StartDelete(me.Failing(function, "Forbidden")), "Forbidden", "detach-on-delete")
	f.Catalog("mine", "SELECT count(*) FROM pg_proc WHERE proname = 'it'", "1")

	u = me.Create("Role", "root", "superuser: true")
	lift(u, "trustedNamespaces", "{names: ["+me.NS+"]}", "superuser")
	me.Ready(u)
	me.Gone(function)
	open := me.Apply("Database", "open", "")
	f.Catalog("postgres", "SELECT has_database_privilege('pg_monitor', 'open', 'CONNECT')", "t")

	// It keeps what it made while it was trusted.
	f.Patch(config, "spec: {tenancy: {trustedNamespaces: null}}")
	me.Failing(u, "Forbidden", "superuser")
	me.DeleteAll(u, me.Ready(me.Edit(open, "connectionLimit: 3")))
	f.Catalog("postgres", "SELECT datname FROM pg_database WHERE datname = 'open' UNION SELECT rolname FROM pg_roles WHERE rolname = 'root'", "")
}

func TestTheConfigSaysWhoMayUseIt(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	config := f.NewClusterConfig("spec: {tenancy: {allowedNamespaces: {selector: {matchLabels: {db: shared}}}, trustedNamespaces: {selector: {matchLabels: {team: dba}}}}}")
	me := f.Tenant()
	u := me.Failing(me.Create("Role", "r", "createRole: true"), "Forbidden", "spec.providerConfigRef", "spec.tenancy.allowedNamespaces")
	me.Failing(me.Edit(me.Patch(u, "metadata: {labels: {team: dba}}"), "login: false"), "Forbidden", "spec.tenancy.allowedNamespaces")
	me.Patch(me.Namespace(), "metadata: {labels: {db: shared}}")
	me.Failing(u, "Forbidden", "createRole", "spec.tenancy.trustedNamespaces")
	f.Catalog("postgres", harness.LimitOf, "", "r")
	me.Patch(me.Namespace(), "metadata: {labels: {team: dba}}")
	me.Ready(u)

	for _, setting := range []string{"trustedNamespaces", "allowedNamespaces"} {
		f.Patch(config, "spec: {tenancy: {"+setting+": {selector: {matchExpressions: [{key: a, operator: Near}]}}}}")
		me.Failing(u, "Forbidden", "cannot evaluate spec.tenancy."+setting)
		f.Condition(config, "Ready", "InvalidProviderConfig", setting, "Near")
	}
	f.Patch(config, "spec: {tenancy: {allowedNamespaces: {selector: null}}}")
	me.Failing(me.StartDelete(u), "Forbidden", "may not use this config")
	me.Gone(me.Annotate(u, harness.PolicyKey, "detach-on-delete"))
	f.Catalog("postgres", harness.LimitOf, "-1", "r")
}

func TestAConfigWithOnlyCrossplanesRights(t *testing.T) {
	harness.StopProvider(t)
	f := harness.NewFixture(t, harness.Setting{})
	f.UseCrossplaneRights()
	harness.RestartProvider(t)

	// Without the right to read Namespaces, a selector denies.
	config, me := f.NewClusterConfig("spec: {tenancy: {allowedNamespaces: {selector: {}}}}"), f.Tenant()
	u := me.Failing(me.Create("Role", "r", "", harness.WithPolicy("manage")), "Forbidden", "cannot evaluate spec.tenancy.allowedNamespaces.selector")
	f.Catalog("postgres", harness.LimitOf, "", "r")
	f.Patch(config, "spec: {tenancy: {allowedNamespaces: {names: ["+me.NS+"]}}}")
	me.Ready(u)

	// A restored usage has no owner, and the provider may not delete it.
	usage := me.Get(me.Manifest("ProviderConfigUsage", string(u.GetUID())))
	orphan := usage.DeepCopy()
	orphan.SetName("restored")
	orphan.SetOwnerReferences(nil)
	orphan.SetResourceVersion("")
	me.Must(me.TryCreate(orphan))
	me.Await(orphan, "released", func() bool { return len(orphan.GetFinalizers()) == 0 })
	f.Await(f.StartDelete(config), "held by its one user", func() bool {
		return stack.Condition(config, "Terminating").Reason == "InUse" && harness.Field(config, "status.users") == "1"
	})
	me.Delete(u)
	me.Delete(usage) // No garbage collector runs here.
	f.Gone(config)
}

func TestReferencesStayInTheNamespace(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	config, me := f.NewClusterConfig(""), f.Tenant()
	f.Apply("Role", "theirs", "", "metadata: {labels: {a: b}}")
	denied := []harness.Object{
		me.Create("Database", "by-name", "ownerRef: {name: theirs, namespace: "+f.NS+"}"),
		me.Create("Database", "by-label", "ownerSelector: {matchLabels: {a: b}, namespace: "+f.NS+"}"),
	}
	for _, u := range denied {
		me.WantField(me.Failing(u, "Forbidden", "spec.forProvider.owner:", f.NS, "trustedNamespaces"), "spec.forProvider.owner", "")
	}
	me.Apply("Role", "mine", "")
	me.Apply("Database", "mine", "ownerRef: {name: mine, namespace: "+me.NS+"}")
	me.Failing(me.Create("Role", "observer", "name: theirs", "spec: {managementPolicies: [Observe]}"), "Forbidden", "name")
	me.Failing(me.Create("Role", "initial", "", "spec: {initProvider: {superuser: true}}"), "Forbidden", "superuser")

	f.Patch(config, "spec: {tenancy: {trustedNamespaces: {selector: {}}}}")
	for _, u := range denied {
		me.WantField(me.Ready(u), "status.atProvider.owner", "theirs")
	}
}
