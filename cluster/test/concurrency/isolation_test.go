package concurrency

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestALockedServerDelaysOnlyItsOwn(t *testing.T) {
	slow := harness.Parallel(t, harness.Setting{})
	other := harness.NewFixture(t, harness.Setting{})
	slow.Condition(slow.DefaultConfig(), "Ready", "Available")
	// Each read of an Extension now waits, for as long as the test likes.
	slow.SQL("CREATE DATABASE app0", "CREATE DATABASE app1")
	release0, release1 := slow.HoldIn("app0", "LOCK pg_extension"), slow.HoldIn("app1", "LOCK pg_extension")
	var waiting []harness.Object
	for i := range 20 {
		waiting = append(waiting, slow.Create("Extension", fmt.Sprint("e", i), fmt.Sprintf("database: app%d, name: e%d", i%2, i), "spec: {managementPolicies: [Observe]}"))
	}
	slow.AwaitLockWaiters(8)

	other.Apply("Extension", "citext", "")
	slow.Apply("Role", "second", "")
	for _, u := range waiting {
		if c := stack.Condition(slow.Get(u), "Synced"); c.Reason != "" {
			t.Fatalf("the others were Ready only after a pass gave up: %s", harness.Describe(u))
		}
	}
	release0()
	release1()
	for _, u := range waiting {
		slow.Failing(u, "NotFound")
	}
}

func TestALockedDatabaseLeavesRoomForTheOthers(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE DATABASE stuck", "CREATE DATABASE free")
	f.HoldIn("stuck", "LOCK pg_extension")
	extension := func(i int) harness.Object {
		return f.Create("Extension", fmt.Sprint("e", i), fmt.Sprintf("database: stuck, name: e%d", i), "spec: {managementPolicies: [Observe]}")
	}
	for i := range 5 {
		extension(i)
	}
	f.AwaitLockWaiters(5)
	f.Failing(extension(5), "ServerBusy", "--max-server-connections")
	f.Catalog("free", "SELECT nspname FROM pg_namespace WHERE nspname = $1", "s", f.Apply("Schema", "s", "database: free").GetName())
}

func TestNoLoginWaitsForADatabaseThatIsBeingMoved(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE DATABASE app")
	release := f.Hold("ALTER DATABASE app RENAME TO moved")
	u := f.Failing(f.Create("Schema", "s", "database: app"), "ServerBusy", "being copied, moved or dropped")
	f.Catalog("postgres", "SELECT count(*) FROM pg_locks WHERE NOT granted", "0")
	release()
	f.Ready(u)
}

func TestConnectionsAreBoundedAcrossConfigs(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	// Four are for the configs' own databases, and four for others.
	metric := f.Metrics("--max-server-connections=8", "--max-server-writes=1", "--max-plugin-processes=1")
	release := f.Hold("LOCK pg_default_acl")
	var resources []harness.Object
	for i := range 6 {
		admin := fmt.Sprint("admin", i)
		f.SQL("CREATE ROLE " + admin + " LOGIN SUPERUSER PASSWORD '" + f.PG.Password + "'")
		f.NewConfig(admin, "spec: {username: "+admin+"}")
		resources = append(resources, f.Create("DefaultPrivileges", admin, "role: public, database: postgres, objectType: table, privileges: [SELECT], owner: "+admin,
			"spec: {providerConfigRef: {name: "+admin+"}}"))
	}
	f.Eventually(func() string {
		if n := metric(`provider_postgresql_passes_pending\{controller="managed/defaultprivileges`); n != len(resources) {
			return fmt.Sprint(n, " passes are under way")
		}
		return ""
	})
	f.AwaitLockWaiters(4)
	f.Failing(f.Create("Role", "crowded", ""), "ServerBusy", "--max-server-connections")
	f.AwaitLockWaiters(4)

	release()
	for _, u := range resources {
		if f.Ready(u); len(f.Children()) > 1 {
			t.Error("there is more than one plugin process")
		}
	}
	f.Catalog("postgres", "SELECT count(*) FROM pg_default_acl", "6")
}

func TestLimitsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{
		"--max-server-writes=8":    "--max-server-connections must be at least 34",
		"--max-plugin-processes=0": "--max-plugin-processes must be more than 0",
		"--drift-interval=-1s":     "--drift-interval cannot be negative",
	} {
		out, err := exec.CommandContext(t.Context(), harness.Binary, "--terraform-provider-path="+harness.Binary, flag).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s gave %v: %s", flag, err, out)
		}
	}
}

func TestAKilledProviderLeavesNoReadWaitingForALock(t *testing.T) {
	f := harness.NewFixture(t, harness.Setting{})
	f.SQL("CREATE DATABASE app")
	f.HoldIn("app", "LOCK pg_extension")
	f.Create("Extension", "citext", "database: app")
	f.AwaitLockWaiters(1)
	harness.KillProvider(t)
	f.AwaitLockWaiters(0)
}

func TestAMembershipThatWaitsHoldsUpNoOtherWrite(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	f.AsAdmin("postgres", "CREATE ROLE locked", "CREATE ROLE free", "CREATE DATABASE app")
	release := f.Hold("DROP ROLE locked")
	slow := f.Create("Database", "slow", "owner: locked")
	f.AwaitLockWaiters(1)
	f.Apply("Role", "quick", "")
	f.Apply("Schema", "quick", "database: app, owner: free")
	release()
	f.Ready(slow)
}
