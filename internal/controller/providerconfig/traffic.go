package providerconfig

import (
	"context"
	"time"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// announcer wakes a config's users when it changes, or its server is back.
func announcer(waiters *requeue.Registry) handler.EventHandler {
	ready := func(o client.Object) corev1.ConditionStatus {
		return o.(connection.Config).GetCondition(xpv2.TypeReady).Status
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, _ queue) { waiters.Fire(keyOf(e.Object), "") },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ queue) {
			back := ready(e.ObjectOld) == corev1.ConditionFalse && ready(e.ObjectNew) == corev1.ConditionTrue
			if back || e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() {
				waiters.Fire(keyOf(e.ObjectNew), "")
			}
		},
	}
}

// batched makes one count of users out of a burst of usages.
func batched(h handler.EventHandler, delay func(reconcile.Request) time.Duration) handler.EventHandler {
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) { h.Create(ctx, e, delayed{q, delay}) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) { h.Update(ctx, e, delayed{q, delay}) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, q queue) { h.Delete(ctx, e, delayed{q, delay}) },
	}
}

type delayed struct {
	queue
	delay func(reconcile.Request) time.Duration
}

func (d delayed) Add(req reconcile.Request) { d.AddAfter(req, d.delay(req)) }

// countDelay is longer under a backlog, as each count goes through all usages and costs a write.
func (r *reconciler) countDelay(req reconcile.Request) time.Duration {
	config := r.empty.DeepCopyObject().(connection.Config)
	config.SetNamespace(req.Namespace)
	config.SetName(req.Name)
	return min(max(r.Lanes.Backlog.Span(login.Source(config)), time.Second), 10*time.Second)
}

// skipUnchanged is a client that skips updates that change nothing. Crossplane's usage
// reconciler sends two on every pass.
type skipUnchanged struct{ client.Client }

func (q skipUnchanged) unchanged(ctx context.Context, obj client.Object) bool {
	stored := obj.DeepCopyObject().(client.Object)
	return q.Get(ctx, client.ObjectKeyFromObject(obj), stored) == nil && equality.Semantic.DeepEqual(stored, obj)
}

func (q skipUnchanged) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	if q.unchanged(ctx, obj) {
		return nil
	}
	return q.Client.Update(ctx, obj, opts...)
}

func (q skipUnchanged) Status() client.SubResourceWriter {
	return skipUnchangedStatus{q.Client.Status(), q}
}

type skipUnchangedStatus struct {
	client.SubResourceWriter
	client skipUnchanged
}

func (s skipUnchangedStatus) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	if s.client.unchanged(ctx, obj) {
		return nil
	}
	return s.SubResourceWriter.Update(ctx, obj, opts...)
}
