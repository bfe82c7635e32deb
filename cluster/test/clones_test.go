package test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// clones are two servers with one system identifier, as after restoring a snapshot.
// The first one's resources count as the older, even when made in the same second.
func clones(t *testing.T) (first, second *fixture) {
	t.Helper()
	s := setting{postgres: stack.PostgresOptions{SystemID: newSystemID()}}
	first, second = parallel(t, s), newFixture(t, s)
	if second.ns < first.ns {
		first, second = second, first
	}
	const id = "SELECT system_identifier FROM pg_control_system()"
	second.catalog("postgres", id, first.query("postgres", id))
	return first, second
}

func TestAStoppedCloneHoldsUpOnlyWhatCannotBeUndone(t *testing.T) {
	staging, f := clones(t)
	for _, name := range []string{"kept", "doomed", "new", "found"} {
		staging.apply("Role", name, "")
	}
	kept, doomed := f.apply("Role", "kept", ""), f.apply("Role", "doomed", "")
	f.sql("CREATE ROLE found")
	staging.pg.Stop()

	f.settled(kept)
	f.ready(f.edit(kept, "connectionLimit: 2, settings: {work_mem: 8MB}"))
	f.catalog("postgres", limitOf, "2", "kept")
	f.apply("Role", "new", "")
	found := f.failing(f.create("Role", "found", "connectionLimit: 3", adopt), "Conflict", "Role/"+staging.ns+"/found", "cannot be reached")
	f.failing(f.startDelete(doomed), "Conflict", "Role/"+staging.ns+"/doomed", "cannot be reached")
	f.catalog("postgres", limitOf, "-1", "found")
	f.catalog("postgres", limitOf, "-1", "doomed")

	f.must(staging.pg.Start(t.Context()))
	f.ready(found)
	f.gone(doomed)
	const roles = "SELECT rolname, rolconnlimit FROM pg_roles WHERE oid > 16383 ORDER BY 1"
	f.catalog("postgres", roles, "found|3;kept|2;new|-1")
	staging.catalog("postgres", roles, "doomed|-1;found|-1;kept|-1;new|-1")
}

func TestAConflictOutlastsTheRivalsLogin(t *testing.T) {
	f, other := clones(t)
	first := f.apply("Role", "r", "connectionLimit: 1")
	later := other.apply("Role", "r", "connectionLimit: 2")
	// As after a failover, the claim follows its config: here to the first server, by another address.
	good := f.secret("admin")
	other.patch(other.defaultConfig(), "spec: {host: localhost, port: "+good["port"]+"}")
	other.failing(later, "Conflict", "already manages")
	f.ready(f.edit(first, "settings: {work_mem: 8MB}"))

	// It also outlasts another failure of its own.
	other.failing(other.edit(later, "passwordSecretRef: {name: absent, key: password}"), "SecretNotFound")
	f.deleteSecret("admin")
	f.condition(f.defaultConfig(), "Ready", "SecretNotFound")
	other.failing(other.edit(later, "passwordSecretRef: null"), "Conflict", "cannot be reached")
	other.failing(other.startDelete(later), "Conflict", "cannot be reached")
	f.setSecret("admin", good)
	other.gone(later)
	f.catalog("postgres", limitOf, "1", "r")
}

func TestAMembershipOnAStoppedCloneIsNotTakenForOurs(t *testing.T) {
	staging, f := clones(t)
	staging.sql("CREATE ROLE r", "CREATE ROLE g")
	staging.apply("GrantRole", "m", "role: r, grantRole: g")
	u := f.apply("Role", "r", "roles: []")
	staging.pg.Stop()
	f.sql("CREATE ROLE g ROLE r")
	f.failing(f.reconcile(u), "Conflict", "GrantRole/"+staging.ns+"/m", "cannot be reached")

	f.must(staging.pg.Start(t.Context()))
	f.ready(f.reconcile(u))
	f.catalog("postgres", "SELECT pg_has_role('r', 'g', 'MEMBER')", "f")
}
