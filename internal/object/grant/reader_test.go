package grant_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

func TestAReaderPlansAsTheProviderDoes(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true}).WithTables()
	f.SQLIn("app", "CREATE EXTENSION citext SCHEMA s", "CREATE ROLE third", "GRANT USAGE ON SCHEMA s TO third, admin", "SET ROLE owner",
		"CREATE TABLE s.c ()", `CREATE TABLE s."D" ()`, "CREATE VIEW s.v AS SELECT", "CREATE SEQUENCE s.q", "CREATE SEQUENCE s.p", "CREATE TYPE s.mood AS ENUM ()",
		"CREATE FUNCTION s.f(int) RETURNS int RETURN 1", "CREATE FUNCTION s.f(text) RETURNS int RETURN 1",
		`GRANT SELECT ON s.a, s.c, s."D", s.q TO r`, "GRANT UPDATE (x) ON s.a TO r", "GRANT ALL ON s.b TO third WITH GRANT OPTION", "SET ROLE third", "GRANT INSERT ON s.b TO r")
	reader, steps := f.Reader(), 0
	for _, role := range []string{"r", "third", "owner", "public"} {
		for _, spec := range []string{
			"table, privileges: [SELECT]", "table, privileges: []", "table, privileges: [SELECT], except: [c, v]", "table, privileges: [INSERT], objects: [a, c, gone]",
			"sequence, privileges: [SELECT]", "sequence, privileges: [USAGE]", "type, privileges: []", "function, privileges: [EXECUTE]",
			"column, privileges: [UPDATE], objects: [a], columns: [x]", "column, privileges: [], objects: [a], columns: [x]", "column, privileges: [UPDATE], objects: [a, b], columns: [x, 'y']",
			`routine, privileges: [], objects: ["f(int)"]`, "function, privileges: [], objects: [f]",
		} {
			spec = "role: " + role + ", database: app, schema: s, objectType: " + spec
			var outcomes [2]string
			for i, by := range []*objecttest.Fixture{f, reader} {
				v := by.Resource("Grant", "g", spec).Look()
				plan, err := v.Plan()
				outcomes[i], steps = fmt.Sprint(string(kind.Encode(v.Got)), v.Changes.Fields(), string(kind.Encode(plan)), plan.Unmet, err), steps+len(plan.Steps)
			}
			if diff := cmp.Diff(outcomes[0], outcomes[1]); diff != "" {
				t.Errorf("%s: -provider +reader:\n%s", spec, diff)
			}
		}
	}
	if steps == 0 {
		t.Error("no plan had a step to compare")
	}
}

func TestAReaderListsASchemasTablesOnce(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{Settings: []string{"log_statement=all"}}}).WithTables()
	reader, offset := f.Reader(), len(f.PG.Log())
	for _, spec := range []string{"role: r", "role: public", "role: owner, objects: [a]", "role: r, objects: [b]"} {
		reader.Resource("Grant", "g", "database: app, schema: s, objectType: table, privileges: [SELECT], "+spec).Look()
	}
	if n := strings.Count(f.PG.Log()[offset:], "acldefault('r'"); n != 1 {
		t.Errorf("four Grants took %d surveys", n)
	}
}
