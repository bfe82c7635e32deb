package credential

import (
	"context"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/internal/kube/disruption"
)

// rolloutKey is the annotation that starts a workload's own rollout, once for each password.
func (m *mover) rolloutKey() string { return "postgresql.crossplane.io/" + m.lifecycleID() }

// rolledOut reports whether a template or a pod is of this password's rollout.
func (m *mover) rolledOut(o metav1.Object) bool {
	return o.GetAnnotations()[m.rolloutKey()] == m.published.ID
}

// rollOut notes the rollout in the pod's entry, as whatever reverts it may leave no trace on the workload.
func (m *mover) rollOut(ctx context.Context, pod *corev1.Pod, stale *api.StalePod, v disruption.Verdict, template *corev1.PodTemplateSpec) error {
	m.held[ownerOf(pod)] = true
	switch {
	case m.rolledOut(template):
	case m.resting(stale):
		m.wait("something reverts the annotation %s on the template of %s; allow it, or delete pod %s; it is tried again at %s",
			m.rolloutKey(), v.Name, pod.Name, stale.RetryTime.UTC().Format(time.RFC3339))
		return nil
	default:
		patch := client.MergeFrom(v.Workload.DeepCopyObject().(client.Object))
		meta.AddAnnotations(template, map[string]string{m.rolloutKey(): m.published.ID})
		if err := m.live.Patch(ctx, v.Workload, patch); err != nil {
			return m.refused(err, "cannot start a rollout of %s", v.Name)
		}
		m.say("RolloutStarted", "%s cannot spare a pod, so it starts a new one first", v.Name)
	}
	if !m.resting(stale) {
		// Each try starts pods, so the time to the next one doubles.
		stale.RetryTime = &metav1.Time{Time: m.now.Add(max(m.drainTimeout, m.now.Sub(m.published.Time))).Truncate(time.Second)}
	}
	m.wait("%s is rolling out", v.Name)
	return nil
}

// rollingTemplate is nil unless editing it replaces the pods. With a surge, each new pod starts before an old one stops.
func rollingTemplate(workload client.Object) (template *corev1.PodTemplateSpec, surges bool) {
	scaled := func(v *intstr.IntOrString, total int32, up bool) int {
		n, _ := intstr.GetScaledValueFromIntOrPercent(v, int(total), up) // The API server has checked it.
		return n
	}
	switch w := workload.(type) {
	case *appsv1.Deployment:
		if r, n := w.Spec.Strategy.RollingUpdate, ptr.Deref(w.Spec.Replicas, 1); !w.Spec.Paused {
			return &w.Spec.Template, r != nil && scaled(r.MaxSurge, n, true) > 0 && scaled(r.MaxUnavailable, n, false) == 0
		}
	case *appsv1.DaemonSet:
		if s := w.Spec.UpdateStrategy; s.Type == appsv1.RollingUpdateDaemonSetStrategyType {
			return &w.Spec.Template, s.RollingUpdate != nil && scaled(s.RollingUpdate.MaxSurge, 100, true) > 0
		}
	}
	return nil, false
}
