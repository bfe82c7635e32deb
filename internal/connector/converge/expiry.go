package converge

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// Expired reports whether the whole spec has ended. It then asks for what a deletion would.
func (t Task) Expired() bool { return t.Kind.Over(t.Spec.Want, t.Now) }

// ending is the task with an expired spec among those to take back.
func (t Task) ending() Task {
	if t.Expired() {
		t.Earlier = append(slices.Clone(t.Earlier), t.Spec.Want)
	}
	return t
}

// expired is the view of a spec that has ended. It always exists, and differs in its deadline while there is access to take back.
func (t Task) expired(left bool) View {
	deadline, _ := t.Kind.Deadline()
	v := View{Want: t.Spec.Want, Got: t.Kind.Pick(t.Spec.Want, kind.Key|kind.Deadline)}
	v.Got["id"] = kind.Encode(object.Of(t.Kind).ID(t.Spec.Want))
	if left {
		v.Changes = object.Changes{{Field: deadline.Name}}
	} else {
		v.Got[kind.Expired] = kind.Encode(true)
	}
	return v
}

func (e Engine) lookExpired(ctx context.Context, t Task) (View, error) {
	var seen View
	var plan object.Plan
	err := e.in(ctx, t, t.Spec.Want, func(s *postgres.Session) (err error) {
		if seen.Sighting, err = t.sight(ctx, s); err == nil {
			plan, err = t.planRemoval(ctx, s, t.Spec.Want, nil)
		}
		return err
	})
	v := t.expired(len(plan.Steps) > 0)
	v.Sighting, v.Blocked = seen.Sighting, refuseOnStandby(t.Server.Info, plan)
	return v, err
}

func (e Engine) expire(ctx context.Context, t Task) (View, error) {
	undone, err := e.removeEarlier(ctx, t.ending(), nil)
	if err != nil {
		// The claim goes on listing the current spec.
		return View{Undone: slices.DeleteFunc(undone, func(v kind.Values) bool { return reflect.DeepEqual(v, t.Spec.Want) })}, err
	}
	t.Due, t.Cutoff = false, time.Time{}
	v, err := e.lookExpired(ctx, t)
	if err == nil && !v.Settled() {
		// What has come since counts as drift, which the next scan finds.
		v = v.outrun()
	}
	return v, err
}

// TakeBack removes the task's Earlier objects, apart from the access that keep covers.
func (e Engine) TakeBack(ctx context.Context, t Task, keep kind.Values) error {
	_, err := e.removeEarlier(ctx, t, keep)
	return err
}

// LockOut gives the task's one Earlier object the values of kind.Lockout fields, as far as they allow less than it does now.
// It returns when to do so again, as in View.Due.
func (e Engine) LockOut(ctx context.Context, t Task, values kind.Values) (time.Time, error) {
	t.Due = true // It must not wait behind other writes.
	v, err := e.amend(ctx, t, values, func(c object.Change) bool { return bytes.Compare(c.To, c.From) <= 0 })
	return v.Due, err
}

// Cutoff returns the latest that any removal of a spec with a deadline asks to have stored before it starts.
func (e Engine) Cutoff(ctx context.Context, t Task) (latest time.Time, _ error) {
	deadline, _ := t.Kind.Deadline()
	for _, v := range t.ending().Earlier {
		if v[deadline.Name] == nil {
			continue
		}
		err := e.in(ctx, t, v, func(s *postgres.Session) error {
			plan, err := t.planRemoval(ctx, s, v, t.Kind.At(t.Spec.Want, t.Now))
			if plan.Cutoff.After(latest) {
				latest = plan.Cutoff
			}
			return err
		})
		if err != nil {
			return latest, err
		}
	}
	return latest.UTC(), nil
}

// planRemoval needs a session in the object's database.
func (t Task) planRemoval(ctx context.Context, s *postgres.Session, v, keep kind.Values) (object.Plan, error) {
	q, needed, err := t.removal(ctx, v, keep)
	if !needed {
		return object.Plan{}, err
	}
	found, err := object.Of(t.Kind).Read(ctx, s, q)
	if err != nil {
		return object.Plan{}, err
	}
	return found.PlanDelete()
}

// in calls fn with a session in an object's database, unless that is gone.
func (e Engine) in(ctx context.Context, t Task, v kind.Values, fn func(*postgres.Session) error) error {
	err := e.Servers.Use(ctx, t.Server.Source, t.Server.Settings, func(s *postgres.Session) error {
		return s.In(ctx, t.Kind.Rules.Place(v).Database, fn)
	})
	if errors.Is(err, postgres.ErrNoDatabase) {
		return nil
	}
	return t.explain(err)
}
