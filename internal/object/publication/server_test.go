package publication_test

import (
	"fmt"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func TestMain(m *testing.M) { objecttest.Main(m) }

const (
	orders    = "(id int, tenant_id int, card text, kind text, PRIMARY KEY (id, tenant_id))"
	published = "SELECT tablename, attnames, rowfilter FROM pg_publication_tables ORDER BY 1"
	swap      = "CREATE TABLE next " + orders + "; ALTER TABLE orders RENAME TO old; ALTER TABLE next RENAME TO orders"
)

func TestAFilterThatTheSpecLeavesOutComesBack(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE TABLE orders "+orders, "CREATE PUBLICATION p FOR TABLE orders (id, tenant_id) WHERE (tenant_id = 1) WITH (publish = 'insert, update')")
	const narrow = "orders|{id,tenant_id}|(tenant_id = 1)"
	u := f.Apply("Publication", "p", "tables: [orders]")
	for _, change := range []string{swap, "DROP PUBLICATION p"} {
		f.SQL(change)
		f.Settled(u.Ready())
		f.Catalog("postgres", published, narrow)
		f.Catalog("postgres", "SELECT pubupdate, pubdelete FROM pg_publication", "t|f")
	}

	f.SQL("DROP TABLE orders")
	u.Failing(fault.DependencyNotFound, "orders")
	f.SQL("CREATE TABLE orders " + orders)
	u.Ready()
	f.Catalog("postgres", published, narrow)

	u.Edit("tableFilters: []").Ready()
	f.Catalog("postgres", published, "orders|{id,tenant_id,card,kind}|")
}

func TestAConfinedNamespaceIsRefusedARowFilter(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	me := f.Tenant()
	me.Apply("Database", "app", "")
	f.SQLIn("app", "CREATE TABLE orders "+orders)
	u := me.Apply("Publication", "p", "database: app, tableFilters: [{table: orders, columns: [id, tenant_id]}]")
	u.Edit("tableFilters: [{table: orders, where: id = 1}]").Failing(fault.Forbidden, "tableFilters")
	f.SQLIn("app", "ALTER PUBLICATION p SET TABLE orders WHERE (id = 1)")
	u.Edit("tables: [orders], tableFilters: null").Ready()
	f.SQLIn("app", swap)
	u.Failing(fault.Forbidden, "tableFilters", "had a row filter")
	f.Catalog("app", published, "")
}

func TestFiltersSettleInAnySpelling(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE TABLE orders "+orders, "CREATE TABLE heir () INHERITS (orders)")
	u := f.Resource("Publication", "p", "publishParam: [insert]")
	for where, stored := range map[string]string{
		"tenant_id=1": "(tenant_id = 1)", "kind in ('a', 'it''s')": "(kind = ANY (ARRAY['a'::text, 'it''s'::text]))",
		"  ID between 1 and 2\n": "((id >= 1) AND (id <= 2))",
	} {
		f.Settled(u.Edit(fmt.Sprintf("tableFilters: [{table: orders, columns: [tenant_id, id, id], where: %q}]", where)).Ready())
		f.Catalog("postgres", published, "heir|{id,tenant_id}|"+stored+";orders|{id,tenant_id}|"+stored)
	}
	for _, where := range []string{"true); DROP TABLE heir; --", "true), heir WHERE (true", "id = 1 -- why"} {
		u.Edit(fmt.Sprintf("tableFilters: [{table: orders, where: %q}]", where)).Failing(fault.InvalidInput, "tableFilters")
	}
}

func TestPublishingNeverBreaksTheApplicationsWrites(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE TABLE orders "+orders, "CREATE SCHEMA s", "CREATE TABLE s.log (x int)", "CREATE TABLE whole (x int)", "ALTER TABLE whole REPLICA IDENTITY FULL",
		"CREATE TABLE parts (x int) PARTITION BY LIST (x)", "CREATE TABLE part PARTITION OF parts DEFAULT", "CREATE TABLE deferred (x int PRIMARY KEY DEFERRABLE)",
		"CREATE TABLE derived (x int, y int GENERATED ALWAYS AS (x) STORED)", "ALTER TABLE derived REPLICA IDENTITY FULL")
	writable := func() {
		t.Helper()
		f.SQL("DELETE FROM orders; DELETE FROM s.log; DELETE FROM whole; DELETE FROM part; DELETE FROM deferred; DELETE FROM derived")
	}
	u := f.Apply("Publication", "p", "tables: [orders, whole]")
	for spec, table := range map[string]string{
		"tables: [orders, s.log]": "s.log", "tables: [parts]": "public.part", "schemas: [s]": "s.log", "tables: [deferred]": "deferred", "tables: [derived]": "derived",
		"tableFilters: [{table: orders, where: kind = 'a'}]": "orders", "tableFilters: [{table: orders, columns: [id]}]": "orders", "tableFilters: [{table: whole, columns: [x]}]": "whole",
	} {
		f.Resource("Publication", "fresh", spec).Failing(fault.NoReplicaIdentity, table)
		u.Edit("tables: null, schemas: null, tableFilters: null").Edit(spec).Failing(fault.NoReplicaIdentity, table)
		writable()
	}
	f.Resource("Publication", "everything", "allTables: true").Failing(fault.NoReplicaIdentity, "s.log")

	u.Edit("tables: [orders, s.log], schemas: null, tableFilters: null, publishParam: [insert]").Ready()
	u.Edit("publishParam: [insert, delete]").Failing(fault.NoReplicaIdentity, "s.log")
	writable()

	// What is broken already is reported, and holds up no other change.
	f.SQL("ALTER TABLE s.log REPLICA IDENTITY FULL")
	u.Ready().Reports("tables_without_replica_identity", "")
	before := u.Look().Sighting.Version
	f.SQL("ALTER TABLE s.log REPLICA IDENTITY DEFAULT")
	if u.Look().Sighting.Version == before {
		t.Error("a scan would miss the loss of a replica identity")
	}
	u.Edit("tables: [s.log, whole]").Ready().Reports("tables_without_replica_identity", `["s.log"]`)
}

func TestAMissingTableDoesNotKeepAnotherPublished(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{Version: tools.PostgreSQL14}})
	f.SQL("CREATE TABLE a (x int PRIMARY KEY)", "CREATE TABLE b (x int PRIMARY KEY)", "CREATE TABLE c ()")
	u := f.Apply("Publication", "p", "tables: [a, b]")
	u.Edit("tables: [a, gone]").Failing(fault.DependencyNotFound, "gone")
	u.Edit("tables: [a, c]").Failing(fault.NoReplicaIdentity, "public.c")
	f.Catalog("postgres", "SELECT tablename FROM pg_publication_tables", "a")
	u.Edit("tables: [a], schemas: [public]").Failing(fault.InvalidInput, "schemas", "15")
}

func TestATableStaysPublishedWhileItsSchemaIsRefused(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE TABLE a (x int PRIMARY KEY)", "CREATE TABLE log ()")
	const tables = "SELECT tablename FROM pg_publication_tables ORDER BY 1"
	u := f.Apply("Publication", "p", "tables: [a]")
	u.Edit("tables: null, schemas: [public]").Failing(fault.NoReplicaIdentity, "public.log")
	f.Catalog("postgres", tables, "a")

	f.SQL("ALTER PUBLICATION p SET TABLES IN SCHEMA public")
	u.Edit("tables: [a, log], schemas: null").Ready()
	f.Catalog("postgres", tables, "a;log")
}

func TestAutovacuumGivesWay(t *testing.T) {
	eager := []string{"autovacuum=on", "autovacuum_naptime=1"}
	f := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{Settings: eager}})
	f.SQL("CREATE TABLE big (x int PRIMARY KEY) WITH (autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1)", "CREATE ROLE r",
		"INSERT INTO big SELECT generate_series(1, 200000)")
	f.AwaitCatalog("postgres", "SELECT count(*) FROM pg_stat_progress_vacuum WHERE relid = 'big'::regclass", "1")
	f.Apply("Grant", "g", "role: r, database: postgres, schema: public, objectType: table, privileges: [SELECT]")
	f.Apply("Publication", "p", "tables: [big]")
	f.Catalog("postgres", "SELECT tablename, has_table_privilege('r', 'big', 'SELECT') FROM pg_publication_tables", "big|t")
}
