package object_test

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func TestAnOldServerIsToldWhatItLacks(t *testing.T) {
	objecttest.About(t, "Grant", "Database", "ReplicationSlot")
	f := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{Version: tools.PostgreSQL14}})
	check := f.Unwritten()
	for _, c := range []struct{ kind, spec, message string }{
		{"Grant", "role: public, objectType: parameter, objects: [work_mem], privileges: [SET]", "objectType: parameter needs PostgreSQL 15"},
		{"Database", "icuLocale: de", "localeProvider: icu needs PostgreSQL 15"},
		{"Database", "builtinLocale: C", "localeProvider: builtin needs PostgreSQL 17"},
		{"ReplicationSlot", "plugin: pgoutput, failover: true", "failover: needs PostgreSQL 17"},
	} {
		f.Resource(c.kind, "it", c.spec).Failing(fault.InvalidInput, c.message, "the server is 14.")
	}
	check()

	f.SQL("CREATE TYPE mood AS ENUM ()")
	f.Settled(f.Apply("Database", "it", "localeProvider: libc"), f.Apply("ReplicationSlot", "it", "plugin: pgoutput, failover: false, twoPhase: true"),
		f.Apply("Grant", "it", "role: public, database: postgres, schema: public, objectType: type, privileges: []"))
	f.Catalog("postgres", "SELECT two_phase, has_type_privilege('public', 'mood', 'USAGE') FROM pg_replication_slots", "t|f")
}

func TestSQLReachesADatabaseThatTerraformCannot(t *testing.T) {
	objecttest.About(t, "Grant", "DefaultPrivileges", "Function", "Publication", "ReplicationSlot")
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE ROLE r", `CREATE DATABASE "a#b"`)
	const in = `database: "a#b", `
	all := []*objecttest.Resource{
		f.Apply("Grant", "it", in+"role: r, schema: public, objectType: schema, privileges: [CREATE]"),
		f.Apply("DefaultPrivileges", "it", in+"role: r, owner: postgres, objectType: table, privileges: [SELECT]"),
		f.Apply("Function", "it", in+"language: sql, body: SELECT"), f.Apply("Publication", "it", in+"allTables: true"),
		f.Apply("ReplicationSlot", "it", in+"plugin: pgoutput, failover: true"),
	}
	const made = `SELECT has_schema_privilege('r', 'public', 'CREATE'), (SELECT count(*) FROM pg_default_acl), to_regproc('it'), (SELECT pubname FROM pg_publication),
		(SELECT failover FROM pg_replication_slots WHERE database = current_database())`
	f.Catalog("a#b", made, "t|1|it|it|t")
	f.DeleteAll(all...)
	f.Catalog("a#b", made, "f|0|||")
}
