package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

const (
	hostile        = "=evil\x1b[2J\n\u009b"
	spelledOut     = `=evil\u001b[2J\u000a\u009b`
	onlookerSecret = "onlooker-pw"
)

func withClinic(t *testing.T) *harness.Fixture {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	f.SQL(`CREATE ROLE keeper; CREATE ROLE staff; CREATE ROLE nurses IN ROLE staff; CREATE ROLE oncall NOINHERIT IN ROLE staff;
		CREATE ROLE ann LOGIN PASSWORD 'ann' IN ROLE nurses; CREATE ROLE "Bob" LOGIN IN ROLE oncall; CREATE ROLE "zoë" LOGIN VALID UNTIL '2020-01-01';
		CREATE ROLE boss LOGIN; GRANT nurses TO boss WITH ADMIN TRUE, INHERIT FALSE, SET FALSE;
		CREATE ROLE onlooker LOGIN PASSWORD '`+onlookerSecret+`'; CREATE ROLE "`+hostile+`" LOGIN IN ROLE pg_read_all_data`,
		"CREATE DATABASE clinic", "CREATE DATABASE vault", "REVOKE CONNECT ON DATABASE vault FROM PUBLIC; GRANT CONNECT ON DATABASE vault TO nurses")
	f.SQLIn("vault", "CREATE SCHEMA mine AUTHORIZATION ann")
	f.SQLIn("clinic", `CREATE SCHEMA care AUTHORIZATION keeper; CREATE SCHEMA "Front Desk" AUTHORIZATION keeper; SET ROLE keeper;
		CREATE TABLE care.patients (id serial, name text, mail text); CREATE TABLE care.a (); CREATE TABLE care.b (); CREATE TABLE care.c ();
		CREATE TABLE care.notes (); ALTER TABLE care.notes ENABLE ROW LEVEL SECURITY;
		CREATE VIEW "Front Desk"."Names.2020" AS SELECT name FROM care.patients;
		CREATE FUNCTION care.discharge(int) RETURNS int RETURN 1; CREATE FUNCTION care.discharge(int, numeric) RETURNS int RETURN 1;
		REVOKE ALL ON FUNCTION care.discharge(int) FROM PUBLIC; GRANT EXECUTE ON FUNCTION care.discharge(int) TO nurses;
		GRANT USAGE ON SCHEMA care TO staff, "zoë"; GRANT USAGE ON SCHEMA "Front Desk" TO onlooker; GRANT USAGE ON care.patients_id_seq TO nurses;
		GRANT SELECT ON ALL TABLES IN SCHEMA care TO staff; GRANT SELECT (id, name) ON care.patients TO "zoë"; GRANT SELECT ON "Front Desk"."Names.2020" TO PUBLIC`)
	return f
}

func onlookerOn(pg *stack.Postgres) string {
	return fmt.Sprintf("--dsn=host=%s port=%d dbname=clinic sslmode=disable user=onlooker password=%s", pg.Host, pg.Port, onlookerSecret)
}

// ask fails unless the outputs have the texts in order, with single spaces.
func ask(f *harness.Fixture, args []string, code int, texts ...string) string {
	f.Helper()
	out, errOut, got := f.XPG("", args...)
	if got != code || !inOrder(strings.Join(strings.Fields(out+errOut), " "), texts...) {
		f.Errorf("%q: want exit code %d and %q, got %d:\n%s%s", args, code, texts, got, out, errOut)
	}
	if strings.ContainsAny(out+errOut, "\x1b\u009b") || strings.Contains(out+errOut, onlookerSecret) {
		f.Errorf("%q prints a control character or the password: %q", args, out+errOut)
	}
	return out
}

func TestWhoCanAndAccess(t *testing.T) {
	f := withClinic(t)
	unwritten := f.Unwritten()
	t.Run("WhoCan", func(t *testing.T) { testWhoCan(f.In(t)) })
	t.Run("BadInput", func(t *testing.T) { testBadQuestions(f.In(t)) })
	t.Run("Access", func(t *testing.T) { testAccess(f.In(t)) })
	unwritten()
	standby := pgtest.Start(t, harness.Local, stack.PostgresOptions{StandbyOf: f.PG})
	ask(f, []string{"who-can", "UPDATE", "table/care.patients", onlookerOn(standby.PG)}, 0, "postgres superuser")
	ask(f, []string{"access", "ann", onlookerOn(standby.PG)}, 0, "nurses -> staff", "It has no open sessions.")
}

func testWhoCan(f *harness.Fixture) {
	who := func(args ...string) []string { return append([]string{"who-can", onlookerOn(f.PG)}, args...) }
	patients := who("select", "table/care.patients")
	direct := ask(f, patients, 0, "LOGIN HOW "+spelledOut+" pg_read_all_data has SELECT everywhere (1 more path)", "Bob SET ROLE staff, through oncall",
		"ann nurses -> staff has SELECT", `onlooker the view "Front Desk"."Names.2020", open to PUBLIC`, "postgres superuser",
		"zoë zoë has SELECT on id, name (password expired)", "The login boss could give itself SELECT: it may join nurses, by the ADMIN OPTION of boss.")
	if got := ask(f, []string{"who-can", "SELECT", "table/care.patients", "--database", "clinic", "-n", f.NS}, 0); got != direct {
		f.Errorf("through the provider config, the answer is:\n%s", got)
	}
	if got, want := ask(f, append(patients, "--direct", "-o", "name"), 0), spelledOut+"\nBob\nann\npostgres\nzoë\n"; got != want {
		f.Errorf("got the names %q, want %q", got, want)
	}
	ask(f, append(patients, "-o", "csv"), 0, "login,how,expired,row_security '"+spelledOut+",", `zoë,"zoë has SELECT on id, name",true,false`, "Note: The login boss")
	var answer struct {
		Logins []struct {
			Login string
			Paths []struct{ SetRole string }
		}
	}
	f.Must(json.Unmarshal([]byte(ask(f, append(patients, "-o", "json"), 0)), &answer))
	if len(answer.Logins) != 6 || answer.Logins[0].Login != hostile || answer.Logins[1].Paths[0].SetRole != "staff" {
		f.Errorf("got %+v", answer)
	}
	ask(f, who("SELECT", "table/care.notes"), 0, "ann nurses -> staff has SELECT (row security applies)", "The table has row security.")
	ask(f, who("SELECT", "view/Front Desk.Names.2020"), 0, "onlooker PUBLIC has SELECT")
	ask(f, who("USAGE", "sequence/care.patients_id_seq"), 0, "ann nurses has USAGE")
	ask(f, who("USAGE", "schema/Front Desk"), 0, "onlooker onlooker has USAGE")
	ask(f, who("EXECUTE", "routine/care.discharge(int4)"), 0, "ann nurses has EXECUTE")
	ask(f, who("EXECUTE", "routine/care.discharge(int,numeric(5,2))"), 0, "ann PUBLIC has EXECUTE")
	ask(f, who("CONNECT", "database/vault"), 0, "HOW ann nurses has CONNECT postgres superuser")
	ask(f, who("CONNECT", "database/template0"), 0, "No login can use CONNECT", "takes no connections")
}

func testBadQuestions(f *harness.Fixture) {
	for line, text := range map[string]string{
		"who-can SELECT":                                  "give a privilege and an object",
		"who-can SELECT care.patients":                    "as TYPE/NAME",
		"who-can SELECT index/x":                          `there is no type "index"`,
		"who-can SELECT schema/care":                      "use one of USAGE, CREATE",
		"who-can SELECT table/patient":                    "did you mean care.patients?",
		"who-can SELECT table/x';--":                      `has no table "x';--"`,
		"who-can SELECT table/care.a --database clinik":   "did you mean clinic?",
		"who-can SELECT table/care.a -o yaml":             "use one of wide, name, json, csv",
		"who-can EXECUTE routine/care.discharge":          "one of care.discharge(integer), care.discharge(integer, numeric)",
		"who-can EXECUTE routine/care.discharge(a-b)":     "it has care.discharge(integer),",
		"who-can CONNECT database/vault --database other": "got both",
		"access":     "give the name of one role",
		"access bob": `did you mean "Bob"?`,
	} {
		ask(f, append(strings.Fields(line), onlookerOn(f.PG)), 2, text)
	}
	ask(f, []string{"who-can", "USAGE", "schema/mine", "--database", "vault", onlookerOn(f.PG)}, 3, "the login onlooker lacks CONNECT")
	ask(f, []string{"access", "ann", onlookerOn(f.PG) + "-wrong"}, 3, "password")
}

func testAccess(f *harness.Fixture) {
	session := f.Session(map[string]string{"uri": "postgres://ann:ann@" + f.PG.Address() + "/clinic?sslmode=disable"})
	pid := fmt.Sprint(session.PgConn().PID())
	args := []string{"access", "ann", onlookerOn(f.PG)}
	ask(f, args, 0, "clinic table care.a, care.b and 2 more SELECT nurses -> staff", "clinic table care.notes SELECT nurses -> staff (row security applies)",
		"vault database vault CONNECT nurses", "SESSIONS", pid+" clinic", "Warning:", "lacks pg_read_all_stats",
		"Warning: the inside of vault, with 1 object that ann owns, is left out")
	ask(f, []string{"access", "ann", "--dsn", f.PG.URL("postgres"), "--database", "vault"}, 0, "vault schema mine USAGE, CREATE ann as owner", "OWNS", "schema vault mine", pid, "127.0.0.1 idle")
	ask(f, slices.Concat(args, []string{"-o", "csv"}), 0, "right,clinic,table,care.c,SELECT,,nurses -> staff,false", "session,clinic,pid,"+pid)
	ask(f, slices.Concat(args, []string{"-o", "json"}), 0, `"object": "care.c"`, `"pid": `+pid, `"warnings"`)
	ask(f, []string{"access", "zoë", onlookerOn(f.PG)}, 0, "care.patients SELECT (id, name) zoë", "has expired", "It cannot connect to vault.")
	ask(f, []string{"access", "keeper", onlookerOn(f.PG), "-o", "wide"}, 0, "care.c ALL keeper as owner", "table clinic care.c", "keeper cannot log in.")
}
