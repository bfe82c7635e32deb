package health

import (
	"context"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	corev1 "k8s.io/api/core/v1"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

const (
	// settle lets the resource's own controller write first, so that the two do not collide.
	settle = time.Second
	// clockInterval is how often a script that reads the clock runs.
	clockInterval = 30 * time.Second
)

// Monitor adds a controller that keeps one kind's condition true to its script,
// as resources, scripts and the time change. It never reaches a server.
func (c *Checker) Monitor(mgr ctrl.Manager, gvk schema.GroupVersionKind) error {
	name := "health/" + strings.ToLower(gvk.GroupKind().String())
	queue, wakeups := c.waiters.Queue()
	m := &monitor{
		Checker: c, client: mgr.GetClient(), record: mgr.GetEventRecorderFor(name), queue: queue,
		gvk: gvk, empty: resource.MustCreateObject(gvk, mgr.GetScheme()).(Object),
		histories: map[types.NamespacedName]history{},
	}
	return ctrl.NewControllerManagedBy(mgr).Named(name).WatchesRawSource(wakeups).Watches(m.empty, m.handler()).Complete(m)
}

type monitor struct {
	*Checker
	client client.Client
	record record.EventRecorder
	queue  *requeue.Queue
	gvk    schema.GroupVersionKind
	empty  Object

	mu        sync.Mutex
	histories map[types.NamespacedName]history
}

// A history is what the monitor last said about a resource.
type history struct {
	// verdict is from its last run, announced is in the last event, and measured in the metric.
	verdict             xpv2.Condition
	announced, measured lua.Status
}

// remember changes a resource's history, and returns the one before.
func (m *monitor) remember(key types.NamespacedName, change func(*history)) history {
	m.mu.Lock()
	defer m.mu.Unlock()
	was := m.histories[key]
	now := was
	change(&now)
	m.histories[key] = now
	return was
}

type workQueue = workqueue.TypedRateLimitingInterface[reconcile.Request]

func (m *monitor) handler() handler.Funcs {
	later := func(o client.Object, q workQueue) {
		q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(o)}, settle)
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q workQueue) {
			// By the first run, a pass may have replaced the verdict from before the start.
			was := lua.Status(e.Object.(Object).GetCondition(Type).Reason)
			m.remember(client.ObjectKeyFromObject(e.Object), func(h *history) { h.announced = was })
			later(e.Object, q)
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q workQueue) {
			if !m.ownWrite(e.ObjectOld.(Object), e.ObjectNew.(Object)) {
				later(e.ObjectNew, q)
			}
		},
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q workQueue) { later(e.Object, q) },
	}
}

// ownWrite reports whether an update only stores the monitor's verdict. To run
// on that would never end, for a script whose message holds the time.
func (m *monitor) ownWrite(before, after Object) bool {
	m.mu.Lock()
	verdict := m.histories[client.ObjectKeyFromObject(after)].verdict
	m.mu.Unlock()
	if !after.GetCondition(Type).Equal(verdict) || before.GetCondition(Type).Equal(verdict) {
		return false
	}
	was, errBefore := forScripts(m.gvk, before)
	now, errAfter := forScripts(m.gvk, after)
	return errBefore == nil && errAfter == nil && reflect.DeepEqual(was, now)
}

func (m *monitor) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	w := m.queue.Begin(req)
	o := m.empty.DeepCopyObject().(Object)
	if err := m.client.Get(ctx, req.NamespacedName, o); kerrors.IsNotFound(err) {
		m.forget(req.NamespacedName)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	w.On(scriptsKey)
	if max(o.GetCondition(xpv2.TypeSynced).ObservedGeneration, o.GetCondition(xpv2.TypeReady).ObservedGeneration) != o.GetGeneration() {
		// The condition is left to its pass, or thousands that wait for theirs would each cost a write.
		m.measure(req.NamespacedName, lua.Progressing)
		return reconcile.Result{}, nil
	}

	h := check(ctx, m.engine(), m.gvk, o)
	if ctx.Err() != nil {
		return reconcile.Result{}, nil //nolint:nilerr // A shutdown says nothing about health.
	}
	changed := set(o, h)
	// The write's event may arrive before its reply.
	m.remember(req.NamespacedName, func(h *history) { h.verdict = o.GetCondition(Type) })
	if changed {
		if err := m.client.Status().Update(ctx, o); kerrors.IsConflict(err) || kerrors.IsNotFound(err) {
			// The other write may have been of the same verdict, and then brings no run.
			return reconcile.Result{RequeueAfter: settle}, nil
		} else if err != nil {
			return reconcile.Result{}, err
		}
	}
	m.measure(req.NamespacedName, h.Status)
	m.announce(o, h)
	if h.UsedClock || h.Status == lua.Unknown {
		return reconcile.Result{RequeueAfter: clockInterval}, nil
	}
	return reconcile.Result{}, nil
}

func (m *monitor) measure(key types.NamespacedName, status lua.Status) {
	if was := m.remember(key, func(h *history) { h.measured = status }).measured; was != status {
		m.gauge.DeleteLabelValues(m.labels(key, was)...)
		m.gauge.WithLabelValues(m.labels(key, status)...).Set(1)
	}
}

func (m *monitor) labels(key types.NamespacedName, status lua.Status) []string {
	return []string{m.gvk.Group, m.gvk.Kind, key.Namespace, key.Name, string(status)}
}

// announce emits no event for a resource that starts out Healthy or Progressing.
func (m *monitor) announce(o Object, now lua.Health) {
	was := m.remember(client.ObjectKeyFromObject(o), func(h *history) { h.announced = now.Status }).announced
	if now.Status == was || was == "" && (now.Status == lua.Healthy || now.Status == lua.Progressing) {
		return
	}
	severity := corev1.EventTypeNormal
	if now.Status.Rank() <= lua.Missing.Rank() {
		severity = corev1.EventTypeWarning
	}
	m.record.Event(o, severity, "HealthChanged", strings.TrimSuffix(string(now.Status)+": "+now.Message, ": "))
}

func (m *monitor) forget(key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.gauge.DeleteLabelValues(m.labels(key, m.histories[key].measured)...)
	delete(m.histories, key)
}
