package live

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// revocations are the statements that have taken something from r since this call.
func revocations(f *harness.Fixture) func() []string {
	offset := len(f.PG.Log())
	return func() []string { return regexp.MustCompile(`REVOKE .*`).FindAllString(f.PG.Log()[offset:], -1) }
}

func TestPartOfAGrantIsHandedOver(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	f.SQLIn("app", "CREATE TABLE s.c ()")
	const read = pgtest.OnTables + "privileges: [SELECT], "
	old := f.Apply("Grant", "old", read+"objects: [a, b, c]")
	revoked := revocations(f)

	b := f.Create("Grant", "b", read+"objects: [b]")
	f.Ready(f.Edit(old, "objects: [a, c]"))
	f.Ready(b)
	a := f.Failing(f.Create("Grant", "a", read+"objects: [a]"), "Conflict")
	f.Delete(old)
	f.Ready(a)
	f.Catalog("app", pgtest.TableGrants, "a|SELECT;b|SELECT")
	if got := revoked(); len(got) != 1 || !strings.Contains(got[0], "TABLE s.c FROM") {
		t.Errorf("it revoked %q", got)
	}
	f.DeleteAll(a, b)
	f.Catalog("app", pgtest.TableGrants, "")
}

func TestAMembershipMovesBetweenAGrantRoleAndItsRole(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE ROLE g")
	role, grant := f.Apply("Role", "r", ""), f.Apply("GrantRole", "g", "role: r, grantRole: g")
	check := f.Unwritten()
	f.Ready(f.Edit(role, "roles: [g]"))
	f.Delete(grant)
	grant = f.Apply("GrantRole", "g", "role: r, grantRole: g")
	f.Ready(f.Edit(role, "roles: []"))
	check()
	f.Delete(grant)
	f.Catalog("postgres", "SELECT pg_has_role('r', 'g', 'MEMBER')", "f")
}

func TestFailedEditsTakeBackAndDoNotGrowTheClaim(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	grant := f.Apply("Grant", "g", pgtest.OnTables+"objects: [a, b], privileges: [SELECT]")
	role := f.Apply("Role", "clerk", "settings: {work_mem: 1MB}")
	for i := range 5 {
		f.Failing(f.Edit(grant, fmt.Sprintf("objects: [a, gone%d]", i)), "DependencyNotFound")
		f.Failing(f.Patch(role, fmt.Sprintf("spec: {forProvider: {settings: {work_mem: null, typo%d: null, typo%d: x}}}", i, i+1)), "InvalidInput")
	}
	f.Catalog("app", pgtest.TableGrants, "a|SELECT")
	for u, most := range map[harness.Object]int{grant: 1, role: 2} {
		if claim := connector.ClaimOf(u, harness.KindOf(u.GetKind())); len(claim.Objects) > most {
			t.Errorf("the claim has grown to %s", kind.Encode(claim))
		}
	}

	f.Ready(f.Edit(role, "settings: null"))
	f.Catalog("postgres", "SELECT rolconfig FROM pg_roles WHERE rolname = 'clerk'", "")
	f.Failing(f.Edit(grant, "role: nobody"), "DependencyNotFound", "nobody")
	f.Catalog("app", pgtest.TableGrants, "")
}

func TestAStrangersClaimKeepsNoAccessAlive(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	const spec = pgtest.OnTables + "objects: [a], privileges: [SELECT]"
	given := f.Apply("Grant", "g", spec)
	// It has a config of its own, for the login that it was given.
	stranger := f.Neighbour(false, map[string]string{"username": "r", "password": "r"})
	twin := stranger.Failing(stranger.Create("Grant", "g", spec), "Conflict")
	stranger.Failing(stranger.Annotate(twin, "crossplane.io/paused", "true"), "ReconcilePaused")
	stranger.Annotate(twin, connector.AnnotationClaim, strings.ReplaceAll(given.GetAnnotations()[connector.AnnotationClaim], "/"+f.NS+"/", "/"+stranger.NS+"/"))
	f.Delete(given)
	f.Catalog("app", pgtest.TableGrants, "")

	// With the same admin, another namespace does take over.
	given = f.Apply("Grant", "g", strings.Replace(spec, "[a]", "[b]", 1))
	peer, revoked := f.Neighbour(false, nil), revocations(f)
	heir := peer.Create("Grant", "g", strings.Replace(spec, "[a]", "[b]", 1))
	f.Delete(given)
	if peer.Ready(heir); len(revoked()) > 0 {
		t.Errorf("it revoked %q", revoked())
	}
}
