package effective

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

const cards = `
	CREATE ROLE owner; CREATE ROLE payments; CREATE ROLE readers; CREATE ROLE analysts IN ROLE readers; CREATE ROLE oncall NOINHERIT IN ROLE readers;
	CREATE ROLE migrator LOGIN IN ROLE owner; CREATE ROLE app LOGIN IN ROLE payments; CREATE ROLE root LOGIN SUPERUSER; CREATE ROLE bystander LOGIN;
	CREATE ROLE alice LOGIN IN ROLE analysts; CREATE ROLE carol LOGIN IN ROLE oncall; CREATE ROLE backup LOGIN IN ROLE pg_read_all_data;
	CREATE ROLE rdsrepladmin LOGIN IN ROLE readers; GRANT readers TO admin;
	CREATE SCHEMA app AUTHORIZATION owner; CREATE SCHEMA open AUTHORIZATION owner; SET ROLE owner;
	CREATE TABLE app.cards (id int, number text); CREATE TABLE app.parent (id int); CREATE TABLE app.other (id int);
	CREATE VIEW open.inner AS SELECT id FROM app.cards; CREATE VIEW open.outer AS SELECT id FROM open.inner;
	GRANT USAGE ON SCHEMA app TO payments, readers; GRANT USAGE ON SCHEMA open TO PUBLIC;
	GRANT SELECT, UPDATE ON app.cards TO payments; GRANT SELECT ON app.cards TO readers; GRANT UPDATE ON open.outer TO bystander`

func TestBreachesNameEachLoginAndItsPath(t *testing.T) {
	onBothVersions(t, func(f *fixture, _ int) {
		f.SQL(cards)
		want := []Finding{
			{Breaches: []Breach{{"alice", "analysts -> readers has SELECT"}, {"backup", "pg_read_all_data has SELECT everywhere"}, {"carol", "SET ROLE readers, through oncall"}}},
			{Missing: true},
			{},
			{Breaches: []Breach{{"bystander", "the view open.outer over open.inner, on which bystander has UPDATE"}}},
		}
		f.read("postgres", func(s *postgres.Session) error {
			got, err := Breaches(f.Context(), s, []Expectation{
				{"app", "cards", "SELECT", []string{"payments", "nobody"}},
				{"app", "Cards", "SELECT", nil},
				{"app", "cards", "SELECT", []string{"app", "readers", "backup"}},
				{"app", "cards", "UPDATE", []string{"app"}},
			})
			if diff := cmp.Diff(want, got); diff != "" {
				f.Error(diff)
			}
			if _, err := Breaches(f.Context(), s, []Expectation{{"app", "cards", "EXECUTE", nil}}); err == nil {
				f.Error("a privilege that no table has was taken as met")
			}
			return err
		})
	})
}

func TestTheProbeSeesWhatCouldChangeAnAnswer(t *testing.T) {
	onBothVersions(t, func(f *fixture, _ int) {
		f.SQL(cards)
		probe := drift.Probe{Query: Watched(`SELECT e->>0, e->>1 FROM json_array_elements(w.d::json->'expect') e`), List: `{"expect": [["app", "cards"], ["app", "later"]]}`}
		f.read("postgres", func(s *postgres.Session) error {
			last, err := probe.Read(f.Context(), s)
			after := func(statement string, wantChange bool) {
				f.SQL(statement)
				now, err := probe.Read(f.Context(), s)
				if f.Must(err); (now != last) != wantChange {
					f.Errorf("%s: the version went from %q to %q", statement, last, now)
				}
				last = now
			}
			for _, statement := range []string{
				"GRANT readers TO bystander", "ALTER ROLE readers LOGIN", "ALTER ROLE oncall SUPERUSER", "REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC",
				"ALTER DATABASE postgres OWNER TO alice", "GRANT USAGE ON SCHEMA app TO PUBLIC", "REVOKE USAGE ON SCHEMA open FROM PUBLIC",
				"GRANT SELECT ON app.cards TO bystander", "GRANT SELECT (number) ON app.cards TO alice", "ALTER TABLE app.cards OWNER TO alice",
				"ALTER TABLE app.cards INHERIT app.parent", "GRANT SELECT ON app.parent TO PUBLIC", "CREATE VIEW open.third AS TABLE app.parent",
				"GRANT SELECT ON open.outer TO PUBLIC", "ALTER VIEW open.inner OWNER TO alice", "CREATE OR REPLACE VIEW open.inner AS SELECT DISTINCT id FROM app.cards",
				"CREATE TABLE app.later ()",
			} {
				after(statement, true)
			}
			after("CREATE TABLE app.unrelated (); GRANT SELECT ON app.other TO PUBLIC; INSERT INTO app.cards VALUES (1); ANALYZE app.cards; ALTER ROLE alice PASSWORD 'new'", false)
			return err
		})
	})
}
