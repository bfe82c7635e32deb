package object_test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func imitating(service stack.Service, version tools.Set) objecttest.Setting {
	return objecttest.Setting{Postgres: stack.PostgresOptions{Imitates: service, Version: version}}
}

func TestNoOwnerWithoutAPasswordLocksTheAdminOut(t *testing.T) {
	objecttest.About(t, "Database", "Grant", "Schema")
	t.Parallel()
	for group, s := range map[string]objecttest.Setting{
		"rds_ad": imitating(stack.RDS, tools.PostgreSQL18), "cloudsqliamuser": imitating(stack.CloudSQL, tools.PostgreSQL14),
	} {
		t.Run(group, func(t *testing.T) {
			f := objecttest.Parallel(t, s)
			f.SQL("CREATE ROLE app LOGIN IN ROLE "+group, "CREATE ROLE r")
			db := f.Apply("Database", "db", "owner: app")
			f.SQLIn("db", "CREATE TABLE t ()", "ALTER TABLE t OWNER TO app")
			tables := f.Apply("Grant", "g", "role: r, database: db, schema: public, objectType: table, privileges: [SELECT]")
			f.Catalog("db", pgtest.TableGrants, "t|SELECT")
			f.Settled(f.Apply("Grant", "u", "role: r, database: db, schema: public, objectType: schema, privileges: [CREATE]"))
			f.DeleteAll(tables, db)
			if !f.CanLogIn(f.Admin.Username, string(f.Admin.Password), "postgres") {
				t.Error("the admin is locked out")
			}
		})
	}
}

func TestAnAdminThatLogsInByIAMKeepsThatMembership(t *testing.T) {
	objecttest.About(t, "Role", "GrantRole", "Database")
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true, Postgres: stack.PostgresOptions{Version: tools.PostgreSQL14}})
	f.SQL("CREATE ROLE rds_iam")
	group := f.Resource("Role", "group", "roles: [rds_iam]").Ready()
	f.SQL(`GRANT "group" TO admin`)
	membership := f.Apply("GrantRole", "g", "role: admin, grantRole: group")
	group.Edit("roles: []").Failing(fault.PermissionDenied, "logs in as a member of rds_iam")
	group.DeleteFailing(fault.PermissionDenied, "logs in as a member of rds_iam")
	membership.DeleteFailing(fault.PermissionDenied, "logs in as a member of rds_iam")
	f.SQL("GRANT CREATE ON DATABASE postgres TO admin", `CREATE SCHEMA kept AUTHORIZATION "group"`)
	group.Edit("roles: [rds_iam], skipReassignOwned: false").Ready().DeleteFailing(fault.PermissionDenied, "logs in as a member of rds_iam")

	// What another role owns still goes to the admin.
	other := f.Apply("Role", "other", "skipReassignOwned: false")
	f.SQL("CREATE SCHEMA passed AUTHORIZATION other")
	other.Delete()
	f.Catalog("postgres", `SELECT nspname, pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname IN ('kept', 'passed') ORDER BY 1`, "kept|group;passed|admin")

	// Joining another member costs it nothing.
	app := f.Apply("Role", "app", "roles: [rds_iam]")
	db := f.Apply("Database", "db", "owner: app")
	f.Catalog("postgres", "SELECT pg_has_role('admin', 'app', 'USAGE')", "t")
	f.DeleteAll(db, app)
	f.Catalog("postgres", "SELECT pg_has_role('admin', 'rds_iam', 'USAGE')", "t")
}

func TestAMembershipThatCloudSQLAssignedStays(t *testing.T) {
	objecttest.About(t, "Role", "GrantRole")
	f := objecttest.Parallel(t, imitating(stack.CloudSQL, tools.PostgreSQL14))
	f.Apply("Role", "team", "")
	f.Settled(f.Apply("Role", "app@project.iam", "roles: [team]"))
	f.Apply("GrantRole", "g", "role: app@project.iam, grantRole: cloudsqliamserviceaccount").Delete()
	f.Catalog("postgres", membershipsOf, "cloudsqliamserviceaccount|f;team|f", `"app@project.iam"`)
}

func TestMembershipsWhereTheServiceIsTheGrantor(t *testing.T) {
	objecttest.About(t, "Role", "GrantRole")
	t.Parallel()
	for _, service := range []stack.Service{stack.RDS, stack.Azure} {
		t.Run(string(service), func(t *testing.T) {
			f := objecttest.Parallel(t, imitating(service, tools.PostgreSQL18))
			f.SQL("CREATE ROLE a", "CREATE ROLE b")
			r := f.Apply("Role", "r", "roles: [a, b]")
			f.Settled(r.Edit("roles: [a], inherit: false").Ready())
			f.Catalog("postgres", rowsOf, f.PG.Superuser+"|f|f|t", "r")

			g := f.Apply("GrantRole", "g", "role: a, grantRole: b, withAdminOption: true")
			f.Settled(g.Edit("withAdminOption: null, set: false").Ready())
			f.Catalog("postgres", rowsOf, f.PG.Superuser+"|f|t|f", "a")
			g.Delete()
			f.Catalog("postgres", rowsOf, "", "a")
		})
	}
}

const onPublic = "database: db, schema: public, objectType: schema, "

func TestPublicCanBeClosedOnAManagedServerOf14(t *testing.T) {
	objecttest.About(t, "Database", "Grant")
	f := objecttest.Parallel(t, imitating(stack.RDS, tools.PostgreSQL14))
	f.SQL("CREATE ROLE r")
	f.Settled(f.Apply("Database", "db", ""), f.Apply("Grant", "closed", onPublic+"role: public, privileges: []"), f.Apply("Grant", "g", onPublic+"role: r, privileges: [USAGE]"))
	f.Catalog("db", "SELECT has_schema_privilege('r', 'public', 'USAGE'), has_schema_privilege('r', 'public', 'CREATE')", "t|f")

	// Any login may put things into template1, and they must not be copied.
	f.SQLIn("template1", "SET ROLE r", "CREATE TABLE planted ()")
	f.Apply("Database", "later", "")
	f.Catalog("later", "SELECT to_regclass('planted')", "")
}

func TestAGrantOnASuperusersPublicIsContentWithWhatEveryoneHas(t *testing.T) {
	objecttest.About(t, "Grant")
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true, Postgres: stack.PostgresOptions{Version: tools.PostgreSQL14}})
	f.SQL("CREATE ROLE r")
	f.Apply("Database", "db", "")
	g := f.Apply("Grant", "g", onPublic+"role: r, privileges: [USAGE]")
	f.Settled(g)
	f.Resource("Grant", "closed", onPublic+"role: public, privileges: []").Failing(fault.NotApplied, `"postgres", which is a superuser`)

	seen := g.Look().Sighting.Version
	f.SQLIn("db", "REVOKE USAGE ON SCHEMA public FROM PUBLIC")
	if g.Look().Sighting.Version == seen {
		t.Error("no scan would notice that the role has lost its access")
	}
	g.Failing(fault.NotApplied, "superuser").Delete()
}

func TestAzuresPublicIsOpenedOnlyForANewDatabase(t *testing.T) {
	objecttest.About(t, "Database")
	f := objecttest.Parallel(t, imitating(stack.Azure, tools.PostgreSQL18))
	const mayCreate = "SELECT has_schema_privilege('app', 'public', 'CREATE')"
	f.Apply("Role", "app", "")
	db := f.Resource("Database", "db", "owner: app")
	if !db.Look().Resumes {
		t.Error("an interrupted create would not be finished")
	}
	db.Ready()
	f.Catalog("db", mayCreate, "t")
	f.SQLIn("db", "REVOKE CREATE ON SCHEMA public FROM pg_database_owner")
	f.Settled(db)
	f.Catalog("db", mayCreate, "f")
}

func TestAnAdoptedPublicNeedsNoSuperuser(t *testing.T) {
	objecttest.About(t, "Schema")
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true})
	const owner = "SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'public'"
	f.Apply("Role", "app", "")
	f.Apply("Database", "db", "owner: app")
	public := f.Apply("Schema", "public", "database: db, owner: app")
	f.Catalog("db", owner, "app")
	public.Edit("owner: pg_database_owner").Ready().Delete()
	f.Catalog("db", owner, "")
	f.Apply("Schema", "public", "database: db, owner: pg_database_owner")
	f.Catalog("db", owner, "pg_database_owner")
}

func TestAStrangersTableBlocksNoOtherGrant(t *testing.T) {
	objecttest.About(t, "Grant")
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true}).WithTables()
	f.SQLIn("app", "CREATE ROLE stranger", "CREATE TABLE s.theirs ()", "ALTER TABLE s.theirs OWNER TO stranger",
		"SET ROLE owner", "CREATE SEQUENCE s.ids", "CREATE FUNCTION s.f() RETURNS int RETURN 1")
	all := []*objecttest.Resource{
		f.Apply("Grant", "a", pgtest.OnTables+"objects: [a], privileges: [SELECT]"),
		f.Apply("Grant", "sequences", pgtest.InSchema+"objectType: sequence, privileges: [USAGE]"),
		f.Apply("Grant", "functions", pgtest.InSchema+"objectType: function, privileges: [EXECUTE]"),
		f.Apply("Grant", "schema", pgtest.InSchema+"objectType: schema, privileges: [USAGE]"),
	}
	f.Catalog("app", pgtest.TableGrants, "a|SELECT;ids|USAGE")
	f.DeleteAll(all...)
	f.Resource("Grant", "all", pgtest.OnTables+"privileges: [SELECT]").Failing(fault.PermissionDenied, "theirs", `GRANT "stranger" TO "admin"`)
	f.Catalog("app", pgtest.TableGrants, "a|SELECT;b|SELECT")
}
