package manifest

import (
	"errors"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/bounded"
)

func TestAnInputIsRefusedOnlyPastALimit(t *testing.T) {
	aliases := func(anchored string, n int) string {
		return "---\nkind: A\na: &a " + anchored + "\nb: [" + strings.Repeat("*a,", n) + "]\n"
	}
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	long := strings.Repeat("x", maxAliased/128)
	for name, c := range map[string]struct {
		text string
		want error
	}{
		"AliasesAtTheLimit":    {aliases(long, 128), nil},
		"AliasesPastIt":        {aliases(long, 129), errAliased},
		"AliasesOverDocuments": {strings.Repeat(aliases(long, 50), 3), errAliased},
		"AliasesOfBinary":      {aliases("!!binary "+long, 5000), errAliased},
		"AliasesOfAliases":     {aliases(long, 1) + "c: &c [*a, *a, *a]\nd: [" + strings.Repeat("*c,", 50) + "]", errAliased},
		"AliasesOfManyValues":  {aliases("["+strings.Repeat("[],", 1000)+"]", 5000), errValues},
		"MergedMaps":           {"kind: A\na: &a {k: " + long + "}\nb:\n" + strings.Repeat("- <<: *a\n", 129), errAliased},
		"SignsInText":          {"kind: A\na: b && c * d", nil},
		"DenseYAML":            {"kind: A\na: [" + strings.Repeat("a,", maxValues) + "]", errValues},
		"DenseBlockYAML":       {"kind: A\na:\n" + strings.Repeat("-\n", maxValues), errValues},
		"DenseJSON":            {`{"kind": "A", "a": [` + strings.Repeat("1,", maxValues) + "1]}", errValues},
		"CommasInJSONText":     {`{"kind": "A", "a": "` + strings.Repeat(",", maxValues) + `"}`, nil},
		"ManyYAMLDocuments":    {strings.Repeat("--- a\n", maxDocuments+1), errDocuments},
		"ManyJSONDocuments":    {strings.Repeat("1 ", maxDocuments+1), errDocuments},
		"NestedToTheLimit":     {"kind: A\na: " + nested(bounded.MaxDepth-1), nil},
		"NestedYAML":           {"kind: A\na: " + nested(bounded.MaxDepth), bounded.ErrDepth},
		"NestedJSON":           {nested(bounded.MaxDepth + 1), bounded.ErrDepth},
	} {
		if _, err := Decode(strings.NewReader(c.text)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestAnAliasOfItselfIsRefused(t *testing.T) {
	if _, err := Decode(strings.NewReader("kind: A\na: &a [*a]")); err == nil || !strings.Contains(err.Error(), "contains itself") {
		t.Errorf("got %v", err)
	}
}
