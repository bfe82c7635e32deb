package effective

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A world is a random database with its roles, and the statements that make it.
type world struct {
	*rand.Rand
	major          int
	database       string
	roles          []string
	things         []*thing
	outside, setup []string
}

// A thing is an object, and what the test knows of it without the catalog.
type thing struct {
	Name
	// sort is its word in ALTER.
	sort    string
	columns []string
	// below are a view's sources, or a table's children.
	below       []*thing
	partitioned bool
	// marker is the value in all columns of its own row, if it has one.
	marker string
}

func (w *world) chance(percent int) bool { return w.IntN(100) < percent }

func oneOf[T any](w *world, all ...T) T { return all[w.IntN(len(all))] }

func (w *world) maybe(percent int, text string) string {
	if w.chance(percent) {
		return text
	}
	return ""
}

func (w *world) do(format string, args ...any) {
	w.setup = append(w.setup, fmt.Sprintf(format, args...))
}

func (w *world) predefined() []string {
	if w.major < 17 {
		return []string{"pg_read_all_data", "pg_write_all_data"}
	}
	return []string{"pg_read_all_data", "pg_write_all_data", "pg_maintain"}
}

func newWorld(seed uint64, major int) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), major: major, database: fmt.Sprint("world", seed)} //nolint:gosec // It must repeat.
	w.addRoles()
	w.outside = append(w.outside, "CREATE DATABASE "+w.database)
	w.things = []*thing{{Name: Name{Type: Database, Name: w.database}, sort: "DATABASE"}}
	for _, name := range []string{"x", "y"} {
		w.things = append(w.things, &thing{Name: Name{Type: Schema, Name: name}, sort: "SCHEMA"})
		w.do("CREATE SCHEMA %s", name)
	}
	w.addViews(w.addTables())
	w.do("CREATE SEQUENCE %s", w.add(Sequence, "SEQUENCE", "counter"))
	w.do("CREATE FUNCTION %s RETURNS int LANGUAGE sql AS 'SELECT 1'", w.add(Routine, "FUNCTION", "one"))
	for _, t := range w.things {
		w.share(t)
	}
	w.do("GRANT CONNECT ON DATABASE %s TO admin", w.database)
	return w
}

func (w *world) addRoles() {
	join := func(group, member string) {
		options := w.maybe(10, " WITH ADMIN OPTION")
		if w.major >= perGrantOptions && w.chance(60) {
			options = fmt.Sprintf(" WITH ADMIN %t, INHERIT %t, SET %t", w.chance(20), w.chance(50), w.chance(60))
		}
		w.outside = append(w.outside, "GRANT "+group+" TO "+member+options)
	}
	for i := range 9 {
		role := fmt.Sprintf("%s_r%d", w.database, i)
		w.outside = append(w.outside, "CREATE ROLE "+role+w.maybe(70, " LOGIN")+w.maybe(30, " NOINHERIT")+w.maybe(5, " SUPERUSER")+
			w.maybe(15, " BYPASSRLS")+w.maybe(5, " CREATEROLE")+w.maybe(4, " CONNECTION LIMIT 0")+" PASSWORD 'pw'")
		for _, group := range w.roles {
			if w.chance(22) {
				join(group, role)
			}
		}
		for _, group := range w.predefined() {
			if w.chance(5) {
				join(group, role)
			}
		}
		w.roles = append(w.roles, role)
	}
}

func (w *world) add(t Type, sort, name string) *thing {
	added := &thing{Name: Name{Type: t, Schema: oneOf(w, "x", "y"), Name: name}, sort: sort, columns: []string{"a", "b"}}
	w.things = append(w.things, added)
	return added
}

func (w *world) addTables() []*thing {
	table := func(name string) *thing { return w.add(Table, "TABLE", name) }
	alone, top, middle, leaf, parent, heir := table("alone"), table("top"), table("middle"), table("leaf"), table("parent"), table("heir")
	top.below, middle.below, parent.below, top.partitioned, middle.partitioned = []*thing{middle}, []*thing{leaf}, []*thing{heir}, true, true
	w.do("CREATE TABLE %s (a text, b text); CREATE TABLE %s (a text, b text); CREATE TABLE %s () INHERITS (%[2]s)", alone, parent, heir)
	w.do(`CREATE TABLE %s (a text, b text) PARTITION BY LIST (a); CREATE TABLE %s PARTITION OF %[1]s DEFAULT PARTITION BY LIST (b);
		CREATE TABLE %[3]s PARTITION OF %[2]s DEFAULT`, top, middle, leaf)
	for _, t := range []*thing{alone, leaf, parent, heir} {
		t.marker = t.Name.Name
		w.do("INSERT INTO %s VALUES ('%s', '%[2]s')", t, t.marker)
	}
	return []*thing{alone, top, middle, leaf, parent, heir}
}

func (w *world) addViews(relations []*thing) {
	for i := range 7 {
		v, source := w.add(Table, "VIEW", fmt.Sprint("v", i)), oneOf(w, relations...)
		v.below, v.columns = []*thing{source}, source.columns
		query, options := "SELECT * FROM "+source.String(), ""
		switch shape := w.IntN(10); {
		case shape == 0:
			query = "SELECT DISTINCT * FROM " + source.String()
		case shape == 1:
			v.below, v.columns = append(v.below, oneOf(w, relations...)), []string{"a"}
			query = fmt.Sprintf("SELECT a FROM %s UNION ALL SELECT a FROM %s", source, v.below[1])
		case shape == 2:
			v.sort = "MATERIALIZED VIEW"
		case shape == 3:
			query += fmt.Sprintf(" WHERE '%s'::regclass IS NOT NULL", oneOf(w, relations...))
		case shape < 6 && source.sort == "TABLE":
			query, v.columns = "SELECT a FROM "+source.String(), []string{"a"}
		}
		if v.sort == "VIEW" && w.major >= 15 {
			options = w.maybe(30, "WITH (security_invoker = on)")
		}
		w.do("CREATE %s %s %s AS %s", v.sort, v, options, query)
		relations = append(relations, v)
	}
}

// share gives a thing an owner and privileges.
func (w *world) share(t *thing) {
	owners, on := w.roles, strings.ToUpper(string(t.Type))+" "+t.String()
	if t.Type != Database {
		owners = append(slices.Clone(owners), "pg_database_owner", "postgres", "postgres")
	}
	owner := oneOf(w, owners...)
	w.do("ALTER %s %s OWNER TO %s", t.sort, t, owner)
	if w.chance(40) {
		w.do("REVOKE ALL ON %s FROM PUBLIC%s", on, w.maybe(25, ", "+owner))
	}
	if t.sort == "TABLE" && w.chance(35) {
		w.do("ALTER TABLE %s ENABLE ROW LEVEL SECURITY%s", t, w.maybe(40, ", FORCE ROW LEVEL SECURITY"))
	}
	for _, privilege := range t.Type.Privileges(w.major) {
		grants := w.IntN(3)
		if privilege == "CONNECT" || privilege == "USAGE" || privilege == "SELECT" {
			grants += 2
		}
		for range grants {
			columns := ""
			// Which column of a view is which of its table's is not followed, so writes to views are granted whole.
			if t.Type == Table && (privilege == "SELECT" || t.sort == "TABLE" && slices.Contains([]string{"INSERT", "UPDATE", "REFERENCES"}, privilege)) {
				columns = w.maybe(30, " ("+oneOf(w, t.columns...)+")")
			}
			w.do("GRANT %s%s ON %s TO %s", privilege, columns, on, oneOf(w, append([]string{"PUBLIC", "pg_database_owner"}, w.roles...)...))
		}
	}
}

// statements each succeed only with the privilege.
func (t *thing) statements(privilege string) (all []string) {
	perColumn := map[string]string{"SELECT": "SELECT string_agg(%[2]s, ' ') FROM %[1]s", "UPDATE": "UPDATE %s SET %s = '' WHERE false"}[privilege]
	if t.Type == Table && perColumn != "" {
		for _, column := range t.columns {
			all = append(all, fmt.Sprintf(perColumn, t, column))
		}
		return all
	}
	return []string{strings.ReplaceAll(map[string]string{
		"database CONNECT": "SELECT ''", "database CREATE": "CREATE SCHEMA z", "database TEMPORARY": "CREATE TEMPORARY VIEW z AS SELECT",
		"schema USAGE": "SELECT to_regclass('$.z')::text", "schema CREATE": "CREATE VIEW $.z AS SELECT",
		"table INSERT": "INSERT INTO $ SELECT WHERE false", "table DELETE": "DELETE FROM $ WHERE false", "table TRUNCATE": "TRUNCATE $",
		// What these allow depends on the sort of relation, so the server is only asked. A division by zero is its no.
		"table REFERENCES": "SELECT 1 / has_any_column_privilege('$', 'REFERENCES')::int",
		"table TRIGGER":    "SELECT 1 / has_table_privilege('$', 'TRIGGER')::int",
		"table MAINTAIN":   "SELECT 1 / has_table_privilege('$', 'MAINTAIN')::int",
		"sequence USAGE":   "SELECT 1 / has_sequence_privilege('$', 'USAGE')::int",
		"sequence SELECT":  "SELECT last_value FROM $", "sequence UPDATE": "SELECT setval('$', 1)", "routine EXECUTE": "SELECT $",
	}[string(t.Type)+" "+privilege], "$", t.String())}
}

// touches lists the things that a successful statement on this one reads or changes.
func (t *thing) touches(privilege string) []*thing {
	all := []*thing{t}
	if slices.Contains([]string{"REFERENCES", "TRIGGER", "MAINTAIN"}, privilege) || privilege == "INSERT" && t.sort == "TABLE" && !t.partitioned {
		return all
	}
	for _, below := range t.below {
		all = append(all, below.touches(privilege)...)
	}
	return all
}
