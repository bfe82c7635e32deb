package connector

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/connector/ownership"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A rival is another resource whose claim counts.
type rival struct {
	holder   string
	covers   []object.Cover
	claimant claimant
	// sure is set if the claim is known to be on this server.
	sure bool
}

func (r *rival) fact() ownership.Rival {
	switch {
	case r == nil:
		return ownership.NoRival
	case r.sure:
		return ownership.SureRival
	default:
		return ownership.UnsureRival
	}
}

func (r *rival) conflict() error {
	if r.sure {
		return fault.Conflict.Errorf("%s already manages this on the same server; delete or change one of the two", r.holder)
	}
	return fault.Conflict.Errorf("%s may manage this too, and its config cannot be reached to tell this server from a clone; "+
		"bring its server back, mend its config, or detach it", r.holder)
}

// before orders rivals, so that the one that is stored does not depend on the order of the cache.
func (r *rival) before(other *rival) bool {
	return other == nil || r.sure && !other.sure || r.sure == other.sure && r.holder < other.holder
}

// betterClaim returns a resource that has, or may have, a better claim to the object of a record.
func (e *external) betterClaim(ctx context.Context, record kind.Values) (*rival, error) {
	standing := e.Kind.At(record, e.task.Now)
	if standing == nil {
		return nil, nil // What has expired is in nobody's way.
	}
	var opts []client.ListOption
	if len(e.claim.earlier(record)) < len(e.claim.Objects) {
		// The record is claimed already, so there is no need to wait for the cache to catch up.
		opts = append(opts, client.DisableReadYourWritesConsistency)
	}
	covers, w := object.Of(e.Kind).Covers(standing), e.pass.Waiter()
	r, err := e.rivals(w).find(ctx, covers, claimant.current, e.weigh, opts...)
	if r != nil {
		for _, key := range object.Keys(covers) {
			w.On(ClaimKey(key))
		}
	}
	return r, err
}

func (e *external) weigh(other claimant) ownership.Weight {
	if other.GetUID() == e.mg.GetUID() {
		return ownership.Never
	}
	age := other.GetCreationTimestamp().Compare(e.mg.GetCreationTimestamp().Time)
	return ownership.Weigh(ownership.Contest{
		BothClaim:   e.claim.at(e.Kind, e.task.Now).overlaps(e.Kind, other.claim.covers(other.kind)),
		TheirsOlder: cmp.Or(age, cmp.Compare(other.claim.Holder, e.claim.Holder)) < 0,
		Yielded:     e.claim.Yields == other.claim.Holder,
		Deleting:    meta.WasDeleted(e.mg), Exists: e.seen.Got != nil,
	})
}

// rivals looks for claims on one server, as one tenant sees them.
type rivals struct {
	Shared
	waiter requeue.Waiter
	server converge.Server
	tenant tenancy.Tenant
}

func (e *external) rivals(w requeue.Waiter) rivals {
	return rivals{Shared: e.Shared, waiter: w, server: e.task.Server, tenant: e.task.Tenant}
}

// claimed reports whether any resource answers for a cover.
func (s rivals) claimed(ctx context.Context, cover object.Cover) (bool, error) {
	r, err := s.find(ctx, []object.Cover{cover}, whole, func(claimant) ownership.Weight { return ownership.EvenIfUnsure })
	if r != nil && !r.sure {
		s.waiter.On(ClaimKey(cover.Key()))
		return false, r.conflict()
	}
	return r != nil, err
}

func whole(c claimant) claimant { return c }

// find returns the first of all, which is one that is sure if any is.
func (s rivals) find(ctx context.Context, covers []object.Cover, part func(claimant) claimant, weigh func(claimant) ownership.Weight, opts ...client.ListOption) (found *rival, err error) {
	all, err := s.all(ctx, covers, part, weigh, opts...)
	for _, r := range all {
		if r.before(found) {
			found = r
		}
	}
	return found, err
}

// all returns the resources of whose claim a part overlaps the covers, and counts.
func (s rivals) all(ctx context.Context, covers []object.Cover, part func(claimant) claimant, weigh func(claimant) ownership.Weight, opts ...client.ListOption) (found []*rival, err error) {
	candidates, err := s.Claims.claimants(ctx, covers, opts...)
	for _, other := range candidates {
		other = part(other).unexpired()
		weight := weigh(other)
		if weight == ownership.Never {
			continue
		}
		r := &rival{holder: other.claim.Holder, covers: other.claim.covers(other.kind), claimant: other}
		if !object.Overlap(r.covers, covers) {
			continue
		}
		var here bool
		if here, r.sure = s.reaches(ctx, other); !here || !r.sure && weight == ownership.IfSure {
			continue
		}
		if ok, err := s.credible(ctx, other, covers); err != nil {
			return nil, err
		} else if ok {
			found = append(found, r)
		}
	}
	return found, err
}

// reaches reports whether a claim may be on this server, and whether that is sure.
func (s rivals) reaches(ctx context.Context, other claimant) (here, sure bool) {
	at, claim := s.server, other.claim
	// The claim alone usually rules out another server, which may be slow to ask.
	if claim.Address == at.Destination() || claim.SystemID != at.SystemID && claim.SystemID != "" && at.SystemID != "" {
		return claim.Address == at.Destination(), true
	}
	// It is this server by another address, or a clone. Only asking can tell.
	var theirs converge.Server
	config, err := s.Logins.Config(ctx, s.waiter, other.Managed)
	if err == nil {
		theirs, err = s.reach(ctx, s.waiter, config, nil)
	}
	if err != nil {
		return at.SystemID != "" && claim.SystemID == at.SystemID, false
	}
	return theirs.Instance() == at.Instance(), true
}

// credible reports whether the other resource is entitled to what it claims of the
// covers. Anyone can write a claim, and that must not let them block a neighbour.
func (s rivals) credible(ctx context.Context, other claimant, covers []object.Cover) (bool, error) {
	switch {
	case s.isPeer(other):
		return true, nil
	case !login.Shares(other.Managed):
		return !s.tenant.Confined, nil
	}
	theirs, ok, err := s.standing(ctx, other)
	if !ok || theirs.Confined && s.tenant.Confined {
		return false, err // Between two confined namespaces, the marks on the server decide.
	}
	// Only one record is checked on the server, as a forged claim may hold thousands.
	for _, record := range slices.Backward(other.claim.Objects) {
		record, invalid := other.kind.Validate(record)
		if invalid != nil || !object.Overlap(object.Of(other.kind).Covers(record), covers) {
			continue
		}
		err := s.Servers.Use(ctx, s.server.Source, s.server.Settings, func(session *postgres.Session) error {
			return theirs.Check(ctx, session, other.kind.Rules.Touched(converge.Identity(other.kind, record)))
		})
		if fault.ReasonOf(err) == fault.Forbidden {
			break
		}
		return err == nil, err
	}
	return false, nil
}

// standing returns what a resource with a ClusterProviderConfig is allowed on this
// server, if anything. Where that cannot be told, it is taken to be confined, and
// so keeps its hold on what bears its namespace's mark.
func (s rivals) standing(ctx context.Context, other claimant) (_ tenancy.Tenant, ok bool, _ error) {
	config, err := s.Logins.Config(ctx, s.waiter, other.Managed)
	if fault.ReasonOf(err) == fault.ProviderConfigNotFound {
		return tenancy.Tenant{Namespace: other.GetNamespace(), Shared: true, Confined: true}, true, nil
	} else if err != nil {
		return tenancy.Tenant{}, false, err
	}
	t, err := s.Tenants.For(ctx, s.waiter, other.GetNamespace(), config)
	if err != nil || t.Confined && s.tenant.Confined {
		return t, errors.Is(err, login.ErrUndecided), nil
	}
	switch at, err := s.reach(ctx, s.waiter, config, nil); {
	case at.Destination() == s.server.Destination():
	case err != nil:
		t.Confined = true // Its trust may be for another server.
	default:
		return t, at.Instance() == s.server.Instance(), nil
	}
	return t, true, nil
}
