package converge

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// A Forecast is what a write would do.
type Forecast struct {
	Journal
	// Unmet is why the write would not get the object all the way.
	Unmet error
	// Lack is a need that is unmet, going by the catalog.
	Lack postgres.Need
}

// LookAhead is Look for a task whose database or schema may be Coming.
func (e Engine) LookAhead(ctx context.Context, t Task) (View, error) {
	v, err := e.Look(ctx, t)
	database := t.Kind.Rules.Place(t.Spec.Want).Database
	if err != nil || t.Expired() || v.found != nil || !t.given().Expects("Database", database) {
		return v, err
	}
	v.found = object.Of(t.Kind).Absent(t.Server.Info, object.Request{Object: t.Spec.Initial, Given: t.given()})
	coming := t.Coming
	// A new database holds what its template does.
	t.Coming = func(kindName, name string) bool { return coming(kindName, name) || kindName != "Role" }
	err = e.Servers.Use(ctx, t.Server.Source, t.Server.Settings, func(s *postgres.Session) (err error) {
		v.Blocked, err = t.obstacle(ctx, s, v)
		return err
	})
	return v, t.explain(err)
}

// PreviewApply is what Apply would do, from the view that Look gave.
func (e Engine) PreviewApply(ctx context.Context, t Task, v View) (f Forecast, err error) {
	if t.Expired() {
		return e.PreviewDestroy(ctx, t.ending())
	}
	plan, refusal := v.Plan()
	f.Unmet = cmp.Or(refusal, plan.Unmet)
	if len(plan.Steps) > 0 {
		if err := e.forecast(ctx, t, t.Spec.Want, &f, plan, v.found.Needs(v.Want, v.Changes)); err != nil {
			return f, err
		}
	}
	if t.Kind.Access {
		err = e.previewRemovals(ctx, t, t.Spec.Want, &f)
	}
	return f, err
}

// PreviewDestroy is what Destroy would do.
func (e Engine) PreviewDestroy(ctx context.Context, t Task) (f Forecast, err error) {
	err = e.previewRemovals(ctx, t, nil, &f)
	return f, err
}

func (e Engine) previewRemovals(ctx context.Context, t Task, keep kind.Values, f *Forecast) error {
	for _, v := range t.Earlier {
		q, needed, err := t.removal(ctx, v, keep)
		if err != nil {
			return err
		} else if !needed {
			continue
		}
		var found object.Reading
		var plan object.Plan
		identity := Identity(t.Kind, v)
		err = e.Servers.Use(ctx, t.Server.Source, t.Server.Settings, func(s *postgres.Session) (err error) {
			w := &writer{Task: t, session: s, database: t.Kind.Rules.Place(identity).Database}
			found, plan, err = w.planDelete(ctx, q)
			return err
		})
		switch f.Stays, f.Unmet = plan.Stays, cmp.Or(f.Unmet, plan.Unmet); {
		case errors.Is(err, postgres.ErrNoDatabase):
		case found != nil && err != nil:
			f.Unmet = cmp.Or(f.Unmet, err)
		case err != nil:
			return t.explain(err)
		case len(plan.Steps) > 0:
			if err := e.forecast(ctx, t, identity, f, plan, found.Needs(nil, nil)); err != nil {
				return err
			}
		}
	}
	return nil
}

// forecast adds one plan.
func (e Engine) forecast(ctx context.Context, t Task, v kind.Values, f *Forecast, plan object.Plan, needs postgres.Needs) error {
	f.Steps, f.Unmet = append(f.Steps, plan.Steps...), cmp.Or(f.Unmet, refuseOnStandby(t.Server.Info, plan))
	database := t.Kind.Rules.Place(v).Database
	err := e.Servers.Use(ctx, t.Server.Source, t.Server.Settings, func(s *postgres.Session) error {
		owner, err := s.OwnerToJoin(ctx, database)
		if err != nil {
			return err
		}
		joins, err := s.WouldJoin(ctx, slices.Concat(owner, plan.Rights)...)
		if f.Joins = names.Set(append(f.Joins, joins...)); err != nil || f.Lack.Met != "" {
			return err
		}
		return s.In(ctx, database, func(s *postgres.Session) (err error) {
			f.Lack, err = s.Foresee(ctx, append(needs, s.NeedsRightsOf(plan.Rights...)...))
			return err
		})
	})
	if errors.Is(err, postgres.ErrNoDatabase) {
		return nil
	}
	return t.explain(err)
}
