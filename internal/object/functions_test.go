package object_test

import (
	"fmt"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

func TestFunctionsInAnySpellingSettle(t *testing.T) {
	objecttest.About(t, "Function")
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE SCHEMA s", "CREATE TYPE s.mood AS ENUM ('ok')")
	var all []*objecttest.Resource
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
		{`returns: text, body: "SELECT $q$ a $q$ || '$function$'"`, "f9()", " a $function$"},
		{`name: "it's a.(b)", arg: [{type: int, mode: inout}], body: "SELECT $1"`, `"it's a.(b)"(1)`, "1"},
	} {
		all = append(all, f.Apply("Function", fmt.Sprint("f", i), "language: SQL, "+tc.spec))
		f.Catalog("postgres", "SELECT "+tc.call, tc.want)
	}
	f.Settled(all...)

	all[2].Edit(`arg: [{name: a, type: varchar, default: "'y'"}, {name: b, type: bigint, default: "-1"}]`).Ready()
	f.Catalog("postgres", "SELECT f2()", "y-1")
	for i, u := range all {
		u.Edit(fmt.Sprintf("volatility: stable, body: %q", kind.Text(u.Spec, "body")+` -- it's \ `+fmt.Sprint(i))).Ready()
	}
	f.DeleteAll(all...)
	f.Catalog("postgres", "SELECT count(*) FROM pg_proc WHERE oid > 16383", "0")
}

func TestAFunctionKeepsWhatNoFieldDescribes(t *testing.T) {
	objecttest.About(t, "Function")
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL(`CREATE SCHEMA "S,s"`, `CREATE TABLE "S,s".t AS SELECT 2 AS x`, "CREATE TYPE mood AS ENUM ('ok')",
		`CREATE FUNCTION f(m mood DEFAULT 'ok') RETURNS SETOF int LANGUAGE sql SECURITY DEFINER STRICT LEAKPROOF COST 7.5 ROWS 3
		 SET search_path = "S,s", pg_temp SET work_mem = '8MB' AS 'SELECT 1'`,
		`CREATE FUNCTION g() RETURNS int LANGUAGE sql SET search_path = '' AS 'SELECT 1'`)
	const rest = "SELECT prosecdef, proisstrict, proleakproof, procost, prorows, proconfig FROM pg_proc WHERE proname IN ('f', 'g') ORDER BY proname"
	before := f.Query("postgres", rest)
	f.Settled(
		f.Apply("Function", "f", `arg: [{name: m, type: mood, default: "'ok'"}], body: SELECT x FROM t`),
		f.Apply("Function", "g", "body: SELECT 3"))
	f.Catalog("postgres", "SELECT f(), g()", "2|3")
	f.Catalog("postgres", rest, before)
}

func TestAFunctionHasItsSettingsFromTheStart(t *testing.T) {
	objecttest.About(t, "Function")
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE SCHEMA s", "CREATE TABLE s.t AS SELECT 2 AS x")
	const stored = "SELECT proconfig FROM pg_proc WHERE proname = 'f'"
	// The body is valid only with that search path.
	u := f.Apply("Function", "f", `language: sql, returns: int, securityDefiner: true, body: SELECT x FROM t, settings: {search_path: "s,pg_temp", Work_Mem: 8MB}`)
	f.Catalog("postgres", "SELECT f()", "2")
	f.SQL("ALTER FUNCTION f SET jit = off")
	f.Settled(u)
	f.SQL("ALTER FUNCTION f RESET search_path")
	f.Settled(u.Edit(`settings: {search_path: "s,pg_temp"}`).Ready())
	f.Catalog("postgres", stored, `{jit=off,"search_path=s, pg_temp"}`)
}
