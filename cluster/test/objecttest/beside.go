package objecttest

import (
	"context"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
)

// Beside says which other resources this one knows of from now on.
func (r *Resource) Beside(others ...*Resource) *Resource {
	r.others = others
	return r
}

func (r *Resource) othersClaim(_ context.Context, cover object.Cover) (bool, error) {
	for _, other := range r.others {
		for _, claim := range other.claimed {
			if object.Overlap(object.Of(other.Kind).Covers(claim), []object.Cover{cover}) {
				return true, nil
			}
		}
	}
	return false, nil
}

func (r *Resource) givers(_ context.Context, database string) (all []object.Giver, _ error) {
	beside := func(c object.Class) bool { return slices.Contains(object.Of(r.Kind).Beside(), c) }
	for _, other := range r.others {
		spec, err := other.Kind.Validate(other.Spec)
		if err != nil {
			return nil, err
		}
		if t := object.Of(other.Kind); kind.Text(spec, "database") == database && slices.ContainsFunc(t.Classes(), beside) {
			all = append(all, object.Giver{Type: t, Spec: spec, Claims: len(other.claimed) > 0})
		}
	}
	return all, nil
}
