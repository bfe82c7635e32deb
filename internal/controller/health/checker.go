// Package health keeps the HealthCheck condition of our resources, from Lua.
package health

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/lua"
	customizations "github.com/xpg-project/provider-postgresql/resource_customizations"
)

// Type is the condition's. Crossplane keeps Healthy for itself.
const Type xpv2.ConditionType = "HealthCheck"

// scriptsKey fires when the overrides change.
var scriptsKey = requeue.Key{Kind: "health scripts"}

// An Object is a resource with conditions.
type Object interface {
	client.Object
	resource.Conditioned
}

// A Checker runs the health scripts.
type Checker struct {
	worker    *lua.Worker
	waiters   *requeue.Registry
	overrides atomic.Pointer[lua.Scripts]
	gauge     *prometheus.GaugeVec
	broken    prometheus.Gauge
}

// NewChecker returns a checker with just the bundled scripts.
func NewChecker(worker *lua.Worker, waiters *requeue.Registry) *Checker {
	return &Checker{
		worker: worker, waiters: waiters,
		gauge: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "resource_health", Help: "1, for the health status that each resource has."},
			[]string{"group", "kind", "namespace", "name", "status"}),
		broken: prometheus.NewGauge(prometheus.GaugeOpts{Name: "health_overrides_broken", Help: "1 while the ConfigMap of overrides cannot be loaded."}),
	}
}

// Collectors are the checker's metrics, whose names lack a prefix.
func (c *Checker) Collectors() []prometheus.Collector {
	return []prometheus.Collector{c.gauge, c.broken}
}

func (c *Checker) engine() lua.Engine {
	return lua.Engine{Overrides: c.overrides.Load(), Bundled: customizations.Scripts(), Worker: c.worker}
}

// Include sets the condition in a status that is about to be saved, which
// spares a second write. A user's script may take a second, so it is left to
// the kind's monitor, where it holds up no other work.
func (c *Checker) Include(ctx context.Context, gvk schema.GroupVersionKind, o Object) {
	if e := c.engine(); !e.Overridden(gvk.GroupKind()) {
		set(o, check(ctx, e, gvk, o))
	}
}

func check(ctx context.Context, e lua.Engine, gvk schema.GroupVersionKind, o Object) lua.Health {
	u, err := forScripts(gvk, o)
	if err != nil {
		return lua.Health{Status: lua.Unknown, Message: err.Error()}
	}
	h, _ := e.Health(ctx, u) // A bundled script covers each of our kinds.
	h.Status = cmp.Or(h.Status, lua.Healthy)
	return h
}

// forScripts hides the verdict and the write of it, as a script that saw them might never settle.
func forScripts(gvk schema.GroupVersionKind, o Object) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(o)
	if err != nil {
		return nil, err
	}
	u := &unstructured.Unstructured{Object: fields}
	u.SetGroupVersionKind(gvk)
	u.SetResourceVersion("")
	u.SetManagedFields(nil)
	if status, ok := fields["status"].(map[string]any); ok {
		conditions, _ := status["conditions"].([]any)
		status["conditions"] = slices.DeleteFunc(conditions, func(c any) bool { return c.(map[string]any)["type"] == string(Type) })
	}
	return u, nil
}

// set reports whether it changed the condition.
func set(o Object, h lua.Health) bool {
	was := o.GetCondition(Type)
	now := xpv2.Condition{
		Type: Type, Status: corev1.ConditionFalse, Reason: xpv2.ConditionReason(h.Status), Message: h.Message,
		ObservedGeneration: o.GetGeneration(), LastTransitionTime: was.LastTransitionTime,
	}
	switch h.Status {
	case lua.Healthy:
		now.Status = corev1.ConditionTrue
	case lua.Unknown:
		now.Status = corev1.ConditionUnknown
	default:
	}
	if now == was {
		return false
	}
	if now.Reason != was.Reason {
		now.LastTransitionTime = metav1.Now()
	}
	o.SetConditions(now)
	return true
}
