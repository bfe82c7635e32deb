package grant_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

func TestManyTablesNeverFillTheLockTable(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	me := f.Tenant()
	me.Apply("Role", "r", "")
	me.Apply("Database", "app", "")
	f.SQLIn("app", "CREATE SCHEMA s", `DO $$ BEGIN FOR i IN 1..1000 LOOP EXECUTE format('CREATE TABLE s.t%s ()', i); IF i % 50 = 0 THEN COMMIT; END IF; END LOOP; END $$`)
	f.SQLIn("app", `CREATE FUNCTION count_locks() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
		ASSERT (SELECT count(DISTINCT relation) FROM pg_locks WHERE pid = pg_backend_pid() AND relation > 16383) <= current_setting('max_locks_per_transaction')::int; END $$`,
		"CREATE EVENT TRIGGER count_locks ON ddl_command_end WHEN TAG IN ('GRANT', 'REVOKE') EXECUTE FUNCTION count_locks()")
	conn := f.Connect("app")
	defer conn.Close(t.Context())
	tables := f.Query("app", "SELECT string_agg('s.' || tablename, ', ') FROM pg_tables WHERE schemaname = 's'")
	if _, err := conn.Exec(t.Context(), "GRANT SELECT ON "+tables+" TO r"); postgres.Code(err) != "P0004" {
		t.Fatalf("one transaction should take too many locks, but gave %v", err)
	}

	const granted = "SELECT count(*) FROM pg_class, aclexplode(relacl) WHERE grantee = 'r'::regrole"
	for _, by := range []*objecttest.Fixture{me, f} {
		u := by.Apply("Grant", "g", onTables+"privileges: [SELECT]")
		f.Catalog("app", granted, "1000")
		u.Delete()
		f.Catalog("app", granted, "0")
	}
}

func TestANewObjectCostsOneGrant(t *testing.T) {
	objecttest.BothAdmins(t, func(f *objecttest.Fixture) {
		f.WithTables()
		for objectType, create := range map[string]string{"table": "TABLE s.t%d ()", "sequence": "SEQUENCE s.q%d", "function": "FUNCTION s.f%d() RETURNS int RETURN 1"} {
			f.SQLIn("app", "SET ROLE owner", "CREATE "+fmt.Sprintf(create, 1))
			u := f.Apply("Grant", "g", inSchema+"privileges: [ALL], objectType: "+objectType)
			f.SQLIn("app", "SET ROLE owner", "CREATE "+fmt.Sprintf(create, 2))
			offset := len(f.PG.Log())
			u.Ready()
			if writes := regexp.MustCompile(`(GRANT|REVOKE) .*`).FindAllString(f.PG.Log()[offset:], -1); len(writes) != 1 || !regexp.MustCompile(`^GRANT .* s\..2\S* TO`).MatchString(writes[0]) {
				f.Errorf("a new %s cost %q", objectType, writes)
			}
		}
	})
}

func TestTablesThatComeAndGoDuringTheWriteAreNoFault(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	// Each GRANT is followed by a migration that replaces a table.
	f.SQLIn("app", `CREATE FUNCTION migrate() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN DROP TABLE s.b; CREATE TABLE s.b (); END'`,
		"CREATE EVENT TRIGGER migrate ON ddl_command_end WHEN TAG IN ('GRANT') EXECUTE FUNCTION migrate()")
	u := f.Apply("Grant", "g", onTables+"privileges: [SELECT]")
	f.Catalog("app", tableGrants, "a|SELECT")
	f.SQLIn("app", "DROP EVENT TRIGGER migrate")
	f.Settled(u.Ready())
	f.Catalog("app", tableGrants, "a|SELECT;b|SELECT")
}

func TestAMigrationHoldsUpOnlyItsOwnTable(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	release := f.HoldIn("app", "ALTER TABLE s.a ADD z int")
	pid := f.Query("app", "SELECT pid FROM pg_stat_activity WHERE state = 'idle in transaction'")
	u := f.Resource("Grant", "g", onTables+"privileges: [SELECT]").Failing(fault.Blocked, "session "+pid, "role postgres")
	f.Catalog("app", tableGrants, "b|SELECT")
	release()
	u.Ready()
	f.Catalog("app", tableGrants, "a|SELECT;b|SELECT")
}

func TestAMigrationThatMeetsAGrantWaitsAndSucceeds(t *testing.T) {
	t.Parallel()
	for _, version := range []tools.Set{tools.PostgreSQL14, tools.PostgreSQL18} {
		t.Run(version.Name, func(t *testing.T) {
			f := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{Version: version}}).WithTables()
			// The GRANT stays open until a migration waits for it.
			f.SQLIn("app", `CREATE FUNCTION linger() RETURNS event_trigger LANGUAGE plpgsql AS
				'BEGIN WHILE NOT EXISTS (SELECT FROM pg_locks WHERE NOT granted) LOOP PERFORM pg_sleep(0.01); END LOOP; END'`,
				"CREATE EVENT TRIGGER linger ON ddl_command_end WHEN TAG IN ('GRANT') EXECUTE FUNCTION linger()")
			conn, migrated := f.Connect("app"), make(chan error, 1)
			defer conn.Close(t.Context())
			go func() {
				_, err := conn.Exec(t.Context(), `DO 'BEGIN WHILE NOT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = ''PgSleep'' AND pid <> pg_backend_pid()) LOOP
					PERFORM pg_sleep(0.01), pg_stat_clear_snapshot(); END LOOP; END'; ALTER TABLE s.b SET (fillfactor = 50); ALTER TABLE s.a ADD z int`)
				migrated <- err
			}()
			f.Apply("Grant", "g", onTables+"privileges: [SELECT]")
			f.Must(<-migrated)
			f.Catalog("app", tableGrants, "a|SELECT;b|SELECT")
		})
	}
}

func TestWhatAThirdRoleGrantedIsRevokedOrNamed(t *testing.T) {
	objecttest.BothAdmins(t, func(f *objecttest.Fixture) {
		f.WithTables().SQLIn("app", "CREATE ROLE third", "GRANT USAGE ON SCHEMA s TO third", "GRANT ALL ON s.a, s.b TO third WITH GRANT OPTION",
			"SET ROLE third", "GRANT SELECT, INSERT ON s.a TO r", "GRANT SELECT ON s.b TO r")
		none := f.Resource("Grant", "none", onTables+"objects: [b], privileges: []")
		if f.Admin.Username == pgtest.LimitedAdmin {
			none.Failing(fault.PermissionDenied, `grantor "third"`, "s.b")
			f.SQL("GRANT third TO admin")
		}
		f.Settled(none.Ready(), f.Apply("Grant", "some", onTables+"objects: [a], privileges: [SELECT]"))
		f.Catalog("app", "SELECT has_table_privilege('r', 's.b', 'SELECT'), has_table_privilege('r', 's.a', 'INSERT'), has_table_privilege('r', 's.a', 'SELECT')", "f|f|t")
	})
}

func TestAFailureToGiveNeverHoldsUpTakingBack(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true}).WithTables()
	f.SQLIn("app", "SET ROLE owner", "CREATE TABLE s.gone ()", "RESET ROLE", "CREATE TABLE s.theirs ()")
	u := f.Apply("Grant", "g", onTables+"objects: [a, b, gone], privileges: [SELECT, INSERT]")
	f.SQLIn("app", "DROP TABLE s.gone")
	u.Edit("objects: [a, gone]").Failing(fault.DependencyNotFound, "gone")
	f.Catalog("app", tableGrants, "a|INSERT,SELECT")
	u.Edit("objects: [a, theirs], privileges: [SELECT]").Failing(fault.PermissionDenied, "theirs")
	f.Catalog("app", tableGrants, "a|SELECT")
}

func TestAGrantOnAllPassesOverWhatARangeTypeBrings(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true}).WithTables()
	f.SQLIn("app", "SET ROLE owner", "CREATE TYPE s.span AS RANGE (subtype = float8)", "CREATE FUNCTION s.f() RETURNS int RETURN 1")
	u := f.Apply("Grant", "g", inSchema+"objectType: function, privileges: [EXECUTE]")
	f.Settled(u)
	f.Catalog("app", "SELECT proname FROM pg_proc, aclexplode(proacl) WHERE grantee = 'r'::regrole", "f")

	f.SQLIn("app", "CREATE FUNCTION s.theirs() RETURNS int RETURN 1")
	u.Failing(fault.NotApplied, "s.theirs()")
}

func TestAGrantOnListedObjectsWatchesOnlyThose(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	u := f.Apply("Grant", "g", onTables+"objects: [a], privileges: [SELECT]")
	before := u.Look().Sighting.Version
	f.SQLIn("app", "CREATE TABLE s.other ()", "GRANT SELECT ON s.b TO r")
	if u.Look().Sighting.Version != before {
		t.Error("a change to other tables would wake it")
	}
	f.SQLIn("app", "GRANT INSERT ON s.a TO r")
	if u.Look().Sighting.Version == before {
		t.Error("a change to its table would not wake it")
	}
}
