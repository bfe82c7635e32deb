package live

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

const (
	inApp     = "database: app, schemas: [s], "
	onTables  = "role: r, database: app, schema: s, objectType: table, "
	rsGrants  = `SELECT relname, string_agg(privilege_type, ',' ORDER BY privilege_type) FROM pg_class, aclexplode(relacl) WHERE grantee = 'r'::regrole GROUP BY 1 ORDER BY 1`
	rsDefault = `SELECT string_agg(privilege_type, ',' ORDER BY privilege_type) FROM pg_default_acl, aclexplode(defaclacl)
		WHERE grantee = 'r'::regrole AND defaclrole = 'owner'::regrole AND defaclobjtype = 'r'`
)

func TestADatabaseAccessAndGrantsBothStand(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	grants := []harness.Object{
		f.Apply("Grant", "a", onTables+"objects: [a], privileges: [INSERT]"),
		f.Apply("Grant", "b", onTables+"objects: [b], privileges: [SELECT], withGrantOption: true"),
		f.Apply("DefaultPrivileges", "later", onTables+"owner: owner, privileges: [UPDATE]"),
	}
	access := f.Apply("DatabaseAccess", "app", inApp+"undeclared: Revoke, access: [{role: r, profile: read, except: [b]}]")
	f.Catalog("app", rsGrants, "a|INSERT,SELECT;b|SELECT")
	f.Ready(f.Edit(access, "access: [{role: r, profile: read}]"))
	f.Settled(append(grants, access)...)
	f.Catalog("app", rsDefault, "SELECT,UPDATE")
	f.WantField(f.Get(access), "status.atProvider.undeclared", "")

	// A table keeps what the DefaultPrivileges gave it, and an entry that waits for its role costs the others nothing.
	f.SQLIn("app", "SET ROLE owner", "CREATE TABLE s.c ()")
	f.Ready(f.Reconcile(access))
	f.Failing(f.Edit(access, "access: [{role: r, profile: read}, {roleRef: {name: newcomer}, profile: read}]"), "WaitingForReference")
	f.Ready(f.Reconcile(grants[0]))
	f.Catalog("app", rsGrants, "a|INSERT,SELECT;b|SELECT;c|SELECT,UPDATE")
	f.SQLIn("app", "DROP TABLE s.c")
	f.Ready(f.Edit(access, "access: [{role: r, profile: read}]"))

	// Each takes back only what the other does not declare.
	f.DeleteAll(grants[0], grants[2])
	f.Catalog("app", rsGrants, "a|SELECT;b|SELECT")
	f.Catalog("app", rsDefault, "SELECT")
	f.Delete(access)
	f.Catalog("app", rsGrants, "b|SELECT")
	f.Catalog("app", "SELECT has_table_privilege('r', 's.b', 'SELECT WITH GRANT OPTION')", "t")

	// A Grant that is left behind declares nothing any more.
	access = f.Apply("DatabaseAccess", "report", inApp)
	f.WantField(access, "status.atProvider.undeclaredCount", "")
	f.Delete(f.Annotate(grants[1], harness.PolicyKey, "detach-on-delete"))
	f.Await(access, "reporting", func() bool {
		return harness.Field(access, "status.atProvider.undeclared") == "1 undeclared:\nr has SELECT on s.b"
	})
}

func TestOnlyOverlappingBoundariesConflict(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	const reads = "access: [{role: r, profile: read}]"
	const connects = "SELECT count(*) FROM pg_database, aclexplode(datacl) WHERE grantee = 'r'::regrole"
	first, second := f.Apply("DatabaseAccess", "first", inApp+reads), f.Apply("DatabaseAccess", "second", `database: app, schemas: ["tenant_*"], `+reads)
	for i, schemas := range []string{"", `schemas: ["*_eu"]`, `schemas: ["?"]`} {
		f.Delete(f.Failing(f.Create("DatabaseAccess", fmt.Sprint("rival", i), "database: app, "+schemas), "Conflict"))
	}
	f.Delete(first)
	f.Catalog("app", connects, "1")
	f.Delete(second)
	f.Catalog("app", connects, "0")
}

func TestAnEntryExpiresAndABreachDegrades(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	f.SQL("CREATE ROLE backup LOGIN")
	const entry = `access: [{role: r, profile: read, until: "%s"}]`
	u := f.Apply("DatabaseAccess", "app", inApp+"expect: [{table: s.a, only: [r]}], "+fmt.Sprintf(entry, "2999-01-01T00:00:00Z"))
	f.Catalog("app", rsGrants, "a|SELECT;b|SELECT")
	f.Edit(u, fmt.Sprintf(entry, time.Now().Add(3*time.Second).Format(time.RFC3339)))
	f.AwaitCatalog("app", rsGrants, "")
	f.Health(u, "Healthy", "expired for r")
	f.SQL("GRANT pg_read_all_data TO backup")
	f.Health(f.Reconcile(u), "Degraded", "backup can SELECT s.a", "pg_read_all_data")
}

func TestANeighboursGrantKeepsNothingAlive(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.NewClusterConfig("")
	me, neighbour := f.Tenant(), f.Tenant()
	me.CreateNamed("mine", "Role $", "Database $ owner: $")
	neighbour.CreateNamed("theirs", "Role $")
	f.SQLIn("mine", "SET ROLE mine", "CREATE TABLE t ()", "GRANT SELECT ON t TO theirs")
	neighbour.Failing(neighbour.Create("Grant", "g", "role: theirs, database: mine, schema: public, objectType: table, privileges: [SELECT]"), "Forbidden")
	me.Apply("DatabaseAccess", "mine", "database: mine, undeclared: Revoke")
	f.Catalog("mine", "SELECT has_table_privilege('theirs', 't', 'SELECT')", "f")
}

// The application starts on what PUBLIC, a group and a Grant give it, and ends on its entry alone.
func TestMovingToRevokeFailsNoStatementOfADeclaredRole(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{Limited: true}))
	f.AsAdmin("postgres", "CREATE ROLE staff ROLE r")
	f.SQL("ALTER ROLE owner LOGIN PASSWORD 'owner'")
	app := &application{Fixture: f}
	f.SQLIn("app", "SET ROLE owner", `DO $$ BEGIN FOR i IN 0..120 LOOP EXECUTE format('CREATE TABLE s.m%s (id int)', i); END LOOP; END $$`)
	f.Must(app.pgbench("owner", "--initialize", "--quiet"))
	f.SQLIn("app", "GRANT USAGE ON SCHEMA s TO PUBLIC", "GRANT SELECT ON ALL TABLES IN SCHEMA s TO PUBLIC", "GRANT UPDATE, TRUNCATE ON ALL TABLES IN SCHEMA s TO staff")
	old := f.Apply("Grant", "old", onTables+"objects: [pgbench_history], privileges: [INSERT]")
	defer func() {
		app.stop.Store(true)
		f.Must(app.Wait())
	}()
	app.Go(func() (err error) {
		for err == nil && !app.stop.Load() {
			err = app.pgbench("r", "--no-vacuum", "--client=2", "--rate=100", "--time=1")
		}
		return err
	})
	app.repeat("the migrations", "owner", migration)
	app.repeat("a reader", "r", func(i int) string { return fmt.Sprintf("TABLE s.m%d", 7+i%100) })

	const spec = "database: app, public: Closed, undeclared: Revoke, access: [{role: r, profile: write}]"
	u := f.Create("DatabaseAccess", "app", spec, harness.WithPolicy("skip"))
	f.Await(u, "planned", func() bool {
		plan := harness.Field(u, "status.atProvider.plan")
		return strings.Contains(plan, "staff loses TRUNCATE, UPDATE on s.a, s.b") && strings.Contains(plan, "public loses CONNECT, TEMPORARY on database app")
	})
	f.Delete(u)
	u = f.Create("DatabaseAccess", "app", spec)
	f.Delete(old)
	f.Ready(u)
	f.Catalog("app", "SELECT DISTINCT grantee::regrole FROM pg_class, aclexplode(relacl) WHERE relnamespace = 's'::regnamespace AND grantee <> relowner", "r")
	done := f.Query("app", "SELECT count(*) + 20 FROM s.pgbench_history")
	f.AwaitCatalog("app", "SELECT count(*) > "+done+" FROM s.pgbench_history", "t")
}

func TestTheExampleService(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	all, err := harness.Local.CreateExamples(t.Context(), f.NS, "service/*.yaml")
	f.Must(err)
	f.Created.All = append(f.Created.All, all...)
	for _, u := range all {
		f.Ready(u)
	}
	as := func(secret, sql, words string) {
		f.Helper()
		if out, err := f.PSQL(f.Secret(secret)["uri"], sql); (err == nil) != (words == "") || !strings.Contains(out, words) {
			f.Errorf("%s as %s: %s", sql, secret, out)
		}
	}
	as("shop-migrator", "CREATE TABLE orders (id serial); CREATE SCHEMA app; CREATE TABLE app.cards ()", "")
	as("shop-app", "INSERT INTO orders DEFAULT VALUES", "")
	as("shop-app", "DROP TABLE orders", "must be owner")
	f.Health(f.Ready(f.Reconcile(harness.Find(all, "DatabaseAccess", "shop"))), "Healthy")
	as("shop-app", "TABLE app.cards", "")
	f.Catalog("shop", "SELECT has_table_privilege('analysts', 'orders', 'SELECT'), has_table_privilege('analysts', 'app.cards', 'SELECT')", "t|f")

	// The default privileges that a member of the owner gets do not keep it from leaving.
	member := f.Apply("Role", "member", "roles: [shop_owner]")
	f.Ready(f.Reconcile(harness.Find(all, "DatabaseAccess", "shop")))
	const creators = "SELECT count(DISTINCT defaclrole) FROM pg_default_acl"
	f.Catalog("shop", creators, "3")
	f.Delete(member)
	f.Catalog("shop", creators, "2")
	f.DeleteAll(all...)
	f.Catalog("postgres", "SELECT count(*) FROM pg_roles WHERE rolname ~ 'shop|analysts|member'", "0")
}

func TestRevokeWaitsForAGrantsReference(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	f.SQLIn("app", "GRANT SELECT ON s.a, s.b TO r")
	f.Failing(f.Create("Grant", "g", "roleRef: {name: r}, database: app, schema: s, objectType: table, objects: [a], privileges: [SELECT]"), "WaitingForReference")
	u := f.Failing(f.Create("DatabaseAccess", "app", inApp+"undeclared: Revoke"), "WaitingForReference", "Grant/"+f.NS+"/g")
	f.Catalog("app", rsGrants, "a|SELECT;b|SELECT")
	f.Apply("Role", "r", "", harness.Adopt, harness.WithPolicy("detach-on-delete"))
	f.Ready(u)
	f.Catalog("app", rsGrants, "a|SELECT")
}
