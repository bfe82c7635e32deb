package effective

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// ask returns the first path and the gain of each login for a table in public.
func (f *fixture) ask(privilege, table string) map[string]string {
	got, name := map[string]string{}, Name{Type: Table, Schema: "public", Name: table}
	f.read("postgres", func(s *postgres.Session) error {
		roles, err := ReadRoles(f.Context(), s)
		f.Must(err)
		c, err := Read(f.Context(), s, roles, []Name{name}, []string{privilege})
		f.Must(err)
		q := Question{Object: c.Object(name), Privilege: privilege}
		for _, a := range c.WhoCan(q) {
			got[a.Login.Name] = a.Paths[0].String()
		}
		for _, g := range c.WhoCould(q) {
			got[g.Login.Name] = g.How
		}
		return nil
	})
	delete(got, "postgres")
	return got
}

func TestWhoCouldGiveItselfAPrivilege(t *testing.T) {
	onBothVersions(t, func(f *fixture, major int) {
		f.SQL(`CREATE TABLE t (); CREATE ROLE readers; CREATE ROLE idle; GRANT SELECT ON t TO readers;
			CREATE ROLE maker LOGIN CREATEROLE; CREATE ROLE modest LOGIN; ALTER TABLE t OWNER TO modest; REVOKE ALL ON t FROM modest;
			CREATE ROLE harmless LOGIN; GRANT idle TO harmless WITH ADMIN OPTION`)
		want := map[string]string{"modest": "as an owner, it may grant itself what is missing", "maker": "it may join pg_read_all_data, by CREATEROLE"}
		if major >= perGrantOptions {
			f.SQL(`CREATE ROLE leads; CREATE ROLE boss LOGIN;
				GRANT readers TO leads WITH ADMIN TRUE, INHERIT FALSE, SET FALSE; GRANT leads TO boss WITH ADMIN TRUE, INHERIT FALSE, SET FALSE`)
			delete(want, "maker")
			want["boss"] = "it may join readers, by the ADMIN OPTION of leads"
		}
		if diff := cmp.Diff(want, f.ask("SELECT", "t")); diff != "" {
			f.Error(diff)
		}
	})
}

func TestAWriteGoesOnlyToTheTableThatAViewUpdates(t *testing.T) {
	onBothVersions(t, func(f *fixture, _ int) {
		f.SQL(`CREATE TABLE t (id int); CREATE TABLE other (id int);
			CREATE ROLE plain LOGIN; CREATE ROLE beside LOGIN; CREATE ROLE ruled LOGIN; CREATE ROLE triggered LOGIN; CREATE ROLE circling LOGIN;
			CREATE VIEW plain AS SELECT (SELECT max(id) FROM other), id FROM t; GRANT INSERT ON plain TO plain;
			CREATE VIEW beside AS SELECT (SELECT max(id) FROM t), id FROM other; GRANT INSERT ON beside TO beside;
			CREATE VIEW ruled AS TABLE t; CREATE RULE r AS ON INSERT TO ruled DO INSTEAD NOTHING; GRANT INSERT ON ruled TO ruled;
			CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
			CREATE VIEW triggered AS TABLE t; GRANT INSERT, DELETE ON triggered TO triggered;
			CREATE TRIGGER g INSTEAD OF INSERT ON triggered FOR EACH ROW EXECUTE FUNCTION nothing();
			CREATE VIEW circle AS TABLE t; CREATE OR REPLACE VIEW circle AS TABLE t UNION TABLE circle; GRANT INSERT ON circle TO circling`)
		for privilege, want := range map[string]map[string]string{
			"INSERT": {"plain": "the view public.plain, on which plain has INSERT"},
			"DELETE": {"triggered": "the view public.triggered, on which triggered has DELETE"},
		} {
			if diff := cmp.Diff(want, f.ask(privilege, "t")); diff != "" {
				f.Error(privilege, diff)
			}
		}
	})
}
