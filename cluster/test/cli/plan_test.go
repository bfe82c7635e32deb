package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// wantPlan fails unless the output has the texts, in order.
func wantPlan(f *harness.Fixture, args []string, code int, texts ...string) string {
	f.Helper()
	out, errOut, got := f.XPG("", append([]string{"plan"}, args...)...)
	rest := strings.Join(strings.Fields(out+errOut), " ")
	for _, text := range texts {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			f.Fatalf("plan %v lacks %q:\n%s%s", args, text, out, errOut)
		}
	}
	if got != code {
		f.Fatalf("plan %v: exit code %d, want %d:\n%s%s", args, got, code, out, errOut)
	}
	return out
}

// withOrders has a role etl that may write to two tables.
func withOrders(t *testing.T, s harness.Setting) *harness.Fixture {
	f := harness.Parallel(t, s)
	f.AsAdmin("postgres", "CREATE ROLE etl", "CREATE ROLE reports CONNECTION LIMIT 5", "CREATE DATABASE shop", "GRANT reports TO etl")
	f.AsAdmin("shop", "CREATE SCHEMA sales", "CREATE TABLE sales.orders ()", "CREATE TABLE sales.items ()", "GRANT SELECT, INSERT, UPDATE ON sales.orders, sales.items TO etl")
	return f
}

const etlOn = "role: etl, database: shop, schema: sales, objectType: table, "

func TestAPlanShowsWhoLosesAccess(t *testing.T) {
	f := withOrders(t, harness.Setting{Limited: true})
	dir := folderOf(f, f.Resource("Role", "reports", "connectionLimit: 20"), f.Resource("Grant", "etl-orders", etlOn+"objects: [orders], privileges: [SELECT]"),
		f.Resource("Role", "etl", ""), f.Manifest("ProviderConfig", "default"))
	direct := []string{"-f", dir, "--dsn", dsnOf(f)}
	wantPlan(f, direct, 1, "~ Role/reports connectionLimit: 5 -> 20 ALTER ROLE", "~ Grant/etl-orders etl loses INSERT, UPDATE on sales.orders",
		"REVOKE INSERT, UPDATE ON TABLE", "compared as an adopted one", "2 to change, 1 unchanged. 1 role loses access.")
	wantPlan(f, append(direct, "-o", "markdown"), 1, "**2 to change, 1 unchanged. 1 role loses access.** ```diff ~ Role/reports", "```")
	wantPlan(f, []string{"-f", dir}, 2, "! Role/reports AlreadyExists in "+dir, "connectionLimit: 5 -> 20", "1 to change, 0 unchanged, 2 refused.")

	standby := pgtest.Start(t, harness.Local, stack.PostgresOptions{StandbyOf: f.PG}).PG
	wantPlan(f, []string{"-f", dir, "--dsn", standby.URL("postgres")}, 1, "etl loses INSERT, UPDATE on sales.orders", "2 to change")
}

func TestAPlanShowsHowAccessEnds(t *testing.T) {
	f := withOrders(t, harness.Setting{Limited: true})
	f.AsAdmin("shop", "ALTER ROLE etl LOGIN", "CREATE TABLE public.scratch ()")
	f.SQLIn("shop", "ALTER TABLE scratch OWNER TO etl")
	plan := func(u harness.Object, flag string, want ...string) {
		t.Helper()
		wantPlan(f, append([]string{"-f", folderOf(f, u), "--dsn", dsnOf(f)}, strings.Fields(flag)...), 1, want...)
	}
	plan(f.Resource("GrantRole", "g", "role: etl, grantRole: reports, until: '2001-01-01T00:00:00Z'"), "",
		"~ GrantRole/g etl loses membership in reports", "has expired", "pg_terminate_backend")
	plan(f.Resource("Role", "etl", "reassignOwnedTo: reports"), "--delete",
		"- Role/etl", "ownership of its objects on database shop", "INSERT, SELECT, UPDATE on sales.items, sales.orders", `REASSIGN OWNED BY "etl" TO "reports"`)
	plan(f.Resource("Role", "etl", "", harness.WithPolicy("keep-data")), "--delete", "~ Role/etl etl loses LOGIN", "stays without its login", "table public.scratch")
}

func TestAPlanOrdersWhatIsNew(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	all := []harness.Object{
		f.Resource("Grant", "use", "roleRef: {name: app}, databaseSelector: {matchLabels: {team: a}}, schemaRef: {name: billing}, objectType: schema, privileges: [USAGE]"),
		f.Resource("Schema", "billing", "databaseRef: {name: shop}, owner: shop_app"),
		f.Resource("Database", "shop", "ownerRef: {name: app}", "metadata: {labels: {team: a}}"),
		f.Resource("Role", "app", "name: shop_app, login: true", harness.WithSecret),
		f.Resource("Grant", "connect", "role: shop_app, database: postgres, objectType: database, privileges: [CONNECT]"),
		f.Resource("Function", "one", "database: shop, schema: billing, returns: int, language: sql, body: SELECT 1"),
	}
	f.SQL("ALTER DATABASE postgres OWNER TO admin")
	args := []string{"-f", folderOf(f, all...)}
	for _, args := range [][]string{args, append(args, "--dsn", dsnOf(f))} {
		wantPlan(f, args, 1, "+ Grant/use after Role/app and Database/shop and Schema/billing", "role: shop_app",
			"+ Schema/billing through Terraform, after", "Database/shop", "+ Database/shop", "+ Role/app", "password: (secret)",
			"+ Grant/connect", "after Role/app", "+ Function/one", "6 to change, 0 unchanged.")
	}
	for _, u := range all {
		f.Must(f.TryCreate(u))
	}
	for _, u := range all {
		f.Ready(u)
	}
	wantPlan(f, args, 0, "0 to change, 6 unchanged.")
	wantPlan(f, append(args, "--delete"), 1, "- Database/shop DROP DATABASE", "- Role/app waits unless the other deletions end this", "shop_app loses CONNECT on database postgres")
}

func TestAPlanNamesWhatWouldBeRefused(t *testing.T) {
	f := withOrders(t, harness.Setting{Limited: true})
	for _, c := range []struct {
		want      string
		resources []harness.Object
	}{
		{`DependencyNotFound in $: spec.forProvider.role: the server has no Role "nobody"`, []harness.Object{f.Resource("GrantRole", "a", "role: nobody, grantRole: etl")}},
		{"PermissionDenied in $:", []harness.Object{f.Resource("Role", "root", "superuser: true")}},
		{`WaitingForReference in $: spec.forProvider.owner: there is no Role "nobody"`, []harness.Object{f.Resource("Database", "d", "ownerRef: {name: nobody}")}},
		{"DependencyNotFound in $: the server does not offer the extension citext 9.9", []harness.Object{f.Resource("Extension", "citext", `database: shop, version: "9.9"`)}},
		{`DependencyNotFound in $: spec.forProvider.tables: the server has no table "sales"."none"`, []harness.Object{f.Resource("Publication", "p", "database: shop, tables: [sales.none]")}},
		{"InvalidInput in $: spec.forProvider.privileges", []harness.Object{f.Resource("Grant", "a", etlOn+"privileges: [READ]")}},
		{"Conflict in $: Grant/" + f.NS + "/b already manages this", []harness.Object{
			f.Resource("Grant", "b", etlOn+"objects: [orders], privileges: [SELECT]"), f.Resource("Grant", "a", etlOn+"objects: [orders, items], privileges: [INSERT]"),
		}},
	} {
		dir := folderOf(f, c.resources...)
		files, err := filepath.Glob(filepath.Join(dir, "*"))
		f.Must(err)
		wantPlan(f, []string{"-f", dir, "--dsn", dsnOf(f)}, 2, strings.Replace(c.want, "$", files[len(files)-1], 1), "1 refused")
	}

	role := []string{"-f", folderOf(f, f.Resource("Role", "etl", ""))}
	wrong := strings.Replace(f.PG.URL("postgres"), f.PG.Password, "hunter2", 1)
	if out, errOut, code := f.XPG("", append([]string{"plan", "--dsn", wrong}, role...)...); code != 3 || strings.Contains(out+errOut, "hunter2") {
		t.Errorf("a wrong password gives exit code %d:\n%s%s", code, out, errOut)
	}
	f.PG.Stop()
	wantPlan(f, role, 3, "error:")
	wantPlan(f, append(role, "--dsn", dsnOf(f)), 3, "error:")
}

func TestAPlanComparesWithTheBase(t *testing.T) {
	f := withOrders(t, harness.Setting{})
	const writes = "privileges: [SELECT, INSERT, UPDATE]"
	both := f.Resource("Grant", "write", etlOn+"objects: [orders, items], "+writes)
	base := folderOf(f, both, f.Resource("Database", "shop", "", harness.Adopt, harness.WithPolicy("detach-on-delete")))
	f.Ready(f.Create("Grant", "write", etlOn+"objects: [orders, items], "+writes))
	f.Ready(f.Create("Database", "shop", "", harness.Adopt, harness.WithPolicy("detach-on-delete")))
	for _, c := range []struct {
		now  harness.Object
		code int
		want []string
	}{
		{f.Resource("Grant", "write", etlOn+"objects: [orders], "+writes), 1, []string{"~ Grant/write etl loses INSERT, SELECT, UPDATE on sales.items"}},
		{f.Resource("Grant", "write", etlOn+"objects: [orders, items], privileges: []"), 1, []string{"privileges: [INSERT, SELECT, UPDATE] -> [] on sales.items, sales.orders"}},
		{f.Resource("Grant", "renamed", etlOn+"objects: [orders, items], "+writes), 0, nil},
		{f.Resource("Grant", "renamed", etlOn+"objects: [items], "+writes), 1, []string{"- Grant/write etl loses INSERT, SELECT, UPDATE on sales.orders"}},
	} {
		args := []string{"-f", folderOf(f, c.now), "--base", base}
		for _, args := range [][]string{args, append(args, "--dsn", dsnOf(f))} {
			wantPlan(f, args, c.code, append(c.want, "= Database/shop stays on the server, by the policy detach-on-delete")...)
		}
	}
}

func TestAPlanWeighsItsChangesTogether(t *testing.T) {
	f := withOrders(t, harness.Setting{})
	f.SQL("ALTER ROLE etl LOGIN", "ALTER ROLE etl SET work_mem = '8MB'", "CREATE ROLE idle")
	role := func(name, spec string, more ...string) harness.Object { return f.Resource("Role", name, spec, more...) }
	all := func(resources ...harness.Object) []harness.Object { return resources }
	const full = "login: true, roles: [reports], settings: {work_mem: 8MB}"
	misspelt := role("etl", "", "apiVersion: postgresql.m.crosplane.io/v1alpha1")
	for _, c := range []struct {
		base, now []harness.Object
		code      int
		want      []string
	}{
		{all(role("etl", full)), all(role("etl", "")), 1, []string{"etl loses LOGIN etl loses membership in reports", "settings.work_mem: 8MB -> (none)"}},
		{all(role("etl", "login: true", harness.Adopt)), all(role("etl", "", harness.Adopt)), 0, nil},
		{all(role("idle", "")), all(f.Resource("GrantRole", "m", "role: etl, grantRole: idle")), 2, []string{"names the object of Role/idle, which this plan deletes"}},
		{all(role("etl", ""), role("idle", "")), nil, 2, []string{"! Role/etl InUse"}},
		{all(role("etl", ""), f.Resource("Grant", "g", etlOn+"privileges: [SELECT, INSERT, UPDATE]")), nil, 1, []string{"- Role/etl waits unless"}},
		{all(f.Resource("Schema", "sales", "database: shop")), nil, 2, []string{"the schema is not empty"}},
		{all(f.Resource("Schema", "sales", "database: shop, dropCascade: true")), nil, 1, []string{"- Schema/sales through Terraform dropCascade: true"}},
		{nil, all(role("etl", "databaseSettings: [{database: new, settings: {work_mem: 1MB}}]"), f.Resource("Database", "new", "")), 1, []string{`IN DATABASE "new" SET`}},
		{nil, all(f.Resource("Extension", "citext", "database: shop"), f.Resource("Grant", "g", "role: etl, database: shop, schema: public, objectType: type, objects: [citext], privileges: [USAGE]")),
			1, []string{"+ Grant/g after Extension/citext"}},
		{nil, all(misspelt), 0, []string{"postgresql.m.crosplane.io/v1alpha1 is not this provider's"}},
	} {
		wantPlan(f, []string{"-f", folderOf(f, c.now...), "--base", folderOf(f, c.base...), "--dsn", dsnOf(f)}, c.code, c.want...)
	}
}

func TestAPlanKeepsNamesAsText(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	odd := f.Resource("Role", "odd", "name: "+string(kind.Encode("```\n+ <b>\x1b[2J")))
	out := wantPlan(f, []string{"-f", folderOf(f, odd), "--dsn", dsnOf(f), "-o", "markdown"}, 1, "``````diff + Role/odd")
	if strings.Contains(out, "\x1b") || strings.Contains(out, "\n+ <b>") {
		t.Errorf("the name has got out of its place:\n%q", out)
	}
}

func TestPlanShowsWhatADatabaseAccessFinds(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	f.SQLIn("app", "GRANT USAGE ON SCHEMA s TO r", "GRANT SELECT ON s.a TO r")
	dir := folderOf(f, f.Resource("DatabaseAccess", "app", "database: app, expect: [{table: s.a}, {table: s.typo}]"))
	out, _, code := f.XPG("", "plan", "-f", dir, "--dsn", dsnOf(f))
	for _, want := range []string{"a breach before this plan: r can SELECT s.a", "expect is not checked on s.typo", "undeclared: r has SELECT on s.a"} {
		if code != 0 || !strings.Contains(out, want) {
			t.Errorf("exit code %d, want 0 and %q in\n%s", code, want, out)
		}
	}
}
