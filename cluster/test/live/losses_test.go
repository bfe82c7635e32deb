package live

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

func TestRepairsDoNotWidenAfterARestore(t *testing.T) {
	f := harness.NewFixture(t, harness.Setting{})
	const orders = "CREATE TABLE orders (id int PRIMARY KEY, card text)"
	f.SQL(orders, "CREATE PUBLICATION p FOR TABLE orders (id) WHERE (id = 1)", "CREATE ROLE g", "CREATE ROLE r", "GRANT g TO r WITH INHERIT FALSE")
	all := []harness.Object{f.Apply("Publication", "p", "tables: [orders]", harness.Adopt), f.Apply("GrantRole", "g", "role: r, grantRole: g")}
	harness.StopProvider(t)
	f.SQL("DROP TABLE orders", "DROP PUBLICATION p", "REVOKE g FROM r")
	for i, u := range all {
		all[i] = f.Restore(u)
	}
	harness.RestartProvider(t)

	// A create that fails gives up its claim, but not what it knows.
	f.Failing(all[0], "DependencyNotFound", "orders")
	f.SQL(orders)
	f.Settled(f.Ready(all[0]), f.Ready(all[1]))
	f.Catalog("postgres", "SELECT attnames, rowfilter FROM pg_publication_tables", "{id}|(id = 1)")
	f.Catalog("postgres", "SELECT pg_has_role('r', 'g', 'USAGE'), pg_has_role('r', 'g', 'SET')", "f|t")
}

func TestALostSlotWaitsForAPerson(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	const slots = "SELECT count(*) FROM pg_replication_slots"
	for kind, spec := range map[string]string{"ReplicationSlot": "plugin: pgoutput", "PhysicalReplicationSlot": ""} {
		u := f.Apply(kind, "slot", spec)
		// An agreement counts once.
		for _, agreement := range []string{"first", "second"} {
			f.SQL("SELECT pg_drop_replication_slot('slot')")
			u = f.Health(f.Failing(f.Restore(u), "SlotLost", "recreate-slot"), "Degraded", "SlotLost")
			f.Catalog("postgres", slots, "0")
			f.Health(f.Annotate(u, connector.AnnotationRecreate, agreement), "Healthy")
			f.Catalog("postgres", slots, "1")
		}
		f.Delete(u)
	}
}

func TestMakingAVanishedObjectAnewIsAWarning(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	f.SQLIn("app", "CREATE SCHEMA empty")
	grant := f.Apply("Grant", "g", "role: r, database: app, schema: empty, objectType: table, privileges: [SELECT]")
	f.SQLIn("app", "CREATE TABLE empty.first ()")
	f.Ready(f.Reconcile(grant))
	u := f.Apply("Database", "db", "")
	f.AwaitEvent("db", "CreatedExternalResource", "")
	f.NeverSaid("Vanished")

	f.SQL("DROP DATABASE db")
	f.Ready(f.Reconcile(u))
	f.AwaitEvent("db", "Vanished", "made anew")
}

func TestAPublicationThatBreaksWritesIsDegraded(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE TABLE log (x int)", "CREATE PUBLICATION p FOR TABLE log")
	u := f.Health(f.Apply("Publication", "p", "tables: [log]", harness.Adopt), "Degraded", "public.log")
	f.SQL("ALTER TABLE log REPLICA IDENTITY FULL")
	f.Health(f.Reconcile(u), "Healthy")
}

func TestAVerifierIsNeverPublishedAsAPassword(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	verifier, err := postgres.Verifier([]byte("real"))
	f.Must(err)
	f.SetSecret("pw", map[string]string{"pw": verifier})
	u := f.Apply("Role", "r", harness.WithPassword, harness.WithSecret)
	f.AwaitEvent("r", "PasswordLooksLikeVerifier", "passwordIsVerifier")

	f.Ready(f.Edit(u, "passwordIsVerifier: true"))
	if secret := f.Secret("conn"); !f.CanLogIn("r", "real", "postgres") || secret["username"] != "r" || strings.Contains(fmt.Sprint(secret), "SCRAM") {
		t.Errorf("the password does not work, or the Secret is %v", secret)
	}
	f.Nowhere(verifier, u)
	f.Failing(f.Edit(u, "passwordSecretRef: null"), "InvalidInput", "passwordSecretRef")
}

func TestADropThatIsCalledOffLeavesATemplateATemplate(t *testing.T) {
	const flag = "SELECT datistemplate FROM pg_database WHERE datname = $1"
	f := harness.Alone(t, harness.Setting{})
	harness.RestartProvider(t, "--lock-timeout=0")
	dropping := func(name string) harness.Object {
		u := f.Apply("Database", name, "isTemplate: true")
		f.Hold("COMMENT ON DATABASE " + name + " IS 'locked'")
		f.StartDelete(u)
		f.AwaitLockWaiters(1)
		f.Catalog("postgres", flag, "f", name)
		return u
	}
	detach := func(u harness.Object) {
		f.Gone(f.Annotate(u, harness.PolicyKey, "detach-on-delete"))
		f.Catalog("postgres", flag, "t", u.GetName())
		f.AwaitLockWaiters(0)
	}
	detach(dropping("detached"))

	killed := dropping("killed")
	harness.KillProvider(t)
	f.Annotate(killed, harness.PolicyKey, "detach-on-delete")
	harness.RestartProvider(t, "--lock-timeout=0")
	f.Gone(killed)
	f.Catalog("postgres", flag, "t", "killed")
	f.AwaitLockWaiters(0)

	// The next attempt finds the flag cleared, and runs out of time.
	retried := dropping("retried")
	harness.KillProvider(t)
	harness.RestartProvider(t, "--lock-timeout=0", "--operation-timeout=1500ms")
	f.Failing(retried, "Interrupted")
	f.AwaitCatalog("postgres", "SELECT datistemplate FROM pg_database WHERE datname = 'retried'", "t")
	detach(retried)
}
