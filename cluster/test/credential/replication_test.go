package credential

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestTheConsumerOfChangesRotates(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.Shop()
	f.SQLIn("shop", "CREATE TABLE orders (id int PRIMARY KEY)")
	created, err := harness.Local.CreateExamples(t.Context(), f.NS, "cdc/*.yaml")
	f.Must(err)
	f.Created.All = append(f.Created.All, created...)
	for _, u := range created {
		f.Ready(u)
	}
	f.SQLIn("shop", "INSERT INTO orders VALUES (1)")
	streaming := func() string { return f.Secret("cdc-db")["uri"] + "&replication=database" }
	wantChanges := func() {
		t.Helper()
		const inserts = `SELECT count(*), (TABLE orders) FROM pg_logical_slot_peek_binary_changes('cdc', NULL, NULL, 'proto_version', '1', 'publication_names', 'cdc')
			WHERE get_byte(data, 0) = ascii('I')`
		if out, err := f.PSQL(streaming(), inserts); out != "1|1" {
			t.Fatalf("the consumer got %s, %v", out, err)
		}
	}
	wantChanges()

	u, first := harness.Find(created, "Credential", "cdc"), f.Secret("cdc-db")
	held := f.Session(map[string]string{"uri": streaming()})
	ended := f.Request(u, false)
	f.Phase(u, "Retiring", "still has connections")
	f.Must(held.Close(t.Context()))
	ended()
	f.WantLogins(false, first)
	wantChanges()

	f.Patch(u, "spec: {replication: false}")
	f.AwaitCatalog("postgres", "SELECT rolname FROM pg_roles WHERE rolreplication AND NOT rolsuper", "cdc")
}
