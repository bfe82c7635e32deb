package kinds

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

const membershipsOf = "SELECT roleid::regrole, admin_option FROM pg_auth_members WHERE member = $1::regrole ORDER BY roleid::regrole::text"

func TestEachMembershipHasOneOwner(t *testing.T) {
	harness.BothAdmins(t, func(f *harness.Fixture) {
		f.AsAdmin("postgres", "CREATE ROLE a", "CREATE ROLE b", "CREATE ROLE c")
		f.SetSecret("pw", map[string]string{"pw": "old"})
		u := f.Apply("Role", "r", harness.WithPassword)
		grant := f.Apply("GrantRole", "g", "role: r, grantRole: a, withAdminOption: true")
		f.AsAdmin("postgres", "GRANT c TO r")

		f.SetSecret("pw", map[string]string{"pw": "new"})
		f.AwaitLogin("r", "new")
		f.Catalog("postgres", membershipsOf, "a|t;c|f", "r")

		f.Ready(f.Edit(u, "roles: [b]"))
		f.Catalog("postgres", membershipsOf, "a|t;b|f", "r")
		f.Settled(u, grant)

		f.Ready(f.Edit(u, "inherit: false"))
		f.Catalog("postgres", "SELECT pg_has_role('r', 'a', 'USAGE'), pg_has_role('r', 'b', 'USAGE')", "f|f")
		f.Catalog("postgres", membershipsOf, "a|t;b|f", "r")

		f.Ready(f.Edit(u, "roles: null"))
		f.Delete(grant)
		f.Settled(u)
		f.Catalog("postgres", membershipsOf, "", "r")
	})
}

func TestWhatALimitedAdminMayNotDoIsNamed(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	for _, u := range []harness.Object{
		f.Create("Role", "boss", "superuser: true, login: true", harness.WithSecret),
		f.Create("PhysicalReplicationSlot", "slot", ""),
		f.Create("Extension", "fdw", "name: file_fdw"),
	} {
		f.Nowhere(pgtest.LimitedPassword, f.Failing(u, "PermissionDenied"))
	}

	// A failed create claims nothing, so a later namesake is not taken over.
	namesake := func(u harness.Object) harness.Object {
		f.Failing(f.Annotate(u, "crossplane.io/paused", "true"), "ReconcilePaused")
		f.AsAdmin("postgres", "CREATE ROLE "+u.GetName()+" LOGIN PASSWORD 'theirs'")
		return f.Failing(f.Annotate(f.Edit(u, "superuser: false"), "crossplane.io/paused", "false"), "AlreadyExists")
	}
	f.Delete(namesake(f.Resource("Role", "boss", "")))
	f.Catalog("postgres", harness.LimitOf, "-1", "boss")

	f.Ready(f.Patch(namesake(f.Failing(f.Create("Role", "late", "superuser: true, login: true", harness.WithSecret), "PermissionDenied")), harness.Adopt))
	if f.Secret("conn")["password"] != "" || !f.CanLogIn("late", "theirs", "postgres") {
		t.Error("the password of a failed create was published for the adopted role, or applied to it")
	}
}

func TestARoleHasSettingsInTheDatabaseThatWaitsForIt(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	u := f.Create("Role", "r", "databaseSettings: [{database: shop, settings: {work_mem: 1MB}}]")
	f.Apply("Database", "shop", "ownerRef: {name: r}")
	f.Ready(u)
	f.Catalog("postgres", "SELECT setrole::regrole, setconfig FROM pg_db_role_setting", "r|{work_mem=1MB}")
}

func TestOnlyAnObserverReportsSettingsThatItDoesNotList(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE ROLE it", "CREATE DATABASE it", "CREATE FUNCTION it() RETURNS int SET jit = off RETURN 1",
		"ALTER ROLE it SET jit = off", "ALTER DATABASE it SET jit = off", "ALTER ROLE it IN DATABASE it SET jit = on")
	for _, kind := range []string{"Role", "Database", "Function"} {
		u := f.Apply(kind, "it", "settings: {}", "spec: {managementPolicies: [Observe]}")
		f.Condition(u, "Drifted", "InSync")
		f.WantField(u, "status.atProvider.settings.jit", "off")
		if kind == "Role" {
			f.WantField(u, "status.atProvider.databaseSettings", "[map[database:it settings:map[jit:on]]]")
		}
		f.WantField(f.Ready(f.Patch(f.Patch(u, harness.Adopt), "spec: {managementPolicies: [Observe, Delete]}")), "status.atProvider.settings.jit", "")
	}
}
