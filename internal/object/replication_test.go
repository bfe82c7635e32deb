package object_test

import (
	"fmt"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

func TestPublicationsSettle(t *testing.T) {
	objecttest.About(t, "Publication")
	f := objecttest.Parallel(t, objecttest.Setting{})
	const published = "SELECT pubname, pubowner::regrole, prrelid::regclass::text FROM pg_publication p LEFT JOIN pg_publication_rel ON prpubid = p.oid ORDER BY 1, 3"
	f.SQL(`CREATE ROLE "a-b"`, `CREATE TABLE "T" (x int PRIMARY KEY)`, "CREATE TABLE parent (x int PRIMARY KEY)", "CREATE TABLE heir (PRIMARY KEY (x)) INHERITS (parent)",
		"CREATE TABLE p (x int PRIMARY KEY) PARTITION BY LIST (x)", "CREATE TABLE p1 PARTITION OF p DEFAULT")
	plain := f.Apply("Publication", "plain", "tables: [p, T, parent], publishParam: [delete, insert], publishViaPartitionRootParam: true")
	odd := f.Apply("Publication", "odd", "name: My-Pub, owner: a-b, tables: [T]")
	f.Catalog("postgres", published, `My-Pub|"a-b"|"T";plain|postgres|"T";plain|postgres|heir;plain|postgres|p;plain|postgres|parent`)
	f.Settled(plain, odd)

	// A whole schema is more than tables lists, but an adopted one may leave tables out.
	const schemas = "SELECT pubname FROM pg_publication p JOIN pg_publication_namespace ON pnpubid = p.oid"
	f.SQL("ALTER PUBLICATION plain ADD TABLES IN SCHEMA public", "CREATE PUBLICATION theirs FOR TABLES IN SCHEMA public")
	theirs := f.Apply("Publication", "theirs", "publishParam: [insert]")
	plain.Ready()
	f.Catalog("postgres", schemas, "theirs")
	theirs.Delete()

	f.Settled(plain.Edit("tables: []").Ready())
	plain.With("all_tables", kind.Encode(true)).Failing(fault.Immutable, "allTables")
	odd.Delete()
	f.Catalog("postgres", published, "plain|postgres|")
}

func TestASlotThatWasNotCreatedIsNotDropped(t *testing.T) {
	objecttest.About(t, "Subscription")
	f := objecttest.Parallel(t, objecttest.Setting{})
	publisher, conninfo := f.NewPublisher()
	publisher.SQL("SELECT pg_create_logical_replication_slot('theirs', 'pgoutput')")
	u := f.Apply("Subscription", "s", "publications: [stock], createSlot: false, slotName: theirs, conninfo: "+conninfo)
	u.Delete()
	publisher.Catalog("postgres", "SELECT slot_name FROM pg_replication_slots", "theirs")
}

func TestSlotsReportRoughlyHowMuchWALTheyHold(t *testing.T) {
	objecttest.About(t, "ReplicationSlot", "PhysicalReplicationSlot")
	f := objecttest.Parallel(t, objecttest.Setting{})
	u := f.Apply("ReplicationSlot", "slot", "plugin: pgoutput")
	u.Reports("active", "false")
	u.Reports("retained_wal_bytes", "0")
	for _, megabytes := range []string{"40", "1"} {
		f.SQL("SELECT pg_logical_emit_message(true, '', repeat('x', " + megabytes + " << 20))")
		u.Ready().Reports("retained_wal_bytes", fmt.Sprint(32<<20))
	}
	u.Reports("wal_status", `"reserved"`)

	f.Resource("PhysicalReplicationSlot", "slot", "").Failing(fault.AlreadyExists, "other type").Delete()
	f.Catalog("postgres", "SELECT slot_type FROM pg_replication_slots", "logical")
}

func TestReplicationWithJustTheRightsThatItNeeds(t *testing.T) {
	objecttest.About(t, "Subscription", "ReplicationSlot", "PhysicalReplicationSlot")
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true})
	f.SQL("GRANT pg_create_subscription TO admin", "ALTER ROLE admin REPLICATION", "GRANT CREATE ON DATABASE postgres TO admin")
	_, conninfo := f.NewPublisher()
	all := []*objecttest.Resource{f.Apply("Subscription", "s", "publications: [stock], conninfo: "+conninfo), f.Apply("ReplicationSlot", "logical", "plugin: pgoutput"), f.Apply("PhysicalReplicationSlot", "physical", "")}
	f.Settled(all...)

	all[0].Edit("conninfo: " + conninfo + " application_name=new").Ready()
	f.Catalog("postgres", "SELECT subconninfo LIKE '%=new' FROM pg_subscription", "t")
	f.DeleteAll(all...)
	f.Catalog("postgres", "SELECT subname FROM pg_subscription UNION SELECT slot_name FROM pg_replication_slots", "")
}

func TestASubscriptionWhoseSlotIsGoneSaysSo(t *testing.T) {
	objecttest.About(t, "Subscription")
	f := objecttest.Parallel(t, objecttest.Setting{})
	publisher, conninfo := f.NewPublisher()
	u := f.Apply("Subscription", "s", "publications: [stock], slotName: lost, conninfo: "+conninfo)
	f.SQL("ALTER SUBSCRIPTION s DISABLE")
	f.AwaitCatalog("postgres", "SELECT pid FROM pg_stat_subscription", "")
	publisher.AwaitCatalog("postgres", "SELECT active FROM pg_replication_slots", "f")
	publisher.SQL("SELECT pg_drop_replication_slot('lost')")
	u.DeleteFailing(fault.InUse, `"lost"`, "slot_name = NONE")
	f.SQL("ALTER SUBSCRIPTION s SET (slot_name = NONE)")
	u.Delete()
	f.Catalog("postgres", "SELECT count(*) FROM pg_subscription", "0")
}

func TestAStandbyTakesSlotsAndNothingElse(t *testing.T) {
	objecttest.About(t, "ReplicationSlot", "PhysicalReplicationSlot", "Role")
	primary := objecttest.Parallel(t, objecttest.Setting{})
	primary.SQL("CREATE DATABASE app", "CREATE ROLE there")
	f := primary.Standby()
	f.Resource("Role", "r", "").Failing(fault.Standby, "primary")
	there := f.Apply("Role", "there", "")
	there.DeleteFailing(fault.Standby, "primary")

	// An idle primary says which transactions are running only when it is asked to.
	conn, ctx := primary.Connect("postgres"), t.Context()
	stopped := make(chan error, 1)
	go func() {
		_, err := conn.Exec(ctx, "DO $$ BEGIN LOOP PERFORM pg_log_standby_snapshot(), pg_logical_emit_message(true, 'a', 'b'::text), pg_sleep(0.05); COMMIT; END LOOP; END $$")
		stopped <- err
	}()
	slots := []*objecttest.Resource{f.Apply("ReplicationSlot", "logical", "database: app, plugin: pgoutput"), f.Apply("PhysicalReplicationSlot", "physical", "")}
	if len(stopped) > 0 {
		t.Errorf("the primary has stopped sending: %v", <-stopped)
	}
	const all = "SELECT slot_name, database FROM pg_replication_slots ORDER BY 1"
	f.Catalog("postgres", all, "logical|app;physical|")
	f.DeleteAll(slots...)
	f.Catalog("postgres", all, "")
}
