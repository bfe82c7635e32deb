package converge

import (
	"context"
	"errors"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// Destroy removes the task's Earlier objects, which are all that a deleted resource has.
func (e Engine) Destroy(ctx context.Context, t Task) error { return e.removeEarlier(ctx, t, nil) }

// removeEarlier leaves in place the access that keep covers.
func (e Engine) removeEarlier(ctx context.Context, t Task, keep kind.Values) error {
	for _, v := range t.Earlier {
		identity := Identity(t.Kind, v)
		w := &writer{Task: t, engine: e, database: t.Kind.Rules.Place(identity).Database}
		err := e.inTurn(ctx, t, identity, func(s *postgres.Session) error {
			if own, err := t.Owns(ctx, s, identity); !own || err != nil {
				return err
			}
			if err := w.begin(ctx, s); err != nil {
				return err
			}
			return w.remove(ctx, v, keep)
		})
		// What was in a database has gone with it.
		if err != nil && !errors.Is(err, postgres.ErrNoDatabase) {
			return t.explain(err)
		}
	}
	return nil
}

// remove is done when the plan to remove the object has no steps left.
func (w *writer) remove(ctx context.Context, v, keep kind.Values) error {
	q := object.Request{Object: v, Keep: keep, Given: w.given()}
	q.Deleting, q.Secret = true, nil
	found, plan, err := w.planDelete(ctx, q)
	if err != nil || len(plan.Steps) == 0 {
		return err
	}
	if _, err := w.session.Join(ctx, plan.Rights...); err != nil {
		return err
	}
	if err := w.run(ctx, v, plan.Steps).Err; err != nil {
		return found.Explain(err)
	}
	if found, plan, err = w.planDelete(ctx, q); err != nil || len(plan.Steps) == 0 {
		return err
	}
	if err = found.Explain(object.ErrNoEffect); errors.Is(err, object.ErrNoEffect) {
		return notApplied(err.Error())
	}
	return err
}

func (w *writer) planDelete(ctx context.Context, q object.Request) (found object.Reading, plan object.Plan, err error) {
	err = w.session.In(ctx, w.database, func(s *postgres.Session) (err error) {
		found, err = object.Of(w.Kind).Read(ctx, s, q)
		return err
	})
	if err == nil {
		plan, err = found.PlanDelete()
	}
	return found, plan, err
}
