package databaseaccess

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

// sceneOf has the database d, the schema s and its table t, all of role o. An entry reads "t grantee PRIVILEGE[*] [grantor]".
func sceneOf(entries []string) scene {
	targets := map[string]*target{
		"d": {Securable: object.Securable{Type: syntax.OnDatabase, Name: "d"}, sql: "d"},
		"s": {Securable: object.Securable{Type: syntax.OnSchema, Schema: "s", Name: "s"}, sql: "s"},
		"t": {Securable: object.Securable{Type: syntax.OnTable, Schema: "s", Name: "t"}, sql: "s.t"},
	}
	for _, line := range append(entries, "s public USAGE") {
		words := append(strings.Fields(line), "o")
		privilege, grantable := strings.CutSuffix(words[2], "*")
		e := entry{Grantee: words[1], Grantor: words[3], Held: acl.SetOf(privilege)}
		if grantable {
			e.Grantable = e.Held
		}
		targets[words[0]].entries = append(targets[words[0]].entries, e)
	}
	for _, t := range targets {
		t.owner = "o"
	}
	sc := newScene(postgres.Info{Admin: "admin", Superuser: true, Major: 18}, []*target{targets["d"], targets["s"], targets["t"]})
	sc.roles = map[string]*role{}
	for _, name := range []string{"o", "r", "x", "y"} {
		sc.roles[name] = &role{Name: name, Reachable: true, Assumable: true, Inherits: []string{name}}
	}
	return sc
}

func TestWhatIsGivenAndTakenInWhichOrder(t *testing.T) {
	reads, settled := Entry{Role: "r", Profile: "read"}, []string{"d r CONNECT", "s r USAGE", "t r SELECT"}
	grant := object.Gifts{"r": {{Role: "r", On: func(object.Securable) acl.Set { return selecting }}}}
	for name, c := range map[string]struct {
		entry             Entry
		has               []string
		sweeps, deleting  bool
		declared, claimed object.Gifts
		want              []string
	}{
		"FromTheInsideOut": {entry: reads, want: []string{`GRANT SELECT ON TABLE s.t TO "r"`, `GRANT USAGE ON SCHEMA s TO "r"`, `GRANT CONNECT ON DATABASE d TO "r"`}},
		"Settled":          {entry: reads, has: append(settled, "t x DELETE")},
		"TheDoorsShutFirst": {entry: reads, has: append(settled, "t r DELETE"), deleting: true,
			want: []string{`REVOKE CONNECT ON DATABASE d FROM "r"; REVOKE USAGE ON SCHEMA s FROM "r"`, `REVOKE SELECT ON TABLE s.t FROM "r"`}},
		"AGrantsShareStays":               {entry: reads, has: settled[2:], deleting: true, declared: grant, claimed: grant},
		"NothingStaysForAGrantThatMayNot": {entry: reads, has: settled[2:], deleting: true, declared: grant, want: []string{`REVOKE SELECT ON TABLE s.t FROM "r"`}},
		"AnException": {entry: Entry{Role: "r", Profile: "read", Except: []string{"s.?"}}, has: append(settled, "t x SELECT*", "t r SELECT x"),
			want: []string{`as x REVOKE SELECT ON TABLE s.t FROM "r"`, `REVOKE SELECT ON TABLE s.t FROM "r"`}},
		"TheLastGrantorRevokesFirst": {entry: reads, has: append(settled[:2:2], "t x SELECT*", "t y SELECT* x", "t r SELECT y", "t admin SELECT"), sweeps: true, want: []string{
			`GRANT SELECT ON TABLE s.t TO "r"`, `as y REVOKE SELECT ON TABLE s.t FROM "r"`, `as x REVOKE SELECT ON TABLE s.t FROM "y"`, `REVOKE SELECT ON TABLE s.t FROM "x"`,
			`REVOKE USAGE ON SCHEMA s FROM "public"`}},
	} {
		t.Run(name, func(t *testing.T) {
			want := Want{Object: DatabaseAccess{Access: []Entry{c.entry}}, Given: object.Given{Deleting: c.deleting}}
			j := newJudge(want, sceneOf(slices.Clone(c.has)), families{})
			j.sweeps, j.others, j.claimed = c.sweeps, c.declared, c.claimed
			j.run()
			var got []string
			for _, step := range planEdits(want, Facts{scene: j.scene, edits: j.edits}, object.Update).Steps {
				got = append(got, strings.TrimPrefix("as "+step.As+" "+strings.Join(step.SQL, "; "), "as  "))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
