package effective

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

var (
	firstSeed = flag.Uint64("seed", 1, "seed of the first random database")
	seeds     = flag.Uint64("seeds", 3, "how many random databases to try on each version")
)

// tryEach runs statements and undoes them. It gives null for one that is refused, and otherwise what it selected.
// join grants the session's user all the roles that it can. An ADMIN OPTION that is not inherited fails with an internal error.
const tryEach = `CREATE SCHEMA oracle; GRANT USAGE ON SCHEMA oracle TO PUBLIC;
	CREATE FUNCTION oracle.try(statements text[]) RETURNS SETOF text LANGUAGE plpgsql AS $$ DECLARE statement text; result text; BEGIN
		FOREACH statement IN ARRAY statements LOOP BEGIN
			result = '';
			IF statement LIKE 'SELECT%' THEN EXECUTE statement INTO result; ELSE EXECUTE statement; END IF;
			RAISE 'undo';
		EXCEPTION WHEN raise_exception THEN RETURN NEXT coalesce(result, '');
			WHEN insufficient_privilege OR division_by_zero OR wrong_object_type OR object_not_in_prerequisite_state OR feature_not_supported THEN RETURN NEXT NULL;
		END; END LOOP; END $$;
	CREATE FUNCTION oracle.join(roles text[], options text) RETURNS int LANGUAGE plpgsql AS $$ DECLARE self text; other text; joined text[] = '{}'; BEGIN
		FOR round IN 1..3 LOOP FOREACH self IN ARRAY roles LOOP FOREACH other IN ARRAY roles LOOP BEGIN
			CONTINUE WHEN other = ANY(joined);
			EXECUTE format('SET LOCAL ROLE %I; GRANT %I TO SESSION_USER %s; RESET ROLE', self, other, options);
			joined = joined || other;
		EXCEPTION WHEN insufficient_privilege OR invalid_grant_operation OR internal_error THEN NULL;
		END; END LOOP; END LOOP; END LOOP; RETURN cardinality(joined); END $$`

// A claim is that a login has a privilege on a thing, in some sense.
type claim struct{ login, privilege, thing, sense string }

const (
	somehow  = "somehow"
	directly = "directly"
	seesRow  = "and sees its row"
	joining  = "by joining roles"
)

func TestTheAnswerIsWhatEachLoginCanReallyDo(t *testing.T) {
	onBothVersions(t, func(f *fixture, major int) {
		counts := map[string]int{}
		for seed := *firstSeed; seed < *firstSeed+*seeds && !f.Failed(); seed++ {
			w := newWorld(seed, major)
			f.SQL(w.outside...)
			f.SQLIn(w.database, strings.Join(w.setup, ";"), tryEach)
			tried := map[claim]bool{}
			for _, role := range w.roles {
				f.tryAs(w, role, tried)
			}
			for _, all := range []bool{false, true} {
				f.compare(tried, f.answers(w, all))
			}
			for c := range tried {
				counts[c.sense]++
			}
			if f.Failed() {
				f.Logf("-seed %d is:\n%s", seed, strings.Join(append(w.outside, w.setup...), ";\n"))
			}
			f.SQL("DROP DATABASE "+w.database+" WITH (FORCE)", "DROP ROLE "+strings.Join(w.roles, ", "))
		}
		if f.Log(counts); counts[directly] == 0 || counts[somehow] == counts[directly] {
			f.Errorf("the random databases show too little: %v", counts)
		}
	})
}

func (f *fixture) compare(tried map[claim]bool, answers map[claim]string) {
	for c := range tried {
		// Joining has its limits, such as circles, which the answer passes over. So it need only miss nobody.
		if answers[c] == "" && (c.sense != joining || answers[claim{c.login, c.privilege, c.thing, somehow}] == "") {
			f.Errorf("the answer misses %v", c)
		}
	}
	for c, how := range answers {
		if !tried[c] && c.sense != joining && strings.HasPrefix(c.login, "world") {
			f.Errorf("the server refuses %v, but the answer is: %s", c, how)
		}
	}
}

// answers reads the whole database at once, as access does, or else one object at a time, as who-can does.
func (f *fixture) answers(w *world, all bool) map[claim]string {
	answers := map[claim]string{}
	f.read(w.database, func(s *postgres.Session) error {
		roles, err := ReadRoles(f.Context(), s)
		f.Must(err)
		c, err := ReadAll(f.Context(), s, roles)
		f.Must(err)
		for _, t := range w.things {
			privileges := t.Type.Privileges(w.major)
			if !all {
				c, err = Read(f.Context(), s, roles, []Name{t.Name}, privileges)
				f.Must(err)
			}
			for _, privilege := range privileges {
				record(c, t, privilege, answers)
			}
		}
		return nil
	})
	return answers
}

func record(c *Catalog, t *thing, privilege string, answers map[claim]string) {
	q := Question{Object: c.Object(t.Name), Privilege: privilege}
	for _, a := range c.WhoCan(q) {
		for _, p := range a.Paths {
			answers[claim{a.Login.Name, privilege, t.String(), somehow}] = p.String()
			if privilege == "SELECT" && t.marker != "" && !p.RowSecurity {
				answers[claim{a.Login.Name, privilege, t.String(), seesRow}] = p.String()
			}
		}
	}
	for _, g := range c.WhoCould(q) {
		answers[claim{g.Login.Name, privilege, t.String(), joining}] = g.How
	}
	q.Direct = true
	for _, a := range c.WhoCan(q) {
		answers[claim{a.Login.Name, privilege, t.String(), directly}] = a.Paths[0].String()
	}
}

// tryAs logs in, and notes all that the server allows.
func (f *fixture) tryAs(w *world, login string, tried map[claim]bool) {
	conn, err := pgx.Connect(f.Context(), fmt.Sprintf("host=%s port=%d dbname=%s user=%s password=pw sslmode=disable", f.PG.Host, f.PG.Port, w.database, login))
	if slices.Contains([]string{"28000", "42501", "53300"}, postgres.Code(err)) { // No LOGIN, no CONNECT, or a limit of 0.
		return
	}
	f.Must(err)
	defer conn.Close(f.Context())
	f.tryEverything(w, conn, func(t *thing, privilege, selected string) {
		tried[claim{login, privilege, t.String(), directly}] = true
		for _, touched := range t.touches(privilege) {
			tried[claim{login, privilege, touched.String(), somehow}] = true
			if privilege == "SELECT" && touched.marker != "" && strings.Contains(selected, touched.marker) {
				tried[claim{login, privilege, touched.String(), seesRow}] = true
			}
		}
	})

	options, joined := "", 0
	if w.major >= perGrantOptions {
		options = "WITH INHERIT TRUE, SET TRUE"
	}
	tx, err := conn.Begin(f.Context())
	f.Must(err)
	f.Must(tx.QueryRow(f.Context(), "SELECT oracle.join($1, $2)", append(w.predefined(), w.roles...), options).Scan(&joined))
	// One that can become a superuser has been tried in full.
	if joined > 0 && !f.becomesSuperuser(conn, w) {
		f.tryEverything(w, conn, func(t *thing, privilege, _ string) { tried[claim{login, privilege, t.String(), joining}] = true })
	}
	f.Must(tx.Rollback(f.Context()))
}

func (f *fixture) becomesSuperuser(conn *pgx.Conn, w *world) (yes bool) {
	how := map[bool]string{false: "MEMBER", true: "SET"}[w.major >= perGrantOptions]
	f.Must(conn.QueryRow(f.Context(), "SELECT bool_or(pg_has_role(oid, $1)) FROM pg_roles WHERE rolsuper", how).Scan(&yes))
	return yes
}

// tryEverything runs each statement as the login, and after each SET ROLE that works.
func (f *fixture) tryEverything(w *world, conn *pgx.Conn, allowed func(t *thing, privilege, selected string)) {
	try := func(statements []string) []*string {
		rows, err := conn.Query(f.Context(), "SELECT oracle.try($1)", statements)
		f.Must(err)
		results, err := pgx.CollectRows(rows, pgx.RowTo[*string])
		f.Must(err)
		return results
	}
	var statements, privileges, switches []string
	var things []*thing
	for _, t := range w.things {
		for _, privilege := range t.Type.Privileges(w.major) {
			for _, statement := range t.statements(privilege) {
				statements, privileges, things = append(statements, statement), append(privileges, privilege), append(things, t)
			}
		}
	}
	for _, role := range slices.Concat(w.roles, w.predefined(), []string{postgres.DatabaseOwner}) {
		switches = append(switches, "SET ROLE "+role)
	}
	for i, works := range try(switches) {
		if works == nil {
			continue
		}
		_, err := conn.Exec(f.Context(), switches[i])
		f.Must(err)
		for i, selected := range try(statements) {
			if selected != nil {
				allowed(things[i], privileges[i], *selected)
			}
		}
	}
	_, err := conn.Exec(f.Context(), "RESET ROLE")
	f.Must(err)
}
