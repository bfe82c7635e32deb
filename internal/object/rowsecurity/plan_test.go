package rowsecurity

import (
	"slices"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
	"github.com/xpg-project/provider-postgresql/internal/object"
)

type cases = map[string]plantest.Case[RowSecurity, Facts]

func with(policies ...Policy) *RowSecurity {
	return &RowSecurity{Schema: "s", Table: "t", Enabled: true, Policies: policies}
}

var (
	owned  = Facts{Owner: "o"}
	forOne = Policy{Name: "p", Command: "ALL", Roles: []string{"a"}, Using: "x = 1"}
)

const (
	how  = " (as o) (rowsecurity.AfterLongTransactions):\n" + `lock "s"."t"` + "\n" + brief + "\n"
	path = `SET LOCAL search_path = pg_catalog, "s", public` + "\n"
	drop = `DROP POLICY "p" ON "s"."t"` + "\n"
)

func TestPlan(t *testing.T) {
	const update, loses = "needs o\nupdate policies" + how + path, "needs o\nupdate policies (loses)" + how + path
	forTwo, other, reading, closing := forOne, forOne, forOne, forOne
	forTwo.Roles, other.Using, reading.Command, closing.Restrictive = []string{"a", "b"}, "x = 2", "SELECT", true
	off, forced := with(forOne), with(forOne)
	off.Enabled, forced.Forced = false, true
	plantest.Run(t, Plan, cases{
		"NoTable": {Want: *with(), Plan: `refused DependencyNotFound: spec.forProvider.table: there is no table "s"."t"; the RowSecurity applies as soon as there is`},
		"NoRole": {Want: *with(forOne), Facts: Facts{Owner: "o", MissingRoles: []string{"a"}},
			Plan: `refused DependencyNotFound: spec.forProvider.policies: the server has no Role "a"; create it or correct the name`},
		"MoreRolesWiden":       {Want: *with(forTwo), Got: with(forOne), Facts: owned, Plan: update + `ALTER POLICY "p" ON "s"."t" TO "a", "b"`},
		"FewerRolesNarrow":     {Want: *with(forOne), Got: with(forTwo), Facts: owned, Plan: loses + `ALTER POLICY "p" ON "s"."t" TO "a"`},
		"AConditionMayNarrow":  {Want: *with(other), Got: with(forOne), Facts: owned, Plan: loses + `ALTER POLICY "p" ON "s"."t" USING (x = 2)`},
		"ACommandNeedsANewOne": {Want: *with(reading), Got: with(forOne), Facts: owned, Plan: loses + drop + `CREATE POLICY "p" ON "s"."t" FOR SELECT TO "a" USING (x = 1)`},
		"APermissiveOneWidens": {Want: *with(forOne), Got: with(), Facts: owned, Plan: update + `CREATE POLICY "p" ON "s"."t" FOR ALL TO "a" USING (x = 1)`},
		"ARestrictiveOneNarrows": {Want: *with(closing), Got: with(), Facts: owned,
			Plan: loses + `CREATE POLICY "p" ON "s"."t" AS RESTRICTIVE FOR ALL TO "a" USING (x = 1)`},
		"DroppingARestrictiveOneWidens": {Want: *with(), Got: with(closing), Facts: owned, Plan: "needs o\nupdate policies" + how + drop},
		"EnablingNarrows":               {Want: *with(forOne), Got: off, Facts: owned, Plan: "needs o\nupdate enabled (loses)" + how + `ALTER TABLE "s"."t" ENABLE ROW LEVEL SECURITY`},
		"DisablingWidens":               {Want: *off, Got: with(forOne), Facts: owned, Plan: "needs o\nupdate enabled" + how + `ALTER TABLE "s"."t" DISABLE ROW LEVEL SECURITY`},
		"ForcingNarrows":                {Want: *forced, Got: with(forOne), Facts: owned, Plan: "needs o\nupdate forced (loses)" + how + `ALTER TABLE "s"."t" FORCE ROW LEVEL SECURITY`},
	})
}

func TestPlanDelete(t *testing.T) {
	plantest.Run(t, PlanDelete, cases{
		"Absent":         {Want: *with()},
		"TheTableIsShut": {Want: *with(), Got: with(forOne), Facts: owned, Plan: "needs o\ndelete policies (loses)" + how + drop},
	})
}

func TestLossesNameWhoIsAffected(t *testing.T) {
	forTwo, closing, forced := forOne, forOne, with(forOne)
	forTwo.Roles, closing.Restrictive, forced.Forced = []string{"a", "b"}, true, true
	for name, c := range map[string]struct {
		want, has  *RowSecurity
		role, what string
	}{
		"OneOfTwoRoles": {with(forOne), with(forTwo), "b", `rows that policy "p" allowed`},
		"Restricting":   {with(closing), with(), "a", `rows that policy "p" forbids`},
		"Enabling":      {with(forOne), &RowSecurity{}, "public", "the rows that no policy allows"},
		"Forcing":       {forced, with(forOne), "o", "the rows that no policy allows"},
	} {
		if got := losses(*c.want, Got{Object: *c.has, Facts: owned}); !slices.Equal(got, []object.Loss{{Role: c.role, What: c.what, On: "s.t"}}) {
			t.Errorf("%s gave %v", name, got)
		}
	}
}

func TestRunsChecks(t *testing.T) {
	for stored, want := range map[string]bool{
		`(x = ANY ('{1}'::s.positive[]))`: true, `(x = ' (1)'::"My ""s"".x".pair)`: true, `("it's" <@ '[1,2)'::s.span)`: true,
		`(x = ANY ('{1}'::integer[]))`: false, `(x = 'new'::s.state)`: false, `(x = 'a''{b'::s.state)`: false,
	} {
		if got := runsChecks(stored); got != want {
			t.Errorf("%s gave %t", stored, got)
		}
	}
}
