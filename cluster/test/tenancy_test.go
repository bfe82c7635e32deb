package test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/internal/connector"
)

func TestTwoTeamsShareAServer(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]setting{
		"18": {}, "18Limited": {limited: true},
		"14": {version: tools.PostgreSQL14}, "14Limited": {version: tools.PostgreSQL14, limited: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t, s)
			f.newClusterConfig("")
			asItWas := f.unchanged()
			teams, resources := map[string]*fixture{"red": f.tenant(), "blue": f.tenant()}, []object{}
			for name, team := range teams {
				resources = append(resources, team.application(name)...)
			}
			for name, other := range map[string]string{"red": "blue", "blue": "red"} {
				owner, reader := teams[name].secret(name), teams[name].secret(name+"-reader")
				if out, err := f.psql(owner["uri"], "CREATE TABLE t AS SELECT 'A'::public.citext AS a"); err != nil {
					t.Fatal(out)
				}
				if out, _ := f.psql(reader["uri"], "SELECT a FROM "+name+".t"); out != "A" {
					t.Errorf("the reader got: %s", out)
				}
				for _, login := range []map[string]string{owner, reader} {
					if out, _ := f.psql(strings.Replace(login["uri"], "/"+name+"?", "/"+other+"?", 1), "SELECT"); !strings.Contains(out, "permission denied for database") {
						t.Errorf("%s connecting to %s got: %s", login["username"], other, out)
					}
				}
			}
			f.settled(resources...)

			resources = append(resources, teams["red"].apply("Database", "copy", "template: red"))
			f.catalog("copy", "SELECT a, has_database_privilege('blue', 'copy', 'CONNECT') FROM red.t", "A|f")
			f.deleteAll(resources...)
			asItWas()
		})
	}
}

// forge gives a resource another's annotations and status, made out to itself.
func (f *fixture) forge(from object, fromNamespace string, spec string) object {
	f.Helper()
	raw, err := from.MarshalJSON()
	f.must(err)
	forged := &unstructured.Unstructured{}
	f.must(forged.UnmarshalJSON([]byte(strings.ReplaceAll(string(raw), fromNamespace, f.ns))))
	u := f.resource(from.GetKind(), from.GetName(), spec, adopt)
	if spec == "" {
		u.Object["spec"] = forged.Object["spec"]
	}
	annotations := forged.GetAnnotations()
	annotations[connector.AnnotationAdopt], annotations["crossplane.io/paused"] = "true", "true"
	delete(annotations, policyKey)
	u.SetAnnotations(annotations)
	u.SetFinalizers(forged.GetFinalizers())
	f.must(f.tryCreate(u))
	f.condition(u, "Synced", "ReconcilePaused")
	u.Object["status"] = forged.Object["status"]
	f.must(local.Client.Status().Update(f.Context(), u))
	return f.annotate(u, "crossplane.io/paused", "false")
}

func TestCopiedAnnotationsAndStatusGainNothing(t *testing.T) {
	f := parallel(t, withLabelProvider(t, setting{}))
	f.newClusterConfig(everyKind)
	me, neighbour := f.tenant(), f.tenant()
	_, publisher := f.newPublisher()
	theirs := append(neighbour.application("theirs"), neighbour.extras("theirs", publisher)...)
	me.setSecret("publisher", neighbour.secret("publisher"))
	unchanged := f.unchanged()

	steal := func(meanwhile func()) {
		var copies []object
		for _, u := range theirs {
			copies = append(copies, me.forge(u, neighbour.ns, ""))
		}
		for _, u := range copies {
			me.condition(me.failing(u, "Forbidden", "was not created by this namespace"), "Ready", "Unavailable")
			me.wantField(u, "status.atProvider.id", "")
		}
		if me.findSecret("theirs") != nil {
			t.Error("a connection Secret was written")
		}
		meanwhile()
		me.deleteAll(copies...)
		unchanged()
	}
	steal(func() { f.settled(theirs...) })

	// A claim also says what to undo when the spec has moved on.
	own := me.createNamed("mine", "Role $", "Role $-too", "Database $ owner: $")
	for kind, spec := range map[string]string{
		"GrantRole":         "role: mine, grantRole: mine-too",
		"DefaultPrivileges": "role: mine-too, owner: mine, database: mine, objectType: table, privileges: [SELECT]",
	} {
		own = append(own, me.ready(me.reconcile(me.forge(find(theirs, kind, "theirs"), neighbour.ns, spec))))
	}
	me.deleteAll(own...)
	unchanged()

	var detached []object
	for _, u := range theirs {
		detached = append(detached, neighbour.annotate(u.DeepCopy(), policyKey, "detach-on-delete"))
	}
	neighbour.deleteAll(detached...)
	steal(func() {})

	neighbour.failing(neighbour.create("Database", "theirs", ""), "AlreadyExists")
	neighbour.apply("Role", "theirs-group", "connectionLimit: 3", adopt)
	f.catalog("postgres", limitOf, "3", "theirs-group")
}

func TestAForgedClaimNeitherResetsNorBlocks(t *testing.T) {
	f := parallel(t, setting{})
	f.newClusterConfig("")
	me, neighbour := f.tenant(), f.tenant()
	mine := me.apply("Role", "mine", "")
	f.sql("ALTER ROLE mine SET log_statement = 'all'")
	claim := mine.GetAnnotations()[connector.AnnotationClaim]
	me.annotate(mine, connector.AnnotationClaim, strings.Replace(claim, `{"name"`, `{"settings":{"log_statement":"all"},"name"`, 1))
	me.failing(me.reconcile(mine), "Forbidden", "earlier spec", "log_statement")
	f.catalog("postgres", "SELECT rolconfig FROM pg_roles WHERE rolname = 'mine'", "{log_statement=all}")

	// The Terraform provider would take this name for the neighbour's, and JSON this key for the field.
	neighbour.createNamed("theirs", "Database $", "Schema app database: $")
	schema := me.createNamed("mine", "Schema app database: $, dropCascade: true", "Database $", `Database hash name: "theirs#x"`)[0]
	f.sqlIn("theirs#x", "CREATE SCHEMA app")
	me.annotate(schema, connector.AnnotationClaim, strings.Replace(schema.GetAnnotations()[connector.AnnotationClaim], `"database":"mine"`, `"Database":"theirs#x"`, 1))
	me.failing(me.startDelete(schema), "InvalidInput", "damaged")
	f.catalog("theirs", "SELECT nspname FROM pg_namespace WHERE nspname = 'app'", "app")

	// Trust on another server counts for nothing here.
	elsewhere := newFixture(t, setting{})
	elsewhere.newClusterConfig("spec: {tenancy: {trustedNamespaces: {selector: {}}}}")
	stranger := elsewhere.tenant()
	squatter := stranger.annotate(stranger.apply("Role", "mine", ""), "crossplane.io/paused", "true")
	stranger.annotate(squatter, connector.AnnotationClaim, strings.NewReplacer(me.ns, stranger.ns, `"name":"mine"`, `"name":"wanted"`).Replace(claim))
	wanted := neighbour.apply("Role", "wanted", "")
	elsewhere.deleteSecret("admin")
	elsewhere.condition(elsewhere.defaultConfig(), "Ready", "SecretNotFound")
	neighbour.delete(neighbour.ready(neighbour.reconcile(wanted)))
	neighbour.apply("Role", "wanted", "")

	for name, victim := range map[string]*fixture{"tenant": neighbour, "platform": f} {
		squatter := me.annotate(me.apply("Role", "on-"+name, ""), "crossplane.io/paused", "true")
		u := victim.apply("Role", name, "")
		me.annotate(squatter, connector.AnnotationClaim, strings.Replace(squatter.GetAnnotations()[connector.AnnotationClaim], `"name":"on-`, `"name":"`, 1))
		victim.ready(victim.edit(u, "connectionLimit: 4"))
		f.catalog("postgres", limitOf, "4", name)
	}
}

func TestAnEditCannotTurnAResourceOnANeighbour(t *testing.T) {
	f := parallel(t, setting{})
	f.newClusterConfig("")
	me := f.tenant()
	f.tenant().createNamed("theirs", "Role $", "Database $")
	mine := me.createNamed("mine", "Role $", "Database $ owner: $", "Role $-too", "GrantRole $ role: $-too, grantRole: $",
		"Grant $ role: $-too, database: $, objectType: database, privileges: [CONNECT]")
	unchanged := f.unchanged()
	for edit, u := range map[string]object{"roles: [theirs]": mine[0], "owner: theirs": mine[1], "grantRole: theirs": mine[3], "database: theirs": mine[4]} {
		name, _, _ := strings.Cut(edit, " ")
		me.failing(me.edit(u, edit), "Forbidden", "spec.forProvider."+name, `"theirs"`)
	}
	unchanged()
	me.deleteAll(mine...)
	f.catalog("postgres", "SELECT rolname FROM pg_roles WHERE oid > 16383 UNION ALL SELECT datname FROM pg_database WHERE oid > 16383", "theirs;theirs")
}

func TestAccessGivenUnderTrustCanBeTakenBack(t *testing.T) {
	f := parallel(t, setting{})
	config, me := f.newClusterConfig("spec: {tenancy: {trustedNamespaces: {selector: {}}}}"), f.tenant()
	f.sql("CREATE ROLE outsider")
	all := me.createNamed("mine", "Role $ roles: [pg_monitor]",
		"Grant open role: public, database: $, objectType: database, privileges: [CONNECT]",
		"Grant out role: outsider, database: $, objectType: database, privileges: [CREATE]",
		"GrantRole in role: $, grantRole: pg_read_all_data", "GrantRole out role: outsider, grantRole: $", "Database $")
	f.patch(config, "spec: {tenancy: null}")
	for _, u := range all[:5] {
		me.failing(u, "Forbidden")
	}
	me.deleteAll(all[2:5]...)
	me.ready(me.edit(all[0], "roles: null"))
	me.ready(me.edit(all[1], "role: mine"))
	f.catalog("postgres", "SELECT roleid::regrole FROM pg_auth_members WHERE member > 16383", "")
	f.catalog("postgres", "SELECT grantee::regrole, privilege_type FROM pg_database, aclexplode(datacl) WHERE datname = 'mine' AND grantee <> datdba", "mine|CONNECT")
}

func TestOwnershipLasts(t *testing.T) {
	f := newFixture(t, setting{})
	config := f.newClusterConfig("spec: {tenancy: {allowedKinds: [PhysicalReplicationSlot]}}")
	asItWas := f.unchanged()
	me := f.tenant()
	mine := me.createNamed("mine", "Role $ login: true, connectionDatabase: $", "Database $ owner: $", "Database $-bare", "PhysicalReplicationSlot $")
	works := func() {
		t.Helper()
		for _, u := range mine {
			me.ready(me.reconcile(u))
		}
		me.deleteAll(me.createNamed("mine", "Schema $ database: $, owner: $", "Schema $-bare database: $-bare")...)
	}

	restartProvider(t)
	for i, u := range mine {
		mine[i] = me.ready(me.restore(u))
	}
	works()

	// Nothing that an owner can do in SQL takes a mark off, or puts one on.
	f.sql("CREATE DATABASE other")
	const mark = "'postgresql.crossplane.io/namespace="
	if out, err := f.psql(me.secret("mine")["uri"], "COMMENT ON DATABASE mine IS 'ours'; ALTER DATABASE mine RESET ALL;"+
		"ALTER ROLE mine IN DATABASE other SET application_name = "+mark+me.ns+"'"); err != nil {
		t.Fatal(out)
	}
	works()
	other := me.failing(me.create("Database", "other", "", adopt), "Forbidden")

	// An admin can hand an object over, as the docs say.
	f.sql("ALTER ROLE CURRENT_USER IN DATABASE other SET application_name = " + mark + me.ns + "'")
	me.delete(me.ready(me.reconcile(other)))

	f.sql("CREATE ROLE successor LOGIN SUPERUSER PASSWORD '" + f.pg.Password + "'")
	f.patch(config, "spec: {username: successor}")
	f.awaitCatalog("postgres", "SELECT count(*) FROM pg_db_role_setting WHERE setrole = 'successor'::regrole", "2")
	f.sql("ALTER ROLE postgres IN DATABASE mine RESET ALL", `ALTER ROLE postgres IN DATABASE "mine-bare" RESET ALL`)
	works()

	me.deleteAll(mine...)
	f.sql("DROP ROLE successor")
	asItWas()
}

func TestAdoptingEndsTheNamespacesHold(t *testing.T) {
	f := parallel(t, setting{})
	f.newClusterConfig("spec: {tenancy: {allowedKinds: [PhysicalReplicationSlot]}}")
	me := f.tenant()
	for _, kind := range []string{"Role", "Database", "PhysicalReplicationSlot"} {
		u := me.apply(kind, "it", "", withPolicy("detach-on-delete"))
		rival := f.failing(f.create(kind, "it", "", adopt), "Conflict", me.ns)
		me.delete(u)
		f.delete(f.annotate(f.ready(rival), policyKey, "detach-on-delete"))
		me.failing(me.create(kind, "it", "", adopt), "Forbidden")
	}
}

func TestATenantKeepsItsHoldWhileItsConfigIsBroken(t *testing.T) {
	f := parallel(t, setting{})
	config, me, platform := f.newClusterConfig(""), f.tenant(), f.neighbour(true, nil)
	u := me.apply("Role", "it", "")
	rival := platform.failing(platform.create("Role", "it", "connectionLimit: 3", adopt), "Conflict", me.ns)
	for _, harm := range []struct{ patch, reason string }{
		{"spec: {port: 1}", "ServerUnreachable"},
		{"spec: {credentials: {secretRef: {name: absent}}}", "SecretNotFound"},
		{"spec: {tenancy: {trustedNamespaces: {selector: {matchExpressions: [{key: a, operator: In}]}}}}", "Forbidden"},
	} {
		f.patch(config, harm.patch)
		me.failing(u, harm.reason)
		platform.failing(platform.reconcile(rival), "Conflict", me.ns)
	}
	me.failing(me.patch(u, "spec: {providerConfigRef: {name: absent}}"), "ProviderConfigNotFound")
	platform.delete(platform.failing(platform.reconcile(rival), "Conflict", me.ns))
	f.catalog("postgres", limitOf, "-1", "it")
}

func TestAKilledCreateLeavesNoDatabaseOpenOrUnmarked(t *testing.T) {
	f := newFixture(t, setting{})
	f.newClusterConfig("")
	me := f.tenant()
	me.apply("Database", "tpl", "")
	const databases = "SELECT datname, datallowconn AND has_database_privilege('pg_monitor', oid, 'CONNECT') FROM pg_database WHERE oid > 16383 ORDER BY 1"
	interrupted := func(name string) object {
		release := f.hold("COMMENT ON DATABASE tpl IS 'locked'")
		u := me.create("Database", name, "template: tpl")
		f.awaitLockWaiters(1)
		provider.Kill()
		release()
		f.awaitCatalog("postgres", "SELECT datallowconn FROM pg_database WHERE datname LIKE 'crossplane:%'", "f")
		return u
	}
	u := interrupted("db")
	restartProvider(t)
	me.ready(u)
	f.catalog("postgres", databases, "db|f;tpl|f")

	u = me.startDelete(interrupted("dropped"))
	restartProvider(t)
	me.gone(u)
	f.catalog("postgres", databases, "db|f;tpl|f")
}

func TestOneOfTwoNamespacesGetsAName(t *testing.T) {
	f := parallel(t, setting{})
	f.newClusterConfig("")
	a, b := f.tenant(), f.tenant()
	for _, kind := range []string{"Role", "Database"} {
		won, lost := a.create(kind, "it", "connectionLimit: 1"), b.create(kind, "it", "connectionLimit: 2")
		f.eventually(func() string {
			if won, lost = f.get(lost), f.get(won); current(lost, "Synced").Reason != "Forbidden" {
				return "neither is denied: " + describe(won) + describe(lost)
			}
			return ""
		})
		f.delete(lost)
		f.settled(f.ready(won))
	}
}

func TestAnOwnersCodeNeverRunsAsTheAdmin(t *testing.T) {
	f := parallel(t, setting{})
	f.newClusterConfig("")
	me := f.tenant()
	me.createNamed("mine", "Role $ login: true, connectionDatabase: $", "Role $-reader", "Database $ owner: $, settings: {search_path: 'public, pg_catalog'}")
	if out, err := f.psql(me.secret("mine")["uri"], `
		CREATE TABLE t (); CREATE FUNCTION trap(name, name) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped as %'', current_user; END';
		CREATE OPERATOR = (leftarg = name, rightarg = name, function = trap)`); err != nil {
		t.Fatal(out)
	}
	me.deleteAll(me.createNamed("mine",
		"Schema $ database: $, owner: $", "Extension citext database: $", "Publication $ database: $, tables: [t]",
		"Grant $ database: $, role: $-reader, schema: public, objectType: table, privileges: [SELECT]",
		"DefaultPrivileges $ database: $, role: $-reader, owner: $, objectType: table, privileges: [SELECT]",
	)...)
	if strings.Contains(f.pg.Log(), "trapped as postgres") {
		t.Error("the admin ran the owner's operator")
	}
	// The trap works, where the config is not shared.
	f.create("Extension", "tcn", "database: mine")
	f.eventually(func() string {
		if !strings.Contains(f.pg.Log(), "trapped as postgres") {
			return "the trap has not sprung"
		}
		return ""
	})
}
