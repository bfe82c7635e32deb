package connector

import (
	"cmp"
	"context"
	"fmt"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	xpresource "github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A rival is a resource that claims an object.
type rival struct {
	Claim
	// sure is set if the claim is known to be on this server.
	sure bool
}

func (r rival) conflict() error {
	if r.sure {
		return fault.Conflict.Errorf("%s already manages this on the same server; delete or change one of the two", r.Holder)
	}
	return fault.Conflict.Errorf("%s may manage this too, and its config cannot be reached to tell this server from a clone; "+
		"bring its server back, mend its config, or detach it", r.Holder)
}

// before picks the same rival in any order of the cache, as the choice is stored.
func (r rival) before(other *rival) bool {
	return other == nil || r.sure && !other.sure || r.sure == other.sure && r.Holder < other.Holder
}

// A weight says when another resource's claim counts.
type weight int

const (
	never weight = iota
	ifSure
	evenIfUnsure
)

type scale func(xpresource.Managed, Claim) weight

// rivalFor returns a resource whose claim to record's object on this server
// counts. It prefers one of which that is sure.
func (d *driver) rivalFor(ctx context.Context, k *kind.Kind, record kind.Values, weigh scale, opts ...client.ListOption) (found *rival, err error) {
	for _, empty := range d.Claims.listsOf(k) {
		list := empty.DeepCopyObject().(xpresource.ManagedList)
		if err := d.Claims.client.List(ctx, list, append(opts, client.MatchingFields{claimIndex: k.KeyOf(record)})...); err != nil {
			return nil, fmt.Errorf("cannot list %s: %w", k.Plural, err)
		}
		for _, mg := range list.GetItems() {
			claim := ClaimOf(mg, k)
			counts := weigh(mg, claim)
			if counts == never || !claim.overlaps(k, record) {
				continue
			}
			here, sure := d.reaches(ctx, mg, claim)
			if !here || !sure && counts == ifSure {
				continue
			}
			if ok, err := d.credible(ctx, k, mg, record); err != nil {
				return nil, err
			} else if r := (&rival{Claim: claim, sure: sure}); ok && r.before(found) {
				found = r
			}
		}
	}
	return found, nil
}

// reaches reports whether a resource's claim may be on this server, and whether that is sure.
func (d *driver) reaches(ctx context.Context, mg xpresource.Managed, claim Claim) (here, sure bool) {
	at := d.server
	// The claim alone usually rules out another server, which may be slow to ask.
	if claim.Address == at.Address() || claim.SystemID != at.SystemID && claim.SystemID != "" && at.SystemID != "" {
		return claim.Address == at.Address(), true
	}
	// It is this server by another address, or a clone. Only asking can tell.
	var other server
	config, err := d.Logins.Config(ctx, d.waiter, mg)
	if err == nil {
		other, err = d.reach(ctx, d.waiter, config, func(*postgres.Session, server) error { return nil })
	}
	if err != nil {
		return at.SystemID != "" && claim.SystemID == at.SystemID, false
	}
	return other.Instance() == at.Instance(), true
}

// isClaimed reports whether any resource of a kind claims an object.
func (d *driver) isClaimed(ctx context.Context, k *kind.Kind, key kind.Values) (bool, error) {
	r, err := d.rivalFor(ctx, k, key, func(xpresource.Managed, Claim) weight { return evenIfUnsure })
	if r != nil && !r.sure {
		d.waiter.On(ClaimKey(k.KeyOf(key)))
		return false, r.conflict()
	}
	return r != nil, err
}

// betterClaim returns a resource that has, or may have, a better claim to record's object.
func (e *external) betterClaim(ctx context.Context, record kind.Values) (*rival, error) {
	var opts []client.ListOption
	if len(e.claim.earlier(record)) < len(e.claim.Objects) {
		opts = append(opts, client.DisableReadYourWritesConsistency) // It is claimed already, so nothing is being decided.
	}
	r, err := e.driver.rivalFor(ctx, e.Kind, record, e.weigh, opts...)
	if r != nil {
		e.pass.Waiter().On(ClaimKey(e.Kind.KeyOf(record)))
	}
	return r, err
}

// weigh lets the first claim win, and age decide where both have one. A clone that
// is switched off must not stop the work here, so a rival that is unsure holds
// up only a deletion, a takeover, and a resource that has given way to it before.
func (e *external) weigh(other xpresource.Managed, theirs Claim) weight {
	both := e.claim.overlaps(e.Kind, theirs.Objects...)
	older := cmp.Or(other.GetCreationTimestamp().Compare(e.mg.GetCreationTimestamp().Time), cmp.Compare(theirs.Holder, e.claim.Holder)) < 0
	switch {
	case other.GetUID() == e.mg.GetUID(), both && !older:
		return never
	case meta.WasDeleted(e.mg), !both && e.driver.seen.got != nil, e.claim.Yields == theirs.Holder:
		return evenIfUnsure
	default:
		return ifSure
	}
}
