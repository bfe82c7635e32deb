package connector

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/connector/ownership"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
)

const (
	// heirPatience bounds the wait for a resource that may take over, as it delays taking access back.
	heirPatience = 20 * time.Second
	// duePatience takes its place when the access has a deadline to keep.
	duePatience  = 2 * time.Second
	heirInterval = 100 * time.Millisecond

	// The index files a resource that may be about to claim access under these, and what it wishes for.
	wishPrefix = "wish/"
	anyWish    = wishPrefix + "any"
)

// heirs finds the resources that take over from one that gives up access, as when it is renamed in Git.
// Access that is being given up conflicts with nothing, so they claim it first, and it then stays in place.
type heirs struct {
	givers
	// until ends all the waiting of one operation.
	until func() time.Time
}

// heirs is nil for a kind that holds data.
func (e *external) heirs(others givers) converge.Heirs {
	if !e.Kind.Access {
		return nil
	}
	patience := heirPatience
	if e.task.Due || e.task.Expired() {
		patience = duePatience
	}
	return heirs{givers: others, until: sync.OnceValue(func() time.Time { return time.Now().Add(patience) })}
}

// declared reports whether a resource that may keep access alive answers for a cover.
func (s rivals) declared(ctx context.Context, cover object.Cover) (bool, error) {
	found, err := s.all(ctx, []object.Cover{cover}, claimant.current, func(claimant) ownership.Weight { return ownership.IfSure })
	return slices.ContainsFunc(found, func(r *rival) bool { return s.trusted(ctx, r.claimant) }), err
}

// trusted reports whether a claim may keep this resource from taking access back. Anyone can write a claim, and
// a config for a login of their own. So one from another namespace counts only if it could give that access itself.
func (s rivals) trusted(ctx context.Context, other claimant) bool {
	return s.isPeer(other) || s.worksHere(ctx, other)
}

// isPeer reports whether the other resource's author can do all that this one's can.
func (s rivals) isPeer(other claimant) bool {
	return other.GetNamespace() == "" || other.GetNamespace() == s.tenant.Namespace
}

// worksHere reports whether another resource's config reaches this server, with an admin that the platform or this resource has chosen.
func (s rivals) worksHere(ctx context.Context, other claimant) bool {
	config, err := s.Logins.Config(ctx, s.waiter, other.Managed)
	if err != nil {
		return false
	}
	at, err := s.reach(ctx, s.waiter, config, nil)
	return err == nil && at.Instance() == s.server.Instance() && (at.Admin == s.server.Admin || login.Shares(other.Managed) || s.isPeer(other))
}

// Of implements converge.Heirs.
func (h heirs) Of(ctx context.Context, v kind.Values) (specs []kind.Values, err error) {
	found, err := h.all(ctx, object.Of(h.kind).Covers(v), claimant.current, func(other claimant) ownership.Weight {
		if other.GetUID() == h.of || other.kind != h.kind {
			return ownership.Never
		}
		return ownership.IfSure
	})
	for _, r := range found {
		if spec, invalid := h.kind.Validate(r.claimant.claim.Objects[0]); invalid == nil && h.trusted(ctx, r.claimant) {
			specs = append(specs, spec)
		}
	}
	return specs, err
}

// Await implements converge.Heirs.
func (h heirs) Await(ctx context.Context, v, keep kind.Values) error {
	covers, kept := h.coversOf(v), h.coversOf(keep)
	keys := map[string]object.Class{}
	for _, c := range covers {
		keys[anyWish] = c.Class
		for _, key := range c.LookUnder() {
			keys[wishPrefix+key] = c.Class
		}
	}
	limited, cancel := context.WithDeadline(ctx, h.until())
	defer cancel()
	here := h.nearness(limited)
	coming := func(other claimant) bool {
		wish, known := wishOf(other.Managed.(Resource), other.kind)
		// One that wants what this resource keeps will stay in conflict with it.
		if other.GetUID() == h.of || known && (!object.Overlap(wish, covers) || object.Overlap(wish, kept) || other.current().unexpired().claim.overlaps(other.kind, covers)) {
			return false
		}
		return here(other)
	}
	err := wait.PollUntilContextCancel(limited, heirInterval, true, func(ctx context.Context) (bool, error) {
		found, err := h.Claims.filed(ctx, keys, client.UnsafeDisableDeepCopy)
		if err != nil || slices.ContainsFunc(found, coming) {
			return false, err
		}
		arriving, err := h.arriving(ctx, kind.Text(v, "database"), here)
		return !arriving, err
	})
	if limited.Err() != nil {
		return ctx.Err()
	}
	return err
}

// coversOf adds what a spec covers that leaves out the config's own database.
func (h heirs) coversOf(v kind.Values) []object.Cover {
	if v == nil {
		return nil
	}
	covers := object.Of(h.kind).Covers(v)
	if kind.Text(v, "database") == h.server.Database {
		v = maps.Clone(v)
		delete(v, "database")
		covers = append(covers, object.Of(h.kind).Covers(v)...)
	}
	return covers
}

// wishKeys are those of a resource that gives access, and that has a new spec or is kept from it by a conflict.
func wishKeys(mg Resource, k *kind.Kind) (keys []string) {
	synced := mg.GetCondition(xpv2.TypeSynced)
	pending := synced.ObservedGeneration != mg.GetGeneration() || synced.Reason == xpv2.ConditionReason(fault.Conflict)
	if !k.Access || !pending || meta.WasDeleted(mg) || meta.IsPaused(mg) {
		return nil
	}
	wish, known := wishOf(mg, k)
	if !known {
		return []string{anyWish}
	}
	for _, c := range wish {
		for _, key := range c.FiledUnder() {
			keys = append(keys, wishPrefix+key)
		}
	}
	return keys
}

// wishOf is what a resource's spec covers. That is not known before its first pass has resolved its references.
func wishOf(mg Resource, k *kind.Kind) (_ []object.Cover, known bool) {
	forProvider, _, _ := blocks(mg) // An unreadable spec is not valid either.
	unresolved := func(f kind.Field) bool { return f.Ref != nil && forProvider[f.Name] == nil }
	if mg.GetCondition(xpv2.TypeSynced).Reason == "" && slices.ContainsFunc(k.Fields, unresolved) {
		return nil, false
	}
	if spec, valid := specOf(mg, k); valid {
		return object.Of(k).Covers(spec), true
	}
	return nil, true
}
