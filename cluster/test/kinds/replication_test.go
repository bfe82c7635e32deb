package kinds

import (
	"errors"
	"fmt"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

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
