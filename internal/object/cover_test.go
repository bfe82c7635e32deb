package object_test

import (
	"slices"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/object"
)

func TestOverlap(t *testing.T) {
	parts := func(lists ...[]string) []object.Cover {
		return []object.Cover{{Class: object.Privileges, Path: []string{"db"}, Parts: lists}}
	}
	a, b, ab := []string{"a"}, []string{"b"}, []string{"a", "b"}
	for name, tc := range map[string]struct {
		x, y []object.Cover
		want bool
	}{
		"Same":            {object.Roles.Whole("a"), object.Roles.Whole("a"), true},
		"OtherName":       {object.Roles.Whole("a"), object.Roles.Whole("b"), false},
		"OtherClass":      {object.Roles.Whole("a"), object.Databases.Whole("a"), false},
		"DotInAName":      {object.Schemas.Whole("a.b", "c"), object.Schemas.Whole("a", "b.c"), false},
		"Nothing":         {nil, object.Roles.Whole("a"), false},
		"OneOfSeveral":    {slices.Concat(object.Roles.Whole("a"), object.Roles.Whole("b")), object.Roles.Whole("b"), true},
		"SharedPart":      {parts(ab), parts(b), true},
		"OtherPart":       {parts(a), parts(b), false},
		"EmptyMeansAll":   {parts(nil, a), parts(b, a), true},
		"EveryListCounts": {parts(a, a), parts(a, b), false},
		"WholeHoldsAPart": {object.Privileges.Whole("db"), parts(a), true},
	} {
		if object.Overlap(tc.x, tc.y) != tc.want || object.Overlap(tc.y, tc.x) != tc.want {
			t.Errorf("%s: want %t in both directions", name, tc.want)
		}
		// Claims are found by key, so an overlap without a shared key would go unseen.
		if shared := len(object.Keys(slices.Concat(tc.x, tc.y))) < len(object.Keys(tc.x))+len(object.Keys(tc.y)); tc.want && !shared {
			t.Errorf("%s: the covers share no key", name)
		}
	}
}
