package connector

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
	"github.com/xpg-project/provider-postgresql/internal/terraform"
)

// A driver puts a kind's rules between its workspace and the plugin. Once an
// operation has started, the driver belongs to it.
type driver struct {
	Shared
	kind   *kind.Kind
	server server
	tenant tenancy.Tenant
	spec   spec
	// waiter is the pass's, until an operation starts and may outlive the pass.
	waiter requeue.Waiter

	origin Origin
	// updates is set if the resource may update its object.
	updates bool
	// creating is set until the object's first write has succeeded, and fresh
	// if no earlier attempt at it can have reached the server.
	creating, fresh bool
	// sent is set once this attempt can have.
	sent bool
	// earlier holds claimed objects that the spec no longer describes.
	earlier []kind.Values
	secret  []byte
	applied kind.Applied
	// newPassword is set if secret was generated for this operation.
	newPassword bool

	// seen is the result of the last Read.
	seen view
	// written is the object as a successful Change left it.
	written *drift.Sighting
}

// A view compares an object with its spec.
type view struct {
	// got is nil if the object is absent.
	want, got kind.Values
	drift     []string
	// missing says what must exist before the object can be written.
	missing error
	// sighting is nil unless the view came from sight.
	sighting *drift.Sighting
}

// Read implements terraform.Driver. It works from the spec, not from state.
func (d *driver) Read(ctx context.Context, p terraform.Plugin, _ kind.Values) (kind.Values, error) {
	place := d.kind.Rules.Place(d.spec.want)
	err := d.Servers.Use(ctx, d.server.Source, d.server.Settings, func(s *postgres.Session) error {
		return s.In(ctx, place.Database, func(s *postgres.Session) (err error) {
			if d.seen, err = d.sight(ctx, d.env(s, p, d.spec.want)); err == nil {
				d.seen.missing, err = d.missing(ctx, s, d.seen)
			}
			return err
		})
	})
	if errors.Is(err, postgres.ErrNoDatabase) {
		d.seen, err = view{want: d.spec.initial, missing: d.waitFor("database", "Database", place.Database)}, nil
	}
	return d.seen.got, d.explain(err)
}

func (d *driver) env(s *postgres.Session, p terraform.Plugin, object kind.Values) *kind.Env {
	if d.kind.OwnDatabaseOnly {
		p = p.With(d.plugin(cmp.Or(kind.Text(object, "database"), d.server.Database)))
	}
	return &kind.Env{
		Tenant: d.tenant, Adopts: d.updates && d.origin != Created,
		Session: s, Plugin: p, Secret: d.secret, Applied: d.applied, Earlier: d.earlier, Claimed: d.isClaimed,
	}
}

// look reads the object, and leaves its drift in env too.
func (d *driver) look(ctx context.Context, env *kind.Env) (v view, err error) {
	if v.want = d.spec.want; d.creating {
		v.want = d.spec.initial
	}
	env.Drift = nil
	if v.got, err = d.kind.Rules.Observe(ctx, env, v.want); v.got == nil {
		return view{want: d.spec.initial}, err
	}
	var kept []string
	if !d.creating {
		v.want, kept = d.spec.target(d.kind, v.got, d.origin)
	}
	v.drift = slices.DeleteFunc(append(d.kind.Drift(v.want, v.got), env.Drift...), func(name string) bool { return slices.Contains(kept, name) })
	slices.Sort(v.drift)
	v.drift = slices.Compact(v.drift)
	env.Drift = v.drift
	return v, nil
}

// missing checks the objects that the fields to be written name, and asks the kind for a refusal.
func (d *driver) missing(ctx context.Context, s *postgres.Session, v view) (waiting, err error) {
	for _, f := range d.kind.Fields {
		if f.Ref == nil || f.Ref.Query == "" || v.got != nil && !slices.Contains(v.drift, f.Name) {
			continue
		}
		for _, name := range kind.Texts(v.want[f.Name]) {
			if ok, err := s.Exists(ctx, f.Ref.Query, name); err != nil {
				return nil, err
			} else if !ok {
				return d.waitFor(f.Name, f.Ref.Kind, name), nil
			}
		}
	}
	return d.kind.Rules.Refusal(ctx, s, v.want)
}

// objectKey fires when a resource has created an object of that kind and name.
func objectKey(kindName, name string) requeue.Key {
	return requeue.Key{Kind: "object/" + kindName, Name: name}
}

func (d *driver) waitFor(field, kindName, name string) error {
	d.waiter.On(objectKey(kindName, name))
	return fault.DependencyNotFound.Errorf("spec.forProvider.%s: the server has no %s %q; create it or correct the name", kind.JSONName(field), kindName, name)
}
