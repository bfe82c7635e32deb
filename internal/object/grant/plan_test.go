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
func holding(held string, edits ...func(*Facts, *Target)) Facts {
	f := Facts{Survey: Survey{Targets: []Target{{Name: "t", On: "TABLE t", OID: 1, Owner: "o", Holding: acl.Holding{Held: strings.Fields(held)}}}}}
	for _, edit := range edits {
		edit(&f, &f.Targets[0])
	}
	return f
}

func owned(_ *Facts, t *Target)    { t.Owner = "r" }
func column(_ *Facts, t *Target)   { t.Column = " (c)" }
func sequence(_ *Facts, t *Target) { t.On = "SEQUENCE t" }

// several is a survey of tables that can be locked. Each has a name, and then what r holds.
func several(tables ...string) (f Facts) {
	for i, table := range tables {
		parts := strings.Fields(table)
		f.Targets = append(f.Targets, Target{On: "TABLE " + parts[0], OID: uint32(i + 1), Owner: "o", Lockable: true, Holding: acl.Holding{Held: parts[1:]}})
	}
	return f
}

var all, named = of("table", "SELECT"), of("table", "SELECT", "t")

func TestPlan(t *testing.T) {
	const created, bySQL = "needs o\ncreate privileges:\n", `GRANT SELECT ON TABLE t TO "r"`
	const onSequence = `GRANT USAGE ON SEQUENCE t TO "r"`
	passing, sequences := all, of("sequence", "USAGE")
	passing.WithGrantOption = true
	busy, owners := several("migrated", "vacuumed INSERT SELECT", "free", "loses INSERT SELECT"), several("a", "b", "c")
	busy.Held, owners.Targets[1].Owner = map[uint32]privileges.Holder{1: privileges.Migration, 2: privileges.Maintenance}, "p"
	plantest.Run(t, Plan, cases{
		"Create": {Want: sequences, Facts: holding("", sequence), Plan: created + `terraform create database="d" object_type="sequence" privileges=["USAGE"] role="r" schema="s"`},
		"NamedObjectsStartFromNothing": {Want: of("sequence", "USAGE", "t"), Got: &sequences, Facts: holding("SELECT", sequence), Plan: `needs o
			update privileges (loses):
			terraform update privileges=[]->["USAGE"]`},
		"SomeAreRightAlready": {Want: sequences, Got: &sequences, Plan: "needs o\nupdate privileges:\n" + onSequence, Facts: holding("", sequence, func(f *Facts, _ *Target) {
			f.Targets = append(f.Targets, Target{On: "SEQUENCE u", OID: 2, Holding: acl.Holding{Held: []string{"USAGE"}}})
		})},
		"SomeAreOutOfReach": {Want: sequences, Facts: holding("", sequence, func(f *Facts, _ *Target) { f.Partial = true }), Plan: created + onSequence},
		"AParenthesis":      {Want: of("sequence", "USAGE", "t(1)"), Facts: holding("", sequence), Plan: created + onSequence},
		"TablesAreLocked":   {Want: all, Facts: several("a", "b SELECT", "c"), Plan: created + "lock a, c\n" + `GRANT SELECT ON TABLE a, c TO "r"`},
		"EachOwnerApart": {Want: all, Facts: owners, Plan: `needs o
			needs p
			create privileges:
			lock a, c
			GRANT SELECT ON TABLE a, c TO "r"
			create privileges:
			lock b
			GRANT SELECT ON TABLE b TO "r"`},
		"BusyTablesComeLast": {Want: all, Got: &all, Facts: busy, Plan: `needs o
			update privileges:
			lock free
			GRANT SELECT ON TABLE free TO "r"
			update privileges (loses):
			lock loses
			REVOKE INSERT ON TABLE loses FROM "r"
			update privileges (loses):
			lock weakly vacuumed
			REVOKE INSERT ON TABLE vacuumed FROM "r"
			update privileges:
			lock migrated
			GRANT SELECT ON TABLE migrated TO "r"`},
		"OnlyTheDifference": {Want: of("table", "SELECT UPDATE"), Got: &all, Facts: holding("INSERT SELECT"), Plan: `needs o
			update privileges:
			GRANT UPDATE ON TABLE t TO "r"
			update privileges (loses):
			REVOKE INSERT ON TABLE t FROM "r"`},
		"GainTheOption": {Want: passing, Got: &all, Facts: holding("SELECT"), Plan: "needs o\nupdate with_grant_option:\n" + bySQL + " WITH GRANT OPTION"},
		"LoseTheOption": {Want: all, Got: &all, Facts: holding("SELECT", func(_ *Facts, t *Target) { t.Grantable = t.Held }), Plan: `needs o
			update with_grant_option (loses):
			REVOKE GRANT OPTION FOR SELECT ON TABLE t FROM "r"`},
		"AThirdGrantor": {Want: all, Got: &all, Facts: holding("SELECT", func(_ *Facts, t *Target) {
			t.Others = []acl.Entry{{Grantor: "x", Privilege: "SELECT"}, {Grantor: "x", Privilege: "INSERT"}}
		}), Plan: `needs o
			needs x
			update privileges (loses) (by x):
			REVOKE INSERT ON TABLE t FROM "r"`},
		"AnOwnerLosesNothing": {Want: all, Got: &all, Facts: holding("DELETE", owned), Plan: "needs r\nupdate privileges:\n" + bySQL},
		"SomeAreMissing":      {Want: named, Facts: holding("", func(f *Facts, _ *Target) { f.Missing = []string{"u"} }), Plan: created + bySQL + "\nunmet DependencyNotFound"},
		"Maintain":            {Want: of("table", "MAINTAIN"), Facts: holding(""), Plan: created + `GRANT MAINTAIN ON TABLE t TO "r"`},
		"SeveralOnAColumn":    {Want: of("column", "INSERT SELECT", "t"), Facts: holding("UPDATE", column), Plan: created + `GRANT INSERT (c), SELECT (c) ON TABLE t TO "r"`},
		"Confined":            {Want: all, Given: plantest.Confined, Facts: holding(""), Plan: "needs o\ncreate privileges (privileges.Confine):\n" + bySQL},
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
	kept, columns := holding("SELECT"), holding("SELECT")
	kept.Kept = map[string][]Grant{"TABLE t": {named}}
	columns.Columns = map[uint32][]ColumnGrant{1: {{Column: "c", Privilege: "SELECT"}, {Column: "c", Privilege: "UPDATE"}}}
	plantest.Run(t, PlanDelete, cases{
		"NothingHeld":         {Want: all, Facts: holding("")},
		"AGrantOfNothing":     {Want: of("table", ""), Facts: holding("SELECT")},
		"AnOwnerLosesNothing": {Want: all, Facts: holding("SELECT", owned)},
		"TheSuccessorKeepsIt": {Want: all, Keep: []Grant{named}, Facts: kept},
		"TheSuccessorDoesNot": {Want: all, Keep: []Grant{of("table", "SELECT", "u")}, Facts: holding("SELECT"), Plan: deleted + revoked},
		"DeclaredColumnsStay": {Want: all, Facts: columns, Plan: deleted + revoked + "\n" + `GRANT SELECT ("c") ON TABLE t TO "r"`},
		"AndAreGuarded": {Want: all, Given: plantest.Confined, Facts: columns,
			Plan: "needs o\ndelete privileges (loses) (privileges.Confine):\n" + revoked + "\n" + `GRANT SELECT ("c") ON TABLE t TO "r"`},
		"OnlyItsShareOfAColumn": {Want: of("column", "SELECT", "t"), Facts: holding("INSERT SELECT", column), Plan: deleted + `REVOKE SELECT (c) ON TABLE t FROM "r"`},
		"RevokeAll": {Want: of("sequence", "USAGE", "t"), Facts: holding("SELECT USAGE", sequence),
			Plan: deleted + `terraform destroy database="d" object_type="sequence" objects=["t"] role="r" schema="s"`},
	})
}
