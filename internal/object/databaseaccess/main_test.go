package databaseaccess_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

func TestMain(m *testing.M) { objecttest.Main(m) }

// A shop is a fixture with the database shop, which the role owner owns.
type shop struct{ *objecttest.Fixture }

const contents = `CREATE SCHEMA app; CREATE SCHEMA tenant_1; CREATE SCHEMA outside;
	CREATE TABLE app.orders (id serial, total int); CREATE TABLE app.cards (id int, number text) PARTITION BY LIST (id);
	CREATE TABLE tenant_1.cards_1 PARTITION OF app.cards FOR VALUES IN (1); CREATE TABLE tenant_1."Odd.name" (); CREATE TABLE outside.t (id int);
	CREATE VIEW app.totals AS SELECT total FROM app.orders; CREATE MATERIALIZED VIEW app.daily AS SELECT 1;
	CREATE FUNCTION app.f(int) RETURNS int RETURN 1; CREATE PROCEDURE app.p() LANGUAGE sql AS 'SELECT 1'`

func open(t *testing.T, s objecttest.Setting) shop {
	f := shop{objecttest.Parallel(t, s)}
	f.AsAdmin("postgres", "CREATE ROLE owner", "CREATE ROLE migrator LOGIN IN ROLE owner", "CREATE ROLE writer LOGIN", "CREATE ROLE reader LOGIN",
		"CREATE ROLE dave LOGIN", "CREATE ROLE intern LOGIN")
	f.SQL("CREATE DATABASE shop OWNER owner")
	f.as("owner", contents)
	return f
}

// everywhere runs fn for a superuser, and for a lesser admin on the oldest and the newest version.
func everywhere(t *testing.T, fn func(shop)) {
	t.Parallel()
	for name, s := range map[string]objecttest.Setting{
		"Superuser": {}, "Limited": {Limited: true}, "Limited14": {Limited: true, Postgres: stack.PostgresOptions{Version: tools.PostgreSQL14}},
	} {
		t.Run(name, func(t *testing.T) { fn(open(t, s)) })
	}
}

func (f shop) as(role string, statements ...string) {
	f.Helper()
	f.SQLIn("shop", append([]string{"SET ROLE " + role}, statements...)...)
}

func (f shop) access(fields string) *objecttest.Resource {
	return f.Resource("DatabaseAccess", "", "database: shop, "+fields)
}

// lists has every entry that is not an owner's own, as the object, the grantee and the entry's letters.
const lists = `SELECT name, split_part(item::text, '=', 1) AS grantee, split_part(split_part(item::text, '=', 2), '/', 1) AS letters FROM (
		SELECT 'shop', datdba, coalesce(datacl, acldefault('d', datdba)) FROM pg_database WHERE datname = 'shop'
		UNION ALL SELECT nspname, nspowner, nspacl FROM pg_namespace WHERE oid > 16383
		UNION ALL SELECT relname, relowner, relacl FROM pg_class WHERE oid > 16383
		UNION ALL SELECT relname || '.' || attname, relowner, attacl FROM pg_class JOIN pg_attribute ON attrelid = oid WHERE oid > 16383
		UNION ALL SELECT proname, proowner, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc WHERE oid > 16383
	) o (name, owner, acl), unnest(acl) item WHERE split_part(item::text, '=', 1) <> pg_get_userbyid(owner)`

// holds checks all that a role holds, with "" for PUBLIC.
func (f shop) holds(role, want string) {
	f.Helper()
	f.Catalog("shop", `SELECT string_agg(name || '=' || letters, ' ' ORDER BY name COLLATE "C", letters) FROM (`+lists+`) l WHERE grantee = $1`, want, role)
}

// says checks a status field's lines.
func (f shop) says(r *objecttest.Resource, field string, want ...string) {
	f.Helper()
	got := kind.Texts(r.Got[field])
	if field == "undeclared" && len(got) > 0 {
		got = strings.Split(got[0], "\n")
	}
	// On 14, a lesser admin can do nothing about the schema public.
	got = slices.DeleteFunc(got, func(line string) bool { return strings.Contains(line, "on schema public (the admin cannot") })
	if !slices.Equal(got, want) {
		f.Fatalf("%s is\n%s\nwant\n%s", field, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
