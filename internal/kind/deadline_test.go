package kind

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestEachItemHasItsOwnDeadline(t *testing.T) {
	until := Field{Name: "until", Is: Deadline}
	k := &Kind{Fields: []Field{until, {Name: "access", Fields: []Field{{Name: "role"}, until}}}}
	const always, early, late = `{"role":"a"}`, `{"role":"b","until":"2030-01-01T03:00:00+02:00"}`, `{"role":"c","until":"2030-01-01T02:00:00Z"}`
	spec := Values{"until": Encode("2030-01-01T03:00:00Z"), "access": json.RawMessage("[" + always + "," + late + "," + early + "]")}
	hour := func(n int) time.Time { return time.Date(2030, 1, 1, n, 0, 0, 0, time.UTC) }
	for n, want := range []struct {
		Access string
		Next   time.Time
	}{
		{string(spec["access"]), hour(1)},
		{"[" + always + "," + late + "]", hour(2)},
		{"[" + always + "]", hour(3)},
		{"", time.Time{}},
	} {
		got := want
		got.Access, got.Next = string(k.At(spec, hour(n))["access"]), k.NextDeadline(spec, hour(n))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("at %d:00: -want +got:\n%s", n, diff)
		}
	}
}
