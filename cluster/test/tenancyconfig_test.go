package test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

func TestTheConfigLiftsEachLimit(t *testing.T) {
	f := parallel(t, setting{})
	config, me := f.newClusterConfig(""), f.tenant()
	me.createNamed("mine", "Role $", "Database $ owner: $")
	lift := func(u object, setting, value string, words ...string) {
		t.Helper()
		me.failing(u, "Forbidden", append(words, "spec.tenancy."+setting, f.ns)...)
		f.patch(config, "spec: {tenancy: {"+setting+": "+value+"}}")
	}

	me.delete(me.failing(me.create("Schema", "homeless", ""), "Forbidden", `database: database "postgres"`, "set the field to a database of its own"))

	me.setSecret("publisher", map[string]string{"it": "host=127.0.0.1 port=1"})
	for _, kind := range []string{"Function", "Subscription", "ForeignServer", "UserMapping", "SecurityLabel", "ReplicationSlot", "PhysicalReplicationSlot"} {
		me.delete(me.failing(me.create(kind, "it", allowedSpecs[kind]), "Forbidden", "kind:", "add "+kind+" to spec.tenancy.allowedKinds"))
	}
	function := me.create("Function", "it", allowedSpecs["Function"]+", securityDefiner: true")
	lift(function, "allowedKinds", "[Function]")
	me.ready(function)
	me.failing(me.create("Grant", "wrapper", "role: mine, database: mine, objectType: foreign_data_wrapper, objects: [any], privileges: [USAGE]"),
		"Forbidden", "objectType", "add ForeignServer")

	u := me.create("Role", "audited", "settings: {PGAudit.log: all}")
	lift(u, "allowedSettings", "[pgaudit.LOG]", "settings", "pgaudit.log")
	me.ready(u)

	// earthdistance needs cube, which is trusted.
	u = me.create("Extension", "earthdistance", "database: mine, createCascade: true")
	lift(u, "allowedExtensions", "[earthdistance, dblink]", "name", "earthdistance")
	me.ready(u)
	f.catalog("mine", "SELECT extname, extnamespace::regnamespace FROM pg_extension WHERE oid > 16383 ORDER BY 1", "cube|public;earthdistance|public")

	// What lies in its database but runs with the admin's rights is not its to grant.
	me.apply("Extension", "dblink", "database: mine")
	const execute = "role: mine, database: mine, schema: public, objectType: function, privileges: [EXECUTE], "
	me.delete(me.failing(me.create("Grant", "g", execute+`objects: ["dblink_connect_u(text)"]`), "Forbidden", "objects", "dblink_connect_u"))
	me.delete(me.failing(me.create("Grant", "g", execute+"objects: [it]"), "Forbidden", "objects", `role "postgres"`))
	f.sqlIn("mine", "CREATE TABLE private ()", "ALTER EXTENSION dblink ADD TABLE private")
	me.delete(me.failing(me.create("Grant", "g", execute+"objectType: table, privileges: [SELECT]"), "Forbidden", "objects", "SELECT on table public.private"))
	me.apply("Grant", "g", execute+"objects: [earth]")
	f.catalog("mine", "SELECT has_function_privilege('mine', 'dblink_connect_u(text)', 'EXECUTE')", "f")

	// A denial holds a deletion up, as long as the object may still be there.
	brief := me.createNamed("brief", "Database $", "Extension $ name: dblink, database: $", "Function $ database: $, language: sql, body: SELECT")
	f.patch(config, "spec: {tenancy: {allowedKinds: null, allowedExtensions: null}}")
	for _, u := range brief[1:] {
		me.failing(u, "Forbidden")
	}
	me.deleteAll(brief...)
	me.failing(me.startDelete(me.failing(function, "Forbidden")), "Forbidden", "detach-on-delete")
	f.catalog("mine", "SELECT count(*) FROM pg_proc WHERE proname = 'it'", "1")

	u = me.create("Role", "root", "superuser: true")
	lift(u, "trustedNamespaces", "{names: ["+me.ns+"]}", "superuser")
	me.ready(u)
	me.gone(function)
	open := me.apply("Database", "open", "")
	f.catalog("postgres", "SELECT has_database_privilege('pg_monitor', 'open', 'CONNECT')", "t")

	// It keeps what it made while it was trusted.
	f.patch(config, "spec: {tenancy: {trustedNamespaces: null}}")
	me.failing(u, "Forbidden", "superuser")
	me.deleteAll(u, me.ready(me.edit(open, "connectionLimit: 3")))
	f.catalog("postgres", "SELECT datname FROM pg_database WHERE datname = 'open' UNION SELECT rolname FROM pg_roles WHERE rolname = 'root'", "")
}

func TestTheConfigSaysWhoMayUseIt(t *testing.T) {
	f := parallel(t, setting{})
	config := f.newClusterConfig("spec: {tenancy: {allowedNamespaces: {selector: {matchLabels: {db: shared}}}, trustedNamespaces: {selector: {matchLabels: {team: dba}}}}}")
	me := f.tenant()
	u := me.failing(me.create("Role", "r", "createRole: true"), "Forbidden", "spec.providerConfigRef", "spec.tenancy.allowedNamespaces")
	me.failing(me.edit(me.patch(u, "metadata: {labels: {team: dba}}"), "login: false"), "Forbidden", "spec.tenancy.allowedNamespaces")
	me.patch(me.namespace(), "metadata: {labels: {db: shared}}")
	me.failing(u, "Forbidden", "createRole", "spec.tenancy.trustedNamespaces")
	f.catalog("postgres", limitOf, "", "r")
	me.patch(me.namespace(), "metadata: {labels: {team: dba}}")
	me.ready(u)

	for _, setting := range []string{"trustedNamespaces", "allowedNamespaces"} {
		f.patch(config, "spec: {tenancy: {"+setting+": {selector: {matchExpressions: [{key: a, operator: Near}]}}}}")
		me.failing(u, "Forbidden", "cannot evaluate spec.tenancy."+setting)
		f.condition(config, "Ready", "InvalidProviderConfig", setting, "Near")
	}
	f.patch(config, "spec: {tenancy: {allowedNamespaces: {selector: null}}}")
	me.failing(me.startDelete(u), "Forbidden", "may not use this config")
	me.gone(me.annotate(u, policyKey, "detach-on-delete"))
	f.catalog("postgres", limitOf, "-1", "r")
}

func TestAConfigWithOnlyCrossplanesRights(t *testing.T) {
	provider.Stop()
	f := newFixture(t, setting{})
	f.useCrossplaneRights()
	restartProvider(t)

	// Without the right to read Namespaces, a selector denies.
	config, me := f.newClusterConfig("spec: {tenancy: {allowedNamespaces: {selector: {}}}}"), f.tenant()
	u := me.failing(me.create("Role", "r", "", withPolicy("manage")), "Forbidden", "cannot evaluate spec.tenancy.allowedNamespaces.selector")
	f.catalog("postgres", limitOf, "", "r")
	f.patch(config, "spec: {tenancy: {allowedNamespaces: {names: ["+me.ns+"]}}}")
	me.ready(u)

	// A restored usage has no owner, and the provider may not delete it.
	usage := me.get(me.manifest("ProviderConfigUsage", string(u.GetUID())))
	orphan := usage.DeepCopy()
	orphan.SetName("restored")
	orphan.SetOwnerReferences(nil)
	orphan.SetResourceVersion("")
	me.must(me.tryCreate(orphan))
	me.await(orphan, "released", func() bool { return len(orphan.GetFinalizers()) == 0 })
	f.await(f.startDelete(config), "held by its one user", func() bool {
		return stack.Condition(config, "Terminating").Reason == "InUse" && field(config, "status.users") == "1"
	})
	me.delete(u)
	me.delete(usage) // No garbage collector runs here.
	f.gone(config)
}

func TestReferencesStayInTheNamespace(t *testing.T) {
	f := parallel(t, setting{})
	config, me := f.newClusterConfig(""), f.tenant()
	f.apply("Role", "theirs", "", "metadata: {labels: {a: b}}")
	denied := []object{
		me.create("Database", "by-name", "ownerRef: {name: theirs, namespace: "+f.ns+"}"),
		me.create("Database", "by-label", "ownerSelector: {matchLabels: {a: b}, namespace: "+f.ns+"}"),
	}
	for _, u := range denied {
		me.wantField(me.failing(u, "Forbidden", "spec.forProvider.owner:", f.ns, "trustedNamespaces"), "spec.forProvider.owner", "")
	}
	me.apply("Role", "mine", "")
	me.apply("Database", "mine", "ownerRef: {name: mine, namespace: "+me.ns+"}")
	me.failing(me.create("Role", "observer", "name: theirs", "spec: {managementPolicies: [Observe]}"), "Forbidden", "name")
	me.failing(me.create("Role", "initial", "", "spec: {initProvider: {superuser: true}}"), "Forbidden", "superuser")

	f.patch(config, "spec: {tenancy: {trustedNamespaces: {selector: {}}}}")
	for _, u := range denied {
		me.wantField(me.ready(u), "status.atProvider.owner", "theirs")
	}
}
