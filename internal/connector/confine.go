package connector

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	xpresource "github.com/crossplane/crossplane-runtime/v2/pkg/resource"

	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// TenantOf returns a resource's standing with its config.
func (s Shared) TenantOf(ctx context.Context, w requeue.Waiter, mg xpresource.Managed) (tenancy.Tenant, error) {
	config, err := s.Logins.Config(ctx, w, mg)
	if err != nil {
		return tenancy.Tenant{}, err
	}
	return s.Tenants.For(ctx, w, mg.GetNamespace(), config)
}

// confine fails unless the resource may touch all that the object names. The
// session must be in the config's database, whose settings no tenant controls.
func (d *driver) confine(ctx context.Context, s *postgres.Session, object kind.Values) error {
	if !d.tenant.Confined {
		return nil
	}
	return d.explain(d.tenant.Check(ctx, s, d.kind.Rules.Touched(object)))
}

// confineUndo is confine for a claimed object, as a resource's author can write
// any claim. If it is someone else's, the resource's own is gone or never was.
func (d *driver) confineUndo(ctx context.Context, s *postgres.Session, object kind.Values) (own bool, err error) {
	own, err = d.tenant.CheckUndo(ctx, s, d.kind.Rules.Touched(object))
	return own, d.explain(err)
}

// confineEarlier leaves only the resource's own among the earlier objects.
func (d *driver) confineEarlier(ctx context.Context, s *postgres.Session) error {
	for i, object := range slices.Backward(d.earlier) {
		if own, err := d.confineUndo(ctx, s, object); err != nil {
			return fmt.Errorf("cannot undo an earlier spec: %w", err)
		} else if !own {
			d.earlier = slices.Delete(d.earlier, i, i+1)
		}
	}
	return nil
}

// identity leaves out the fields that have no bearing on a deletion.
func identity(k *kind.Kind, object kind.Values) kind.Values {
	object = maps.Clone(object)
	for _, f := range k.Fields {
		if undoable(k, f) {
			delete(object, f.Name)
		}
	}
	return object
}

// locks are the names that an operation on the object must hold, in order. A
// confined one also holds all that it names, so that none can be dropped and
// made anew by a neighbour between the check and the write.
func (d *driver) locks(object kind.Values) []string {
	names := d.kind.Rules.Place(object).Locks
	if d.tenant.Confined {
		for _, t := range d.kind.Rules.Touched(object) {
			if t.Class == tenancy.Role || t.Class == tenancy.Database {
				names = append(names, string(t.Class)+"/"+t.Name)
			}
		}
	}
	for i, name := range names {
		names[i] = d.server.Instance() + "/" + name
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// credible reports whether another resource's claim counts against this one.
// Anyone can write a claim, and it must not let them block a neighbour.
func (d *driver) credible(ctx context.Context, k *kind.Kind, rival xpresource.Managed, record kind.Values) (bool, error) {
	switch namespace := rival.GetNamespace(); {
	case namespace == "", namespace == d.tenant.Namespace:
		return true, nil
	case !login.Shares(rival):
		return !d.tenant.Confined, nil
	}
	theirs, ok, err := d.standing(ctx, rival)
	if !ok || theirs.Confined && d.tenant.Confined {
		return false, err // Between two tenants, the marks decide.
	}
	err = d.Servers.Use(ctx, d.server.Source, d.server.Settings, func(s *postgres.Session) error {
		return theirs.Check(ctx, s, k.Rules.Touched(identity(k, record)))
	})
	return err == nil, unless(err, fault.Forbidden)
}

// standing is that of a resource with a ClusterProviderConfig, on this server, if
// it has any. Where that cannot be told, it still has what bears its namespace's mark.
func (d *driver) standing(ctx context.Context, mg xpresource.Managed) (_ tenancy.Tenant, ok bool, _ error) {
	config, err := d.Logins.Config(ctx, d.waiter, mg)
	if err != nil {
		err = unless(err, fault.ProviderConfigNotFound)
		return tenancy.Tenant{Namespace: mg.GetNamespace(), Shared: true, Confined: true}, err == nil, err
	}
	t, err := d.Tenants.For(ctx, d.waiter, mg.GetNamespace(), config)
	if err != nil || t.Confined && d.tenant.Confined {
		return t, errors.Is(err, tenancy.ErrUndecided), nil
	}
	switch at, err := d.reach(ctx, d.waiter, config, func(*postgres.Session, server) error { return nil }); {
	case at.Address() == d.server.Address():
	case err != nil:
		t.Confined = true // Its trust may be for another server.
	default:
		return t, at.Instance() == d.server.Instance(), nil
	}
	return t, true, nil
}

func unless(err error, reason fault.Reason) error {
	if fault.ReasonOf(err) == reason {
		return nil
	}
	return err
}
