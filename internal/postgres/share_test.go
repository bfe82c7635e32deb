package postgres

import (
	"testing"
)

func TestShareOf(t *testing.T) {
	for _, tc := range []struct{ places, others, want int32 }{
		{97, 3, 32}, {97, 40, 16}, {97, 90, 2}, {97, 100, 2}, {17, 0, 4}, {17, 5, 4}, {17, 10, 2}, {2, 0, 2}, {5000, 0, 1024},
	} {
		if got := shareOf(tc.places, tc.others); got != tc.want {
			t.Errorf("of %d places, with %d in use, we get %d; want %d", tc.places, tc.others, got, tc.want)
		}
	}
}

func TestADatabasesShare(t *testing.T) {
	for _, tc := range []struct{ places, limit, want int32 }{{16, -1, 5}, {2, -1, 2}, {16, 0, 1}, {16, 1, 1}, {16, 5, 1}, {16, 6, 2}, {16, 500, 5}} {
		if got := (door{limit: tc.limit}).share(tc.places); got != tc.want {
			t.Errorf("of %d places, a database with the limit %d gets %d; want %d", tc.places, tc.limit, got, tc.want)
		}
	}
}
