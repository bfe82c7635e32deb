package kinds

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

const (
	inSchema = pgtest.InSchema
	onTables = pgtest.OnTables
)

func TestOverlappingGrantsConflict(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{}))
	a := f.Apply("Grant", "a", onTables+"objects: [a], privileges: [SELECT]")
	b := f.Apply("Grant", "b", onTables+"objects: [b], privileges: [INSERT]")
	for i, objects := range []string{"[a]", "[b, c]", "[]"} {
		f.Delete(f.Failing(f.Create("Grant", fmt.Sprint("g", i), onTables+"privileges: [UPDATE], objects: "+objects), "Conflict"))
	}
	f.Failing(f.Edit(a, "objects: [a, b]"), "Conflict", "/b")
	f.Settled(b)
	f.Catalog("app", pgtest.TableGrants, "a|SELECT;b|INSERT")
}

func TestAGrantThatHasNoEffectIsNotReady(t *testing.T) {
	f := harness.WithTables(harness.Parallel(t, harness.Setting{Limited: true}))
	f.SQL("ALTER DATABASE app OWNER TO postgres")
	u := f.Failing(f.Create("Grant", "g", "role: r, database: app, objectType: database, privileges: [CREATE]"), "NotApplied", `lacks the rights of role "postgres"`)
	f.Condition(u, "Ready", "Creating")
}

func TestAccessIsReplacedFreely(t *testing.T) {
	t.Parallel()
	st := harness.NewStage(t, harness.Setting{})
	st.SQL("CREATE ROLE next")
	for _, s := range st.Stories {
		if !harness.KindOf(s.Kind).Access {
			continue
		}
		name := map[string]string{"GrantRole": "grantRole", "UserMapping": "userName", "SecurityLabel": "objectName"}[s.Kind]
		edit := cmp.Or(name, "role") + ": next"
		if s.Kind == "DatabaseAccess" {
			edit = "access: [{" + edit + ", profile: write}]"
		}
		u := st.Ready(st.Edit(st.Apply(s.Kind, s.Name, s.Spec), edit))
		probe := strings.Replace(s.Probe, "FROM pg_user_mapping,", "FROM (SELECT * FROM pg_user_mapping WHERE umuser = 'reader'::regrole) m,", 1)
		st.Catalog("app", probe, "")
		st.Catalog("app", strings.NewReplacer("reader", "next", "helper", "next").Replace(probe), s.Created)
		st.Settled(u)
	}
}
