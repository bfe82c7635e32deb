package live

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A gardener grows a server by chance.
type gardener struct {
	*rand.Rand
	roles []string
	// objects has the names of each type that GRANT knows.
	objects map[string][]string
}

var oddNames = []string{"plain", "Mixed Case", "o'neil", `say "hi"`, "dot.ted", "größe", "a=b/c", "select", "star*", "x,y", `back\slash`}

func (g *gardener) one(of ...string) string { return of[g.IntN(len(of))] }

// some returns at least one.
func (g *gardener) some(of ...string) string {
	var chosen []string
	for _, i := range g.Perm(len(of))[:1+g.IntN(min(len(of), 3))] {
		chosen = append(chosen, of[i])
	}
	return strings.Join(chosen, ", ")
}

func (g *gardener) name(n int) string { return postgres.Ident(fmt.Sprint(g.one(oddNames...), n)) }
func (g *gardener) role() string      { return g.one(g.roles...) }
func (g *gardener) grantee() string   { return g.one(g.role(), g.role(), g.role(), "PUBLIC") }
func (g *gardener) option() string    { return g.one("", "", "", " WITH GRANT OPTION") }

func (g *gardener) privileges(on string) string {
	return g.one("ALL", g.some(syntax.PrivilegesOn[on]...), g.some(syntax.PrivilegesOn[on]...), g.some(syntax.PrivilegesOn[on]...))
}

// grow makes a database app. Some of its statements make no sense, or not on this version, and the server refuses those.
func grow(f *objecttest.Fixture, seed uint64) {
	g := &gardener{Rand: rand.New(rand.NewPCG(seed, 0)), objects: map[string][]string{syntax.OnDatabase: {"app"}}} //nolint:gosec // It must repeat.
	f.SQL("CREATE DATABASE app")
	f.SQLIn("app", g.plant()...)
	conn := f.Connect("app")
	defer conn.Close(f.Context())
	const changes = 90
	refused := 0
	for range changes {
		if _, err := conn.Exec(f.Context(), g.change()); postgres.Code(err) != "" {
			refused++
		} else {
			f.Must(err)
		}
	}
	if refused > changes/2 {
		f.Fatalf("the server refused %d of %d changes", refused, changes)
	}
}

func (g *gardener) plant() (sql []string) {
	for i := range 6 {
		g.roles = append(g.roles, g.name(i))
		sql = append(sql, fmt.Sprintf("CREATE ROLE %s PASSWORD 'hunter2' %s %s %s", g.roles[i], g.one("LOGIN", ""), g.one("NOINHERIT", "CREATEDB", "BYPASSRLS", ""),
			g.one("CONNECTION LIMIT 0", "VALID UNTIL '2031-02-03 04:05:06.7+02'", "")))
	}
	for i := range 3 {
		schema, owner := g.name(i), g.role()
		g.objects[syntax.OnSchema] = append(g.objects[syntax.OnSchema], schema)
		sql = append(sql, "RESET ROLE", "CREATE SCHEMA "+schema+" AUTHORIZATION "+owner, "SET ROLE "+owner, "GRANT USAGE ON SCHEMA "+schema+" TO "+g.one("PUBLIC", g.role()),
			fmt.Sprintf("ALTER DEFAULT PRIVILEGES IN SCHEMA %s GRANT SELECT ON %s TO %s", schema, g.one("TABLES", "TABLES", "SEQUENCES"), g.role()))
		for j := range 8 {
			name := schema + "." + g.name(j)
			on, statement := syntax.OnTable, "CREATE TABLE %s (a int, \"B b\" text)"
			switch j {
			case 0:
				statement += " PARTITION BY LIST (a); CREATE TABLE " + schema + ".part PARTITION OF %[1]s DEFAULT"
			case 1:
				statement = `CREATE VIEW %s AS SELECT 1 AS a, '' AS "B b"`
			case 2:
				on, statement = syntax.OnSequence, "CREATE SEQUENCE %s"
			case 3:
				on, statement = syntax.OnType, "CREATE TYPE %s AS ENUM ()"
			case 4, 5:
				name = schema + `."Run it"` + map[int]string{4: "()", 5: "(int, varchar[])"}[j]
				on, statement = syntax.OnRoutine, g.one("CREATE PROCEDURE %s", "CREATE FUNCTION %s RETURNS int")+" LANGUAGE sql AS 'SELECT 1'"
			}
			g.objects[on], sql = append(g.objects[on], name), append(sql, fmt.Sprintf(statement, name))
		}
	}
	return sql
}

func (g *gardener) change() string {
	on := g.one(syntax.OnTable, syntax.OnTable, syntax.OnTable, syntax.OnSequence, syntax.OnRoutine, syntax.OnType, syntax.OnSchema, syntax.OnDatabase)
	object, table, schema := on+" "+g.one(g.objects[on]...), g.one(g.objects[syntax.OnTable]...), g.one(g.objects[syntax.OnSchema]...)
	future := g.one(syntax.OnTable, syntax.OnSequence, syntax.OnFunction, syntax.OnType)
	defaults := "ALTER DEFAULT PRIVILEGES FOR ROLE " + g.role() + g.one("", " IN SCHEMA "+schema)
	grant := fmt.Sprintf("GRANT %s ON %s TO %s%s", g.privileges(on), object, g.grantee(), g.option())
	third := g.role()
	return g.one(grant, grant, grant, grant,
		fmt.Sprintf("REVOKE %s ON %s FROM %s CASCADE", g.privileges(on), object, g.one("PUBLIC", g.role())),
		fmt.Sprintf("GRANT %s ON ALL TABLES IN SCHEMA %s TO %s", g.privileges(syntax.OnTable), schema, g.grantee()),
		fmt.Sprintf("GRANT %s (%s) ON %s TO %s%s", g.one(syntax.PrivilegesOn[syntax.OnColumn]...), g.some("a", `"B b"`), table, g.grantee(), g.option()),
		fmt.Sprintf("GRANT SELECT ON %s TO %s WITH GRANT OPTION; SET LOCAL ROLE %[2]s; GRANT SELECT%s ON %[1]s TO %[4]s", table, third, g.one("", " (a)"), g.grantee()),
		fmt.Sprintf("%s GRANT %s ON %sS TO %s%s", defaults, g.privileges(future), future, g.grantee(), g.option()),
		fmt.Sprintf("%s REVOKE ALL ON %sS FROM %s", defaults, future, g.one("PUBLIC", g.role())),
		fmt.Sprintf("ALTER %s OWNER TO %s", object, g.role()),
		fmt.Sprintf("GRANT %s TO %s %s", g.role(), g.role(), g.one("", "WITH ADMIN OPTION", "WITH INHERIT FALSE", "WITH INHERIT TRUE", "WITH SET FALSE", "WITH SET FALSE, INHERIT FALSE")),
		fmt.Sprintf("ALTER %s SET %s", g.one("DATABASE app", "ROLE "+g.role(), "ROLE "+g.role()+" IN DATABASE app"),
			g.one("search_path = "+g.some(g.objects[syntax.OnSchema]...), "search_path = ''", "statement_timeout = "+g.one("0", "'90s'"), `"DateStyle" = 'ISO, DMY'`, "my.note = 'a=b ''c'''")),
		fmt.Sprintf("ALTER TABLE %s %s ROW LEVEL SECURITY", table, g.one("ENABLE", "FORCE")),
		fmt.Sprintf("CREATE POLICY %s ON %s %s TO %s USING (%s)", g.name(g.Int()), table, g.one("", "AS RESTRICTIVE", "FOR DELETE"), g.one("PUBLIC", g.some(g.roles...)),
			g.one("a IN (1, -2)", `"B b" = current_user`, "EXISTS (SELECT FROM pg_roles WHERE oid = a::oid)")),
		fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s %s WITH (publish = '%s')", g.name(g.Int()), table, g.one("", "", "(a)", "WHERE (a > 1)"), g.some(syntax.Operations...)),
	)
}
