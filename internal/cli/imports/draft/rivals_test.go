package draft

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
)

func grantOn(t *testing.T, objectType string, objects, columns []string) *Draft {
	t.Helper()
	normal, err := config.Grant.Validate(kind.Values{
		"role": kind.Encode("r"), "database": kind.Encode("d"), "schema": kind.Encode("s"), "object_type": kind.Encode(objectType),
		"objects": kind.Encode(objects), "columns": kind.Encode(columns), "privileges": kind.Encode([]string{"ALL"}),
	})
	if err != nil {
		t.Fatal(err)
	}
	return &Draft{Kind: config.Grant, Normal: normal, Address: string(kind.Encode(normal))}
}

func TestTheIndexFindsTheRivalThatComparingAllWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The cases must repeat.
	some := func(least int, of ...string) []string {
		random.Shuffle(len(of), func(i, j int) { of[i], of[j] = of[j], of[i] })
		return of[:least+random.IntN(3)]
	}
	for range 30 {
		var all, kept []*Draft
		for range 4 {
			all = append(all, grantOn(t, "table", some(0, "a", "b", "c", "d", "e"), nil),
				grantOn(t, "column", some(1, "a", "b", "c")[:1], some(1, "v", "w", "x", "y", "z")),
				grantOn(t, some(1, "function", "procedure", "routine")[0], some(0, "f", "f(int)", "f(text)", "g", "h(int)"), nil))
		}
		RefuseRivals(all)
		for _, d := range all {
			switch i := slices.IndexFunc(kept, func(first *Draft) bool { return d.Kind.Same(first.Normal, d.Normal) }); {
			case i < 0 && d.Refusal == nil:
				kept = append(kept, d)
			case i < 0 || d.Refusal == nil || !strings.Contains(d.Refusal.Error(), kept[i].Address):
				t.Fatalf("%s: got %v, want the rival at %d", d.Address, d.Refusal, i)
			}
		}
	}
}

func TestAGrantIsComparedOnlyWithThoseThatShareItsTable(t *testing.T) {
	kept := coverIndex{}
	for i := range 100 {
		c := &claim{position: i, covers: object.Of(config.Grant).Covers(grantOn(t, "table", []string{fmt.Sprint("t", i)}, nil).Normal)}
		if others := kept.candidates(c.covers[0].Key(), c.covers[0].Parts); len(others) > 0 {
			t.Fatalf("Grant %d is compared with %d others", i, len(others))
		}
		kept.add(c)
	}
}
