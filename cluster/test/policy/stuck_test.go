package policy

import (
	"strings"
	"testing"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/connector"
)

const past = "'2001-01-01T00:00:00Z'"

// wantQuiet checks that a further pass writes nothing, and still says why the spec is stuck.
func wantQuiet(f *harness.Fixture, u harness.Object, reason string, words ...string) {
	f.Helper()
	f.Reconcile(u)
	check := f.Unwritten()
	f.Failing(f.Reconcile(u), reason, words...)
	check()
}

func TestAMembershipEndsThoughItsReferenceIsGone(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	f.AsAdmin("postgres", "CREATE ROLE ann LOGIN PASSWORD 'ann'")
	group := f.Annotate(f.Apply("Role", "oncall", ""), harness.PolicyKey, "detach-on-delete")
	u := f.Apply("GrantRole", "g", "role: ann, grantRoleRef: {name: oncall, policy: {resolve: Always}}"+far)
	session := f.LogIn("ann", "SET ROLE oncall")
	f.Ready(f.Edit(u, "until: "+soon()))
	f.Delete(group)
	f.AwaitEnded(session)
	f.Catalog("postgres", groupsOfAnn, "")
	f.AwaitEvent("g", "AccessEnded", "ann loses membership in oncall")

	later := f.LogIn("ann")
	wantQuiet(f, u, "WaitingForReference", "oncall")
	f.WantField(u, "status.atProvider.expired", "true")
	f.WantOpen(later)
}

func TestAStuckGrantEndsOnlyAsItsPoliciesAllow(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.AddTables(f.PG.Superuser)
	timed := f.Apply("Grant", "timed", pgtest.OnTables+"objects: [b], privileges: [SELECT]"+far)
	u := f.Annotate(f.Apply("Grant", "g", pgtest.OnTables+"objects: [a], privileges: [SELECT]"+far), harness.PolicyKey, "skip")
	f.Edit(f.Ready(f.Edit(timed, "until: "+soon())), "role: null, roleRef: {name: typo}")
	f.Edit(u, "roleRef: {name: typo, policy: {resolve: Always}}, until: "+past)
	f.AwaitCatalog("app", pgtest.TableGrants, "a|SELECT")
	wantQuiet(f, timed, "WaitingForReference", "typo")
	wantQuiet(f, u, "WaitingForReference", "typo")
	f.Patch(u, "{metadata: {annotations: {"+harness.PolicyKey+": manage}}, spec: {managementPolicies: [Observe, Create, Delete]}}")
	wantQuiet(f, u, "WaitingForReference", "typo")
	f.Catalog("app", pgtest.TableGrants, "a|SELECT")

	f.Patch(u, "spec: {managementPolicies: ['*']}")
	f.AwaitCatalog("app", pgtest.TableGrants, "")
}

func TestAnEntryEndsThoughAnotherIsStuck(t *testing.T) {
	for reason, stuck := range map[string]string{"WaitingForReference": "{roleRef: {name: newcomer}, profile: read}", "InvalidInput": "{role: r, profile: raed}"} {
		t.Run(reason, func(t *testing.T) {
			f := harness.Parallel(t, harness.Setting{})
			f.AddTables(f.PG.Superuser)
			f.SQL("CREATE ROLE prolonged", "CREATE ROLE staff")
			const readers = "SELECT rolname FROM pg_roles WHERE rolname IN ('r', 'prolonged', 'staff') AND has_table_privilege(oid, 's.a', 'SELECT') ORDER BY 1"
			entries := func(r, prolonged, more string) string {
				return "access: [{role: staff, profile: read}, {role: r, profile: read" + r + "}, {role: prolonged, profile: read" + prolonged + "}, " + more + "]"
			}
			u := f.Apply("DatabaseAccess", "app", "database: app, "+entries(far, far, ""))
			until := ", until: '" + time.Now().Add(8*time.Second).UTC().Format(time.RFC3339) + "'"
			f.Ready(f.Edit(u, entries(until, until, "")))
			f.Failing(f.Edit(u, entries(until, far, stuck)), reason)
			f.AwaitCatalog("app", readers, "prolonged;staff")
			wantQuiet(f, u, reason)

			f.Edit(u, entries(until, ", until: "+past, stuck))
			f.AwaitCatalog("app", readers, "staff")
			f.Settled(f.Ready(f.Edit(u, entries(far, ", until: "+past, ""))))
			f.Catalog("app", readers, "r;staff")
		})
	}
}

func TestSessionsEndThoughSomethingElseIsMissing(t *testing.T) {
	for reason, remove := range map[string]func(*harness.Fixture){
		"SecretNotFound":     func(f *harness.Fixture) { f.DeleteSecret("ann"); f.DeleteSecret("bob") },
		"DependencyNotFound": func(f *harness.Fixture) { f.SQL("DROP ROLE staff") },
	} {
		t.Run(reason, func(t *testing.T) {
			f := harness.Parallel(t, harness.Setting{Limited: true})
			f.AsAdmin("postgres", "CREATE ROLE staff")
			person := func(name string) (harness.Object, pgtest.Login) {
				f.SetSecret(name, map[string]string{"p": name})
				return f.Apply("Role", name, "login: true, endSessions: true, roles: [staff], connectionLimit: 5, passwordSecretRef: {name: "+name+", key: p}"), f.LogIn(name)
			}
			ann, annsSession := person("ann")
			bob, bobsSession := person("bob")
			f.Ready(f.Edit(ann, "validUntil: "+soon()))
			remove(f)
			f.AwaitEnded(annsSession)
			f.Failing(f.Reconcile(bob), reason)
			f.WantOpen(bobsSession)
			f.Edit(bob, "login: false")
			f.AwaitEnded(bobsSession)

			// Nothing is opened until the whole spec can take effect.
			wantQuiet(f, f.Edit(ann, "validUntil: infinity"), reason)
			wantQuiet(f, f.Edit(bob, "login: true"), reason)
			f.Catalog("postgres", "SELECT rolname, rolcanlogin, (rolvaliduntil < now()) IS TRUE, rolconnlimit FROM pg_roles WHERE rolname IN ('ann', 'bob') ORDER BY 1", "ann|t|t|5;bob|f|f|5")
		})
	}
}

func TestABadOptionOfADeletionIsNamedAndKeepsNoLogin(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	if err := f.TryCreate(f.Resource("Role", "bad", "name: ann, reassignOwnedTo: ann")); err == nil || !strings.Contains(err.Error(), "reassignOwnedTo must be another role") {
		t.Errorf("a role as its own heir gave %v", err)
	}
	f.AsAdmin("postgres", "CREATE ROLE ann LOGIN PASSWORD 'ann'")
	u, session := f.Apply("Role", "ann", "endSessions: true", harness.Adopt), f.LogIn("ann")
	// Admission cannot see the annotation that the name then comes from.
	f.Failing(f.Edit(u, "name: null, reassignOwnedTo: ann"), "InvalidInput", "spec.forProvider.reassignOwnedTo")
	f.WantOpen(session)
	f.Failing(f.StartDelete(u), "InvalidInput", "spec.forProvider.reassignOwnedTo", "detach-on-delete")
	if message := stack.Condition(u, "Synced").Message; strings.Contains(message, "damaged") {
		t.Errorf("the claim is blamed: %s", message)
	}
	f.AwaitEnded(session)
	f.Catalog("postgres", "SELECT rolcanlogin FROM pg_roles WHERE rolname = 'ann'", "f")
	f.Gone(f.Edit(u, "reassignOwnedTo: null"))
}

func TestAStuckSpecEndsNothingOfANeighbour(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.NewClusterConfig("")
	me := f.Tenant()
	f.Tenant().CreateNamed("theirs", "Role $ login: true", "Role $-group", "GrantRole $ role: $, grantRole: $-group")
	mine := me.CreateNamed("mine", "Role $", "Role $-group", "GrantRole $ role: $, grantRole: $-group"+far)
	unchanged := f.Unchanged()
	const typo = "{name: typo, policy: {resolve: Always}}"
	for edit, u := range map[string]harness.Object{"assumeRoleRef: " + typo: mine[0], "roleRef: " + typo: mine[2]} {
		me.Failing(me.Edit(u, edit), "WaitingForReference")
		forge := strings.NewReplacer(`:"mine`, `:"theirs`, "2999", "2001")
		me.Annotate(u, connector.AnnotationClaim, forge.Replace(u.GetAnnotations()[connector.AnnotationClaim]))
	}
	me.Reconcile(me.Edit(mine[0], "login: false"))
	me.Reconcile(me.Edit(mine[2], "role: null"))
	unchanged()
}
