package object_test

import (
	"fmt"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

const membershipsOf = "SELECT roleid::regrole, admin_option FROM pg_auth_members WHERE member = $1::regrole ORDER BY roleid::regrole::text"

func TestDeletingAGrantRoleRevokesEveryGrantorsGrant(t *testing.T) {
	objecttest.About(t, "GrantRole")
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE ROLE a", "CREATE ROLE r", "CREATE ROLE boss", "GRANT a TO boss WITH ADMIN OPTION", "GRANT a TO r GRANTED BY boss")
	f.Apply("GrantRole", "g", "role: r, grantRole: a").Delete()
	f.Catalog("postgres", membershipsOf, "", "r")
}

// withIAM runs fn on servers that, like RDS, refuse the password of a member of rds_iam.
func withIAM(t *testing.T, fn func(*objecttest.Fixture)) {
	t.Parallel()
	rejecting := map[string][]byte{"pg_hba.conf": []byte("host all +rds_iam all reject\nhost all all all scram-sha-256\n")}
	for name, s := range map[string]objecttest.Setting{
		"Limited14":   {Postgres: stack.PostgresOptions{Version: tools.PostgreSQL14}, Limited: true},
		"Superuser18": {},
		"Limited18":   {Limited: true},
	} {
		// From 16, that line would count the ADMIN OPTION that a limited admin needs here.
		if name != "Limited18" {
			s.Postgres.Files = rejecting
		}
		t.Run(name, func(t *testing.T) {
			f := objecttest.Parallel(t, s)
			f.AsAdmin("postgres", "CREATE ROLE rds_iam")
			fn(f)
		})
	}
}

// adminStaysOut checks that the admin can log in, and has not the rights of rds_iam by a membership.
func adminStaysOut(f *objecttest.Fixture) {
	f.Helper()
	f.Catalog("postgres", "SELECT NOT rolsuper AND pg_has_role(oid, 'rds_iam', 'USAGE') FROM pg_roles WHERE rolname = $1", "f", f.Admin.Username)
	if !f.CanLogIn(f.Admin.Username, string(f.Admin.Password), "postgres") {
		f.Fatal("the admin is locked out")
	}
}

func TestIAMNeverLocksTheAdminOut(t *testing.T) {
	objecttest.About(t, "Role", "Database", "GrantRole")
	withIAM(t, func(f *objecttest.Fixture) {
		const database = "SELECT datdba::regrole, datconnlimit, (SELECT setconfig FROM pg_db_role_setting WHERE setdatabase = d.oid) FROM pg_database d WHERE datname = 'db'"
		f.AsAdmin("postgres", "CREATE ROLE joined", "CREATE ROLE team")
		f.Apply("Role", "app", "roles: [rds_iam]")
		db := f.Apply("Database", "db", "owner: app")
		f.Catalog("postgres", database, "app|-1|")
		db.Edit("connectionLimit: 50, settings: {work_mem: 8MB}").Ready()
		f.Catalog("postgres", database, "app|50|{work_mem=8MB}")
		f.Settled(db, f.Apply("Schema", "s", "database: db, owner: app"),
			f.Apply("Grant", "g", "role: team, database: db, schema: s, objectType: schema, privileges: [USAGE]"))
		adminStaysOut(f)

		// A limited admin joins these owners before they get rds_iam.
		db.Edit("owner: joined").Ready()
		f.Apply("GrantRole", "iam", "role: joined, grantRole: rds_iam")
		adminStaysOut(f)
		late := f.Apply("Role", "late", "")
		db.Edit("owner: late").Ready()
		late.Edit("roles: [app]").Ready()
		adminStaysOut(f)
		f.Catalog("postgres", "SELECT pg_has_role('joined', 'rds_iam', 'USAGE'), pg_has_role('late', 'rds_iam', 'USAGE')", "t|t")

		// Leaving the grantee does not help here.
		f.SQL("CREATE ROLE staff IN ROLE team ROLE " + f.Admin.Username)
		f.Resource("GrantRole", "team", "role: team, grantRole: rds_iam").Failing(fault.PermissionDenied, "grantRole", "would refuse its password").Delete()
		f.Catalog("postgres", membershipsOf, "", "team")

		f.SQLIn("db", "CREATE SUBSCRIPTION s CONNECTION 'dbname=none' PUBLICATION p WITH (connect = false, slot_name = NONE)")
		admin := f.Admin.Username
		f.SQL("GRANT CONNECT ON DATABASE db TO " + admin)
		db.DeleteFailing(fault.InUse, "subscription")
		f.Catalog("postgres", "SELECT datdba::regrole, privilege_type FROM pg_database, aclexplode(datacl) WHERE datname = 'db' AND grantee = '"+admin+"'::regrole", "late|CONNECT")
		f.Catalog("postgres", database, "late|50|{work_mem=8MB}")
		f.SQLIn("db", "DROP SUBSCRIPTION s")
		db.Delete()
		f.Catalog("postgres", database, "")

		me := f.Tenant()
		me.Apply("Role", "mine", "")
		f.SQL("GRANT rds_iam TO mine")
		me.Apply("Database", "db", "owner: mine")
		f.Catalog("postgres", "SELECT datdba::regrole FROM pg_database WHERE datname = 'db'", "mine")
		adminStaysOut(f)
	})
}

const rowsOf = `SELECT grantor::regrole, admin_option, inherit_option, set_option FROM pg_auth_members
	WHERE member = $1::regrole ORDER BY grantor::regrole::text`

func TestARestrictedMembershipComesBackRestricted(t *testing.T) {
	objecttest.About(t, "Role", "GrantRole")
	objecttest.BothAdmins(t, func(f *objecttest.Fixture) {
		const rights = "SELECT pg_has_role($1, 'g', 'USAGE'), pg_has_role($1, 'g', 'SET'), pg_has_role($1, 'g', 'MEMBER')"
		f.AsAdmin("postgres", "CREATE ROLE g")
		for i, tc := range []struct{ kind, spec, option, want string }{
			{"GrantRole", "role: r0, grantRole: g", "INHERIT", "f|t|t"}, {"GrantRole", "role: r1, grantRole: g", "SET", "t|f|t"},
			{"Role", "roles: [g]", "INHERIT", "f|t|t"}, {"Role", "roles: [g]", "SET", "t|f|t"}, {"Role", "roles: [g], inherit: false", "SET", "t|f|t"},
		} {
			name := fmt.Sprint("r", i)
			f.AsAdmin("postgres", "CREATE ROLE "+name, "GRANT g TO "+name+" WITH "+tc.option+" FALSE")
			u := f.Apply(tc.kind, name, tc.spec)
			for _, drift := range []string{"REVOKE g FROM %s", "DROP ROLE %[1]s; CREATE ROLE %[1]s"} {
				f.AsAdmin("postgres", fmt.Sprintf(drift, name))
				f.Settled(u.Ready())
				f.Catalog("postgres", rights, tc.want, name)
			}
		}
	})
}

func TestACreatorKeepsItsAdminOption(t *testing.T) {
	objecttest.About(t, "Role", "GrantRole")
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE ROLE lead CREATEROLE", "SET ROLE lead", "CREATE ROLE made")
	const creators, both = "postgres|t|f|f", "lead|f|t|t;postgres|t|f|f"
	u := f.Apply("GrantRole", "g", "role: lead, grantRole: made")
	f.Catalog("postgres", rowsOf, both, "lead")
	f.Settled(u, u.With("with_admin_option", kind.Encode(true)), u.With("with_admin_option", kind.Encode(false)))
	u.Delete()
	f.Catalog("postgres", rowsOf, creators, "lead")

	role := f.Apply("Role", "lead", "roles: [made]")
	f.Catalog("postgres", rowsOf, both, "lead")
	role.Edit("roles: []").Ready()
	f.Catalog("postgres", rowsOf, creators, "lead")
}

func TestAMembershipIsReadByGrantor(t *testing.T) {
	objecttest.About(t, "GrantRole")
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE ROLE g", "CREATE ROLE r", "CREATE ROLE boss", "GRANT g TO boss WITH ADMIN OPTION")
	u := f.Apply("GrantRole", "g", "role: r, grantRole: g")
	f.SQL("GRANT g TO r WITH ADMIN OPTION GRANTED BY boss")
	f.Settled(u)
	f.SQL("GRANT g TO r WITH ADMIN OPTION")
	u.Ready()
	f.Catalog("postgres", rowsOf, "boss|t|t|t;postgres|f|t|t", "r")
	f.Settled(u.Edit("withAdminOption: false, inherit: false").Ready())
	f.Catalog("postgres", rowsOf, "boss|f|f|t;postgres|f|f|t", "r")
	u.Delete()

	// Such a membership looks just like a creator's.
	u = f.Apply("GrantRole", "g", "role: r, grantRole: g, withAdminOption: true, inherit: false, set: false")
	f.Settled(u)
	f.Catalog("postgres", rowsOf, "postgres|t|f|f", "r")
	u.Edit("set: true").Ready()
	f.Catalog("postgres", rowsOf, "postgres|t|f|t", "r")
	u.Edit("set: false").Ready().Delete()
	f.Catalog("postgres", rowsOf, "", "r")
}
