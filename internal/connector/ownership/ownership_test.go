package ownership

import (
	"regexp"
	"strings"
	"testing"
)

// Each table has a row for a set of cases, written as one letter for each fact,
// with a dot for any value. Every combination must match exactly one row.
type row[V comparable] struct {
	facts string
	want  V
}

func checkEveryCombination[V comparable](t *testing.T, values []string, rows []row[V], decide func(facts string) V) {
	t.Helper()
	combinations := []string{""}
	for _, letters := range values {
		var longer []string
		for _, start := range combinations {
			for _, letter := range letters {
				longer = append(longer, start+string(letter))
			}
		}
		combinations = longer
	}
	patterns := make([]*regexp.Regexp, len(rows))
	for i, r := range rows {
		patterns[i] = regexp.MustCompile("^" + strings.ReplaceAll(r.facts, " ", "") + "$")
	}
	for _, facts := range combinations {
		var want []V
		for i, r := range rows {
			if patterns[i].MatchString(facts) {
				want = append(want, r.want)
			}
		}
		if got := decide(facts); len(want) != 1 || got != want[0] {
			t.Errorf("%s gave %v, and the table has %v", facts, got, want)
		}
	}
}

var rivals = map[byte]Rival{'-': NoRival, 's': SureRival, 'u': UnsureRival}

func TestDecide(t *testing.T) {
	const (
		// may create, update, delete
		observer = "---"
		manager  = "(C..|-U.|--D)"
		// claim: none, claimed, unfinished; access kind; adopt annotation
		stranger = "n--"
		newcomer = "(nA.|n-T)"
		entitled = "(nA.|n-T|[cu]..)"
		// first is a claim whose next write is the first, for a resource that may create.
		first = "(nA.|u..)"
		later = "(n-T|c..)"
	)
	// may create, update, delete | rival | claim, access, adopt | exists, differs, blocked, irreplaceable
	values := []string{"C-", "U-", "D-", "-su", "ncu", "A-", "T-", "E-", "F-", "B-", "I-"}
	checkEveryCombination(t, values, []row[Verdict]{
		// A resource that only observes has no rivals, and claims nothing.
		{observer + " . ... E...", Observe},
		{observer + " . ... -...", NotFound},
		// Any other gives way to a rival, whatever else holds.
		{manager + " [su] ... ....", Conflict},

		{"(-U.|--D) - ... -...", NotFound},
		{"C.. - c.. -..I", Lost},
		{"C.. - (c..-.B-|[nu]..-.B.)", Wait},
		{"C.. - (c..-.--|[nu]..-.-.)", Create},

		{manager + " - " + stranger + " E...", AlreadyExists},

		{".U. - " + entitled + " E-..", Settle},
		{".U. - " + entitled + " EFB.", Wait},
		{"-U. - " + entitled + " EF-.", Update},
		{"CU. - " + later + " EF-.", Update},
		{"C.. - " + first + " EF-.", Resume},

		// Without Update, only a first write is made.
		{"C-. - " + first + " E-..", Settle},
		{"C-. - " + first + " EFB.", Wait},
		{"C-. - n-T E...", Settle},
		{"C-. - c.. E...", Observe},
		{"--D - " + newcomer + " E...", Settle},
		{"--D - [cu].. E...", Observe},
	}, func(f string) Verdict {
		return Decide(Facts{
			May:   May{Create: f[0] == 'C', Update: f[1] == 'U', Delete: f[2] == 'D'},
			Rival: rivals[f[3]], Claim: map[byte]Claim{'n': Unclaimed, 'c': Claimed, 'u': Unfinished}[f[4]],
			Access: f[5] == 'A', Adopt: f[6] == 'T', Exists: f[7] == 'E', Differs: f[8] == 'F', Blocked: f[9] == 'B', Irreplaceable: f[10] == 'I',
		})
	})
}

func TestDecideDeletion(t *testing.T) {
	// foreign, reserved, rival, shares
	checkEveryCombination(t, []string{"F-", "R-", "-su", "S-"}, []row[Verdict]{
		{"F . . .", Leave},
		{"- R . .", Protected},
		{"- - s -", Leave},
		{"- - s S", Drop},
		{"- - u .", Conflict},
		{"- - - .", Drop},
	}, func(f string) Verdict {
		return DecideDeletion(Leaving{Foreign: f[0] == 'F', Reserved: f[1] == 'R', Rival: rivals[f[2]], Shares: f[3] == 'S'})
	})
}

func TestWeigh(t *testing.T) {
	// both claim, theirs older | yielded, deleting | exists
	checkEveryCombination(t, []string{"B-", "O-", "Y-", "D-", "E-"}, []row[Weight]{
		{"B- .. .", Never},
		{"(BO|-.) (Y.|-D) .", EvenIfUnsure},
		{"BO -- .", IfSure},
		{"-. -- E", EvenIfUnsure},
		{"-. -- -", IfSure},
	}, func(f string) Weight {
		return Weigh(Contest{BothClaim: f[0] == 'B', TheirsOlder: f[1] == 'O', Yielded: f[2] == 'Y', Deleting: f[3] == 'D', Exists: f[4] == 'E'})
	})
}
