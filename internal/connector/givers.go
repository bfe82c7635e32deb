package connector

import (
	"cmp"
	"context"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
)

// givers finds the other resources that may declare the same privileges as one.
// It goes by their specs, as a resource that only observes, or is new, declares access too.
type givers struct {
	rivals
	kind *kind.Kind
	of   types.UID
}

func giverKey(class object.Class, database string) string {
	return "gives/" + string(class) + "/" + database
}

// GiverKeys are those under which a resource that declares privileges is found. ClaimKey of each must fire when it changes.
// One whose reference to its database is not resolved yet is filed under the database "".
func GiverKeys(mg Resource, k *kind.Kind) (keys []string) {
	if len(object.Of(k).Beside()) == 0 {
		return nil
	}
	forProvider, initProvider, _ := blocks(mg) // An unreadable spec declares nothing.
	for _, class := range object.Of(k).Classes() {
		keys = append(keys, giverKey(class, cmp.Or(kind.Text(forProvider, "database"), kind.Text(initProvider, "database"))))
		for _, record := range ClaimOf(mg, k).Objects {
			keys = append(keys, giverKey(class, kind.Text(record, "database")))
		}
	}
	return keys
}

func (g givers) candidates(ctx context.Context, databases ...string) ([]claimant, error) {
	keys := map[string]object.Class{}
	for _, class := range object.Of(g.kind).Beside() {
		for _, database := range databases {
			keys[giverKey(class, database)] = class
			g.waiter.On(ClaimKey(giverKey(class, database)))
		}
	}
	return g.Claims.filed(ctx, keys, client.UnsafeDisableDeepCopy)
}

// in implements object.Given.Givers.
func (g givers) in(ctx context.Context, database string) (all []object.Giver, err error) {
	candidates, err := g.candidates(ctx, database)
	here := g.nearness(ctx)
	for _, other := range candidates {
		if other.GetUID() == g.of || meta.WasDeleted(other) {
			continue
		}
		spec, valid := other.declares()
		if !valid || kind.Text(spec, "database") != database || !here(other) {
			continue
		}
		claims := other.claim.held()
		other.claim.Objects = []kind.Values{spec}
		if ok, err := g.credible(ctx, other, object.Of(other.kind).Covers(spec)); err != nil {
			return nil, err
		} else if ok {
			all = append(all, object.Giver{Type: object.Of(other.kind), Spec: spec, Claims: claims})
		}
	}
	return all, err
}

// declares is the resource's spec. While that is refused or waits for a reference, the last one that was claimed still holds.
func (c claimant) declares() (_ kind.Values, valid bool) {
	if spec, valid := specOf(c.Managed.(Resource), c.kind); valid || !c.claim.held() {
		return spec, valid
	}
	spec, err := c.kind.Validate(c.claim.Objects[len(c.claim.Objects)-1])
	return spec, err == nil
}

// undecided implements object.Given.Undecided. Only a peer can hold another resource up.
func (g givers) undecided(ctx context.Context, database string) (holder string, _ error) {
	candidates, err := g.candidates(ctx, database, "")
	here := g.nearness(ctx)
	for _, other := range candidates {
		reason := other.GetCondition(xpv2.TypeSynced).Reason
		waits := reason == "" || reason == xpv2.ConditionReason(fault.WaitingForReference)
		if !waits || other.GetUID() == g.of || meta.WasDeleted(other) || !g.isPeer(other) || holder != "" && holder < other.claim.Holder {
			continue
		}
		if _, valid := other.declares(); !valid && here(other) {
			holder = other.claim.Holder
		}
	}
	return holder, err
}

// nearness returns the test for whether another resource may keep access alive on this server. It asks each config once.
func (s rivals) nearness(ctx context.Context) func(claimant) bool {
	works := map[[2]string]bool{}
	return func(other claimant) bool {
		source := login.SourceOf(other.Managed)
		if s.isPeer(other) && (source == s.server.Source || other.claim.Address == s.server.Destination()) {
			return true
		}
		if claim := other.claim; claim.SystemID != s.server.SystemID && claim.SystemID != "" && s.server.SystemID != "" && claim.Address != s.server.Destination() {
			return false // Its server may be slow to ask.
		}
		key := [2]string{source, other.GetNamespace()}
		if _, asked := works[key]; !asked {
			works[key] = s.worksHere(ctx, other)
		}
		return works[key]
	}
}

// arriving reports whether a resource that may declare privileges in the database has yet to have its first pass.
func (g givers) arriving(ctx context.Context, database string, here func(claimant) bool) (bool, error) {
	candidates, err := g.candidates(ctx, database, "")
	for _, other := range candidates {
		isNew := !other.claim.held() && other.GetCondition(xpv2.TypeSynced).Reason == ""
		if isNew && other.GetUID() != g.of && !meta.WasDeleted(other) && !meta.IsPaused(other) && here(other) {
			return true, nil
		}
	}
	return false, err
}

// specOf is what a resource asks for, in normal form.
func specOf(mg Resource, k *kind.Kind) (_ kind.Values, valid bool) {
	forProvider, initProvider, err := blocks(mg)
	if err != nil {
		return nil, false
	}
	spec, err := converge.NewSpec(k, forProvider, initProvider, "", false)
	return spec.Want, err == nil
}
