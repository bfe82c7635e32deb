package converge

import (
	"context"
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// Disturbed returns the values that Destroy would change for a moment, as they are now.
// If the claim keeps them, they can be restored even after a crash.
func (e Engine) Disturbed(ctx context.Context, t Task) (before kind.Values, err error) {
	if !slices.ContainsFunc(t.Kind.Fields, func(f kind.Field) bool { return f.Has(kind.Disturbed) }) {
		return nil, nil
	}
	for _, v := range t.Earlier {
		err = e.Servers.Use(ctx, t.Server.Source, t.Server.Settings, func(s *postgres.Session) error {
			w := &writer{Task: t, session: s, database: t.Kind.Rules.Place(v).Database}
			q := object.Request{Object: v, Given: t.given()}
			q.Deleting = true
			_, plan, err := w.planDelete(ctx, q)
			for _, step := range plan.Steps {
				for _, c := range step.Changes {
					if step.Temporary {
						before = with(before, c.Field, c.From)
					}
				}
			}
			return err
		})
	}
	return before, t.explain(err)
}

// Restore gives the object of a deletion that did not happen the values of the task's Restore.
func (e Engine) Restore(ctx context.Context, t Task) error {
	values := t.Kind.Pick(t.Restore, kind.Disturbed)
	if len(values) == 0 || len(t.Earlier) == 0 {
		return nil
	}
	_, err := e.amend(ctx, t, values, func(object.Change) bool { return true })
	return err
}

// amend gives the first of the task's Earlier objects those of some values whose change is wanted, and leaves the rest of it as it is. It creates nothing.
func (e Engine) amend(ctx context.Context, t Task, values kind.Values, wanted func(object.Change) bool) (v View, _ error) {
	spec := t.Kind.Pick(t.Earlier[0], kind.Key)
	maps.Copy(spec, values)
	spec, err := t.Kind.Validate(spec)
	if err != nil {
		return v, err
	}
	err = e.onClaimed(ctx, t, spec, func(w *writer) (err error) {
		w.Spec = Spec{Want: spec, Initial: spec}
		w.Earlier, w.Created, w.Updates, w.Watched = nil, false, false, false
		for _, f := range t.Kind.Fields {
			if values[f.Name] == nil {
				w.Spec.Omitted = append(w.Spec.Omitted, f.Name)
			}
		}
		if v, err = w.read(ctx); err != nil || v.Got == nil {
			return err
		}
		if unwanted := slices.DeleteFunc(slices.Clone(v.Changes), wanted); len(unwanted) > 0 {
			w.Spec.Omitted = append(w.Spec.Omitted, unwanted.Fields()...)
			if v, err = w.read(ctx); err != nil || v.Got == nil {
				return err
			}
		}
		v, err = w.settle(ctx, v)
		return w.diagnose(ctx, err)
	})
	return v, t.explain(err)
}
