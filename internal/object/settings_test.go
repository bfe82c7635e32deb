package object_test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func TestSettings(t *testing.T) {
	objecttest.About(t, "Role", "Database")
	f := objecttest.Parallel(t, objecttest.Setting{})
	const stored = "SELECT c FROM pg_db_role_setting, unnest(setconfig) c ORDER BY c"
	for kind, alter := range map[string]string{"Role": "ALTER ROLE x", "Database": "ALTER DATABASE x"} {
		u := f.Apply(kind, "x", `settings: {pgaudit.log: "write, ddl", DateStyle: ISO, search_path: '"$user",App', statement_timeout: 30s, my.text: "it's \\"}`)
		f.Catalog("postgres", stored, `DateStyle=ISO;my.text=it's \;pgaudit.log=write, ddl;search_path="$user", app;statement_timeout=30s`)
		f.SQL(alter + " SET work_mem = '1MB'")
		f.Settled(u)

		f.SQL(alter + " SET pgaudit.log = none")
		u.Edit(`settings: {pgaudit.log: "write, ddl", statement_timeout: 30s}`).Ready()
		f.Catalog("postgres", stored, "pgaudit.log=write, ddl;statement_timeout=30s;work_mem=1MB")

		u.Edit("settings: {statement_timeout: 30s, maintenance_work_mem: lots}").Failing(fault.InvalidInput, "maintenance_work_mem")
		u.Edit("settings: {statement_timeout: 30s, work_mme: 1MB}").Failing(fault.InvalidInput, "work_mme")
		f.Settled(u.Edit("settings: null").Ready())
		f.Catalog("postgres", stored, "work_mem=1MB")
		u.Delete()
	}
}
