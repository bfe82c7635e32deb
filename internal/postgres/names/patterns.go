package names

import (
	"regexp"
	"slices"
	"strings"
)

// Patterns are names in which * stands for any text, and ? for one character.
type Patterns []string

// IsPattern reports whether a name can match any but itself.
func IsPattern(name string) bool { return strings.ContainsAny(name, "*?") }

var (
	toRegexp = strings.NewReplacer(`\*`, ".*", `\?`, ".")
	toLike   = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`, "*", "%", "?", "_")
)

// Regexp matches the names that any of the patterns does.
func (ps Patterns) Regexp() *regexp.Regexp {
	var forms []string
	for _, p := range Set(ps) {
		forms = append(forms, toRegexp.Replace(regexp.QuoteMeta(p)))
	}
	return regexp.MustCompile(`(?s)^(?:` + strings.Join(forms, "|") + `)$`)
}

// Like gives the patterns for SQL's LIKE.
func (ps Patterns) Like() (all []string) {
	for _, p := range ps {
		all = append(all, toLike.Replace(p))
	}
	return all
}

// Overlap reports whether some name would match a pattern of each list.
func (ps Patterns) Overlap(others Patterns) bool {
	return slices.ContainsFunc(ps, func(a string) bool {
		return slices.ContainsFunc(others, func(b string) bool { return a == b || (IsPattern(a) || IsPattern(b)) && overlap([]rune(a), []rune(b)) })
	})
}

// overlap fills in, from the ends backwards, whether a[i:] and b[j:] have a match in common.
func overlap(a, b []rune) bool {
	below := make([]bool, len(b)+2)
	for i := len(a); i >= 0; i-- {
		row := make([]bool, len(b)+2)
		for j := len(b); j >= 0; j-- {
			switch {
			case i < len(a) && a[i] == '*', j < len(b) && b[j] == '*':
				row[j] = below[j] || row[j+1]
			case i < len(a) && j < len(b):
				row[j] = below[j+1] && (a[i] == b[j] || a[i] == '?' || b[j] == '?')
			default:
				row[j] = i == len(a) && j == len(b)
			}
		}
		below = row
	}
	return below[0]
}
