package ownership

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

// clones are two servers with one system identifier, as after restoring a snapshot.
// The first one's resources count as the older, even when made in the same second.
func clones(t *testing.T) (first, second *harness.Fixture) {
	t.Helper()
	s := harness.Setting{Postgres: stack.PostgresOptions{SystemID: pgtest.NewSystemID()}}
	first, second = harness.Parallel(t, s), harness.NewFixture(t, s)
	if second.NS < first.NS {
		first, second = second, first
	}
	const id = "SELECT system_identifier FROM pg_control_system()"
	second.Catalog("postgres", id, first.Query("postgres", id))
	return first, second
}

func TestAStoppedCloneHoldsUpOnlyWhatCannotBeUndone(t *testing.T) {
	staging, f := clones(t)
	for _, name := range []string{"kept", "doomed", "new", "found"} {
		staging.Apply("Role", name, "")
	}
	kept, doomed := f.Apply("Role", "kept", ""), f.Apply("Role", "doomed", "")
	f.SQL("CREATE ROLE found")
	staging.PG.Stop()

	f.Settled(kept)
	f.Ready(f.Edit(kept, "connectionLimit: 2, settings: {work_mem: 8MB}"))
	f.Catalog("postgres", harness.LimitOf, "2", "kept")
	f.Apply("Role", "new", "")
	found := f.Failing(f.Create("Role", "found", "connectionLimit: 3", harness.Adopt), "Conflict", "Role/"+staging.NS+"/found", "cannot be reached")
	f.Failing(f.StartDelete(doomed), "Conflict", "Role/"+staging.NS+"/doomed", "cannot be reached")
	f.Catalog("postgres", harness.LimitOf, "-1", "found")
	f.Catalog("postgres", harness.LimitOf, "-1", "doomed")

	f.Must(staging.PG.Start(t.Context()))
	f.Ready(found)
	f.Gone(doomed)
	const roles = "SELECT rolname, rolconnlimit FROM pg_roles WHERE oid > 16383 ORDER BY 1"
	f.Catalog("postgres", roles, "found|3;kept|2;new|-1")
	staging.Catalog("postgres", roles, "doomed|-1;found|-1;kept|-1;new|-1")
}

func TestAConflictOutlastsTheRivalsLogin(t *testing.T) {
	f, other := clones(t)
	first := f.Apply("Role", "r", "connectionLimit: 1")
	later := other.Apply("Role", "r", "connectionLimit: 2")
	// As after a failover, the claim follows its config: here to the first server, by another address.
	good := f.Secret("admin")
	other.Patch(other.DefaultConfig(), "spec: {host: localhost, port: "+good["port"]+"}")
	other.Failing(later, "Conflict", "already manages")
	f.Ready(f.Edit(first, "settings: {work_mem: 8MB}"))

	// It also outlasts another failure of its own.
	other.Failing(other.Edit(later, "passwordSecretRef: {name: absent, key: password}"), "SecretNotFound")
	f.DeleteSecret("admin")
	f.Condition(f.DefaultConfig(), "Ready", "SecretNotFound")
	other.Failing(other.Edit(later, "passwordSecretRef: null"), "Conflict", "cannot be reached")
	other.Failing(other.StartDelete(later), "Conflict", "cannot be reached")
	f.SetSecret("admin", good)
	other.Gone(later)
	f.Catalog("postgres", harness.LimitOf, "1", "r")
}

func TestAMembershipOnAStoppedCloneIsNotTakenForOurs(t *testing.T) {
	staging, f := clones(t)
	staging.SQL("CREATE ROLE r", "CREATE ROLE g")
	staging.Apply("GrantRole", "m", "role: r, grantRole: g")
	u := f.Apply("Role", "r", "roles: []")
	staging.PG.Stop()
	f.SQL("CREATE ROLE g ROLE r")
	f.Failing(f.Reconcile(u), "Conflict", "GrantRole/"+staging.NS+"/m", "cannot be reached")

	f.Must(staging.PG.Start(t.Context()))
	f.Ready(f.Reconcile(u))
	f.Catalog("postgres", "SELECT pg_has_role('r', 'g', 'MEMBER')", "f")
}
