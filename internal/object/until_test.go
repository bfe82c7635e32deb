package object_test

import (
	"testing"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func inAnHour() string { return "until: '" + time.Now().Add(time.Hour).Format(time.RFC3339) + "'" }

const groupsOfAnn = "SELECT roleid::regrole FROM pg_auth_members WHERE member = 'ann'::regrole"

func TestATimedGrantEndsAndCanBeRenewed(t *testing.T) {
	objecttest.About(t, "Grant")
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true}).WithTables()
	tables := f.Apply("Grant", "g", pgtest.OnTables+"privileges: [SELECT], "+inAnHour())
	usage := f.Apply("Grant", "u", pgtest.InSchema+"objectType: schema, privileges: [USAGE], "+inAnHour())
	f.Catalog("app", pgtest.TableGrants, "a|SELECT;b|SELECT")
	if due := time.Until(tables.Look().Due); due > time.Hour || due < 50*time.Minute {
		t.Errorf("it asks to be woken in %s", due)
	}

	f.Advance(time.Hour)
	tables.Ready().Reports("expired", "true")
	f.Settled(tables, usage.Ready())
	f.Catalog("app", "SELECT has_schema_privilege('r', 's', 'USAGE')", "f")
	f.SQLIn("app", "GRANT SELECT ON s.a TO r")
	tables.Ready()
	f.Catalog("app", pgtest.TableGrants, "")

	tables.Edit("until: null").Ready().Reports("expired", "")
	f.Catalog("app", pgtest.TableGrants, "a|SELECT;b|SELECT")
	tables.Edit("until: '2001-01-01T00:00:00+02:00'").Ready()
	f.Catalog("app", pgtest.TableGrants, "")
	f.SQL("DROP DATABASE app WITH (FORCE)", "DROP ROLE r")
	f.Settled(tables)
}

func TestATimedMembershipEndsTheSessionsThatCouldHoldIt(t *testing.T) {
	objecttest.About(t, "GrantRole")
	t.Parallel()
	for name, s := range map[string]objecttest.Setting{
		"Superuser": {}, "Limited": {Limited: true}, "Limited14": {Limited: true, Postgres: stack.PostgresOptions{Version: tools.PostgreSQL14}},
	} {
		t.Run(name, func(t *testing.T) {
			f := objecttest.Parallel(t, s)
			f.AsAdmin("postgres", "CREATE ROLE oncall", "CREATE ROLE ann LOGIN PASSWORD 'ann'", "CREATE ROLE deputy LOGIN PASSWORD 'deputy' IN ROLE ann",
				"CREATE ROLE chief LOGIN PASSWORD 'chief' IN ROLE ann, oncall", "CREATE ROLE other LOGIN PASSWORD 'other'")
			u := f.Apply("GrantRole", "g", "role: ann, grantRole: oncall, "+inAnHour())
			ann, deputy, chief, other := f.LogIn("ann", "SET ROLE oncall"), f.LogIn("deputy"), f.LogIn("chief", "SET ROLE oncall"), f.LogIn("other")

			f.Advance(time.Hour)
			if !u.PassKilledAfter(1) {
				t.Fatal("no step follows the REVOKE")
			}
			f.Catalog("postgres", groupsOfAnn, "")
			later := f.LogIn("ann")
			f.WantOpen(ann, deputy)
			u.Ready().Reports("expired", "true")
			f.AwaitEnded(ann, deputy)
			f.Settled(u)
			f.WantOpen(chief, other, later)

			// Deleting it early is no way around that.
			u.Edit("until: '2999-01-01T00:00:00Z'").Ready()
			f.Catalog("postgres", groupsOfAnn, "oncall")
			f.WantOpen(later)
			u.Delete()
			f.AwaitEnded(later)
			f.WantOpen(chief, other)
		})
	}
}

func TestPassingAccessOnDoesNotKeepItAlive(t *testing.T) {
	objecttest.About(t, "Grant", "GrantRole")
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true}).WithTables()
	f.AsAdmin("postgres", "CREATE ROLE ann", "CREATE ROLE oncall")
	grant := f.Resource("Grant", "g", "role: ann, database: app, objectType: database, privileges: [CREATE], withGrantOption: true, "+inAnHour())
	membership := f.Resource("GrantRole", "m", "role: ann, grantRole: oncall, withAdminOption: true, "+inAnHour())
	deleteEarly := func() { f.DeleteAll(grant, membership) }
	expire := func() {
		f.Advance(time.Hour)
		f.Settled(grant.Ready(), membership.Ready())
	}
	for _, end := range []func(){deleteEarly, expire} {
		grant.Ready()
		membership.Ready()
		f.SQL("SET ROLE ann", "GRANT CREATE ON DATABASE app TO r", "GRANT oncall TO r")
		end()
		f.Catalog("postgres", "SELECT has_database_privilege(r, 'app', 'CREATE'), pg_has_role(r, 'oncall', 'MEMBER') FROM unnest('{ann, r}'::name[]) r", "f|f;f|f")
	}
}

func TestSessionsEndWithAMembershipThatWasPassedOn(t *testing.T) {
	objecttest.About(t, "GrantRole")
	objecttest.BothAdmins(t, func(f *objecttest.Fixture) {
		f.AsAdmin("postgres", "CREATE ROLE oncall", "CREATE ROLE ann LOGIN PASSWORD 'ann'", "CREATE ROLE bob LOGIN PASSWORD 'bob'",
			"CREATE ROLE cy LOGIN PASSWORD 'cy'", "CREATE ROLE chief LOGIN PASSWORD 'chief' IN ROLE oncall")
		u := f.Apply("GrantRole", "g", "role: ann, grantRole: oncall, withAdminOption: true, set: false, "+inAnHour())
		ann := f.LogIn("ann", "GRANT oncall TO bob, chief WITH ADMIN OPTION")
		bob := f.LogIn("bob", "GRANT oncall TO cy", "SET ROLE oncall")
		cy, chief := f.LogIn("cy", "SET ROLE oncall"), f.LogIn("chief", "SET ROLE oncall")

		f.Advance(time.Hour)
		if !u.PassKilledAfter(1) {
			f.Fatal("no step follows the REVOKE")
		}
		f.Settled(u.Ready())
		f.AwaitEnded(bob, cy)
		f.WantOpen(ann, chief)
	})
}

func TestATimedGrantLeavesWhatOtherKindsDeclare(t *testing.T) {
	objecttest.About(t, "Grant")
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	const onC = pgtest.OnTables + "objects: [c], "
	inSchema := f.Apply("DefaultPrivileges", "d", pgtest.OnTables+"owner: owner, privileges: [SELECT]")
	everywhere := f.Apply("DefaultPrivileges", "e", "role: r, database: app, objectType: table, owner: owner, privileges: [INSERT]")
	f.SQLIn("app", "CREATE TABLE s.anothers ()", "SET ROLE owner", "CREATE TABLE s.c ()")
	u := f.Resource("Grant", "g", pgtest.OnTables+"objects: [c, anothers], privileges: [SELECT, DELETE], withGrantOption: true, "+inAnHour())
	f.Settled(u.Beside(inSchema, everywhere).Ready())
	f.Catalog("app", pgtest.TableGrants, "anothers|DELETE*,SELECT*;c|DELETE*,INSERT,SELECT*")
	f.Advance(time.Hour)
	f.Settled(u.Ready())
	f.Catalog("app", pgtest.TableGrants, "c|INSERT,SELECT")

	f.SQLIn("app", "GRANT DELETE ON s.c TO r")
	f.Resource("Grant", "late", onC+"privileges: [DELETE], until: '2001-01-01T00:00:00Z'").Beside(inSchema, everywhere).Ready().Reports("expired", "true")
	f.Catalog("app", pgtest.TableGrants, "c|INSERT,SELECT")

	// Without an end, a Grant has the last word.
	lasting := f.Resource("Grant", "lasting", onC+"privileges: [SELECT]").Beside(inSchema, everywhere).Ready()
	f.Catalog("app", pgtest.TableGrants, "c|SELECT")
	f.DeleteAll(lasting, inSchema, everywhere)
	f.Catalog("app", pgtest.TableGrants, "")

	f.SQLIn("app", "DROP TABLE s.b, s.c, s.anothers")
	access := f.Apply("DatabaseAccess", "", "database: app, schemas: [s], access: [{role: r, profile: read}]")
	u = f.Resource("Grant", "g", pgtest.OnTables+"privileges: [SELECT, DELETE], until: '"+time.Now().Add(2*time.Hour).Format(time.RFC3339)+"'").Beside(access).Ready()
	f.Catalog("app", pgtest.TableGrants, "a|DELETE,SELECT")
	f.Advance(time.Hour)
	f.Settled(u.Ready())
	f.Catalog("app", pgtest.TableGrants, "a|SELECT")
}

func TestALockDoesNotKeepAGrantAlive(t *testing.T) {
	objecttest.About(t, "Grant")
	t.Parallel()
	for name, s := range map[string]objecttest.Setting{"Newest": {Limited: true}, "14": {Postgres: stack.PostgresOptions{Version: tools.PostgreSQL14}}} {
		t.Run(name, func(t *testing.T) {
			f := objecttest.Parallel(t, s).WithTables()
			f.SQLIn("app", "GRANT USAGE ON SCHEMA s TO r")
			u := f.Apply("Grant", "g", pgtest.OnTables+"privileges: [SELECT, UPDATE], "+inAnHour())
			f.HoldIn("app", "SET ROLE r; LOCK s.a IN SHARE MODE")
			release := f.HoldIn("app", "SET ROLE r; LOCK s.b IN ACCESS EXCLUSIVE MODE")
			f.Advance(time.Hour)
			if name == "Newest" { // Its REVOKE waits for the strongest lock.
				u.Failing(fault.Blocked, "session")
				f.Catalog("app", pgtest.TableGrants, "b|SELECT,UPDATE")
				release()
			}
			u.Ready().Reports("expired", "true")
			f.Catalog("app", pgtest.TableGrants, "")
		})
	}
}

func TestAMembershipEndsEvenIfItsSessionsCannot(t *testing.T) {
	objecttest.About(t, "GrantRole")
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true})
	f.SQL("CREATE ROLE ann LOGIN PASSWORD 'ann'")
	f.AsAdmin("postgres", "CREATE ROLE oncall")
	u := f.Apply("GrantRole", "g", "role: ann, grantRole: oncall, "+inAnHour())
	ann := f.LogIn("ann", "SET ROLE oncall")
	f.Advance(time.Hour)
	u.Failing(fault.PermissionDenied, "GRANT pg_signal_backend")
	f.Catalog("postgres", groupsOfAnn, "")
	f.SQL("GRANT pg_signal_backend TO admin")
	u.Ready()
	f.AwaitEnded(ann)
}

func TestAConfinedNamespaceEndsNoSessionOfANeighbour(t *testing.T) {
	objecttest.About(t, "GrantRole", "Role")
	f := objecttest.Parallel(t, objecttest.Setting{}).Tenant()
	f.Apply("Role", "oncall", "")
	f.Apply("Role", "ann", "login: true, password: ann")
	f.SQL("CREATE ROLE theirs LOGIN PASSWORD 'theirs' IN ROLE ann")
	u := f.Apply("GrantRole", "g", "role: ann, grantRole: oncall, "+inAnHour())
	ann, theirs := f.LogIn("ann"), f.LogIn("theirs")
	f.Resource("Role", "theirs", "endSessions: true").Failing(fault.Forbidden)
	f.Resource("GrantRole", "g", "role: theirs, grantRole: oncall, until: '2001-01-01T00:00:00Z'").Failing(fault.Forbidden)
	f.Advance(time.Hour)
	u.Ready()
	f.AwaitEnded(ann)
	f.WantOpen(theirs)
}
