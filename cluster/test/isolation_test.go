package test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

func TestALockedServerDelaysOnlyItsOwn(t *testing.T) {
	slow := parallel(t, setting{})
	other := newFixture(t, setting{})
	slow.condition(slow.defaultConfig(), "Ready", "Available")
	// Each read of an Extension now waits, for as long as the test likes.
	slow.sql("CREATE DATABASE app0", "CREATE DATABASE app1")
	release0, release1 := slow.holdIn("app0", "LOCK pg_extension"), slow.holdIn("app1", "LOCK pg_extension")
	var waiting []object
	for i := range 20 {
		waiting = append(waiting, slow.create("Extension", fmt.Sprint("e", i), fmt.Sprintf("database: app%d, name: e%d", i%2, i), "spec: {managementPolicies: [Observe]}"))
	}
	slow.awaitLockWaiters(8)

	other.apply("Extension", "citext", "")
	slow.apply("Role", "second", "")
	for _, u := range waiting {
		if c := stack.Condition(slow.get(u), "Synced"); c.Reason != "" {
			t.Fatalf("the others were Ready only after a pass gave up: %s", describe(u))
		}
	}
	release0()
	release1()
	for _, u := range waiting {
		slow.failing(u, "NotFound")
	}
}

func TestALockedDatabaseLeavesRoomForTheOthers(t *testing.T) {
	f := parallel(t, setting{})
	f.sql("CREATE DATABASE stuck", "CREATE DATABASE free")
	f.holdIn("stuck", "LOCK pg_extension")
	extension := func(i int) object {
		return f.create("Extension", fmt.Sprint("e", i), fmt.Sprintf("database: stuck, name: e%d", i), "spec: {managementPolicies: [Observe]}")
	}
	for i := range 5 {
		extension(i)
	}
	f.awaitLockWaiters(5)
	f.failing(extension(5), "ServerBusy", "--max-server-connections")
	f.catalog("free", "SELECT nspname FROM pg_namespace WHERE nspname = $1", "s", f.apply("Schema", "s", "database: free").GetName())
}

func TestNoLoginWaitsForADatabaseThatIsBeingMoved(t *testing.T) {
	f := parallel(t, setting{})
	f.sql("CREATE DATABASE app")
	release := f.hold("ALTER DATABASE app RENAME TO moved")
	u := f.failing(f.create("Schema", "s", "database: app"), "ServerBusy", "being copied, moved or dropped")
	f.catalog("postgres", "SELECT count(*) FROM pg_locks WHERE NOT granted", "0")
	release()
	f.ready(u)
}

func TestConnectionsAreBoundedAcrossConfigs(t *testing.T) {
	f := newFixture(t, setting{})
	// Two for the plugin leave three for the configs' own databases, and three for others.
	metric := f.metrics("--max-server-connections=8", "--max-server-writes=1", "--max-plugin-processes=1")
	release := f.hold("LOCK pg_default_acl")
	var resources []object
	for i := range 6 {
		admin := fmt.Sprint("admin", i)
		f.sql("CREATE ROLE " + admin + " LOGIN SUPERUSER PASSWORD '" + f.pg.Password + "'")
		f.newConfig(admin, "spec: {username: "+admin+"}")
		resources = append(resources, f.create("DefaultPrivileges", admin, "role: public, database: postgres, objectType: table, privileges: [SELECT], owner: "+admin,
			"spec: {providerConfigRef: {name: "+admin+"}}"))
	}
	f.eventually(func() string {
		if n := metric(`provider_postgresql_passes_pending\{controller="managed/defaultprivileges`); n != len(resources) {
			return fmt.Sprint(n, " passes are under way")
		}
		return ""
	})
	f.awaitLockWaiters(3)
	f.failing(f.create("Role", "crowded", ""), "ServerBusy", "--max-server-connections")
	f.awaitLockWaiters(3)

	release()
	for _, u := range resources {
		if f.ready(u); len(f.children()) > 1 {
			t.Error("there is more than one plugin process")
		}
	}
	f.catalog("postgres", "SELECT count(*) FROM pg_default_acl", "6")
}

func TestLimitsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]string{
		"--max-server-writes=8":    "--max-server-connections must be at least 34",
		"--max-plugin-processes=0": "--max-plugin-processes must be more than 0",
		"--drift-interval=-1s":     "--drift-interval cannot be negative",
	} {
		out, err := exec.CommandContext(t.Context(), binary, "--terraform-provider-path="+binary, flag).CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s gave %v: %s", flag, err, out)
		}
	}
}

func TestAKilledProviderLeavesNoReadWaitingForALock(t *testing.T) {
	f := newFixture(t, setting{})
	f.sql("CREATE DATABASE app")
	f.holdIn("app", "LOCK pg_extension")
	f.create("Extension", "citext", "database: app")
	f.awaitLockWaiters(1)
	provider.Kill()
	defer restartProvider(t)
	f.awaitLockWaiters(0)
}

func TestAMembershipThatWaitsHoldsUpNoOtherWrite(t *testing.T) {
	f := parallel(t, setting{limited: true})
	f.asAdmin("postgres", "CREATE ROLE locked", "CREATE ROLE free", "CREATE DATABASE app")
	release := f.hold("DROP ROLE locked")
	slow := f.create("Database", "slow", "owner: locked")
	f.awaitLockWaiters(1)
	f.apply("Role", "quick", "")
	f.apply("Schema", "quick", "database: app, owner: free")
	release()
	f.ready(slow)
}
