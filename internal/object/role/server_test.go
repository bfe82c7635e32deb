package role_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func TestMain(m *testing.M) { objecttest.Main(m) }

const limitOf = "SELECT rolconnlimit FROM pg_roles WHERE rolname = $1"

func TestRoleValuesInAnySpellingSettle(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{Settings: []string{"timezone=Asia/Tokyo", "datestyle=German"}}})
	for i, spelling := range []string{"2040-01-02", "2040-01-02T00:00:00Z", "2040-01-01T19:00:00-05:00", "2040-01-02 01:00:00+01"} {
		u := f.Apply("Role", fmt.Sprint("r", i), fmt.Sprintf("validUntil: %q", spelling))
		f.Catalog("postgres", "SELECT rolvaliduntil = '2040-01-02Z' FROM pg_roles WHERE rolname = $1", "t", fmt.Sprint("r", i))
		f.Settled(u)
	}

	u := f.Apply("Role", "r", `statementTimeout: 30000, searchPath: [$user, 'q"x', "a, b", Upper]`)
	f.Catalog("postgres", "SELECT c FROM pg_roles, unnest(rolconfig) c WHERE rolname = 'r' ORDER BY 1", `search_path="$user", "q""x", "a, b", "Upper";statement_timeout=30000`)
	f.SQL("ALTER ROLE r SET statement_timeout = '30s'")
	f.Settled(u)
	f.SQL("ALTER ROLE r SET statement_timeout = '1min'")
	u.Delete()
	f.Catalog("postgres", limitOf, "", "r")
}

func TestRoleDeletionNeverHandsObjectsToTheAdmin(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	u := f.Apply("Role", "r", "")
	f.SQL("CREATE DATABASE other", "CREATE FUNCTION f() RETURNS int SECURITY DEFINER RETURN 1", "ALTER FUNCTION f OWNER TO r")
	f.SQLIn("other", "GRANT USAGE ON SCHEMA public TO r")
	u.DeleteFailing(fault.InUse, "owns objects in database postgres", "has privileges on objects in database other")
	f.Catalog("postgres", "SELECT proowner::regrole FROM pg_proc WHERE proname = 'f'", "r")

	f.SQL("DROP DATABASE other")
	u.Edit("skipReassignOwned: false").Delete()
	f.Catalog("postgres", "SELECT proowner::regrole, to_regrole('r') FROM pg_proc WHERE proname = 'f'", "postgres|")
}

func TestUnsetAndZeroDiffer(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	const stored = "SELECT rolconfig FROM pg_roles WHERE rolname = $1"
	u := f.Apply("Role", "r", "")
	for _, blank := range []string{"statement_timeout = 0", "idle_in_transaction_session_timeout = '0s'", "search_path = ''"} {
		f.SQL("ALTER ROLE r SET " + blank)
		u.Ready()
		f.Catalog("postgres", stored, "", "r")
	}
	f.Settled(u.Edit(`settings: {statement_timeout: "0"}`).Ready())
	f.Catalog("postgres", stored, "{statement_timeout=0}", "r")

	f.SQL("CREATE ROLE adopted", "ALTER ROLE adopted SET statement_timeout = 0")
	f.Apply("Role", "adopted", "connectionLimit: 3")
	f.Catalog("postgres", stored, "{statement_timeout=0}", "adopted")
}

func TestAVerifierIsStoredAsItIs(t *testing.T) {
	objecttest.BothAdmins(t, func(f *objecttest.Fixture) {
		verifier := func(password string) string {
			f.SQL("DROP ROLE IF EXISTS source", "CREATE ROLE source PASSWORD '"+password+"'")
			return f.Query("postgres", "SELECT rolpassword FROM pg_authid WHERE rolname = 'source'")
		}
		first := verifier("first")
		u := f.Apply("Role", "r", "login: true, password: "+first)
		if !f.CanLogIn("r", first, "postgres") {
			f.Error("by default, the value must be the password itself")
		}
		for password, value := range map[string]string{"first": first, "second": verifier("second") + "\r\n"} {
			f.Settled(u.Edit(fmt.Sprintf("passwordIsVerifier: true, password: %q", value)).Ready())
			if !f.CanLogIn("r", password, "postgres") {
				f.Errorf("%q does not log in", password)
			}
		}
		for _, value := range []string{first[:len(first)-2], strings.Replace(first, "4096", "999999999", 1)} {
			u.Edit("password: "+value).Failing(fault.InvalidInput, "passwordIsVerifier")
		}
	})
}

func TestAMissingRoleHoldsUpNoRevocation(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE ROLE a", "CREATE ROLE b")
	u := f.Apply("Role", "r", "login: true, roles: [a, b]")
	u.Edit("login: false, roles: [a, gone]").Failing(fault.DependencyNotFound, "gone")
	f.Catalog("postgres", "SELECT rolcanlogin, pg_has_role(oid, 'a', 'MEMBER'), pg_has_role(oid, 'b', 'MEMBER') FROM pg_roles WHERE rolname = 'r'", "f|t|f")
	check := f.Unwritten()
	u.Failing(fault.DependencyNotFound, "spec.forProvider.roles")
	check()
}

func TestAnAdoptedRoleComesBackWithItsLimits(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE ROLE r LOGIN NOINHERIT CONNECTION LIMIT 2 VALID UNTIL '2040-01-01Z'")
	u := f.Apply("Role", "r", "login: true")
	f.SQL("DROP ROLE r")
	f.Settled(u.Ready())
	f.Catalog("postgres", "SELECT rolinherit, rolconnlimit, rolvaliduntil = '2040-01-01Z' FROM pg_roles WHERE rolname = 'r'", "f|2|t")
}

func TestSettingsInOneDatabase(t *testing.T) {
	objecttest.BothAdmins(t, func(f *objecttest.Fixture) {
		const stored = "SELECT datname, c FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase, unnest(setconfig) c ORDER BY 1, 2"
		// The role comes first, so that it can own the database.
		u := f.Resource("Role", "r", `databaseSettings: [{database: shop, settings: {Search_Path: "A,b"}}, {database: postgres, settings: {work_mem: 1MB}}]`)
		before := u.Failing(fault.DependencyNotFound, `Database "shop"`).Look().Sighting.Version
		if f.Apply("Database", "shop", "owner: r"); u.Look().Sighting.Version == before {
			f.Error("the probe misses the new database")
		}
		u.Ready()
		f.SQL("ALTER ROLE r IN DATABASE shop SET lock_timeout = '1s'")
		f.Settled(u)
		f.Catalog("postgres", stored, "postgres|work_mem=1MB;shop|lock_timeout=1s;shop|search_path=a, b")

		u.Edit("databaseSettings: [{database: shop, settings: {work_mem: lots}}]").Failing(fault.InvalidInput, "work_mem")
		f.Settled(u.Edit("databaseSettings: [{database: shop, settings: {work_mem: 2MB}}]").Ready())
		f.Catalog("postgres", stored, "shop|lock_timeout=1s;shop|work_mem=2MB")
		f.Settled(u.Edit("databaseSettings: null").Ready())
		f.Catalog("postgres", stored, "shop|lock_timeout=1s")
	})
}
