package test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

// withIAM runs fn on servers that, like RDS, refuse the password of a member of rds_iam.
func withIAM(t *testing.T, fn func(*fixture)) {
	t.Parallel()
	rejecting := map[string][]byte{"pg_hba.conf": []byte("host all +rds_iam all reject\nhost all all all scram-sha-256\n")}
	for name, s := range map[string]setting{
		"Limited14":   {version: tools.PostgreSQL14, limited: true},
		"Superuser18": {},
		"Limited18":   {limited: true},
	} {
		// From 16, that line would count the ADMIN OPTION that a limited admin needs here.
		if name != "Limited18" {
			s.postgres.Files = rejecting
		}
		t.Run(name, func(t *testing.T) {
			f := parallel(t, s)
			f.asAdmin("postgres", "CREATE ROLE rds_iam")
			fn(f)
		})
	}
}

// adminStaysOut checks that the admin can log in, and has not the rights of rds_iam by a membership.
func (f *fixture) adminStaysOut() {
	f.Helper()
	admin := f.secret("admin")
	f.catalog("postgres", "SELECT NOT rolsuper AND pg_has_role(oid, 'rds_iam', 'USAGE') FROM pg_roles WHERE rolname = $1", "f", admin["username"])
	if !f.canLogIn(admin["username"], admin["password"], "postgres") {
		f.Fatal("the admin is locked out")
	}
}

func TestIAMNeverLocksTheAdminOut(t *testing.T) {
	withIAM(t, func(f *fixture) {
		const database = "SELECT datdba::regrole, datconnlimit, (SELECT setconfig FROM pg_db_role_setting WHERE setdatabase = d.oid) FROM pg_database d WHERE datname = 'db'"
		f.asAdmin("postgres", "CREATE ROLE joined", "CREATE ROLE team")
		f.apply("Role", "app", "roles: [rds_iam]")
		db := f.apply("Database", "db", "owner: app")
		f.catalog("postgres", database, "app|-1|")
		f.ready(f.edit(db, "connectionLimit: 50, settings: {work_mem: 8MB}"))
		f.catalog("postgres", database, "app|50|{work_mem=8MB}")
		f.settled(db, f.apply("Schema", "s", "database: db, owner: app"),
			f.apply("Grant", "g", "role: team, database: db, schema: s, objectType: schema, privileges: [USAGE]"))
		f.adminStaysOut()

		// A limited admin joins these owners before they get rds_iam.
		f.ready(f.edit(db, "owner: joined"))
		f.apply("GrantRole", "iam", "role: joined, grantRole: rds_iam")
		f.adminStaysOut()
		late := f.apply("Role", "late", "")
		f.ready(f.edit(db, "owner: late"))
		f.ready(f.edit(late, "roles: [app]"))
		f.adminStaysOut()
		f.catalog("postgres", "SELECT pg_has_role('joined', 'rds_iam', 'USAGE'), pg_has_role('late', 'rds_iam', 'USAGE')", "t|t")

		// Leaving the grantee does not help here.
		f.sql("CREATE ROLE staff IN ROLE team ROLE " + f.secret("admin")["username"])
		f.delete(f.failing(f.create("GrantRole", "team", "role: team, grantRole: rds_iam"), "PermissionDenied", "grantRole", "RDS would refuse"))
		f.catalog("postgres", membershipsOf, "", "team")

		f.sqlIn("db", "CREATE SUBSCRIPTION s CONNECTION 'dbname=none' PUBLICATION p WITH (connect = false, slot_name = NONE)")
		admin := f.secret("admin")["username"]
		f.sql("GRANT CONNECT ON DATABASE db TO " + admin)
		f.failing(f.startDelete(db), "InUse", "subscription")
		f.awaitCatalog("postgres", "SELECT datdba::regrole, privilege_type FROM pg_database, aclexplode(datacl) WHERE datname = 'db' AND grantee = '"+admin+"'::regrole", "late|CONNECT")
		f.awaitCatalog("postgres", database, "late|50|{work_mem=8MB}")
		f.sqlIn("db", "DROP SUBSCRIPTION s")
		f.gone(db)
		f.catalog("postgres", database, "")

		f.newClusterConfig("")
		me := f.tenant()
		me.apply("Role", "mine", "")
		f.sql("GRANT rds_iam TO mine")
		me.apply("Database", "db", "owner: mine")
		f.catalog("postgres", "SELECT datdba::regrole FROM pg_database WHERE datname = 'db'", "mine")
		f.adminStaysOut()
	})
}
