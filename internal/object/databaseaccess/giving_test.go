package databaseaccess_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

const boundary = `schemas: [app, "tenant_*"], `

func TestProfilesAreGivenAndTakenBack(t *testing.T) {
	everywhere(t, func(f shop) {
		f.AsAdmin("postgres", "GRANT owner TO "+f.Admin.Username)
		f.AsAdmin("shop", "CREATE EXTENSION tcn SCHEMA app")
		f.as("owner", "GRANT TRUNCATE, SELECT (total) ON app.orders TO reader")
		unchanged := f.Query("shop", lists+" ORDER BY 1, 2")
		r := f.access(boundary + `profiles: [{name: desk, tables: [select, UPDATE]}], access: [
			{role: writer, profile: write}, {role: reader, profile: read, except: [app.cards]}, {role: dave, profile: desk, schemas: [tenant_1]}]`).Ready()
		f.holds("writer", "Odd.name=arwd app=U cards=arwd cards_1=arwd daily=arwd f=X orders=arwd orders_id_seq=rU p=X shop=c tenant_1=U totals=arwd")
		f.holds("reader", "Odd.name=r app=U daily=r orders=rD orders.total=r orders_id_seq=r shop=c tenant_1=U totals=r")
		f.holds("dave", "Odd.name=rw cards_1=rw shop=c tenant_1=U")
		f.says(r, "undeclared", "2 undeclared:", "reader has SELECT (total) on app.orders", "reader has TRUNCATE on app.orders")
		f.Settled(r)

		r.Edit(`access: [{role: writer, profile: read, schemas: [tenant_1]}, {role: reader, profile: read}]`).Ready()
		f.holds("writer", "Odd.name=r cards_1=r shop=c tenant_1=U")
		f.holds("dave", "")
		r.Delete()
		f.Catalog("shop", lists+" ORDER BY 1, 2", unchanged)
		f.Catalog("shop", "SELECT count(*) FROM pg_default_acl", "0")
	})
}

func TestTomorrowsTablesAreOpenAtTheCommitUnlessTheyCouldBeExcepted(t *testing.T) {
	everywhere(t, func(f shop) {
		f.as("owner", "ALTER DEFAULT PRIVILEGES IN SCHEMA app GRANT SELECT ON TABLES TO reader", "GRANT SELECT (number) ON app.cards TO reader", "GRANT INSERT ON tenant_1.cards_1 TO reader")
		r := f.access(boundary + `undeclared: Ignore, access: [{role: writer, profile: write}, {role: reader, profile: read, except: ['"app"."cards"', app.typo]},
			{role: dave, profile: read, except: [app.orders]}]`).Ready()
		f.says(r, "passed_over", "the exception app.typo matches nothing yet")
		f.as("owner", "DROP TABLE app.cards", "CREATE TABLE app.cards (id int) PARTITION BY LIST (id)", "CREATE TABLE tenant_1.cards_1 PARTITION OF app.cards DEFAULT")
		f.as("migrator", "CREATE TABLE app.later (id serial)", "CREATE TABLE tenant_1.later ()")
		const readers = `SELECT oid::regclass, has_table_privilege('writer', oid, 'INSERT'), has_table_privilege('reader', oid, 'SELECT'), has_table_privilege('dave', oid, 'SELECT')
			FROM pg_class WHERE relname IN ('cards', 'cards_1', 'later') ORDER BY oid`
		f.Catalog("shop", readers, "app.cards|t|f|f;tenant_1.cards_1|t|f|t;app.later|t|f|f;tenant_1.later|t|f|t")
		f.Settled(r.Ready())
		f.Catalog("shop", readers, "app.cards|t|f|t;tenant_1.cards_1|t|f|t;app.later|t|t|t;tenant_1.later|t|t|t")

		f.as("owner", "CREATE TABLE app.one ()")
		offset := len(f.PG.Log())
		r.Ready()
		if writes := regexp.MustCompile(`(GRANT|REVOKE) [^'].*`).FindAllString(f.PG.Log()[offset:], -1); len(writes) != 1 || writes[0] != `GRANT SELECT ON TABLE app.one TO "dave", "reader"` {
			f.Errorf("a new table cost %q", writes)
		}
	})
}

func TestAnEntryEndsAtItsTime(t *testing.T) {
	f := open(t, objecttest.Setting{})
	soon := time.Now().Add(time.Hour).Format(time.RFC3339)
	r := f.access(boundary + `access: [{role: dave, profile: read, schemas: [tenant_1]}, {role: dave, profile: write, until: "` + soon + `"}, {role: intern, profile: read, until: "` + soon + `"}]`).Ready()
	f.Catalog("shop", "SELECT has_table_privilege('dave', 'app.orders', 'INSERT'), has_schema_privilege('intern', 'app', 'USAGE')", "t|t")
	if due := r.Look().Due.Format(time.RFC3339); due != soon {
		t.Errorf("the next look is due at %s", due)
	}
	f.Advance(time.Hour)
	f.says(r.Ready(), "expired_roles", "dave", "intern")
	f.holds("dave", "Odd.name=r cards_1=r shop=c tenant_1=U")
	f.SQL("DROP ROLE intern")
	f.Settled(r)
}

func TestAMisspeltNameCostsNobodyAccess(t *testing.T) {
	f := open(t, objecttest.Setting{})
	f.as("owner", "GRANT SELECT ON app.orders TO writer")
	r := f.access(boundary + `public: Closed, undeclared: Revoke, access: [{role: wrtier, profile: write}, {role: dave, profile: read, schemas: [tenant_1]}]`)
	r.Failing(fault.DependencyNotFound, `Role "wrtier"`)
	f.holds("dave", "Odd.name=r cards_1=r shop=c tenant_1=U")
	r.Edit(`access: [{role: writer, profile: read, schemas: [tenant_l]}]`).Failing(fault.DependencyNotFound, `Schema "tenant_l"`)
	f.holds("writer", "orders=r shop=c")
	f.holds("", "f=X p=X shop=Tc")

	for spec, words := range map[string]string{
		`access: [{role: dave, profile: raed}]`:                                   `no profile "raed"`,
		`access: [{role: PUBLIC, profile: read}]`:                                 "public is no role",
		`schemas: [app], access: [{role: dave, profile: read, schemas: [other]}]`: `"other" lies outside`,
		`schemas: [pg_catalog]`:                                                   "the system's",
		`profiles: [{name: Read}]`:                                                "built in",
		`profiles: [{name: a}, {name: a}]`:                                        "twice",
		`profiles: [{name: a, sequences: [INSERT]}]`:                              "a sequence has no INSERT",
		`expect: [{table: app.}]`:                                                 "like app.cards",
		`access: [{role: dave, profile: read, until: tomorrow}]`:                  "RFC 3339",
	} {
		f.access(spec).Failing(fault.InvalidInput, words)
	}
}

func TestWhatIsOutOfReachIsListedAndSettles(t *testing.T) {
	f := open(t, objecttest.Setting{Limited: true})
	f.SQLIn("shop", "CREATE ROLE legacy", "CREATE TABLE app.old ()", "ALTER TABLE app.old OWNER TO legacy", "GRANT USAGE ON SCHEMA app TO legacy",
		"GRANT SELECT ON app.orders TO legacy WITH GRANT OPTION", "SET ROLE legacy", "GRANT SELECT ON app.orders TO intern")
	r := f.access(`schemas: [app], undeclared: Revoke, access: [{role: reader, profile: read}]`).Ready()
	f.says(r, "passed_over", "reader does not get SELECT on app.old (the admin cannot act as the owner legacy)")
	f.says(r, "undeclared", "2 undeclared:",
		"intern has SELECT on app.orders (granted by legacy; it stays, as the grantor legacy is out of the admin's reach)",
		"legacy has SELECT on app.orders (it stays, as it has passed that on to intern)")
	f.holds("intern", "orders=r")
	f.Settled(r)
	r.Delete()
	f.holds("reader", "")
}

func TestATenantOpensNothingThatRunsAsAnother(t *testing.T) {
	f := shop{objecttest.Parallel(t, objecttest.Setting{})}
	me := shop{f.Tenant()}
	me.Apply("Role", "owner", "")
	me.Apply("Role", "writer", "")
	me.Apply("Database", "shop", "owner: owner")
	f.SQLIn("shop", "CREATE ROLE neighbour", "CREATE SCHEMA app AUTHORIZATION owner", "GRANT CREATE ON SCHEMA app TO neighbour", "CREATE EXTENSION dblink SCHEMA app", "CREATE TABLE app.t ()",
		"CREATE FUNCTION app.sudo() RETURNS int SECURITY DEFINER RETURN 1", "REVOKE ALL ON FUNCTION app.sudo FROM PUBLIC",
		"SET ROLE owner", "CREATE FUNCTION app.own() RETURNS int SECURITY DEFINER RETURN 1")
	r := me.access(`schemas: [app], access: [{role: writer, profile: write}]`).Ready()
	f.holds("writer", "app=U own=X shop=c t=arwd")
	f.says(r, "passed_over", "writer does not get EXECUTE on routine app.sudo() (it runs as postgres, which this namespace did not create)")
	f.Catalog("shop", "SELECT DISTINCT defaclrole::regrole FROM pg_default_acl", "owner")
}

func TestTheProbeSeesEachChangeWithinTheBoundary(t *testing.T) {
	f := open(t, objecttest.Setting{})
	r := f.access(boundary + `access: [{role: reader, profile: read}]`).Ready()
	last := r.Look().Sighting.Version
	after := func(statement string, wantChange bool) {
		f.SQLIn("shop", statement)
		now := r.Look().Sighting.Version
		if (now != last) != wantChange {
			t.Errorf("%s: the version went from %s to %s", statement, last, now)
		}
		last = now
	}
	for _, statement := range []string{
		"GRANT SELECT ON app.orders TO dave", "GRANT SELECT (id) ON app.cards TO dave", "GRANT USAGE ON SCHEMA app TO dave", "REVOKE CONNECT ON DATABASE shop FROM reader",
		"REVOKE ALL ON app.orders_id_seq FROM reader", "REVOKE ALL ON PROCEDURE app.p FROM PUBLIC", "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO dave",
		"CREATE SCHEMA tenant_2", "CREATE TABLE app.new (id int, number text)", "ALTER TABLE app.new RENAME TO newer", "ALTER TABLE app.newer OWNER TO dave",
		"ALTER TABLE app.cards ATTACH PARTITION app.newer DEFAULT", "GRANT owner TO intern", "ALTER FUNCTION app.f SECURITY DEFINER",
	} {
		after(statement, true)
	}
	after("CREATE ROLE bystander IN ROLE dave; CREATE TABLE outside.u (); GRANT SELECT ON outside.t TO dave; TRUNCATE app.orders; ANALYZE app.orders; CREATE TEMP TABLE x ()", false)
}

func TestAnArgumentsTypeHoldsUpNothingElse(t *testing.T) {
	f := open(t, objecttest.Setting{Limited: true})
	f.SQLIn("shop", "CREATE SCHEMA near AUTHORIZATION dave", "CREATE SCHEMA far", "CREATE DOMAIN near.d int", "CREATE DOMAIN far.d int", "CREATE SCHEMA calls AUTHORIZATION owner",
		"CREATE FUNCTION calls.g(near.d) RETURNS int RETURN 1", "CREATE FUNCTION calls.h(far.d) RETURNS int RETURN 1",
		"ALTER FUNCTION calls.g OWNER TO owner", "ALTER FUNCTION calls.h OWNER TO owner", "REVOKE ALL ON FUNCTION calls.h FROM PUBLIC")
	r := f.access(`schemas: [calls], access: [{role: writer, profile: write}]`).Ready()
	f.holds("writer", "calls=U g=X shop=c")
	f.says(r, "passed_over", "writer does not get EXECUTE on routine calls.h(far.d) (the admin may not use the schema of an argument's type, which postgres owns)")
}

func TestAnExceptionStaysClosedWhileItsTableIsAway(t *testing.T) {
	f := open(t, objecttest.Setting{})
	f.as("owner", "DROP TABLE app.cards", `CREATE TABLE app."a""b" ()`)
	r := f.access(boundary + `access: [{role: reader, profile: read, except: [app.cards, '"app"."a""b"']}]`).Ready()
	f.as("owner", "CREATE TABLE app.cards (id int) PARTITION BY LIST (id)", "CREATE TABLE tenant_1.cards_1 PARTITION OF app.cards DEFAULT")
	f.holds("reader", "Odd.name=r app=U daily=r orders=r orders_id_seq=r shop=c tenant_1=U totals=r")
	f.as("owner", "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader")
	f.says(r.Ready(), "breaches", "reader gets SELECT on tables that owner creates later (that default for all schemas overrides its except; revoke it)")
}
