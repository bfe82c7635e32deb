package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/config"
)

// An application is pgbench, a stream of migrations, and a watch on its own access.
type application struct {
	*harness.Fixture
	stop atomic.Bool
	errgroup.Group
}

// repeat runs statements as a role until the application stops, and fails on the first error.
func (a *application) repeat(name, role string, statement func(i int) string) {
	conn := a.Connect("app")
	_, err := conn.Exec(a.Context(), "SET ROLE "+role)
	a.Must(err)
	a.Go(func() error {
		defer conn.Close(context.Background())
		i := 0
		for ; !a.stop.Load(); i++ {
			if _, err := conn.Exec(a.Context(), statement(i)+"; SELECT pg_sleep(0.02)"); err != nil {
				return fmt.Errorf("%s failed at %s: %w", name, statement(i), err)
			}
		}
		if a.Log(name, "ran", i, "times"); i < 20 {
			return fmt.Errorf("%s ran only %d times", name, i)
		}
		return nil
	})
}

func (a *application) pgbench(user string, args ...string) error {
	cmd := exec.CommandContext(a.Context(), a.PG.Prefix.Bin("pgbench"), append(args, "-h", a.PG.Host, "-p", fmt.Sprint(a.PG.Port), "-U", user, "app")...)
	cmd.Env = []string{"PGPASSWORD=" + user, "PGSSLMODE=disable", "PGOPTIONS=-c search_path=s"}
	out, err := cmd.CombinedOutput()
	if err != nil || regexp.MustCompile(`error|failed transactions: [1-9]`).Match(out) {
		return fmt.Errorf("pgbench: %w\n%s", cmp.Or(err, errors.New("a transaction failed")), out)
	}
	return nil
}

// migration takes locks of several strengths, on two tables in either order.
func migration(i int) string {
	first, second := "s.m"+fmt.Sprint(i%7), "s.m"+fmt.Sprint((i*3+1)%7)
	return []string{
		"ALTER TABLE " + first + " ADD c int; ALTER TABLE " + second + " SET (fillfactor = 90); ALTER TABLE " + first + " DROP c",
		"CREATE TABLE s.new (id int)", "CREATE INDEX ON s.new (id); TRUNCATE " + first, "DROP TABLE s.new",
		"ALTER TABLE s.pgbench_history ALTER filler SET DEFAULT ''; ALTER TABLE s.pgbench_history SET (fillfactor = 99)",
	}[i%5]
}

// An access is one resource that the application depends on.
type access struct{ kind, spec, edit, drift string }

var accesses = []access{
	{"Grant", "role: staff, database: app, schema: s, objectType: table, privileges: [SELECT, INSERT, UPDATE]", "privileges: [SELECT, INSERT, UPDATE, DELETE]", "GRANT TRUNCATE ON s.m0, s.m6 TO staff"},
	{"Grant", "role: staff, database: app, schema: s, objectType: schema, privileges: [USAGE, CREATE]", "privileges: [USAGE]", "GRANT CREATE ON SCHEMA s TO staff"},
	{"Grant", "role: staff, database: app, objectType: database, privileges: [CONNECT, TEMP]", "privileges: [CONNECT]", "GRANT CREATE ON DATABASE app TO staff"},
	{"Grant", "role: staff, database: app, schema: s, objectType: sequence, privileges: [USAGE]", "privileges: [USAGE, SELECT]", "GRANT UPDATE ON s.ids TO staff"},
	{"Grant", "role: staff, database: app, schema: s, objectType: function, privileges: [EXECUTE]", "objects: [f]", "GRANT EXECUTE ON FUNCTION s.f TO staff WITH GRANT OPTION"},
	{"Grant", "role: clerk, database: app, schema: s, objectType: column, objects: [m0], columns: [id], privileges: [SELECT]", "privileges: [SELECT, UPDATE]", "REVOKE UPDATE (id) ON s.m0 FROM clerk"},
	{"GrantRole", "role: r, grantRole: staff, withAdminOption: true", "withAdminOption: false", "GRANT staff TO r WITH ADMIN OPTION"},
	{"DefaultPrivileges", "role: clerk, owner: owner, database: app, schema: s, objectType: table, privileges: [INSERT, DELETE]", "privileges: [INSERT]",
		"ALTER DEFAULT PRIVILEGES FOR ROLE owner IN SCHEMA s GRANT UPDATE ON TABLES TO clerk"},
	{"DatabaseAccess", "database: app, schemas: [desk], access: [{role: staff, profile: write}]", "access: [{role: staff, profile: read, except: [notes]}]", "GRANT SELECT ON desk.notes TO staff"},
	{"UserMapping", "database: app, userName: staff, serverName: far, options: {user: a}", "options: {user: b}", "ALTER USER MAPPING FOR staff SERVER far OPTIONS (SET user 'c')"},
	{"SecurityLabel", "labelProvider: anon, database: app, objectType: table, objectName: s.m1, label: one", "label: two", "SECURITY LABEL FOR anon ON TABLE s.m1 IS 'three'"},
}

// inPlace divides by zero if any of that access is missing.
const inPlace = `SELECT 1 / (has_database_privilege('staff', 'app', 'CONNECT') AND has_column_privilege('clerk', 's.m0', 'id', 'SELECT')
	AND EXISTS (SELECT FROM pg_default_acl WHERE defaclnamespace = 's'::regnamespace) AND EXISTS (SELECT FROM pg_user_mappings) AND EXISTS (SELECT FROM pg_seclabel))::int, nextval('s.ids'), s.f(), (SELECT count(*) FROM desk.tickets)`

func TestNoChangeOfAccessFailsAStatement(t *testing.T) {
	t.Parallel()
	for _, k := range config.Kinds {
		if k.Access && !slices.ContainsFunc(accesses, func(a access) bool { return a.kind == k.Name }) {
			t.Errorf("add %s to accesses", k.Name)
		}
	}
	for _, version := range []tools.Set{tools.PostgreSQL14, tools.PostgreSQL18} {
		t.Run(version.Name, func(t *testing.T) {
			f := harness.WithTables(harness.Parallel(t, harness.WithLabelProvider(harness.Setting{Version: version})))
			f.SQL("CREATE ROLE staff", "CREATE ROLE clerk", "ALTER ROLE owner LOGIN PASSWORD 'owner'", "REVOKE ALL ON DATABASE app FROM PUBLIC")
			f.SQLIn("app", "CREATE FOREIGN DATA WRAPPER w", "CREATE SERVER far FOREIGN DATA WRAPPER w", "SET ROLE owner",
				"CREATE SCHEMA desk CREATE TABLE tickets () CREATE TABLE notes (id int)", "CREATE SEQUENCE s.ids", "CREATE FUNCTION s.f() RETURNS int RETURN 1", "REVOKE ALL ON FUNCTION s.f FROM PUBLIC",
				`DO $$ BEGIN FOR i IN 0..120 LOOP EXECUTE format('CREATE TABLE s.m%s (id int)', i); END LOOP; END $$`)
			app := &application{Fixture: f}
			f.Must(app.pgbench("owner", "--initialize", "--quiet"))
			defer func() {
				app.stop.Store(true)
				f.Must(app.Wait())
			}()
			// Each run of pgbench logs in anew. It goes on as the application once that has its access.
			var user atomic.Pointer[string]
			user.Store(new("owner"))
			app.Go(func() (err error) {
				for err == nil && !app.stop.Load() {
					err = app.pgbench(*user.Load(), "--no-vacuum", "--client=2", "--rate=40", "--time=1")
				}
				return err
			})
			app.repeat("the migrations", "owner", migration)
			changeAccess(app, func() {
				user.Store(new("r"))
				app.repeat("the check of access", "r", func(int) string { return inPlace })
			})
		})
	}
}

// changeAccess creates, edits, renames and repairs all the access.
func changeAccess(app *application, granted func()) {
	f, all := app.Fixture, make([]harness.Object, len(accesses))
	each := func(do func(i int, a access) harness.Object) {
		for i, a := range accesses {
			all[i] = do(i, a)
		}
		for _, u := range all {
			f.Ready(u)
		}
	}
	each(func(i int, a access) harness.Object { return f.Create(a.kind, fmt.Sprint("old", i), a.spec) })
	granted()
	each(func(i int, a access) harness.Object { return f.Edit(all[i], a.edit) })

	// A privilege on the table comes and goes, and the one on its column stays.
	f.Delete(f.Apply("Grant", "table", "role: clerk, database: app, schema: s, objectType: table, objects: [m0], privileges: [SELECT]"))

	// One rename waits for the conflict to show, and the other does not.
	for _, name := range []string{"new", "newer"} {
		old := slices.Clone(all)
		each(func(i int, a access) harness.Object {
			u := f.Create(a.kind, fmt.Sprint(name, i), a.spec, "spec: {forProvider: {"+a.edit+"}}")
			if name == "new" {
				f.Failing(u, "Conflict")
			}
			f.StartDelete(old[i])
			return u
		})
		for _, u := range old {
			f.Gone(u)
		}
	}

	const catalog = `SELECT (SELECT string_agg(relacl::text || coalesce(attacl::text, ''), '' ORDER BY relname, attnum) FROM pg_class JOIN pg_attribute ON attrelid = oid WHERE relname IN ('m0', 'm6', 'ids', 'notes') AND attnum = 1),
		(SELECT nspacl FROM pg_namespace WHERE nspname = 's'), (SELECT datacl FROM pg_database WHERE datname = 'app'), (SELECT proacl FROM pg_proc WHERE proname = 'f'),
		(SELECT defaclacl FROM pg_default_acl WHERE defaclnamespace = 's'::regnamespace), (SELECT umoptions FROM pg_user_mapping), (SELECT label FROM pg_seclabel), pg_has_role('r', 'staff', 'MEMBER WITH ADMIN OPTION')`
	right := f.Query("app", catalog)
	each(func(i int, a access) harness.Object {
		// A GRANT by hand could fail a migration too, unless it locks the tables.
		f.SQLIn("app", "DO 'BEGIN LOOP BEGIN LOCK s.m0, s.m1, s.m6 NOWAIT; RETURN; EXCEPTION WHEN lock_not_available THEN PERFORM pg_sleep(0.005); END; END LOOP; END'; "+a.drift)
		if f.Query("app", catalog) == right {
			f.Fatalf("%s is no drift", a.drift)
		}
		u := f.Ready(f.Reconcile(all[i]))
		f.Catalog("app", catalog, right)
		return u
	})
	f.NeverSaid("NotApplied")
}
