package rowsecurity_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func TestMain(m *testing.M) { objecttest.Main(m) }

const (
	onA      = "database: app, schema: s, table: a, "
	policies = "SELECT policyname, cmd, roles, qual FROM pg_policies ORDER BY 1"
	switches = "SELECT relrowsecurity, relforcerowsecurity FROM pg_class WHERE oid = 's.a'::regclass"
)

func TestThePoliciesAreExactAndDeletingThemShutsTheTable(t *testing.T) {
	objecttest.BothAdmins(t, func(f *objecttest.Fixture) {
		f.WithTables().SQLIn("app", "INSERT INTO s.a VALUES (1), (2), (3)", "GRANT USAGE ON SCHEMA s TO r", "GRANT ALL ON s.a TO r", "CREATE VIEW seen AS TABLE s.a", "ALTER VIEW seen OWNER TO r")
		const seen = "SELECT x FROM seen ORDER BY x"
		u := f.Apply("RowSecurity", "", onA+"policies: [{name: low, roles: [r], using: x < 3}, {name: not one, command: select, restrictive: true, using: x != 1}]")
		f.Catalog("app", seen, "2")
		f.Settled(u)

		f.SQLIn("app", "CREATE POLICY extra ON s.a USING (true)", "ALTER POLICY low ON s.a USING (x < 4)", "ALTER TABLE s.a DISABLE ROW LEVEL SECURITY")
		u.Ready()
		f.Catalog("app", policies, "low|ALL|{r}|(x < 3);not one|SELECT|{public}|(x <> 1)")

		// A list that fails anywhere changes nothing.
		u.Edit("policies: [{name: all, using: 'true'}, {name: typo, using: z = 1}]").Failing(fault.DependencyNotFound, `"z"`)
		u.Edit("policies: [{name: all, using: x + 1}]").Failing(fault.InvalidInput, "boolean")
		u.Edit("policies: [{name: all, roles: [nobody]}]").Failing(fault.DependencyNotFound, "nobody")
		f.Catalog("app", seen, "2")

		u.Delete()
		f.Catalog("app", policies, "")
		f.Catalog("app", switches, "t|f")
		f.Catalog("app", seen, "")
	})
}

func TestAnAdoptedTableKeepsWhatTheSpecLeavesOut(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	f.SQLIn("app", "CREATE POLICY theirs ON s.a USING (x = 1)", "ALTER TABLE s.a FORCE ROW LEVEL SECURITY")
	f.Settled(f.Apply("RowSecurity", "", onA))
	f.Catalog("app", policies, "theirs|ALL|{public}|(x = 1)")
	f.Catalog("app", switches, "t|t")
}

func TestExpressionsInAnySpellingSettle(t *testing.T) {
	t.Parallel()
	for _, version := range []tools.Set{tools.PostgreSQL14, tools.PostgreSQL18} {
		t.Run(version.Name, func(t *testing.T) {
			f := objecttest.Parallel(t, objecttest.Setting{Postgres: stack.PostgresOptions{Version: version}}).WithTables()
			f.SQLIn("app", "CREATE TYPE s.state AS ENUM ('new', 'paid')", "CREATE FUNCTION s.me() RETURNS int STABLE RETURN 1",
				"ALTER TABLE s.a ADD name varchar(9), ADD state s.state, ADD doc jsonb, ADD at timestamptz")
			spec := func(expressions ...string) string {
				var items []string
				for i, e := range expressions {
					items = append(items, fmt.Sprintf("{name: p%02d, using: %q}", i, e))
				}
				return onA + "policies: [" + strings.Join(items, ", ") + "]"
			}
			compared := spec("TRUE", "x=current_setting('app.tenant', true)::int", "name = CURRENT_USER", "state != 'new'", "x IN (1, 2)", "name IN ('a', 'b')",
				"name NOT IN ('a', 'b')", "name LIKE 'a%' AND y IS NOT NULL", "x = (select me())", "doc->>'owner' = 'it''s; --'", "at > now() - interval '1d'", "x > -1",
				"EXISTS (SELECT 1 FROM b WHERE b.x = a.y)", "x IN (SELECT x FROM s.b)", "x BETWEEN 1 AND 2", "CASE WHEN y = 1 THEN x = 1\n ELSE false END", "pg_has_role('r', 'member') AND x = 1",
				"x BETWEEN 1 AND 2 AND y = 1 AND name != ') AND '", "x IN (y, y + 1) OR NOT y = 1 OR name = user", "EXISTS (SELECT FROM b JOIN a o USING (x) WHERE o.y = a.y) OR x = 1")
			u := f.Apply("RowSecurity", "", compared)
			f.Settled(u)
			u.Reports("recorded_expressions", "")

			// A command has no record of a write, and may not write.
			for _, reader := range []*objecttest.Fixture{f.Reader(), f.Standby().Reader()} {
				if v := reader.Resource("RowSecurity", "", compared).Look(); !v.Settled() {
					t.Errorf("a reader finds %s", v.Got["policies"])
				}
				if reader.Resource("RowSecurity", "", strings.Replace(compared, "'b'", "'c'", 1)).Look().Settled() {
					t.Error("a reader misses another constant")
				}
			}

			// This one cannot be compared, so what the write made of it must stay.
			f.Settled(u.Edit(spec("state = ANY ('{ new }')")).Ready())
			f.SQLIn("app", "ALTER POLICY p00 ON s.a USING (state = ANY ('{paid}'))")
			u.Ready()
			f.Catalog("app", "SELECT qual FROM pg_policies", "(state = ANY ('{new}'::s.state[]))")
		})
	}
}

func TestComparingRunsNoneOfTheOwnersCode(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	f.SQLIn("app", "SET ROLE owner", "CREATE FUNCTION s.noisy() RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RAISE WARNING 'ran as %', current_user; RETURN true; END $$",
		"CREATE DOMAIN s.checked AS int CHECK (s.noisy())", "CREATE POLICY p ON s.a USING (s.noisy()) WITH CHECK (x = ANY ('{1}'::s.checked[]))")
	u := f.Apply("RowSecurity", "", onA+"policies: [{name: p, using: noisy() OR false, with_check: x = 1}]")
	f.Settled(u)
	if log := f.PG.Log(); !strings.Contains(log, "ran as owner") || strings.Contains(log, "ran as "+f.Admin.Username) {
		t.Errorf("the function should have run for its owner only:\n%s", log)
	}
}

func TestAChangeNeverQueuesBehindALongTransaction(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true, Postgres: stack.PostgresOptions{Settings: []string{"log_lock_waits=on", "deadlock_timeout=10ms"}}}).WithTables()
	u := f.Resource("RowSecurity", "", onA+"policies: [{name: p, using: x = 1}]")
	for _, statement := range []string{"TABLE s.a", "LOCK s.a IN SHARE UPDATE EXCLUSIVE MODE"} {
		release := f.HoldIn("app", statement)
		u.Failing(fault.Blocked, "session "+f.Query("app", "SELECT pid FROM pg_stat_activity WHERE state = 'idle in transaction'"))
		release()
		f.AwaitCatalog("app", "SELECT count(*) FROM pg_stat_activity WHERE state = 'idle in transaction'", "0")
	}
	if log := f.PG.Log(); !strings.Contains(log, "waiting for ShareUpdateExclusiveLock") || strings.Contains(log, "waiting for AccessExclusiveLock") {
		t.Errorf("it should wait only for the lock that lets queries pass:\n%s", log)
	}
	u.Ready()
	f.Catalog("app", switches, "t|f")
}

func TestAChangeGetsThroughOnATableThatIsNeverIdle(t *testing.T) {
	f := objecttest.Parallel(t, objecttest.Setting{}).WithTables()
	f.SQLIn("app", "INSERT INTO s.a VALUES (1)", "GRANT USAGE ON SCHEMA s TO r", "GRANT SELECT ON s.a TO r")
	var stop atomic.Bool
	var clients errgroup.Group
	for i := range 3 {
		conn := f.Connect("app")
		_, err := conn.Exec(t.Context(), "SET ROLE r")
		f.Must(err)
		clients.Go(func() (err error) {
			defer conn.Close(t.Context())
			// It divides by zero if it meets row security without a policy.
			for err == nil && !stop.Load() {
				_, err = conn.Exec(t.Context(), fmt.Sprintf("SELECT 1 / count(*), pg_sleep(0.0%d) FROM s.a", i+1))
			}
			return err
		})
	}
	u := f.Resource("RowSecurity", "", onA+"enabled: true")
	for i := range 3 {
		u.Edit(fmt.Sprintf("policies: [{name: p%d, using: x = 1}]", i)).Ready()
	}
	stop.Store(true)
	f.Must(clients.Wait())
	f.Catalog("app", policies, "p2|ALL|{public}|(x = 1)")
}
