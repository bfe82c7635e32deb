package managed

import (
	"context"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/kube/fairqueue"
)

// ByConfig gives each provider config its own lane of the fair queue. A resource that is not
// yet Ready and Synced, is being deleted or has drifted is urgent. It goes before the polls of
// the others, which all come at once after a restart. One whose access has just expired goes before them all.
func (o Options) ByConfig(cache client.Reader, empty resource.Object) fairqueue.Sorter {
	return func(ctx context.Context, req reconcile.Request) fairqueue.Place {
		mg := empty.DeepCopyObject().(resource.Object)
		if cache.Get(ctx, req.NamespacedName, mg, client.UnsafeDisableDeepCopy) != nil {
			return fairqueue.Place{Urgent: true} // It is gone, so its pass reaches no server.
		}
		ready, synced := mg.(resource.Conditioned).GetCondition(xpv2.TypeReady), mg.(resource.Conditioned).GetCondition(xpv2.TypeSynced)
		settled := ready.Status == corev1.ConditionTrue && ready.ObservedGeneration == mg.GetGeneration() && synced.Status != corev1.ConditionFalse
		return fairqueue.Place{Lane: login.SourceOf(mg), Urgent: !settled || meta.WasDeleted(mg) || o.Drift.Drifted(mg.GetUID()), Due: connector.DueAt(mg)}
	}
}
