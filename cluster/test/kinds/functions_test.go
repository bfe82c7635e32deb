package kinds

import (
	"fmt"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestFunctionsInAnySpellingSettle(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE SCHEMA s", "CREATE TYPE s.mood AS ENUM ('ok')")
	var all []harness.Object
	for i, tc := range []struct{ spec, call, want string }{
		{`arg: [{type: int}], returns: int4, body: "SELECT $1 + 1"`, "f0(1)", "2"},
		{`arg: [{name: Amount, type: "numeric(10,2)"}], returns: "numeric(10,2)", body: SELECT amount`, "f1(1.5)", "1.5"},
		{`arg: [{name: a, type: varchar, default: "'x'"}, {name: b, type: bigint, default: "-1"}], returns: TEXT, body: SELECT a || b`, "f2()", "x-1"},
		{`name: Upper Case, returns: setof int, body: "\n  VALUES (1)  \n"`, `"Upper Case"()`, "1"},
		{`schema: s, arg: [{name: m, type: s.mood}], returns: s.mood, body: SELECT m`, "s.f4('ok')", "ok"},
		{`arg: [{name: a, type: int, mode: inout}, {name: b, type: bool, mode: out}], body: "SELECT a, true"`, "f5(1)", "(1,t)"},
		{`returns: "table(ID int, at timestamptz)", body: "SELECT 1, NULL::timestamptz"`, "f6()", "(1,)"},
		{`arg: [{name: v, type: "int[]", mode: variadic}], returns: text, body: "SELECT $q1$ a $q1$ || $$b$$"`, "f7(1, 2)", " a b"},
		{`name: f0, arg: [{type: text}], returns: text, body: "SELECT 'overload'", strict: true, parallel: safe`, "f0('x'::text)", "overload"},
	} {
		all = append(all, f.Apply("Function", fmt.Sprint("f", i), "language: SQL, "+tc.spec))
		f.Catalog("postgres", "SELECT "+tc.call, tc.want)
	}
	f.Settled(all...)
	f.Failing(f.Create("Function", "again", "name: f0, arg: [{type: integer}], body: x"), "Conflict")

	f.Ready(f.Edit(all[2], `arg: [{name: a, type: varchar, default: "'y'"}, {name: b, type: bigint, default: "-1"}]`))
	f.Catalog("postgres", "SELECT f2()", "y-1")
	for i, u := range all {
		f.Ready(f.Edit(u, fmt.Sprintf("volatility: stable, body: %q", harness.Field(u, "spec.forProvider.body")+` -- it's \ `+fmt.Sprint(i))))
	}
	for _, u := range all {
		f.Delete(u)
	}
	f.Catalog("postgres", "SELECT count(*) FROM pg_proc WHERE oid > 16383", "0")
}

func TestAFunctionKeepsWhatNoFieldDescribes(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL(`CREATE SCHEMA "S,s"`, `CREATE TABLE "S,s".t AS SELECT 2 AS x`, "CREATE TYPE mood AS ENUM ('ok')",
		`CREATE FUNCTION f(m mood DEFAULT 'ok') RETURNS SETOF int LANGUAGE sql SECURITY DEFINER STRICT LEAKPROOF COST 7.5 ROWS 3
		 SET search_path = "S,s", pg_temp SET work_mem = '8MB' AS 'SELECT 1'`,
		`CREATE FUNCTION g() RETURNS int LANGUAGE sql SET search_path = '' AS 'SELECT 1'`)
	const rest = "SELECT prosecdef, proisstrict, proleakproof, procost, prorows, proconfig FROM pg_proc WHERE proname IN ('f', 'g') ORDER BY proname"
	before := f.Query("postgres", rest)
	f.Settled(
		f.Apply("Function", "f", `arg: [{name: m, type: mood, default: "'ok'"}], body: SELECT x FROM t`, harness.Adopt),
		f.Apply("Function", "g", "body: SELECT 3", harness.Adopt))
	f.Catalog("postgres", "SELECT f(), g()", "2|3")
	f.Catalog("postgres", rest, before)
}

func TestForeignDataWithAwkwardNames(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	remote, _ := f.NewPublisher()
	remote.SQL("CREATE TABLE t AS SELECT 42 AS x", "CREATE ROLE far LOGIN PASSWORD 'p=a''s\\s'", "GRANT SELECT ON t TO far")
	f.SQL("CREATE DATABASE app", `CREATE ROLE "a-b"`)
	f.SetSecret("pw", map[string]string{"pw": "stale password"})

	f.Create("Extension", "fdw", "name: postgres_fdw, database: app")
	server := f.Apply("ForeignServer", "my-server", fmt.Sprintf(`database: app, fdwNameRef: {name: fdw}, serverOwner: a-b,
		options: {host: 127.0.0.1, port: "%d", dbname: postgres, options: "-c work_mem=1MB"}`, remote.PG.Port))
	mapping := f.Apply("UserMapping", "m", "database: app, userName: PUBLIC, serverNameRef: {name: my-server}, options: {user: far}, passwordSecretRef: {name: pw, key: pw}")
	f.Nowhere("stale password", mapping)

	f.SetSecret("pw", map[string]string{"pw": `p=a's\s`})
	f.AwaitCatalog("app", "SELECT count(*) FROM pg_user_mappings WHERE umoptions::text NOT LIKE '%stale%'", "1")
	f.SQLIn("app", `CREATE FOREIGN TABLE t (x int) SERVER "my-server"`)
	f.Catalog("app", "SELECT x FROM t", "42")
	f.Settled(server, mapping, f.Apply("Grant", "use", "role: public, database: app, objectType: foreign server, objects: [my-server], privileges: [USAGE]"))

	f.Delete(mapping)
	f.Failing(f.StartDelete(server), "InUse")
	f.Gone(f.Edit(server, "dropCascade: true"))
	f.Catalog("app", "SELECT count(*) FROM pg_foreign_server", "0")
}

func TestAMappingKeepsAPasswordThatTheAdminCannotSee(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	f.SQL("CREATE ROLE r", "CREATE FOREIGN DATA WRAPPER w", "CREATE SERVER s FOREIGN DATA WRAPPER w", "ALTER SERVER s OWNER TO admin")
	f.SetSecret("pw", map[string]string{"pw": "initial"})
	u := f.Apply("UserMapping", "m", "userName: r, serverName: s, options: {user: a, old: x}", "spec: {initProvider: {passwordSecretRef: {name: pw, key: pw}}}")
	f.Settled(u)
	f.Ready(f.Edit(u, "options: {user: b, old: null}"))
	f.Catalog("postgres", "SELECT o FROM pg_user_mapping, unnest(umoptions) o ORDER BY 1", "password=initial;user=b")
}

func TestLabelsOnQualifiedNames(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.WithLabelProvider(harness.Setting{})))
	const labels = "SELECT objtype, objname, label FROM pg_seclabels ORDER BY 1"
	column := f.Apply("SecurityLabel", "c", `labelProvider: anon, database: app, objectType: COLUMN, objectName: s.a.x, label: "MASKED WITH VALUE 'x'"`)
	schema := f.Apply("SecurityLabel", "s", "labelProvider: anon, database: app, objectType: schema, objectName: s, label: TRUSTED")
	f.Catalog("app", labels, "column|s.a.x|MASKED WITH VALUE 'x';schema|s|TRUSTED")
	f.Settled(column, schema)
	f.Delete(column)
	f.Delete(schema)
	f.Catalog("app", labels, "")
	f.Failing(f.Create("SecurityLabel", "p", "labelProvider: other, objectType: role, objectName: r, label: x"), "DependencyNotFound", "not loaded")
}
