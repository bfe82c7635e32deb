package live

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestBlockedSlotsSayWhoBlocksThemAndHoldUpNothing(t *testing.T) {
	platform := harness.Parallel(t, harness.Setting{})
	platform.NewClusterConfig(harness.EveryKind)
	f := platform.Tenant()
	f.SetSecret("pw", map[string]string{"pw": "old"})
	f.Apply("Database", "app", "")
	f.Apply("Role", "r", harness.WithPassword)
	release := f.Hold("CREATE TABLE t ()")
	session := "session " + f.Query("postgres", "SELECT pid FROM pg_stat_activity WHERE state = 'idle in transaction'")
	var slots []harness.Object
	for i := range 8 {
		slots = append(slots, []*harness.Fixture{f, platform}[i%2].Create("ReplicationSlot", fmt.Sprint("s", i), "database: app, plugin: pgoutput"))
	}
	for _, u := range slots {
		f.Health(f.Failing(u, "Blocked", session), "Progressing")
	}

	f.SetSecret("pw", map[string]string{"pw": "new"})
	f.AwaitLogin("r", "new")
	f.Apply("Schema", "s", "database: app")
	release()
	for _, u := range slots {
		f.Ready(u)
	}
	f.Catalog("postgres", "SELECT count(*) FROM pg_replication_slots WHERE confirmed_flush_lsn IS NOT NULL", "8")
}

func TestASubscriptionThatWaitsForItsPublisherHoldsUpNothing(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	publisher, conninfo := f.NewPublisher()
	f.SetSecret("publisher", map[string]string{"it": conninfo})
	release := publisher.Hold("CREATE TABLE t ()")
	u := f.Failing(f.Create("Subscription", "s", harness.ASubscriber), "Applying", "publisher")
	f.Apply("Schema", "s", "")
	release()
	f.Ready(u)
}

func TestASmallServerKeepsItsConnections(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		config string
		most   int
	}{"ByItsSize": {"", 4}, "ByTheConfig": {"spec: {maxConnections: 2}", 2}} {
		t.Run(name, func(t *testing.T) {
			f := harness.WithTables(harness.Parallel(t, harness.Setting{Postgres: stack.PostgresOptions{Settings: []string{"max_connections=20"}}}))
			if tc.config != "" {
				f.Condition(f.Patch(f.DefaultConfig(), tc.config), "Ready", "Available")
			}
			for range 5 {
				defer f.Connect("app").Close(context.Background())
			}
			var all []harness.Object
			for i := range 10 {
				name := fmt.Sprint("o", i)
				all = append(all, f.Create("Role", name, ""), f.Create("Database", name, ""), f.Create("Schema", name, "database: app"))
			}
			const ours = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'provider-postgresql'"
			f.Eventually(func() string {
				// A connection that was just closed may still be listed.
				if n, _ := strconv.Atoi(f.Query("postgres", ours)); n > tc.most+1 || !f.CanLogIn("r", "r", "app") {
					f.Fatalf("the provider has %d connections, or the application cannot log in", n)
				}
				if all = slices.DeleteFunc(all, func(u harness.Object) bool { return stack.Ready(f.Get(u)) }); len(all) > 0 {
					return harness.Describe(all[0])
				}
				return ""
			})
			f.Catalog("postgres", "SELECT count(*) FROM pg_database WHERE datname ~ '^o'", "10")
			f.AwaitCatalog("postgres", ours, "0")
			if strings.Contains(f.PG.Log(), "too many clients") || strings.Contains(f.PG.Log(), "connection slots") {
				t.Error("the server has refused a login")
			}
		})
	}
}
