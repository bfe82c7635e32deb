package connector

import (
	"fmt"
	"slices"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	xpresource "github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/policy"
)

// A Protection is what keeps an object on the server when its resource is deleted. The zero value is none.
type Protection struct {
	// Reason is for a condition, and By for a sentence.
	Reason, By string
}

func protectionOf(mg xpresource.Managed, k *kind.Kind, p policy.Policy) Protection {
	// Crossplane heeds the deletion policy only beside the default management policies.
	legacy, ok := mg.(xpresource.Orphanable)
	switch {
	case !permitted(mg).Delete:
		return Protection{"ManagementPolicies", "spec.managementPolicies"}
	case ok && legacy.GetDeletionPolicy() == xpv2.DeletionOrphan && slices.Contains(mg.GetManagementPolicies(), xpv2.ManagementActionAll):
		return Protection{"DeletionPolicy", "spec.deletionPolicy"}
	case !p.Deletes(k.HoldsData()):
		return Protection{"ReconcilePolicy", "the policy " + string(p)}
	default:
		return Protection{}
	}
}

// warnIfAccessStays tells of access that a policy leaves on the server, where no resource shows it any more.
func (c *Connector) warnIfAccessStays(report *Report, mg Resource, claim Claim) {
	stays := claim.at(c.Kind, time.Now()).held() || !claim.Due.IsZero() || claim.Origin == "" && mg.GetID() != "" && permitted(mg).Any()
	if report.Deletes || !stays || !object.Of(c.Kind).GivesAccess() || !meta.FinalizerExists(mg, managed.FinalizerName) {
		return
	}
	ending := policy.KeepData
	if c.Kind.HoldsData() {
		ending = policy.Manage
	}
	message := fmt.Sprintf("The resource is deleted, but its policy leaves the %s on the server, and so the access that it gives. "+
		"To end that access, apply the resource again and delete it under the policy %s, or take it back in SQL.", c.Kind.Name, ending)
	report.warn("AccessLeftInPlace", "%s", message)
	c.Log.Info("A deletion leaves access in place", "resource", claim.Holder, "server", claim.Address, "objects", claim.Objects)
}
