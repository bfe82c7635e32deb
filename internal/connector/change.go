package connector

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
	"github.com/xpg-project/provider-postgresql/internal/terraform"
)

// nothingMade marks a failed create that surely left no object of ours, so
// the claim must go: someone else may yet make an object of that name.
type nothingMade struct {
	error
	// unusedPassword is set if the password was generated for this attempt.
	unusedPassword bool
}

func (n nothingMade) Unwrap() error { return n.error }

// Change implements terraform.Driver. It reads again under the locks, as the
// object may have changed while the operation waited for them.
func (d *driver) Change(ctx context.Context, p terraform.Plugin, _, config kind.Values) (state kind.Values, err error) {
	if config != nil {
		err = d.locked(ctx, p, d.spec.initial, false, func(env *kind.Env) (err error) {
			state, err = d.converge(ctx, env)
			return err
		})
		if errors.Is(err, postgres.ErrNoDatabase) {
			err = d.unmade(d.waitFor("database", "Database", kind.Text(d.spec.want, "database")))
		}
		if err != nil && d.fresh && (!d.sent || errors.Is(err, tenancy.ErrForeign)) {
			err = d.unmade(err)
		}
		if err != nil || !d.kind.Access {
			return state, d.explain(err)
		}
	}
	// New access is in place before the old goes, so what both cover never lapses.
	for _, object := range d.earlier {
		err := d.locked(ctx, p, identity(d.kind, object), true, func(env *kind.Env) error { return d.remove(ctx, env, object, config) })
		if err != nil && !errors.Is(err, postgres.ErrNoDatabase) {
			return state, d.explain(err)
		}
	}
	return state, nil
}

// locked calls fn in the object's database, once it is the operation's turn.
// It checks confinement again, as a name may have changed hands meanwhile.
func (d *driver) locked(ctx context.Context, p terraform.Plugin, object kind.Values, undo bool, fn func(*kind.Env) error) error {
	place := d.kind.Rules.Place(object)
	run := func(s *postgres.Session) error {
		if undo {
			if own, err := d.confineUndo(ctx, s, object); !own || err != nil {
				return err
			}
		} else if err := d.confine(ctx, s, object); err != nil {
			return err
		}
		if err := s.ActAsOwnerOf(ctx, place.Database); err != nil {
			return err
		}
		return s.In(ctx, place.Database, func(s *postgres.Session) error { return fn(d.env(s, p, object)) })
	}
	return d.Locks.Do(ctx, d.locks(object), func() error {
		return d.Writers.Do(ctx, []string{d.server.Instance()}, func() error {
			return d.Servers.Use(ctx, d.server.Source, d.server.Settings, run)
		})
	})
}

// converge writes the object, and believes only the catalog about the result.
func (d *driver) converge(ctx context.Context, env *kind.Env) (kind.Values, error) {
	v, err := d.sight(ctx, env)
	switch {
	case err != nil:
		return nil, err
	case v.got != nil && d.fresh:
		return nil, d.unmade(alreadyExists(d.kind))
	case v.got == nil:
		if v, err = d.create(ctx, env, v); err != nil {
			return nil, err
		}
	}
	// After a create, this adds what Terraform lacks.
	if v.got != nil && len(v.drift) > 0 {
		if err := d.write(ctx, env, v); err != nil {
			return nil, err
		}
		if v, err = d.sight(ctx, env); err != nil {
			return nil, err
		}
	}
	switch {
	case v.got != nil && len(v.drift) == 0:
		d.written = v.sighting
		return v.got, nil
	case env.Misread != nil:
		return nil, env.Misread
	case v.got == nil:
		return nil, notApplied("nothing changed")
	default:
		return nil, notApplied(strings.Join(d.fieldNames(v.drift), ", ") + " did not change")
	}
}

func (d *driver) create(ctx context.Context, env *kind.Env, v view) (view, error) {
	d.creating, d.sent = true, true
	failure := d.write(ctx, env, v)
	after, err := d.sight(ctx, env)
	if err != nil || d.kind.Access {
		return after, cmp.Or(failure, err)
	}
	duplicate := fault.ReasonOf(postgres.Classify(failure)) == fault.AlreadyExists
	switch {
	case after.got == nil:
		return after, d.unmade(cmp.Or(failure, env.Misread, notApplied("nothing changed")))
	case duplicate && d.fresh:
		return after, d.unmade(alreadyExists(d.kind))
	case duplicate:
		return after, nil // An interrupted attempt of ours got there first.
	default:
		return after, failure
	}
}

// unmade marks the failure of a create that made nothing, unless a
// statement that nobody waits for could still bring it about.
func (d *driver) unmade(err error) error {
	err = d.explain(err)
	reason := fault.ReasonOf(err)
	unsure := reason == fault.Interrupted || reason == fault.ServerUnreachable || reason == fault.ServerBusy && !d.fresh
	if d.kind.Access || unsure && (d.sent || !d.fresh) {
		return err
	}
	return nothingMade{error: err, unusedPassword: d.newPassword}
}

func (d *driver) write(ctx context.Context, env *kind.Env, v view) error {
	if err := d.actAsOwners(ctx, env, v.want, v.got); err != nil {
		return err
	}
	err := d.kind.Rules.Write(ctx, env, v.want, v.got)
	if err == nil {
		env.Applied = kind.JustWritten
	}
	return err
}

func (d *driver) actAsOwners(ctx context.Context, env *kind.Env, objects ...kind.Values) error {
	var owners []string
	for _, v := range objects {
		for raw := range maps.Values(d.kind.Pick(v, kind.Owner)) {
			owners = append(owners, kind.Texts(raw)...)
		}
	}
	return env.ActAs(ctx, owners...)
}

func (d *driver) remove(ctx context.Context, env *kind.Env, object, keep kind.Values) error {
	env.Secret, env.Earlier = nil, nil
	got, err := d.kind.Rules.Observe(ctx, env, object)
	if err != nil {
		return err
	}
	if err := d.actAsOwners(ctx, env, got); err != nil {
		return err
	}
	if err := d.kind.Rules.Remove(ctx, env, object, got, keep); err != nil || got == nil || d.kind.Access {
		return err
	}
	if got, err = d.kind.Rules.Observe(ctx, env, object); got != nil {
		return notApplied("the object is still there")
	}
	return err
}
