package pgtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

const (
	denied      = "42501"
	publicOwner = "SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'public'"
	members     = "SELECT member::regrole, grantor::regrole, admin_option FROM pg_auth_members WHERE roleid = $1::regrole ORDER BY member::regrole::text"
	replicates  = "SELECT rolreplication FROM pg_roles WHERE rolname = $1"
	verifier    = "SCRAM-SHA-256$4096:c2FsdHNhbHRzYWx0c2FsdA==$AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA="
)

// A customer is logged in to an imitation as its admin.
type customer struct {
	Server
	conn *pgx.Conn
	is14 bool
}

// asCustomer runs fn on both versions, after the checks that hold for every service.
func asCustomer(t *testing.T, o stack.PostgresOptions, superuser string, fn func(customer)) {
	t.Parallel()
	for _, version := range []tools.Set{tools.PostgreSQL14, tools.PostgreSQL18} {
		options := o
		options.Version = version
		t.Run(version.Name, func(t *testing.T) {
			t.Parallel()
			c := customer{Server: Start(t, local, options), is14: version.Name == tools.PostgreSQL14.Name}
			var err error
			c.conn, err = c.dial(c.PG.Host, c.PG.Port, c.PG.Admin(), "")
			c.Must(err)
			c.Catalog("postgres", "SELECT rolname, oid, rolname = current_user FROM pg_roles WHERE rolsuper", superuser+"|10|t")
			c.may("CREATE ROLE app LOGIN PASSWORD 'app'", "CREATE DATABASE fresh TEMPLATE template0")
			c.mayNot("CREATE ROLE su SUPERUSER", "ALTER ROLE app SUPERUSER", "GRANT "+superuser+" TO app", "CREATE ROLE su IN ROLE "+superuser,
				"ALTER ROLE "+superuser+" PASSWORD 'mine'", "GRANT pg_execute_server_program TO app", "ALTER ROLE app SET log_statement = 'none'")
			// An error must not leave the session as the superuser, or unable to roll back.
			c.may("BEGIN")
			c.wantError(c.try("CREATE ROLE app"), "42710", "already exists")
			c.may("ROLLBACK", "BEGIN", "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "ALTER ROLE app CONNECTION LIMIT 9")
			c.mayNot("SELECT pg_read_file('PG_VERSION')")
			c.may("ROLLBACK")
			fn(c)
		})
	}
}

func (c customer) try(statement string) error {
	_, err := c.conn.Exec(c.Context(), statement)
	return err
}

func (c customer) may(statements ...string) {
	c.Helper()
	for _, statement := range statements {
		if err := c.try(statement); err != nil {
			c.Fatalf("%s: %v", statement, err)
		}
	}
}

func (c customer) mayNot(statements ...string) {
	c.Helper()
	for _, statement := range statements {
		c.wantError(fmt.Errorf("%s: %w", statement, c.try(statement)), denied, "")
	}
}

func (c customer) mayNotChange(roles ...string) {
	c.Helper()
	for _, r := range roles {
		c.mayNot("ALTER ROLE "+r+" CONNECTION LIMIT 1", "ALTER ROLE "+r+" SET work_mem = '8MB'", "ALTER ROLE "+r+" RENAME TO other",
			"COMMENT ON ROLE "+r+" IS 'mine'", "DROP ROLE "+r)
	}
}

func (c customer) isShutOutOf(database string) {
	c.Helper()
	_, err := c.dial(c.PG.Host, c.PG.Port, c.PG.Admin(), "dbname="+database)
	c.wantError(err, denied, database)
}

// losesPasswordIn checks that even an indirect member of each group is rejected.
func (c customer) losesPasswordIn(run func(...string), groups ...string) {
	c.Helper()
	run("CREATE ROLE between_them ROLE app")
	for _, group := range groups {
		run("GRANT " + group + " TO between_them")
		_, err := c.dial(c.PG.Host, c.PG.Port, stack.Login{Username: "app", Password: "app"}, "")
		c.wantError(err, "28000", "rejects")
		if run("REVOKE " + group + " FROM between_them"); !c.CanLogIn("app", "app", "postgres") {
			c.Errorf("app cannot log in after leaving %s", group)
		}
	}
}

// managesStrangers checks all statements on a role that the admin did not create.
func (c customer) managesStrangers() {
	c.Helper()
	c.SQL("CREATE ROLE stranger")
	c.may("GRANT stranger TO CURRENT_USER")
	admin, grantor := c.PG.Admin().Username, c.PG.Superuser
	c.Catalog("postgres", members, admin+"|"+c.either(admin, grantor)+"|f", "stranger")
	if c.mayNot("GRANT stranger TO app GRANTED BY " + grantor); !c.is14 {
		c.mayNot("REVOKE stranger FROM " + admin + " GRANTED BY " + grantor)
	}
	c.may("REVOKE stranger FROM CURRENT_ROLE", "ALTER ROLE CURRENT_USER SET work_mem = '7MB'")
	c.Catalog("postgres", members, "", "stranger")
	c.Catalog("postgres", members, "", "app")
	c.Catalog("postgres", "SELECT setrole::regrole FROM pg_db_role_setting", admin)
	c.may("ALTER ROLE stranger LOGIN PASSWORD '"+verifier+"'", "ALTER ROLE stranger SET work_mem = '8MB'", "ALTER ROLE stranger RESET ALL",
		"COMMENT ON ROLE stranger IS 'mine'", "ALTER ROLE stranger RENAME TO known", "DROP ROLE known")
}

func (c customer) either(on14, later string) string {
	if c.is14 {
		return on14
	}
	return later
}

func TestRDS(t *testing.T) {
	asCustomer(t, stack.PostgresOptions{Imitates: stack.RDS, LabelProvider: true}, "rdsadmin", func(c customer) {
		c.managesStrangers()
		c.may("SECURITY LABEL FOR anon ON ROLE app IS 'masked'", "GRANT rds_replication TO app", "CREATE ROLE rds_pgaudit NOREPLICATION", "SELECT FROM pg_roles, pg_user")
		c.mayNot("CREATE ROLE r REPLICATION", "ALTER ROLE app REPLICATION", "ALTER ROLE app BYPASSRLS", "GRANT rdsrepladmin TO app",
			"GRANT app TO rds_superuser", "SELECT rolpassword FROM pg_authid", "SELECT passwd FROM pg_shadow")
		c.mayNotChange("rds_superuser", "rds_iam", "rdstopmgr")
		c.losesPasswordIn(c.may, "rds_iam", "rds_ad")
		c.isShutOutOf("rdsadmin")
		c.Catalog("postgres", publicOwner, c.either("master", "pg_database_owner"))
		c.Catalog("template1", publicOwner, c.either("master", "pg_database_owner"))
		c.Catalog("fresh", publicOwner, c.either("rdsadmin", "pg_database_owner"))
		c.Catalog("postgres", "SELECT pg_has_role('master', 'pg_read_all_data', 'USAGE')", c.either("f", "t"))

		// Others get no more than PostgreSQL gives them.
		c.may("CREATE ROLE plain CREATEROLE ROLE CURRENT_USER", "SET ROLE plain", "CREATE ROLE theirs")
		c.Catalog("postgres", members, c.either("", "plain|rdsadmin|t"), "theirs")
	})
}

func TestCloudSQL(t *testing.T) {
	asCustomer(t, stack.PostgresOptions{Imitates: stack.CloudSQL}, "cloudsqladmin", func(c customer) {
		c.Catalog("postgres", replicates, "f", "postgres")
		c.may("CREATE ROLE cdc REPLICATION", "ALTER ROLE cdc PASSWORD 'new'", "ALTER ROLE app REPLICATION", "ALTER ROLE CURRENT_USER REPLICATION")
		for _, role := range []string{"cdc", "app", "postgres"} {
			c.Catalog("postgres", replicates, "t", role)
		}
		c.Catalog("postgres", members, c.either("", "postgres|cloudsqladmin|t"), "cdc")
		if c.mayNot("ALTER ROLE cdc REPLICATION SUPERUSER", "SELECT FROM pg_authid"); !c.is14 {
			c.mayNot(`ALTER ROLE "app@project.iam" REPLICATION`, `GRANT "app@project.iam" TO app`)
		}
		c.may(`GRANT app TO "app@project.iam"`)
		c.Catalog("postgres", members, `"app@project.iam"|cloudsqladmin|f`, "cloudsqliamserviceaccount")
		c.mayNotChange("cloudsqlsuperuser", "cloudsqlagent", "cloudsqliamuser")
		c.losesPasswordIn(c.SQL, "cloudsqliamuser", "cloudsqliamserviceaccount")
		c.isShutOutOf("cloudsqladmin")
		c.Catalog("template1", publicOwner, c.either("cloudsqlsuperuser", "pg_database_owner"))
		c.Catalog("fresh", publicOwner, c.either("cloudsqladmin", "pg_database_owner"))
		c.may("CREATE TABLE public.t ()")
	})
}

func TestAzure(t *testing.T) {
	asCustomer(t, stack.PostgresOptions{Imitates: stack.Azure}, "azuresu", func(c customer) {
		c.managesStrangers()
		for _, database := range []string{"postgres", "template1", "fresh", "azure_sys", "azure_maintenance"} {
			c.Catalog(database, publicOwner, "azure_pg_admin")
		}
		c.may("GRANT app TO CURRENT_USER", "ALTER DATABASE fresh OWNER TO app")
		c.Catalog("fresh", "SELECT has_schema_privilege('app', 'public', 'USAGE'), has_schema_privilege('app', 'public', 'CREATE')", c.either("t|t", "t|f"))
		c.mayNotChange("azure_pg_admin", "replication")
		c.mayNot("GRANT pg_read_all_data TO azure_pg_admin", "GRANT replication TO app")
		c.isShutOutOf("azure_maintenance")
		c.Catalog("postgres", replicates, "f", "flexadmin")
		c.may("CREATE ROLE cdc REPLICATION")
		c.Catalog("postgres", replicates, "t", "cdc")
		if c.is14 {
			c.mayNot("ALTER ROLE app BYPASSRLS")
		} else {
			c.may("ALTER ROLE app BYPASSRLS")
		}
	})
}

func TestNeon(t *testing.T) {
	asCustomer(t, stack.PostgresOptions{Imitates: stack.Neon}, "cloud_admin", func(c customer) {
		for _, statement := range []string{"CREATE ROLE r PASSWORD '" + verifier + "'", "ALTER ROLE app PASSWORD 'md5" + strings.Repeat("0", 32) + "'"} {
			c.wantError(c.try(statement), "XX000", "Neon only supports being given plaintext passwords")
		}
		if !c.CanLogIn("app", "app", "neondb") {
			c.Error("a plain password does not work")
		}
		c.mayNotChange("neon_superuser")
		c.wantError(c.try("CREATE DATABASE d OWNER neon_superuser"), "XX000", "owner")
		c.wantError(c.try("ALTER DATABASE fresh OWNER TO neon_superuser"), "XX000", "owner")
		c.Catalog("postgres", "SELECT rolreplication, rolbypassrls, pg_has_role(oid, 'pg_write_all_data', 'USAGE') FROM pg_roles WHERE rolname = 'neondb_owner'", "t|t|t")
	})
}

func TestSupabase(t *testing.T) {
	asCustomer(t, stack.PostgresOptions{Imitates: stack.Supabase}, "supabase_admin", func(c customer) {
		c.mayNotChange("anon", "authenticator", "supabase_auth_admin", "dashboard_user", "pgbouncer")
		c.mayNot("GRANT supabase_auth_admin TO app")
		c.may("GRANT app TO postgres", "GRANT authenticated TO app", "GRANT app TO authenticator")
		c.Catalog("postgres", "SELECT rolreplication, rolbypassrls, pg_has_role(oid, 'service_role', 'USAGE') FROM pg_roles WHERE rolname = 'postgres'", "t|t|t")
		for i, statement := range []string{"GRANT app TO CURRENT_USER", "GRANT app TO SESSION_USER", "REVOKE app FROM CURRENT_ROLE"} {
			bystander := c.Connect("postgres")
			if c.try(statement) == nil {
				c.Fatalf("%s worked", statement)
			}
			c.Eventually(func() string {
				if strings.Count(c.PG.Log(), "ready to accept connections") != i+2 {
					return "the server has not restarted after " + statement
				}
				return ""
			})
			if bystander.Ping(c.Context()) == nil {
				c.Errorf("another session outlived %s", statement)
			}
			var err error
			c.conn, err = c.dial(c.PG.Host, c.PG.Port, c.PG.Admin(), "")
			c.Must(err)
		}
	})
}
