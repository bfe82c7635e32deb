package role_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/role"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

func TestSessionsEndWheneverTheRoleMayNotLogIn(t *testing.T) {
	objecttest.BothAdmins(t, func(f *objecttest.Fixture) {
		f.Apply("Role", "other", "login: true, password: other")
		u := f.Apply("Role", "ann", "login: true, password: ann")
		other, first := f.LogIn("other"), f.LogIn("ann")
		u.Edit("login: false").Ready()
		f.WantOpen(first)
		u.Edit("endSessions: true").Ready()
		f.AwaitEnded(first)

		for _, lockOut := range []string{"login: false", "validUntil: 2001-01-01"} {
			u.Edit("login: true, validUntil: 2091-01-01").Ready()
			session := f.LogIn("ann")
			if due := u.Ready().Look().Due; due.Year() != 2091 {
				f.Errorf("it asks to be woken at %s", due)
			}
			f.WantOpen(session)
			u.Edit(lockOut).Ready()
			f.AwaitEnded(session)
			f.Settled(u)
		}

		// A deletion that has to wait locks the role out meanwhile.
		u.Edit("validUntil: infinity, password: null").Ready()
		f.SQL("GRANT CREATE ON SCHEMA public TO ann")
		last := f.LogIn("ann")
		if u.DeleteKilledAfter(1); f.CanLogIn("ann", "ann", "postgres") {
			f.Error("the first step does not take the login")
		}
		u.DeleteFailing(fault.InUse, "schema public")
		f.AwaitEnded(last)
		f.WantOpen(other)
	})
}

// In these, @ tells one round's roles and objects from another's. The leaver owns things in two databases,
// has privileges from the owner and from a third role, and has passed on privileges and a membership.
var (
	leaversRoles = []string{
		"CREATE ROLE friend@", "CREATE ROLE third@", "CREATE ROLE crew@", "GRANT crew@ TO leaver@ WITH ADMIN OPTION",
	}
	leaversEstate = []string{
		"SET ROLE owner", "GRANT CONNECT ON DATABASE app TO leaver@ WITH GRANT OPTION", "GRANT USAGE, CREATE ON SCHEMA s TO leaver@, third@",
		"CREATE TABLE s.shared@ (x int, y int)", "GRANT ALL ON s.shared@ TO leaver@, third@ WITH GRANT OPTION", "CREATE POLICY both@ ON s.shared@ TO leaver@, friend@ USING (true)",
		"ALTER DEFAULT PRIVILEGES GRANT SELECT ON SEQUENCES TO leaver@",
		"SET ROLE third@", "GRANT SELECT, UPDATE (x) ON s.shared@ TO leaver@",
		"SET ROLE leaver@", "GRANT SELECT, UPDATE (y) ON s.shared@ TO friend@", "GRANT CONNECT ON DATABASE app TO friend@", "GRANT crew@ TO friend@",
		"CREATE TABLE s.own@ AS SELECT 42 AS x", "GRANT SELECT ON s.own@ TO friend@", "CREATE FUNCTION s.f@() RETURNS int RETURN 1",
		"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO friend@",
	}
)

const friendsAccess = `SELECT x, has_table_privilege('friend@', 's.shared@', 'SELECT'), has_column_privilege('friend@', 's.shared@', 'y', 'UPDATE'),
	has_column_privilege('friend@', 's.shared@', 'x', 'UPDATE'), has_table_privilege('friend@', 's.own@', 'SELECT'),
	has_database_privilege('friend@', 'app', 'CONNECT'), pg_has_role('friend@', 'crew@', 'USAGE'), (SELECT count(*) FROM pg_policy WHERE polname = 'both@') FROM s.own@`

func TestAHandoverCanBeKilledAtEachStep(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]objecttest.Setting{
		"Superuser": {}, "Limited": {Limited: true}, "Limited14": {Limited: true, Postgres: stack.PostgresOptions{Version: tools.PostgreSQL14}},
	} {
		t.Run(name, func(t *testing.T) {
			f := objecttest.Parallel(t, s).WithTables()
			f.SQL("REVOKE ALL ON DATABASE app FROM PUBLIC", "GRANT CREATE ON DATABASE postgres TO "+f.Admin.Username)
			f.AsAdmin("postgres", "CREATE ROLE heir")
			steps := 0
			if name != "Limited" {
				steps = 100 // They have the same steps, so one whole run will do.
			}
			for killed := true; killed; steps++ {
				fill := strings.NewReplacer("@", fmt.Sprint(steps)).Replace
				u := f.Apply("Role", fill("leaver@"), "login: true, reassignOwnedTo: heir")
				f.AsAdmin("postgres", fill(strings.Join(leaversRoles, ";")))
				f.SQL(fill("CREATE SCHEMA home@ AUTHORIZATION leaver@"))
				f.SQLIn("app", fill(strings.Join(leaversEstate, ";")))

				killed = u.DeleteKilledAfter(steps)
				f.Catalog("app", fill(friendsAccess), "42|t|t|f|t|t|t|1")
				u.Delete()
				f.Catalog("app", fill(friendsAccess), "42|t|t|f|t|t|t|1")
				f.Catalog("app", fill("SELECT to_regrole('leaver@'), relowner::regrole, proowner::regrole FROM pg_class, pg_proc WHERE relname = 'own@' AND proname = 'f@'"), "|heir|heir")
				f.Catalog("postgres", fill("SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'home@'"), "heir")
			}
			f.Catalog("app", "SELECT has_schema_privilege('heir', 's', 'CREATE')", "f")
		})
	}
}

func TestALeaverThatHasLostItsSchemaStillPassesPrivilegesOn(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true}).WithTables()
	u := f.Apply("Role", "leaver", "reassignOwnedTo: owner")
	f.SQLIn("app", "GRANT USAGE ON SCHEMA s TO leaver", "GRANT SELECT ON s.a TO leaver WITH GRANT OPTION",
		"SET ROLE leaver", "GRANT SELECT ON s.a TO r", "RESET ROLE", "REVOKE USAGE ON SCHEMA s FROM leaver")
	u.Delete()
	f.Catalog("app", pgtest.TableGrants, "a|SELECT")
}

func TestAnOwnerWithoutAPasswordIsHandedOver(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{Imitates: stack.RDS}}).WithTables()
	u := f.Apply("Role", "leaver", "login: true, roles: [rds_iam], reassignOwnedTo: owner, endSessions: true")
	f.SQLIn("app", "ALTER TABLE s.b OWNER TO leaver", "GRANT USAGE ON SCHEMA s TO leaver", "GRANT SELECT ON s.a TO leaver WITH GRANT OPTION", "SET ROLE leaver", "GRANT SELECT ON s.a TO r")
	u.Delete()
	f.Catalog("app", pgtest.TableGrants, "a|SELECT")
	if !f.CanLogIn(f.Admin.Username, string(f.Admin.Password), "postgres") {
		t.Error("the admin is locked out")
	}
}

func TestAHandoverDropsNothingThatComesMeanwhile(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE ROLE heir")
	u := f.Apply("Role", "r", "reassignOwnedTo: heir")
	f.SQL("GRANT CREATE ON SCHEMA public TO r", "CREATE SCHEMA AUTHORIZATION r")
	for _, late := range []string{"CREATE TABLE late AS SELECT 42; ALTER TABLE late OWNER TO r", "SELECT lo_create(4242); ALTER LARGE OBJECT 4242 OWNER TO r"} {
		u.BeforeEachStep(func(s object.Step) {
			if s.Guard != nil {
				f.SQL(late)
			}
		}).DeleteFailing(fault.InUse, "new objects")
	}
	u.BeforeEachStep(nil).Delete()
	f.Catalog("postgres", "SELECT late.*, lomowner::regrole FROM late, pg_largeobject_metadata", "42|heir")
}

func TestAHandoverSaysWhatIsInItsWay(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true})
	u := f.Apply("Role", "r", "reassignOwnedTo: heir")
	f.SQL("CREATE DATABASE closed", "CREATE TABLE t ()", "ALTER TABLE t OWNER TO r", "CREATE POLICY alone ON t TO r USING (true)",
		"CREATE FOREIGN DATA WRAPPER w", "CREATE SERVER far FOREIGN DATA WRAPPER w", "CREATE USER MAPPING FOR r SERVER far")
	f.SQLIn("closed", "CREATE TABLE t ()", "ALTER TABLE t OWNER TO r")
	f.SQL("ALTER DATABASE closed ALLOW_CONNECTIONS false", "REVOKE ALL ON DATABASE closed FROM PUBLIC")
	refused := func(reason fault.Reason, words ...string) {
		t.Helper()
		unwritten := f.Unwritten()
		u.DeleteFailing(reason, words...)
		unwritten()
	}
	refused(fault.DependencyNotFound, "reassignOwnedTo", "heir")
	f.AsAdmin("postgres", "CREATE ROLE heir")
	refused(fault.InUse, "database closed", "ALLOW_CONNECTIONS")
	f.SQL("ALTER DATABASE closed ALLOW_CONNECTIONS true")
	refused(fault.PermissionDenied, "GRANT CONNECT ON DATABASE closed")
	f.SQL("GRANT CONNECT ON DATABASE closed TO admin")
	refused(fault.InUse, "policy alone on table public.t", "user mapping for r on server far")
	f.SQL("DROP POLICY alone ON t", "DROP USER MAPPING FOR r SERVER far")

	release := f.Hold("LOCK TABLE t IN ACCESS SHARE MODE")
	u.DeleteFailing(fault.Blocked, "session")
	release()
	u.Delete()
	f.Catalog("closed", "SELECT relowner::regrole, to_regrole('r') FROM pg_class WHERE relname = 't'", "heir|")
}

func TestAConfinedNamespaceHandsOverOnlyItsOwn(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{}).Tenant()
	f.Apply("Role", "heir", "")
	u := f.Apply("Role", "r", "")
	f.Apply("Database", "mine", "owner: r")
	f.SQL("CREATE ROLE neighbour", "CREATE DATABASE theirs OWNER neighbour")
	f.SQLIn("mine", "CREATE SCHEMA AUTHORIZATION r")
	f.SQLIn("theirs", "CREATE TABLE secret ()", "GRANT SELECT ON secret TO r")

	unchanged := f.Unchanged()
	for _, heir := range []string{"neighbour", f.Admin.Username, "pg_database_owner"} {
		u.Edit("reassignOwnedTo: "+heir).DeleteFailing(fault.Forbidden, "reassignOwnedTo")
	}
	u.Edit("reassignOwnedTo: heir").DeleteFailing(fault.InUse, "objects in database theirs, and a confined")
	unchanged()
	f.SQLIn("theirs", "DROP TABLE secret")
	f.SQL("GRANT CONNECT ON DATABASE theirs TO r")
	u.DeleteFailing(fault.InUse, "confined")
	f.SQL("REVOKE CONNECT ON DATABASE theirs FROM r")
	u.Delete()
	f.Catalog("mine", "SELECT datdba::regrole, nspowner::regrole FROM pg_database, pg_namespace WHERE datname = 'mine' AND nspname = 'r'", "heir|heir")
}

func TestADeletionThatWaitsNamesTheObjects(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	u, schema := f.Apply("Role", "r", ""), f.Apply("Schema", "s", "")
	f.SQL(`DO $$ BEGIN FOR i IN 101..220 LOOP EXECUTE format('CREATE VIEW s.v%s AS SELECT; ALTER VIEW s.v%1$s OWNER TO r', i); END LOOP; END $$`)
	u.DeleteFailing(fault.InUse, "owns objects in database postgres (view s.v101, view s.v102,", "view s.v105 and 115 more)")
	schema.DeleteFailing(fault.InUse, "view s.v101 depends on schema s", "and 115 more")
}

func TestAHandoverThatWaitsBreaksNoView(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true}).WithTables()
	u := f.Apply("Role", "leaver", "reassignOwnedTo: owner")
	f.SQLIn("app", "ALTER TABLE s.b OWNER TO leaver", "GRANT ALL ON SCHEMA s TO leaver, r", "GRANT SELECT ON s.a TO leaver WITH GRANT OPTION",
		"SET ROLE leaver", "CREATE VIEW s.v AS TABLE s.a", "GRANT SELECT ON s.v TO r", "GRANT SELECT ON s.a TO leaver")
	release := f.HoldIn("app", "TABLE s.b")
	u.DeleteFailing(fault.Blocked)
	f.SQLIn("app", "SET ROLE r", "TABLE s.v")
	release()
	u.Delete()
	f.SQLIn("app", "SET ROLE r", "TABLE s.v")
}

func TestADatabaseIsHandedOverAlongWithAFunctionInAClosedSchema(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true})
	f.AsAdmin("postgres", "CREATE ROLE heir", "CREATE ROLE keeper")
	u := f.Apply("Role", "leaver", "reassignOwnedTo: heir")
	f.SQL("CREATE DATABASE hers OWNER leaver", "CREATE SCHEMA tools AUTHORIZATION keeper", "GRANT ALL ON SCHEMA tools TO leaver WITH GRANT OPTION",
		"SET ROLE leaver", "CREATE FUNCTION tools.f() RETURNS int RETURN 1")
	u.Delete()
	f.Catalog("postgres", `SELECT datdba::regrole, proowner::regrole, has_schema_privilege('heir', 'tools', 'CREATE')
		FROM pg_database, pg_proc WHERE datname = 'hers' AND proname = 'f'`, "heir|heir|f")
}

func TestGrantorsThatHaveBecomeSuperusers(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	u := f.Apply("Role", "leaver", "reassignOwnedTo: owner")
	f.SQLIn("app", "CREATE ROLE third", "GRANT USAGE ON SCHEMA s TO leaver, third", "GRANT SELECT ON s.a, s.b TO leaver, third WITH GRANT OPTION",
		"SET ROLE leaver", "GRANT SELECT ON s.a TO r", "SET ROLE third", "GRANT SELECT ON s.b TO leaver",
		"RESET ROLE", "ALTER ROLE leaver SUPERUSER", "ALTER ROLE third SUPERUSER")
	u.DeleteFailing(fault.InUse, "table s.b", "NOSUPERUSER")
	f.SQL("ALTER ROLE third NOSUPERUSER")
	u.Delete()
	f.Catalog("app", pgtest.TableGrants, "a|SELECT")
}

func TestASubscriptionNeedsAnHeirThatCanLogIn(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	u := f.Apply("Role", "leaver", "login: true, reassignOwnedTo: heir")
	f.SQL("CREATE ROLE heir", "CREATE SUBSCRIPTION feed CONNECTION 'host=127.0.0.1 password=x' PUBLICATION p WITH (connect = false)", "ALTER SUBSCRIPTION feed OWNER TO leaver")
	unwritten := f.Unwritten()
	u.DeleteFailing(fault.InUse, "subscription feed", `"heir", as that role cannot log in`)
	unwritten()

	f.Must(f.Use(func(s *postgres.Session) error {
		want := role.Want{Object: role.Role{Name: "leaver"}, Given: object.Given{Deleting: true, KeepsData: true}}
		got := role.Got{Object: want.Object, Server: s.Info}
		f.Must(role.Read(f.Context(), s, want, &got))
		plan, err := role.PlanDelete(want, got)
		if !strings.Contains(plan.Stays, "subscription feed cannot restart") {
			t.Errorf("keep-data says only: %s", plan.Stays)
		}
		return err
	}))

	f.SQL("ALTER ROLE heir LOGIN")
	u.Delete()
	f.Catalog("postgres", "SELECT subowner::regrole FROM pg_subscription", "heir")
}

func TestOnlyClaimedDefaultPrivilegesHoldARoleUp(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true}).WithTables()
	u := f.Apply("Role", "maker", "")
	defaults := f.Apply("DefaultPrivileges", "d", pgtest.InSchema+"objectType: routine, owner: maker, privileges: [EXECUTE]")
	f.SQLIn("app", "ALTER DEFAULT PRIVILEGES FOR ROLE maker IN SCHEMA s GRANT SELECT ON TABLES TO r, PUBLIC")
	u.Beside(defaults).DeleteFailing(fault.InUse, "default privileges on new functions")
	f.Catalog("app", "SELECT count(*) FROM pg_default_acl", "2")
	u.Beside().Delete()
	f.Catalog("app", "SELECT count(*), to_regrole('maker') FROM pg_default_acl", "0|")
}
