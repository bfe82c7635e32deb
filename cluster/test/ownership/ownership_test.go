package ownership

import (
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/connector"
)

func TestNothingIsTakenOverByAccident(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE ROLE r LOGIN CREATEDB CONNECTION LIMIT 3 PASSWORD 'theirs' IN ROLE pg_monitor", "ALTER ROLE r SET search_path = a")
	check := f.Unwritten()
	u := f.Failing(f.Create("Role", "r", "login: true", harness.WithSecret), "AlreadyExists", `adopt: "true"`)
	f.WantField(u, "status.atProvider.name", "")
	f.Delete(u)

	// Adopted, what is left out stays as it is, and so does the password.
	u = f.Apply("Role", "r", "login: true", harness.WithSecret, harness.Adopt)
	check()
	f.Ready(f.Edit(u, "connectionLimit: 4"))
	f.Catalog("postgres", "SELECT rolcreatedb, rolconnlimit, rolconfig, pg_has_role(oid, 'pg_monitor', 'MEMBER') FROM pg_roles WHERE rolname = 'r'", "t|4|{search_path=a}|t")
	if s := f.Secret("conn"); s["password"] != "" || s["username"] != "r" || !f.CanLogIn("r", "theirs", "postgres") {
		t.Errorf("the password changed, or the Secret made one up: %q", s)
	}
}

func TestAnObjectMadeWhileOurCreateWaitsIsNotOurs(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	conn := f.Connect("postgres")
	defer conn.Close(t.Context())
	_, err := conn.Exec(t.Context(), "BEGIN; CREATE ROLE r CONNECTION LIMIT 3")
	f.Must(err)
	u := f.Create("Role", "r", "")
	f.AwaitLockWaiters(1)
	_, err = conn.Exec(t.Context(), "COMMIT")
	f.Must(err)

	f.Delete(f.Failing(f.Reconcile(f.Failing(u, "AlreadyExists")), "AlreadyExists"))
	f.Catalog("postgres", harness.LimitOf, "3", "r")
}

func TestACreateThatCannotStoreItsPasswordClaimsNothing(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{ClusterScope: true})
	u := f.Failing(f.Create("Role", "r", "login: true", "spec: {writeConnectionSecretToRef: {name: conn, namespace: absent}}"), "Failed", "absent")
	f.SQL("CREATE ROLE r CONNECTION LIMIT 3")
	f.Delete(f.Failing(f.Reconcile(u), "AlreadyExists"))
	f.Catalog("postgres", harness.LimitOf, "3", "r")
}

func TestACreateThatFailsBeforeItsTurnClaimsNothing(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE DATABASE app")
	release := f.HoldIn("app", "CREATE SCHEMA first")
	f.Create("Schema", "first", "database: app")
	f.AwaitLockWaiters(1)
	u := f.Failing(f.Create("Schema", "s", "database: app"), "Applying")
	// The first create's backend goes last, as its end gives the second its turn.
	f.SQL("ALTER DATABASE app ALLOW_CONNECTIONS false",
		"SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = 'app' AND state = 'idle'",
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
	f.Await(u, "without a claim", func() bool { return len(connector.ClaimOf(u, harness.KindOf("Schema")).Objects) == 0 })

	f.Condition(f.Annotate(u, "crossplane.io/paused", "true"), "Synced", "ReconcilePaused")
	release()
	f.SQL("ALTER DATABASE app ALLOW_CONNECTIONS true")
	f.SQLIn("app", "CREATE SCHEMA s")
	f.Delete(f.Failing(f.Annotate(u, "crossplane.io/paused", "false"), "AlreadyExists"))
	f.Catalog("app", "SELECT count(*) FROM pg_namespace WHERE nspname = 's'", "1")
}

func TestTheLaterOfTwoResourcesReportsConflict(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	first := f.Apply("Role", "r", "connectionLimit: 1")
	// Another scope, and another address for the same server.
	other := f.Neighbour(true, map[string]string{"host": "localhost"})
	copied := "metadata: {annotations: {postgresql.crossplane.io/claim: '" + first.GetAnnotations()["postgresql.crossplane.io/claim"] + "'}}"
	other.Delete(other.Failing(other.Create("Role", "r", "connectionLimit: 2", harness.Adopt, copied), "Conflict", "Role/"+f.NS+"/r"))
	f.Catalog("postgres", harness.LimitOf, "1", "r")

	later := other.Failing(other.Create("Role", "r", "connectionLimit: 2"), "Conflict")
	f.Delete(first)
	other.Ready(later)
	f.Catalog("postgres", harness.LimitOf, "2", "r")
}

func TestTheLastOfThreeClaimsGivesWayToOne(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	claim := f.Apply("Role", "a", "name: same").GetAnnotations()[connector.AnnotationClaim]
	var last harness.Object
	for _, name := range []string{"b", "c"} {
		own := "metadata: {annotations: {" + connector.AnnotationClaim + ": '" + strings.Replace(claim, f.NS+"/a", f.NS+"/"+name, 1) + "'}}"
		last = f.Failing(f.Create("Role", name, "name: same", own), "Conflict")
	}
	for range 10 {
		if got := connector.ClaimOf(f.Reconcile(last), harness.KindOf("Role")).Yields; got != "Role/"+f.NS+"/a" {
			t.Fatalf("it gives way to %q", got)
		}
	}
}

func TestAClaimDoesNotCarryOverToAnotherServer(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	other := harness.NewFixture(t, harness.Setting{})
	other.SQL("CREATE ROLE r CONNECTION LIMIT 3")
	u, moved, home := f.Apply("Role", "r", ""), f.Apply("Role", "moved", ""), f.Secret("admin")

	f.SetSecret("admin", other.Secret("admin"))
	f.Failing(u, "AlreadyExists")
	f.Failing(f.StartDelete(u), "ServerChanged")
	other.AwaitCatalog("postgres", "SELECT rolname FROM pg_roles WHERE rolname = 'moved'", "moved")
	f.Ready(f.Reconcile(moved))

	// Pointed back, each still owns what it made.
	f.SetSecret("admin", home)
	f.Gone(u)
	f.Ready(f.Edit(moved, "connectionLimit: 1"))
	f.Catalog("postgres", harness.LimitOf, "1", "moved")
	f.Catalog("postgres", harness.LimitOf, "", "r")
	other.Catalog("postgres", harness.LimitOf, "3", "r")
}

func TestARoleOnAFormerServerKeepsItsPassword(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	other := harness.NewFixture(t, harness.Setting{Limited: true})
	refused := f.Apply("Role", "refused", "login: true, superuser: true", "spec: {writeConnectionSecretToRef: {name: refused}}")
	moved := f.Apply("Role", "moved", "login: true", "spec: {writeConnectionSecretToRef: {name: moved}}")
	f.SetSecret("admin", other.Secret("admin"))

	f.Failing(f.StartDelete(f.Failing(refused, "PermissionDenied")), "ServerChanged")
	f.Gone(f.Annotate(refused, harness.PolicyKey, "detach-on-delete"))
	other.AwaitCatalog("postgres", "SELECT rolname FROM pg_roles WHERE rolname = 'moved'", "moved")
	f.Delete(moved)
	other.Catalog("postgres", harness.LimitOf, "", "moved")
	for _, name := range []string{"refused", "moved"} {
		if !f.CanLogIn(name, f.Secret(name)["password"], "postgres") {
			t.Errorf("the password of %s is lost", name)
		}
	}
}

// By another address, a server looks like its clone, as both have one system identifier.
func TestAClaimFollowsANewAddressOnlyThroughItsConfig(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	u := f.Apply("Role", "r", "")
	f.NewConfig("other", "spec: {host: localhost}")
	f.Failing(f.Patch(u, "spec: {providerConfigRef: {name: other}}"), "AlreadyExists")
	f.Patch(f.DefaultConfig(), "spec: {host: localhost}")
	f.Ready(f.Patch(u, "spec: {providerConfigRef: {name: default}}"))
}

func TestSystemObjectsCanOnlyBeObserved(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	check := f.Unwritten()
	for kind, names := range map[string][]string{
		"Role": {pgtest.LimitedAdmin, "postgres", "pg_monitor", "rds_superuser"}, "Database": {"postgres", "template1"}, "Schema": {"pg_catalog"},
	} {
		for _, name := range names {
			f.Delete(f.Failing(f.Create(kind, "x", "name: "+name, harness.Adopt), "Protected", name))
		}
	}
	f.Delete(f.Apply("Role", "postgres", "", "spec: {managementPolicies: [Observe]}"))
	check()
}

func TestDataIsNeverReplaced(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	db, schema := f.Apply("Database", "db", "name: db, encoding: UTF8"), f.Apply("Schema", "s", "database: db")
	function := f.Apply("Function", "f", "database: db, language: sql, arg: [{name: a, type: int}], returns: int, body: SELECT 1")
	check := f.Unwritten()
	for _, edit := range []struct {
		u      harness.Object
		fields string
	}{{db, "name: other"}, {db, "encoding: LATIN1"}, {schema, "database: postgres"}, {schema, "name: other"}, {function, "arg: [{name: a, type: text}]"}} {
		name, _, _ := strings.Cut(edit.fields, ":")
		if err := f.TryPatch(edit.u, "spec: {forProvider: {"+edit.fields+"}}"); err == nil || !strings.Contains(err.Error(), name+": Invalid value") {
			t.Errorf("%s gave %v", edit.fields, err)
		}
	}

	// Admission cannot see these.
	f.Failing(f.Edit(db, "lcCollate: C.UTF-8"), "Immutable", "lcCollate")
	f.Ready(f.Edit(db, "lcCollate: null"))
	f.Failing(f.Edit(function, "arg: [{name: b, type: int}]"), "Immutable", "arg")
	f.Failing(f.Annotate(schema, "crossplane.io/external-name", "other"), "Immutable", "name")
	f.Ready(f.Annotate(schema, "crossplane.io/external-name", "s"))
	check()

	// Until there is an object, a typo can be mended.
	typo := f.Failing(f.Create("Database", "typo", "encoding: UTF9"), "InvalidInput", "UTF9")
	f.Ready(f.Edit(typo, "encoding: UTF8"))
}

func TestAMissingParentCountsAsAbsent(t *testing.T) {
	t.Parallel()
	st := harness.NewStage(t, harness.Setting{})
	var children []harness.Object
	for _, s := range st.Stories {
		if strings.Contains(s.Spec, "database: app") && !s.Superuser {
			children = append(children, st.Apply(s.Kind, s.Name, s.Spec))
		}
	}
	st.SQL("ALTER DATABASE app ALLOW_CONNECTIONS false")
	closed := st.Failing(st.StartDelete(children[0]), "ServerUnreachable", "not currently accepting connections")

	st.SQL("DROP DATABASE app WITH (FORCE)")
	st.Gone(closed)
	for _, u := range children[1:] {
		st.Delete(st.Failing(st.Reconcile(u), "DependencyNotFound", `Database "app"`))
	}
}
