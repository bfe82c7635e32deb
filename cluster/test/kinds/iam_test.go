package kinds

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

// withIAM runs fn on servers that, like RDS, refuse the password of a member of rds_iam.
func withIAM(t *testing.T, fn func(*harness.Fixture)) {
	t.Parallel()
	rejecting := map[string][]byte{"pg_hba.conf": []byte("host all +rds_iam all reject\nhost all all all scram-sha-256\n")}
	for name, s := range map[string]harness.Setting{
		"Limited14":   {Version: tools.PostgreSQL14, Limited: true},
		"Superuser18": {},
		"Limited18":   {Limited: true},
	} {
		// From 16, that line would count the ADMIN OPTION that a limited admin needs here.
		if name != "Limited18" {
			s.Postgres.Files = rejecting
		}
		t.Run(name, func(t *testing.T) {
			f := harness.Parallel(t, s)
			f.AsAdmin("postgres", "CREATE ROLE rds_iam")
			fn(f)
		})
	}
}

// adminStaysOut checks that the admin can log in, and has not the rights of rds_iam by a membership.
func adminStaysOut(f *harness.Fixture) {
	f.Helper()
	admin := f.Secret("admin")
	f.Catalog("postgres", "SELECT NOT rolsuper AND pg_has_role(oid, 'rds_iam', 'USAGE') FROM pg_roles WHERE rolname = $1", "f", admin["username"])
	if !f.CanLogIn(admin["username"], admin["password"], "postgres") {
		f.Fatal("the admin is locked out")
	}
}

func TestIAMNeverLocksTheAdminOut(t *testing.T) {
	withIAM(t, func(f *harness.Fixture) {
		const database = "SELECT datdba::regrole, datconnlimit, (SELECT setconfig FROM pg_db_role_setting WHERE setdatabase = d.oid) FROM pg_database d WHERE datname = 'db'"
		f.AsAdmin("postgres", "CREATE ROLE joined", "CREATE ROLE team")
		f.Apply("Role", "app", "roles: [rds_iam]")
		db := f.Apply("Database", "db", "owner: app")
		f.Catalog("postgres", database, "app|-1|")
		f.Ready(f.Edit(db, "connectionLimit: 50, settings: {work_mem: 8MB}"))
		f.Catalog("postgres", database, "app|50|{work_mem=8MB}")
		f.Settled(db, f.Apply("Schema", "s", "database: db, owner: app"),
			f.Apply("Grant", "g", "role: team, database: db, schema: s, objectType: schema, privileges: [USAGE]"))
		adminStaysOut(f)

		// A limited admin joins these owners before they get rds_iam.
		f.Ready(f.Edit(db, "owner: joined"))
		f.Apply("GrantRole", "iam", "role: joined, grantRole: rds_iam")
		adminStaysOut(f)
		late := f.Apply("Role", "late", "")
		f.Ready(f.Edit(db, "owner: late"))
		f.Ready(f.Edit(late, "roles: [app]"))
		adminStaysOut(f)
		f.Catalog("postgres", "SELECT pg_has_role('joined', 'rds_iam', 'USAGE'), pg_has_role('late', 'rds_iam', 'USAGE')", "t|t")

		// Leaving the grantee does not help here.
		f.SQL("CREATE ROLE staff IN ROLE team ROLE " + f.Secret("admin")["username"])
		f.Delete(f.Failing(f.Create("GrantRole", "team", "role: team, grantRole: rds_iam"), "PermissionDenied", "grantRole", "RDS would refuse"))
		f.Catalog("postgres", membershipsOf, "", "team")

		f.SQLIn("db", "CREATE SUBSCRIPTION s CONNECTION 'dbname=none' PUBLICATION p WITH (connect = false, slot_name = NONE)")
		admin := f.Secret("admin")["username"]
		f.SQL("GRANT CONNECT ON DATABASE db TO " + admin)
		f.Failing(f.StartDelete(db), "InUse", "subscription")
		f.AwaitCatalog("postgres", "SELECT datdba::regrole, privilege_type FROM pg_database, aclexplode(datacl) WHERE datname = 'db' AND grantee = '"+admin+"'::regrole", "late|CONNECT")
		f.AwaitCatalog("postgres", database, "late|50|{work_mem=8MB}")
		f.SQLIn("db", "DROP SUBSCRIPTION s")
		f.Gone(db)
		f.Catalog("postgres", database, "")

		f.NewClusterConfig("")
		me := f.Tenant()
		me.Apply("Role", "mine", "")
		f.SQL("GRANT rds_iam TO mine")
		me.Apply("Database", "db", "owner: mine")
		f.Catalog("postgres", "SELECT datdba::regrole FROM pg_database WHERE datname = 'db'", "mine")
		adminStaysOut(f)
	})
}
