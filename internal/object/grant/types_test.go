package grant_test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func TestGrantsThatTerraformLacksAreGivenWatchedAndTakenBack(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{Settings: []string{"allow_in_place_tablespaces=on"}}}).WithTables()
	f.SQLIn("app", "CREATE TYPE s.mood AS ENUM ()", `CREATE DOMAIN s."Price" AS int`, "CREATE TYPE s.pair AS ()", "CREATE TYPE s.span AS RANGE (subtype = int)",
		"CREATE TABLESPACE fast LOCATION ''", "CREATE FOREIGN DATA WRAPPER v", "CREATE FOREIGN DATA WRAPPER w")
	for _, c := range []struct{ spec, from, held, drift string }{
		{inSchema + "objectType: type, privileges: [USAGE]", "typname FROM pg_type, aclexplode(typacl)", "Price;mood;pair;span", "REVOKE ALL ON TYPE s.mood FROM r"},
		{inSchema + "objectType: type, objects: [Price], privileges: [ALL]", "typname FROM pg_type, aclexplode(typacl)", "Price", `REVOKE ALL ON TYPE s."Price" FROM r`},
		{
			"role: r, database: app, objectType: language, objects: [plpgsql, sql], privileges: [USAGE]",
			"lanname FROM pg_language, aclexplode(lanacl)", "plpgsql;sql", "REVOKE ALL ON LANGUAGE sql FROM r",
		},
		{"role: r, objectType: tablespace, objects: [fast], privileges: [CREATE]", "spcname FROM pg_tablespace, aclexplode(spcacl)", "fast", "REVOKE ALL ON TABLESPACE fast FROM r"},
		{
			"role: r, objectType: parameter, objects: [Log_Statement, pgaudit.log], privileges: [set]",
			"parname || ' ' || privilege_type FROM pg_parameter_acl, aclexplode(paracl)", "log_statement SET;pgaudit.log SET", "GRANT ALTER SYSTEM ON PARAMETER pgaudit.log TO r",
		},
		{
			"role: r, database: app, objectType: foreign_data_wrapper, objects: [v, w], privileges: [USAGE]",
			"fdwname FROM pg_foreign_data_wrapper, aclexplode(fdwacl)", "v;w", "REVOKE ALL ON FOREIGN DATA WRAPPER w FROM r",
		},
		{inSchema + "objectType: column, objects: [a, b], columns: [x], privileges: [SELECT]", "attrelid::regclass FROM pg_attribute, aclexplode(attacl)", "s.a;s.b", "REVOKE ALL ON s.b FROM r"},
		{inSchema + "objectType: column, objects: [a], columns: [x], privileges: []", "attname FROM pg_attribute, aclexplode(attacl)", "", "GRANT UPDATE (x) ON s.a TO r"},
	} {
		held := "SELECT " + c.from + " WHERE grantee = 'r'::regrole ORDER BY 1"
		u := f.Apply("Grant", "g", c.spec)
		f.Catalog("app", held, c.held)
		f.Settled(u)
		before := u.Look().Sighting.Version
		if f.SQLIn("app", c.drift); u.Look().Sighting.Version == before {
			t.Errorf("the probe misses %s", c.drift)
		}
		u.Ready()
		f.Catalog("app", held, c.held)
		u.Delete()
		f.Catalog("app", held, "")
	}
	f.Resource("Grant", "g", "role: r, objectType: parameter, objects: [work_mme], privileges: [SET]").Failing(fault.InvalidInput, "work_mme")
	f.Resource("Grant", "g", "role: r, objectType: tablespace, objects: [slow], privileges: [CREATE]").Failing(fault.DependencyNotFound, "slow")
	f.Resource("Grant", "g", "role: r, objectType: language, objects: [sql], privileges: [USAGE]").Failing(fault.InvalidInput, "database", "required")
}

func TestExceptTakesAwayAndCoversPartitions(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true}).WithTables()
	f.SQLIn("app", "SET ROLE owner", "CREATE TABLE s.cards (x int) PARTITION BY LIST (x)", "CREATE TABLE s.old PARTITION OF s.cards FOR VALUES IN (1) PARTITION BY LIST (x)",
		"CREATE TABLE s.older PARTITION OF s.old DEFAULT", "CREATE TABLE s.tmp_1 ()", `CREATE TABLE s."a+" ()`, "CREATE TABLE s.loose (x int)")
	u := f.Apply("Grant", "g", onTables+"privileges: [SELECT]")
	f.Settled(u.Edit(`except: [s.cards, "tmp_*", "a+", later]`).Ready())
	f.Catalog("app", tableGrants, "a|SELECT;b|SELECT;loose|SELECT")

	before := u.Look().Sighting.Version
	if f.SQLIn("app", "ALTER TABLE s.cards ATTACH PARTITION s.loose DEFAULT"); u.Look().Sighting.Version == before {
		t.Error("the probe misses a new partition")
	}
	f.SQLIn("app", "SET ROLE owner", "CREATE TABLE s.later ()", "GRANT ALL ON s.later TO r")
	u.Ready()
	f.Catalog("app", tableGrants, "a|SELECT;b|SELECT")

	f.Settled(u.Edit(`except: ["*"]`).Ready())
	f.Catalog("app", tableGrants, "")
	u.Edit(`except: ["???*"]`).Ready()
	f.Catalog("app", tableGrants, "a|SELECT;a+|SELECT;b|SELECT")
}
