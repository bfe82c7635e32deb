package converge

import (
	"context"
	"reflect"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/object"
)

// A Journal lists what a write has done, or what it would do.
type Journal struct {
	// Joins are the roles that the admin becomes a member of.
	Joins []string
	Steps []object.Step
	// Stays is that of a deletion's last plan.
	Stays string
}

// Empty reports whether nothing changes.
func (j Journal) Empty() bool { return len(j.Joins)+len(j.Steps) == 0 }

func (j *Journal) add(joins []string, steps ...object.Step) {
	if j != nil {
		j.Joins, j.Steps = append(j.Joins, joins...), append(j.Steps, steps...)
	}
}

func (j *Journal) leave(why string) {
	if j != nil {
		j.Stays = why
	}
}

// retract takes out the steps that the server accepted, but that are to be done again just as before.
func (j *Journal) retract(next object.Plan) {
	if j == nil {
		return
	}
	j.Steps = slices.DeleteFunc(j.Steps, func(done object.Step) bool {
		return slices.ContainsFunc(next.Steps, func(s object.Step) bool { return reflect.DeepEqual(s, done) })
	})
}

// join reports whether the admin has gained rights.
func (w *writer) join(ctx context.Context, roles []string) (bool, error) {
	joined, err := w.session.Join(ctx, roles...)
	w.Journal.add(joined)
	return len(joined) > 0, err
}
