package names

import (
	"slices"
	"testing"
)

func words(letters string, longest int) []string {
	all := []string{""}
	for i := 0; len(all[i]) < longest; i++ {
		for _, l := range letters {
			all = append(all, all[i]+string(l))
		}
	}
	return all
}

func TestPatternsOverlapIfSomeNameMatchesBoth(t *testing.T) {
	patterns, matches := words("ab*?", 3), map[string][]string{}
	for _, p := range patterns {
		matcher := Patterns{p}.Regexp()
		matches[p] = slices.DeleteFunc(words("ab", 5), func(name string) bool { return !matcher.MatchString(name) })
	}
	for _, a := range patterns {
		for _, b := range patterns {
			if got, want := (Patterns{a}).Overlap(Patterns{b}), Intersect(matches[a], matches[b]); got != want {
				t.Errorf("%q and %q: got %t, want %t", a, b, got, want)
			}
		}
	}
}
