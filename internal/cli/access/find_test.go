package access

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/postgres/effective"
)

func TestANameIsTakenAsTypedOrAsSQLReadsIt(t *testing.T) {
	var known []effective.Name
	for _, parts := range [][2]string{
		{"public", "plain"}, {"s", "orders"}, {"s", "Orders"}, {"s", "items"}, {"Old Stuff", "Cards.1999"}, {"a.b", "c"}, {"a", "b.c"}, {"s", `say "hi"`},
	} {
		known = append(known, effective.Name{Schema: parts[0], Name: parts[1]})
	}
	for typed, want := range map[string]string{
		"plain":                "public.plain",
		"s.orders":             "s.orders",
		"s.Orders":             `s."Orders"`,
		"S.ITEMS":              "s.items",
		`s."ITEMS"`:            "",
		"items":                "",
		"Old Stuff.Cards.1999": `"Old Stuff"."Cards.1999"`,
		"a.b.c":                `"a.b".c, a."b.c"`,
		`s.say "hi"`:           `s."say ""hi"""`,
		`s."orders`:            "",
		".":                    "",
	} {
		if got := list(matching(typed, known)); got != want {
			t.Errorf("%s means %s, want %s", typed, got, want)
		}
	}
	for _, n := range known {
		if got := list(matching(n.String(), known)); got != n.String() {
			t.Errorf("the printed name %s means %s", n, got)
		}
	}
}
