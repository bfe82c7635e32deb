package access

import (
	"fmt"
	"strings"
	"testing"
)

func TestACellNeverBecomesAFormula(t *testing.T) {
	var out strings.Builder
	if err := writeCSV(&out, [][]string{{"=a", "+a", "-a", "@a", " =a", "\t=a", "a-b@c", "", "\u202ea"}}); err != nil {
		t.Fatal(err)
	}
	if want := `'=a,'+a,'-a,'@a,' =a,\u0009=a,a-b@c,,\u202ea` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestTheTextOfAccessStaysShort(t *testing.T) {
	var h holdings
	for i := range 100 {
		h.Rights = append(h.Rights, right{Database: "big", Object: "t", path: path{How: fmt.Sprint("group", i)}})
	}
	h.Rights = append(h.Rights, right{Database: "small", Object: "t"})
	rows := h.rightsTable(false)
	if len(rows) != mostRows+3 || rows[mostRows+1][2] != "60 more rows" || rows[mostRows+2][0] != "small" {
		t.Errorf("got %q", rows)
	}
	if got := len(h.rightsTable(true)); got != 102 {
		t.Errorf("the wide table has %d rows, want 102", got)
	}
}
