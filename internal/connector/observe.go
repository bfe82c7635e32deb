package connector

import (
	"context"
	"errors"
	"fmt"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	xpresource "github.com/crossplane/crossplane-runtime/v2/pkg/resource"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
	"github.com/xpg-project/provider-postgresql/internal/terraform"
)

// external is one pass over one resource.
type external struct {
	*Connector
	pass      Pass
	report    *Report
	mg        Resource
	workspace *terraform.Workspace
	claim     Claim
	may       permissions

	driver *driver
	// secretVersion says where driver.secret came from, and generated that
	// it is new and not yet stored.
	secretVersion string
	generated     bool
	// lacksPassword is set if one would be generated, were that allowed.
	lacksPassword bool
}

// What Observe can ask of the managed reconciler.
var (
	doNothing = managed.ExternalObservation{ResourceExists: true, ResourceUpToDate: true}
	doCreate  = managed.ExternalObservation{}
	doUpdate  = managed.ExternalObservation{ResourceExists: true}
	doDelete  = doUpdate
	doRelease = doCreate
)

// Observe decides what the pass should do, and saves the claim for it.
func (e *external) Observe(ctx context.Context, _ xpresource.Managed) (o managed.ExternalObservation, err error) {
	running, outcome := e.workspace.Poll()
	switch {
	case meta.WasDeleted(e.mg) && !e.may.delete:
		// The policy may have become unreadable after the drop.
		e.report.Gone = e.leavesNothing()
		return doRelease, nil
	case running != "":
		e.running(running)
		return doNothing, nil
	case meta.WasDeleted(e.mg):
		o, err = e.observeDeleted(ctx, outcome)
	default:
		o, err = e.observe(ctx, outcome)
	}
	e.report.Err = err
	return o, err
}

func (e *external) observe(ctx context.Context, outcome *terraform.Outcome) (managed.ExternalObservation, error) {
	if err := e.note(ctx, outcome); err != nil {
		return doNothing, err
	}
	if err := e.prepare(ctx); err != nil {
		return doNothing, err
	}
	// The result of an operation on an older spec only matters for the claim.
	if outcome != nil && outcome.Revision == e.revision() && (outcome.Err != nil || !e.generated) {
		return doNothing, e.finish(ctx, outcome)
	}

	e.configure()
	_, err := e.workspace.Refresh(ctx)
	if e.Drift.Watch(e.mg.GetUID(), e.driver.seen.sighting); err != nil {
		return doNothing, err
	}
	var next managed.ExternalObservation
	record := e.driver.spec.record(e.Kind)
	err = e.Claims.taking.Do(ctx, []string{e.driver.server.Instance() + "/" + e.Kind.KeyOf(record)}, func() (err error) {
		if next, err = e.decide(ctx, record); err == nil {
			err = e.save(ctx)
		}
		return err
	})
	if err != nil {
		return next, e.unstarted(ctx, err)
	}
	if !next.ResourceUpToDate {
		return next, nil
	}
	return doNothing, e.publish(ctx, e.driver.seen.drift)
}

// prepare logs in, and gives the driver all that a read needs.
func (e *external) prepare(ctx context.Context) error {
	d := &driver{Shared: e.Shared, waiter: e.pass.Waiter(), kind: e.Kind, updates: e.may.update}
	e.driver = d
	err := e.connect(ctx, func(s *postgres.Session, at server) (err error) {
		if d.spec, err = readSpec(e.mg, e.Kind, s.Settings().Database, e.may.create || e.may.update); err != nil {
			return err
		}
		if err := d.confine(ctx, s, d.spec.initial); err != nil {
			return err
		}
		if e.may.any() {
			if err := e.checkReserved(s, d.spec.want); err != nil {
				return err
			}
		}
		if err := e.readClaim(e.claim.on(at)); err != nil {
			return err
		}
		return d.confineEarlier(ctx, s)
	})
	if errors.Is(err, tenancy.ErrForeign) {
		e.unavailable(reasonUnavailable)
	}
	if err != nil {
		return err
	}
	return e.loadSecret(ctx)
}

// readClaim tells the driver what the claim on this server says.
func (e *external) readClaim(claim Claim) (err error) {
	d := e.driver
	if e.may.any() {
		e.claim = claim
	}
	if claim.held() {
		d.origin = claim.Origin
	}
	d.creating = e.may.create && (claim.Creating || e.Kind.Access && !claim.held())
	d.earlier = claim.earlier(d.spec.record(e.Kind))
	for i, object := range d.earlier {
		if !e.Kind.Access && !e.Kind.Same(object, d.spec.want) {
			return immutable(d.fieldNames(e.Kind.Drift(e.Kind.Pick(object, kind.Key|kind.Immutable), d.spec.want)))
		}
		if d.earlier[i], err = e.claimed(object); err != nil {
			return err
		}
	}
	return nil
}

func (e *external) connect(ctx context.Context, fn func(*postgres.Session, server) error) error {
	config, err := e.Logins.Config(ctx, e.pass.Waiter(), e.mg)
	if err != nil {
		return err
	}
	if e.driver.tenant, err = e.Tenants.For(ctx, e.pass.Waiter(), e.mg.GetNamespace(), config); err != nil {
		return err
	}
	e.report.UsesConfig = true
	_, err = e.reach(ctx, e.pass.Waiter(), config, func(s *postgres.Session, at server) error {
		e.driver.server = at
		return fn(s, at)
	})
	return err
}

// claimed checks an object from the claim, which a user could have edited.
func (e *external) claimed(object kind.Values) (kind.Values, error) {
	v, err := e.Kind.Validate(object)
	if err != nil {
		return nil, fmt.Errorf("the annotation %s is damaged: %w", AnnotationClaim, err)
	}
	return v, nil
}

func (e *external) checkReserved(s *postgres.Session, object kind.Values) error {
	if !e.Kind.Rules.Reserved(s, object) {
		return nil
	}
	return fault.Protected.Errorf("%s %q belongs to the system or the provider's own login, so it can only be observed; set managementPolicies to [Observe]",
		e.Kind.Name, kind.Text(object, e.Kind.NameField))
}

// revision changes with everything that an operation's result depends on.
func (e *external) revision() string {
	given := ""
	if e.driver.spec.secret != nil {
		given = e.secretVersion // A generated password comes and goes with its create.
	}
	return fmt.Sprint(e.mg.GetGeneration(), given, e.driver.server.Address(), meta.WasDeleted(e.mg))
}

func (e *external) configure() {
	r := terraform.Resource{
		Type: e.Kind.Resource, Config: e.driver.spec.want, AllowReplace: e.Kind.Access,
		Revision: e.revision(), Driver: e.driver,
	}
	if e.driver.seen.want != nil {
		r.Config = e.driver.seen.want
	}
	r.Source, r.Settings = e.driver.plugin(e.driver.server.Database)
	e.workspace.Configure(r)
}

func (e *external) save(ctx context.Context) error {
	if name, ok := connectionSecret(e.mg); ok && e.claim.Secret == "" {
		e.claim.Secret = name.String()
	}
	e.claim.writeTo(e.mg)
	if e.Kind.NameField != "" && e.driver != nil && e.driver.seen.want != nil {
		meta.SetExternalName(e.mg, kind.Text(e.driver.spec.want, e.Kind.NameField))
	}
	return e.pass.Save(ctx, e.mg)
}

// Disconnect drops the workspace unless an operation still needs it.
func (e *external) Disconnect(context.Context) error {
	e.Store.Release(e.mg.GetUID())
	return nil
}
