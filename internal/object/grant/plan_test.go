package grant

import (
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/plantest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

type cases = map[string]plantest.Case[Grant, Facts]

// of is a Grant to r. The privileges are separated by spaces.
func of(objectType, listed string, objects ...string) Grant {
	return Grant{Objects: objects, Access: privileges.Access{
		Role: "r", Database: "d", Schema: "s", ObjectType: objectType, Privileges: append([]string{}, strings.Fields(listed)...),
	}}
}

// holding is a survey that found the table t, on which r has some privileges.
func holding(held string, edits ...func(*Survey, *Target)) Facts {
	s := Survey{Targets: []Target{{Name: "t", On: "TABLE t", Owner: "o", Holding: acl.Holding{Held: strings.Fields(held)}}}}
	for _, edit := range edits {
		edit(&s, &s.Targets[0])
	}
	return Facts{Survey: s}
}

func fragile(_ *Survey, t *Target) { t.Fragile = true }
func owned(_ *Survey, t *Target)   { t.Owner = "r" }
func column(_ *Survey, t *Target)  { t.Column = " (c)" }

var all, named = of("table", "SELECT"), of("table", "SELECT", "t")

func TestPlan(t *testing.T) {
	const created, bySQL = "needs o\ncreate privileges:\n", `GRANT SELECT ON TABLE t TO "r"`
	passing := all
	passing.WithGrantOption = true
	plantest.Run(t, Plan, cases{
		"Create": {Want: all, Facts: holding(""), Plan: created + `terraform create database="d" object_type="table" privileges=["SELECT"] role="r" schema="s"`},
		"NamedObjectsStartFromNothing": {Want: named, Got: &named, Facts: holding("INSERT"), Plan: `needs o
			update privileges (loses):
			terraform update privileges=[]->["SELECT"]`},
		"OnlyTheDifference": {Want: of("table", "SELECT UPDATE"), Got: &all, Facts: holding("INSERT SELECT", fragile), Plan: `needs o
			update privileges (loses):
			REVOKE INSERT ON TABLE t FROM "r"
			GRANT UPDATE ON TABLE t TO "r"`},
		"GainTheOption": {Want: passing, Got: &all, Facts: holding("SELECT", fragile), Plan: "needs o\nupdate with_grant_option:\n" + bySQL + " WITH GRANT OPTION"},
		"LoseTheOption": {Want: all, Got: &all, Facts: holding("SELECT", func(_ *Survey, t *Target) { t.Grantable = t.Held }), Plan: `needs o
			update with_grant_option (loses):
			REVOKE GRANT OPTION FOR SELECT ON TABLE t FROM "r"`},
		"AnOwnerLosesNothing": {Want: all, Got: &all, Facts: holding("DELETE", owned), Plan: "needs r\nupdate privileges:\n" + bySQL},
		"SomeAreOutOfReach":   {Want: all, Facts: holding("", func(s *Survey, _ *Target) { s.Partial = true }), Plan: created + bySQL},
		"AParenthesis":        {Want: of("table", "SELECT", "t(1)"), Facts: holding(""), Plan: created + bySQL},
		"SomeAreMissing":      {Want: named, Facts: holding("", func(s *Survey, _ *Target) { s.Missing = []string{"u"} }), Plan: created + bySQL + "\nunmet DependencyNotFound"},
		"Maintain":            {Want: of("table", "MAINTAIN"), Facts: holding(""), Plan: created + `GRANT MAINTAIN ON TABLE t TO "r"`},
		"SeveralOnAColumn":    {Want: of("column", "INSERT SELECT", "t"), Facts: holding("UPDATE", column), Plan: created + `GRANT INSERT (c), SELECT (c) ON TABLE t TO "r"`},
		"Confined":            {Want: all, Given: plantest.Confined, Facts: holding(""), Plan: "needs o\ncreate privileges (grant.Confine):\n" + bySQL},
		"ConfinedOnItsDatabase": {Want: of("database", "CONNECT"), Given: plantest.Confined, Facts: holding(""),
			Plan: created + `terraform create database="d" object_type="database" privileges=["CONNECT"] role="r" schema="s"`},
		"TooOld": {Want: of("table", "MAINTAIN"), Server: plantest.Old,
			Plan: "refused InvalidInput: spec.forProvider.privileges: MAINTAIN needs PostgreSQL 17, and the server is 14.1"},
		"Ambiguous": {Want: of("function", "EXECUTE", "f"), Facts: Facts{Survey: Survey{Ambiguous: []string{"f"}}},
			Plan: `refused InvalidInput: spec.forProvider.objects: several routines are named "f"; add the argument types`},
		"NoRole": {Want: all, Facts: Facts{Lacks: fault.DependencyNotFound.Errorf("no role")}, Plan: "refused DependencyNotFound: no role"},
	})
}

func TestPlanDelete(t *testing.T) {
	const deleted, revoked = "needs o\ndelete privileges (loses):\n", `REVOKE SELECT ON TABLE t FROM "r"`
	kept := holding("SELECT")
	kept.Kept = kept.Survey
	plantest.Run(t, PlanDelete, cases{
		"NothingHeld":         {Want: all, Facts: holding("")},
		"AGrantOfNothing":     {Want: of("table", ""), Facts: holding("SELECT")},
		"AnOwnerLosesNothing": {Want: all, Facts: holding("SELECT", owned)},
		"TheSuccessorKeepsIt": {Want: all, Keep: &named, Facts: kept},
		"TheSuccessorDoesNot": {Want: all, Keep: new(of("table", "SELECT", "u")), Facts: holding("SELECT"), Plan: deleted + revoked},
		"Fragile":             {Want: all, Facts: holding("SELECT", fragile), Plan: deleted + revoked},
		"RevokeAll":           {Want: named, Facts: holding("INSERT SELECT"), Plan: deleted + `terraform destroy database="d" object_type="table" objects=["t"] role="r" schema="s"`},
		"OnlyItsShareOfAColumn": {Want: of("column", "SELECT", "t"), Facts: holding("INSERT SELECT", column),
			Plan: deleted + `terraform destroy database="d" object_type="column" objects=["t"] privileges=["SELECT"] role="r" schema="s"`},
	})
}
