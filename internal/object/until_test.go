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
	grant := f.Apply("Grant", "g", "role: ann, database: app, objectType: database, privileges: [CREATE], withGrantOption: true, "+inAnHour())
	membership := f.Apply("GrantRole", "m", "role: ann, grantRole: oncall, withAdminOption: true, "+inAnHour())
	f.SQL("SET ROLE ann", "GRANT CREATE ON DATABASE app TO r", "GRANT oncall TO r")
	f.Advance(time.Hour)
	f.Settled(grant.Ready(), membership.Ready())
	f.Catalog("postgres", "SELECT has_database_privilege(r, 'app', 'CREATE'), pg_has_role(r, 'oncall', 'MEMBER') FROM unnest('{ann, r}'::name[]) r", "f|f;f|f")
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
