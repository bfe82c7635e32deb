package role_test

import (
	"fmt"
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
