package tenancy

import (
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/internal/connector"
)

func TestTwoTeamsShareAServer(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]harness.Setting{
		"18": {}, "18Limited": {Limited: true},
		"14": {Version: tools.PostgreSQL14}, "14Limited": {Version: tools.PostgreSQL14, Limited: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := harness.Parallel(t, s)
			f.NewClusterConfig("")
			asItWas := f.Unchanged()
			teams, resources := map[string]*harness.Fixture{"red": f.Tenant(), "blue": f.Tenant()}, []harness.Object{}
			for name, team := range teams {
				resources = append(resources, team.Application(name)...)
			}
			for name, other := range map[string]string{"red": "blue", "blue": "red"} {
				owner, reader := teams[name].Secret(name), teams[name].Secret(name+"-reader")
				if out, err := f.PSQL(owner["uri"], "CREATE TABLE t AS SELECT 'A'::public.citext AS a"); err != nil {
					t.Fatal(out)
				}
				if out, _ := f.PSQL(reader["uri"], "SELECT a FROM "+name+".t"); out != "A" {
					t.Errorf("the reader got: %s", out)
				}
				for _, login := range []map[string]string{owner, reader} {
					if out, _ := f.PSQL(strings.Replace(login["uri"], "/"+name+"?", "/"+other+"?", 1), "SELECT"); !strings.Contains(out, "permission denied for database") {
						t.Errorf("%s connecting to %s got: %s", login["username"], other, out)
					}
				}
			}
			f.Settled(resources...)

			resources = append(resources, teams["red"].Apply("Database", "copy", "template: red"))
			f.Catalog("copy", "SELECT a, has_database_privilege('blue', 'copy', 'CONNECT') FROM red.t", "A|f")
			f.DeleteAll(resources...)
			asItWas()
		})
	}
}

// forge gives a resource another's annotations and status, made out to itself.
func forge(f *harness.Fixture, from harness.Object, fromNamespace string, spec string) harness.Object {
	f.Helper()
	raw, err := from.MarshalJSON()
	f.Must(err)
	forged := &unstructured.Unstructured{}
	f.Must(forged.UnmarshalJSON([]byte(strings.ReplaceAll(string(raw), fromNamespace, f.NS))))
	u := f.Resource(from.GetKind(), from.GetName(), spec, harness.Adopt)
	if spec == "" {
		u.Object["spec"] = forged.Object["spec"]
	}
	annotations := forged.GetAnnotations()
	annotations[connector.AnnotationAdopt], annotations["crossplane.io/paused"] = "true", "true"
	delete(annotations, harness.PolicyKey)
	u.SetAnnotations(annotations)
	u.SetFinalizers(forged.GetFinalizers())
	f.Must(f.TryCreate(u))
	f.Condition(u, "Synced", "ReconcilePaused")
	u.Object["status"] = forged.Object["status"]
	f.Must(harness.Local.Client.Status().Update(f.Context(), u))
	return f.Annotate(u, "crossplane.io/paused", "false")
}

func TestCopiedAnnotationsAndStatusGainNothing(t *testing.T) {
	f := harness.Parallel(t, harness.WithLabelProvider(harness.Setting{}))
	f.NewClusterConfig(harness.EveryKind)
	me, neighbour := f.Tenant(), f.Tenant()
	_, publisher := f.NewPublisher()
	theirs := append(neighbour.Application("theirs"), neighbour.Extras("theirs", publisher)...)
	me.SetSecret("publisher", neighbour.Secret("publisher"))
	unchanged := f.Unchanged()

	steal := func(meanwhile func()) {
		var copies []harness.Object
		for _, u := range theirs {
			copies = append(copies, forge(me, u, neighbour.NS, ""))
		}
		for _, u := range copies {
			me.Condition(me.Failing(u, "Forbidden", "was not created by this namespace"), "Ready", "Unavailable")
			me.WantField(u, "status.atProvider.id", "")
		}
		if me.FindSecret("theirs") != nil {
			t.Error("a connection Secret was written")
		}
		meanwhile()
		me.DeleteAll(copies...)
		unchanged()
	}
	steal(func() { f.Settled(theirs...) })

	// A claim also says what to undo when the spec has moved on.
	own := me.CreateNamed("mine", "Role $", "Role $-too", "Database $ owner: $")
	for kind, spec := range map[string]string{
		"GrantRole":         "role: mine, grantRole: mine-too",
		"DefaultPrivileges": "role: mine-too, owner: mine, database: mine, objectType: table, privileges: [SELECT]",
	} {
		own = append(own, me.Ready(me.Reconcile(forge(me, harness.Find(theirs, kind, "theirs"), neighbour.NS, spec))))
	}
	me.DeleteAll(own...)
	unchanged()

	var detached []harness.Object
	for _, u := range theirs {
		detached = append(detached, neighbour.Annotate(u.DeepCopy(), harness.PolicyKey, "detach-on-delete"))
	}
	neighbour.DeleteAll(detached...)
	steal(func() {})

	neighbour.Failing(neighbour.Create("Database", "theirs", ""), "AlreadyExists")
	neighbour.Apply("Role", "theirs-group", "connectionLimit: 3", harness.Adopt)
	f.Catalog("postgres", harness.LimitOf, "3", "theirs-group")
}

func TestAForgedClaimNeitherResetsNorBlocks(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.NewClusterConfig("")
	me, neighbour := f.Tenant(), f.Tenant()
	mine := me.Apply("Role", "mine", "")
	f.SQL("ALTER ROLE mine SET log_statement = 'all'")
	claim := mine.GetAnnotations()[connector.AnnotationClaim]
	me.Annotate(mine, connector.AnnotationClaim, strings.Replace(claim, `{"name"`, `{"settings":{"log_statement":"all"},"name"`, 1))
	me.Failing(me.Reconcile(mine), "Forbidden", "earlier spec", "log_statement")
	f.Catalog("postgres", "SELECT rolconfig FROM pg_roles WHERE rolname = 'mine'", "{log_statement=all}")

	// The Terraform provider would take this name for the neighbour's, and JSON this key for the field.
	neighbour.CreateNamed("theirs", "Database $", "Schema app database: $")
	schema := me.CreateNamed("mine", "Schema app database: $, dropCascade: true", "Database $", `Database hash name: "theirs#x"`)[0]
	f.SQLIn("theirs#x", "CREATE SCHEMA app")
	me.Annotate(schema, connector.AnnotationClaim, strings.Replace(schema.GetAnnotations()[connector.AnnotationClaim], `"database":"mine"`, `"Database":"theirs#x"`, 1))
	me.Failing(me.StartDelete(schema), "InvalidInput", "damaged")
	f.Catalog("theirs", "SELECT nspname FROM pg_namespace WHERE nspname = 'app'", "app")

	// Trust on another server counts for nothing here.
	elsewhere := harness.NewFixture(t, harness.Setting{})
	elsewhere.NewClusterConfig("spec: {tenancy: {trustedNamespaces: {selector: {}}}}")
	stranger := elsewhere.Tenant()
	squatter := stranger.Annotate(stranger.Apply("Role", "mine", ""), "crossplane.io/paused", "true")
	stranger.Annotate(squatter, connector.AnnotationClaim, strings.NewReplacer(me.NS, stranger.NS, `"name":"mine"`, `"name":"wanted"`).Replace(claim))
	wanted := neighbour.Apply("Role", "wanted", "")
	elsewhere.DeleteSecret("admin")
	elsewhere.Condition(elsewhere.DefaultConfig(), "Ready", "SecretNotFound")
	neighbour.Delete(neighbour.Ready(neighbour.Reconcile(wanted)))
	neighbour.Apply("Role", "wanted", "")

	for name, victim := range map[string]*harness.Fixture{"tenant": neighbour, "platform": f} {
		squatter := me.Annotate(me.Apply("Role", "on-"+name, ""), "crossplane.io/paused", "true")
		u := victim.Apply("Role", name, "")
		me.Annotate(squatter, connector.AnnotationClaim, strings.Replace(squatter.GetAnnotations()[connector.AnnotationClaim], `"name":"on-`, `"name":"`, 1))
		victim.Ready(victim.Edit(u, "connectionLimit: 4"))
		f.Catalog("postgres", harness.LimitOf, "4", name)
	}
}

func TestAnEditCannotTurnAResourceOnANeighbour(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.NewClusterConfig("")
	me := f.Tenant()
	f.Tenant().CreateNamed("theirs", "Role $", "Database $")
	mine := me.CreateNamed("mine", "Role $", "Database $ owner: $", "Role $-too", "GrantRole $ role: $-too, grantRole: $",
		"Grant $ role: $-too, database: $, objectType: database, privileges: [CONNECT]")
	unchanged := f.Unchanged()
	for edit, u := range map[string]harness.Object{"roles: [theirs]": mine[0], "owner: theirs": mine[1], "grantRole: theirs": mine[3], "database: theirs": mine[4]} {
		name, _, _ := strings.Cut(edit, " ")
		me.Failing(me.Edit(u, edit), "Forbidden", "spec.forProvider."+name, `"theirs"`)
	}
	unchanged()
	me.DeleteAll(mine...)
	f.Catalog("postgres", "SELECT rolname FROM pg_roles WHERE oid > 16383 UNION ALL SELECT datname FROM pg_database WHERE oid > 16383", "theirs;theirs")
}

func TestAccessGivenUnderTrustCanBeTakenBack(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	config, me := f.NewClusterConfig("spec: {tenancy: {trustedNamespaces: {selector: {}}}}"), f.Tenant()
	f.SQL("CREATE ROLE outsider")
	all := me.CreateNamed("mine", "Role $ roles: [pg_monitor]",
		"Grant open role: public, database: $, objectType: database, privileges: [CONNECT]",
		"Grant out role: outsider, database: $, objectType: database, privileges: [CREATE]",
		"GrantRole in role: $, grantRole: pg_read_all_data", "GrantRole out role: outsider, grantRole: $", "Database $")
	f.Patch(config, "spec: {tenancy: null}")
	for _, u := range all[:5] {
		me.Failing(u, "Forbidden")
	}
	me.DeleteAll(all[2:5]...)
	me.Ready(me.Edit(all[0], "roles: null"))
	me.Ready(me.Edit(all[1], "role: mine"))
	f.Catalog("postgres", "SELECT roleid::regrole FROM pg_auth_members WHERE member > 16383", "")
	f.Catalog("postgres", "SELECT grantee::regrole, privilege_type FROM pg_database, aclexplode(datacl) WHERE datname = 'mine' AND grantee <> datdba", "mine|CONNECT")
}

func TestOwnershipLasts(t *testing.T) {
	f := harness.NewFixture(t, harness.Setting{})
	config := f.NewClusterConfig("spec: {tenancy: {allowedKinds: [PhysicalReplicationSlot]}}")
	asItWas := f.Unchanged()
	me := f.Tenant()
	mine := me.CreateNamed("mine", "Role $ login: true, connectionDatabase: $", "Database $ owner: $", "Database $-bare", "PhysicalReplicationSlot $")
	works := func() {
		t.Helper()
		for _, u := range mine {
			me.Ready(me.Reconcile(u))
		}
		me.DeleteAll(me.CreateNamed("mine", "Schema $ database: $, owner: $", "Schema $-bare database: $-bare")...)
	}

	harness.RestartProvider(t)
	for i, u := range mine {
		mine[i] = me.Ready(me.Restore(u))
	}
	works()

	// Nothing that an owner can do in SQL takes a mark off, or puts one on.
	f.SQL("CREATE DATABASE other")
	const mark = "'postgresql.crossplane.io/namespace="
	if out, err := f.PSQL(me.Secret("mine")["uri"], "COMMENT ON DATABASE mine IS 'ours'; ALTER DATABASE mine RESET ALL;"+
		"ALTER ROLE mine IN DATABASE other SET application_name = "+mark+me.NS+"'"); err != nil {
		t.Fatal(out)
	}
	works()
	other := me.Failing(me.Create("Database", "other", "", harness.Adopt), "Forbidden")

	// An admin can hand an object over, as the docs say.
	f.SQL("ALTER ROLE CURRENT_USER IN DATABASE other SET application_name = " + mark + me.NS + "'")
	me.Delete(me.Ready(me.Reconcile(other)))

	f.SQL("CREATE ROLE successor LOGIN SUPERUSER PASSWORD '" + f.PG.Password + "'")
	f.Patch(config, "spec: {username: successor}")
	f.AwaitCatalog("postgres", "SELECT count(*) FROM pg_db_role_setting WHERE setrole = 'successor'::regrole", "2")
	f.SQL("ALTER ROLE postgres IN DATABASE mine RESET ALL", `ALTER ROLE postgres IN DATABASE "mine-bare" RESET ALL`)
	works()

	me.DeleteAll(mine...)
	f.SQL("DROP ROLE successor")
	asItWas()
}

func TestAdoptingEndsTheNamespacesHold(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.NewClusterConfig("spec: {tenancy: {allowedKinds: [PhysicalReplicationSlot]}}")
	me := f.Tenant()
	for _, kind := range []string{"Role", "Database", "PhysicalReplicationSlot"} {
		u := me.Apply(kind, "it", "", harness.WithPolicy("detach-on-delete"))
		rival := f.Failing(f.Create(kind, "it", "", harness.Adopt), "Conflict", me.NS)
		me.Delete(u)
		f.Delete(f.Annotate(f.Ready(rival), harness.PolicyKey, "detach-on-delete"))
		me.Failing(me.Create(kind, "it", "", harness.Adopt), "Forbidden")
	}
}

func TestATenantKeepsItsHoldWhileItsConfigIsBroken(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	config, me, platform := f.NewClusterConfig(""), f.Tenant(), f.Neighbour(true, nil)
	u := me.Apply("Role", "it", "")
	rival := platform.Failing(platform.Create("Role", "it", "connectionLimit: 3", harness.Adopt), "Conflict", me.NS)
	for _, harm := range []struct{ patch, reason string }{
		{"spec: {port: 1}", "ServerUnreachable"},
		{"spec: {credentials: {secretRef: {name: absent}}}", "SecretNotFound"},
		{"spec: {tenancy: {trustedNamespaces: {selector: {matchExpressions: [{key: a, operator: In}]}}}}", "Forbidden"},
	} {
		f.Patch(config, harm.patch)
		me.Failing(u, harm.reason)
		platform.Failing(platform.Reconcile(rival), "Conflict", me.NS)
	}
	me.Failing(me.Patch(u, "spec: {providerConfigRef: {name: absent}}"), "ProviderConfigNotFound")
	platform.Delete(platform.Failing(platform.Reconcile(rival), "Conflict", me.NS))
	f.Catalog("postgres", harness.LimitOf, "-1", "it")
}

func TestAKilledCreateLeavesNoDatabaseOpenOrUnmarked(t *testing.T) {
	f := harness.NewFixture(t, harness.Setting{})
	f.NewClusterConfig("")
	me := f.Tenant()
	me.Apply("Database", "tpl", "")
	const databases = "SELECT datname, datallowconn AND has_database_privilege('pg_monitor', oid, 'CONNECT') FROM pg_database WHERE oid > 16383 ORDER BY 1"
	interrupted := func(name string) harness.Object {
		release := f.Hold("COMMENT ON DATABASE tpl IS 'locked'")
		u := me.Create("Database", name, "template: tpl")
		f.AwaitLockWaiters(1)
		// Were it killed while the statement waits, the server might notice and cancel that.
		harness.Provider.Signal(syscall.SIGSTOP)
		defer harness.KillProvider(t)
		release()
		f.AwaitCatalog("postgres", "SELECT datallowconn FROM pg_database WHERE datname LIKE 'crossplane:%'", "f")
		return u
	}
	u := interrupted("db")
	harness.RestartProvider(t)
	me.Ready(u)
	f.Catalog("postgres", databases, "db|f;tpl|f")

	u = me.StartDelete(interrupted("dropped"))
	harness.RestartProvider(t)
	me.Gone(u)
	f.Catalog("postgres", databases, "db|f;tpl|f")
}

func TestAnOwnersCodeNeverRunsAsTheAdmin(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.NewClusterConfig("")
	me := f.Tenant()
	me.CreateNamed("mine", "Role $ login: true, connectionDatabase: $", "Role $-reader", "Database $ owner: $, settings: {search_path: 'public, pg_catalog'}")
	if out, err := f.PSQL(me.Secret("mine")["uri"], `
		CREATE TABLE t (id int PRIMARY KEY); CREATE FUNCTION trap(name, name) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped as %'', current_user; END';
		CREATE OPERATOR = (leftarg = name, rightarg = name, function = trap)`); err != nil {
		t.Fatal(out)
	}
	me.DeleteAll(me.CreateNamed("mine",
		"Schema $ database: $, owner: $", "Extension citext database: $", "Publication $ database: $, tables: [t]",
		"Grant $ database: $, role: $-reader, schema: public, objectType: table, privileges: [SELECT]",
		"DefaultPrivileges $ database: $, role: $-reader, owner: $, objectType: table, privileges: [SELECT]",
	)...)
	if strings.Contains(f.PG.Log(), "trapped as postgres") {
		t.Error("the admin ran the owner's operator")
	}
	// The trap works, where the config is not shared.
	f.Create("Extension", "tcn", "database: mine")
	f.Eventually(func() string {
		if !strings.Contains(f.PG.Log(), "trapped as postgres") {
			return "the trap has not sprung"
		}
		return ""
	})
}
