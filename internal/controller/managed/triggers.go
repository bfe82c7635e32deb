package managed

import (
	"context"
	"maps"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/policy"
)

// meaningful are the annotations whose change calls for a pass.
var meaningful = []string{
	meta.AnnotationKeyReconciliationPaused, meta.AnnotationKeyPollInterval, meta.AnnotationKeyReconcileRequestedAt,
	connector.AnnotationAdopt, connector.AnnotationRecreate, policy.Annotation,
}

// needsPass filters out the provider's own writes, and annotations that mean nothing to it.
func needsPass() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		was, now := e.ObjectOld, e.ObjectNew
		changed := func(key string) bool { return was.GetAnnotations()[key] != now.GetAnnotations()[key] }
		// The provider sets the external name along with the first claim.
		ours := meta.GetExternalName(was) == "" && changed(connector.AnnotationClaim)
		return was.GetGeneration() != now.GetGeneration() || was.GetUID() != now.GetUID() ||
			slices.ContainsFunc(meaningful, changed) ||
			changed(meta.AnnotationKeyExternalName) && !ours ||
			meta.WasDeleted(now) && !slices.Equal(was.GetFinalizers(), now.GetFinalizers())
	}}
}

// announcer requeues the resources that wait for one of this kind: either for its object to
// exist, for it to give up its claim, or for it to declare other privileges.
func announcer(shared Options, gk schema.GroupKind, k *kind.Kind) handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	appeared := func(o client.Object) {
		shared.Waiters.Fire(connector.TargetKey(gk, o.GetNamespace(), o.GetName()), "")
		shared.Waiters.Fire(connector.TargetKey(gk, o.GetNamespace(), ""), "")
	}
	released := func(o client.Object) {
		for _, key := range connector.ClaimOf(o, k).Keys(k) {
			shared.Waiters.Fire(connector.ClaimKey(key), "")
		}
	}
	redeclared := func(versions ...client.Object) {
		for _, o := range versions {
			for _, key := range connector.GiverKeys(o.(connector.Resource), k) {
				shared.Waiters.Fire(connector.ClaimKey(key), "")
			}
		}
	}
	id := func(o client.Object) string { return o.(connector.Resource).GetID() }
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, _ queue) {
			if redeclared(e.Object); id(e.Object) != "" {
				appeared(e.Object)
			}
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ queue) {
			was, now := e.ObjectOld, e.ObjectNew
			if id(now) != "" && (id(was) == "" || !maps.Equal(was.GetLabels(), now.GetLabels())) {
				appeared(now)
			}
			if was.GetAnnotations()[connector.AnnotationClaim] != now.GetAnnotations()[connector.AnnotationClaim] || meta.WasDeleted(was) != meta.WasDeleted(now) {
				released(was)
			}
			if was.GetGeneration() != now.GetGeneration() {
				redeclared(was, now)
			}
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ queue) {
			// Someone may have removed the finalizer by hand.
			shared.Store.Remove(e.Object.GetUID())
			shared.Drift.Forget(e.Object.GetUID())
			shared.Metrics.forget(e.Object.GetUID())
			released(e.Object)
			redeclared(e.Object)
		},
	}
}
