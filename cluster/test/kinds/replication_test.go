package kinds

import (
	"errors"
	"fmt"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestPublicationsSettle(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	const published = "SELECT pubname, pubowner::regrole, prrelid::regclass::text FROM pg_publication p LEFT JOIN pg_publication_rel ON prpubid = p.oid ORDER BY 1, 3"
	f.SQL(`CREATE ROLE "a-b"`, `CREATE TABLE "T" ()`, "CREATE TABLE parent ()", "CREATE TABLE heir () INHERITS (parent)",
		"CREATE TABLE p (x int) PARTITION BY LIST (x)", "CREATE TABLE p1 PARTITION OF p DEFAULT")
	plain := f.Apply("Publication", "plain", "tables: [p, T, parent], publishParam: [delete, insert], publishViaPartitionRootParam: true")
	odd := f.Apply("Publication", "odd", "name: My-Pub, owner: a-b, tables: [T]")
	f.Catalog("postgres", published, `My-Pub|"a-b"|"T";plain|postgres|"T";plain|postgres|heir;plain|postgres|p;plain|postgres|parent`)
	f.Settled(plain, odd)

	// A whole schema is more than tables lists, but an adopted one may leave tables out.
	const schemas = "SELECT pubname FROM pg_publication p JOIN pg_publication_namespace ON pnpubid = p.oid"
	f.SQL("ALTER PUBLICATION plain ADD TABLES IN SCHEMA public", "CREATE PUBLICATION theirs FOR TABLES IN SCHEMA public")
	theirs := f.Apply("Publication", "theirs", "publishParam: [insert]", harness.Adopt)
	f.Ready(f.Reconcile(plain))
	f.Catalog("postgres", schemas, "theirs")
	f.Delete(theirs)

	f.Settled(f.Ready(f.Edit(plain, "tables: []")))
	f.Failing(f.Annotate(plain, "crossplane.io/external-name", "renamed"), "Immutable", "name")
	f.Delete(odd)
	f.Catalog("postgres", published, "plain|postgres|")
}

func TestRowsArriveAcrossAPasswordChange(t *testing.T) {
	from, to := harness.Parallel(t, harness.Setting{}), harness.NewFixture(t, harness.Setting{})
	const table, rows = "CREATE TABLE t (id int PRIMARY KEY)", "SELECT id FROM t ORDER BY 1"
	from.SQL(table, "INSERT INTO t VALUES (1)")
	to.SQL(table, "CREATE DATABASE other")
	// One of the same name in another database is not it.
	to.SQLIn("other", `CREATE SUBSCRIPTION "o'my-sub" CONNECTION 'dbname=none' PUBLICATION p WITH (connect = false, slot_name = NONE)`)
	usePassword := func(password string) {
		from.SetSecret("pw", map[string]string{"pw": password})
		from.AwaitLogin("r", password)
		to.SetSecret("publisher", map[string]string{"uri": fmt.Sprintf("postgresql://r:%s@127.0.0.1:%d/postgres\n", password, from.PG.Port)})
	}
	from.Create("Role", "r", harness.WithPassword+", replication: true, roles: [pg_read_all_data]")
	from.Apply("Publication", "pub", "tables: [t]")

	to.SetSecret("publisher", map[string]string{"uri": "host=x password=half secretive"})
	u := to.Create("Subscription", "sub", `name: "o'my-sub", publications: [pub], conninfoSecretRef: {name: publisher, key: uri}`)
	to.Nowhere("secretive", to.Failing(u, "InvalidInput", "conninfoSecretRef"))

	to.SetSecret("publisher", map[string]string{"uri": "postgresql://127.0.0.1:secretive/rest"})
	to.Nowhere("secretive", to.Failing(u, "PublisherUnreachable"))

	usePassword("first-secret")
	to.AwaitCatalog("postgres", rows, "1")
	oid := to.Query("postgres", "SELECT oid FROM pg_subscription ORDER BY 1")

	usePassword("second-secret")
	to.AwaitCatalog("postgres", "SELECT count(*) FROM pg_subscription WHERE subconninfo LIKE '%second%'", "1")
	from.SQL("INSERT INTO t VALUES (2)")
	to.AwaitCatalog("postgres", rows, "1;2")
	to.Catalog("postgres", "SELECT oid FROM pg_subscription ORDER BY 1", oid)
	to.Nowhere("second-secret", u)

	state := func(want string) {
		to.Eventually(func() string {
			to.Reconcile(u)
			if fmt.Sprint(harness.Field(u, "status.atProvider.enabled"), " ", harness.Field(u, "status.atProvider.running"), " ", harness.Field(u, "status.atProvider.subscribedTables")) != want {
				return harness.Describe(u)
			}
			return ""
		})
	}
	state("true true 1")
	slot := from.Apply("ReplicationSlot", "slot", "name: o_my_sub", "spec: {managementPolicies: [Observe]}")
	from.WantField(slot, "status.atProvider.active", "true")
	to.SQL(`ALTER SUBSCRIPTION "o'my-sub" DISABLE`)
	state("false false 1")

	to.DeleteSecret("publisher")
	to.Delete(u)
	from.Catalog("postgres", "SELECT count(*) FROM pg_replication_slots", "0")
}

func TestASlotThatWasNotCreatedIsNotDropped(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	publisher, conninfo := f.NewPublisher()
	publisher.SQL("SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')")
	f.SetSecret("publisher", map[string]string{"it": conninfo})
	u := f.Apply("Subscription", "s", harness.ASubscriber+"createSlot: false, slotName: theirs")
	if err := f.TryPatch(u, "spec: {forProvider: {createSlot: null}}"); err == nil {
		t.Error("createSlot could be removed")
	}
	f.Delete(u)
	publisher.Catalog("postgres", "SELECT slot_name FROM pg_replication_slots", "theirs")
}

func TestSlotsReportRoughlyHowMuchWALTheyHold(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	u := f.Apply("ReplicationSlot", "slot", "plugin: pgoutput")
	f.WantField(u, "status.atProvider.active", "false")
	f.WantField(u, "status.atProvider.retainedWalBytes", "0")
	for _, megabytes := range []string{"40", "1"} {
		f.SQL("SELECT pg_logical_emit_message(true, '', repeat('x', " + megabytes + " << 20))")
		f.WantField(f.Reconcile(u), "status.atProvider.retainedWalBytes", fmt.Sprint(32<<20))
	}
	f.WantField(u, "status.atProvider.walStatus", "reserved")

	f.Delete(f.Failing(f.Create("PhysicalReplicationSlot", "slot", "", harness.Adopt), "AlreadyExists", "other type"))
	f.Catalog("postgres", "SELECT slot_type FROM pg_replication_slots", "logical")
}

func TestAHalfMadeSlotIsNotReady(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	release := f.Hold("CREATE TABLE t ()")
	made := make(chan error, 2)
	var all []harness.Object
	for _, name := range []string{"kept", "dropped"} {
		conn := f.Connect("postgres")
		go func() {
			_, err := conn.Exec(t.Context(), "SELECT pg_create_logical_replication_slot($1, 'pgoutput')", name)
			made <- errors.Join(err, conn.Close(t.Context()))
		}()
		f.AwaitLockWaiters(len(all) + 1)
		u := f.Failing(f.Create("ReplicationSlot", name, "plugin: pgoutput", harness.Adopt), "ServerBusy", "open transaction")
		all = append(all, f.Condition(u, "Ready", "Updating"))
	}
	f.Failing(f.StartDelete(all[1]), "InUse")
	release()
	f.Must(errors.Join(<-made, <-made))
	f.Ready(f.Reconcile(all[0]))
	f.Gone(all[1])
	f.Catalog("postgres", "SELECT slot_name FROM pg_replication_slots", "kept")
}

func TestReplicationWithJustTheRightsThatItNeeds(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	f.SQL("GRANT pg_create_subscription TO admin", "ALTER ROLE admin REPLICATION", "GRANT CREATE ON DATABASE postgres TO admin")
	_, conninfo := f.NewPublisher()
	f.SetSecret("publisher", map[string]string{"it": conninfo})
	all := []harness.Object{f.Apply("Subscription", "s", harness.ASubscriber), f.Apply("ReplicationSlot", "logical", "plugin: pgoutput"), f.Apply("PhysicalReplicationSlot", "physical", "")}
	f.Settled(all...)

	f.SetSecret("publisher", map[string]string{"it": conninfo + " application_name=new"})
	f.AwaitCatalog("postgres", "SELECT subconninfo LIKE '%=new' FROM pg_subscription", "t")
	for _, u := range all {
		f.Delete(u)
	}
	f.Catalog("postgres", "SELECT subname FROM pg_subscription UNION SELECT slot_name FROM pg_replication_slots", "")
}
