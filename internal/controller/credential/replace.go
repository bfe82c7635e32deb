package credential

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/internal/kube/disruption"
	"github.com/xpg-project/provider-postgresql/pkg/podlifecycle"
)

const (
	operationType = "rotate"
	// takeUp is how soon a running controller reacts to a new lifecycle.
	takeUp = 5 * time.Second
)

func (p *pass) lifecycleID() string { return "credential-" + p.digest() }

// replace has a pod's owner make a new one, without a moment's outage.
func (m *mover) replace(ctx context.Context, pod *corev1.Pod, stale *api.StalePod) error {
	if began, ok := podlifecycle.BeganAt(pod, m.lifecycleID()); ok {
		return m.drain(ctx, pod, stale, began)
	}
	if m.held[ownerOf(pod)] && podReady(pod) {
		return nil
	}
	limit := ptr.Deref(m.cr.Spec.Rollout.MaxUnavailable, intstr.FromInt32(1))
	isStale := func(p *corev1.Pod) bool { return m.entry(p) != nil }
	return m.Budget.Replace(ctx, pod, limit, isStale, func(v disruption.Verdict) error {
		template, surges := rollingTemplate(v.Workload)
		switch {
		case template != nil && (v.CannotSpare && surges || m.rolledOut(template)):
			return m.rollOut(ctx, pod, stale, v, template)
		case v.CannotSpare && podReady(pod):
			m.wait("%s can neither spare pod %s nor surge; delete the pod when it suits you", v.Name, pod.Name)
		case podlifecycle.Controlled(pod) && m.resting(stale):
			m.wait("the drain of pod %s was stuck and has been undone; it is tried again at %s", pod.Name, stale.RetryTime.UTC().Format(time.RFC3339))
			return nil
		case !v.Allowed:
			m.wait("%s", v.Why)
		case podlifecycle.Controlled(pod):
			return m.begin(ctx, pod, v.Limit)
		default:
			m.evict(ctx, pod)
			return nil
		}
		m.held[ownerOf(pod)] = true
		return nil
	})
}

// resting reports whether it is too soon to try again what was undone.
func (m *mover) resting(stale *api.StalePod) bool {
	return stale.RetryTime != nil && m.now.Before(stale.RetryTime.Time)
}

// hurry replaces a pod whose login is dead. A PodDisruptionBudget can refuse
// that for ever, as the pods are no longer healthy, but does not hold a rollout.
func (m *mover) hurry(ctx context.Context, pod *corev1.Pod, stale *api.StalePod) error {
	if m.held[ownerOf(pod)] || m.evict(ctx, pod) {
		return nil
	}
	return m.Budget.Spend(ctx, pod, intstr.FromInt32(1), func(v disruption.Verdict) error {
		if template, _ := rollingTemplate(v.Workload); template != nil {
			return m.rollOut(ctx, pod, stale, v, template)
		}
		m.wait("delete pod %s, whose login no longer works", pod.Name)
		return nil
	})
}

func ownerOf(pod *corev1.Pod) string {
	return string(ptr.Deref(metav1.GetControllerOf(pod), metav1.OwnerReference{}).UID)
}

func (m *mover) begin(ctx context.Context, pod *corev1.Pod, limit int) error {
	begun := pod.DeepCopy()
	if _, err := podlifecycle.Begin(begun, m.lifecycleID(), operationType, m.now); err != nil {
		m.wait("pod %s: %s", pod.Name, err)
		return nil
	}
	podlifecycle.SetLimit(begun, m.lifecycleID(), limit)
	m.held[ownerOf(pod)] = true
	if err := m.patchPod(ctx, pod, begun); err != nil {
		return m.refused(err, "cannot drain pod %s", pod.Name)
	}
	m.wait("pod %s is draining", pod.Name)
	return nil
}

func (m *mover) drain(ctx context.Context, pod *corev1.Pod, stale *api.StalePod, began time.Time) error {
	id := m.lifecycleID()
	since, drained := podlifecycle.OperateSince(pod, id)
	switch {
	case m.now.Sub(began) > m.drainTimeout+m.drainDelay && (!drained || m.now.Sub(since) > m.drainTimeout+m.drainDelay):
		m.wait("the drain of pod %s is being undone", pod.Name)
		undone, err := m.undo(ctx, pod)
		if undone {
			stale.RetryTime = &metav1.Time{Time: m.now.Add(m.drainTimeout).Truncate(time.Second)}
			m.record.Eventf(m.cr, corev1.EventTypeWarning, "DrainUndone", "Pod %s goes back into service, as it was not drained and evicted in time", pod.Name)
		}
		return m.refused(err, "cannot undo the drain of pod %s", pod.Name)
	case m.now.Sub(began) > takeUp && m.ignored(pod):
		m.wait("nothing drains pod %s; bind the provider to the ClusterRole provider-postgresql:pod-lifecycle, or check Kuperator", pod.Name)
	case !drained:
		m.wait("pod %s is draining: %s", pod.Name, podlifecycle.Waiting(pod, id))
	case m.now.Sub(since) < m.drainDelay:
		m.wait("pod %s is drained, and waits for the drain delay", pod.Name)
	default:
		m.evict(ctx, pod)
	}
	return nil
}

// ignored reports whether no controller has taken the pod's lifecycle up.
func (p *pass) ignored(pod *corev1.Pod) bool {
	return !podlifecycle.Admitted(pod, p.lifecycleID()) && !slices.Contains(podlifecycle.AtPreCheck(pod), p.lifecycleID())
}

func (p *pass) patchPod(ctx context.Context, from, to *corev1.Pod) error {
	return client.IgnoreNotFound(p.live.Patch(ctx, to, client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{})))
}

// evict takes a refusal for a wait, so that a drain's deadline applies and other pods go on.
func (m *mover) evict(ctx context.Context, pod *corev1.Pod) (evicted bool) {
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}}
	switch err := m.live.SubResource("eviction").Create(ctx, pod.DeepCopy(), eviction); {
	case err == nil:
		m.say("PodEvicted", "Evicted pod %s", pod.Name)
	case !kerrors.IsNotFound(err):
		m.wait("cannot evict pod %s: %s", pod.Name, err)
		return false
	}
	m.wait("pod %s is stopping", pod.Name)
	return true
}

// undo puts a pod back into service, if this Credential holds it.
func (p *pass) undo(ctx context.Context, pod *corev1.Pod) (bool, error) {
	id, undone := p.lifecycleID(), pod.DeepCopy()
	if _, began := podlifecycle.BeganAt(pod, id); !began {
		return false, nil
	}
	if p.ignored(pod) {
		// Nobody would clear an undo label away either.
		for _, prefix := range []string{podlifecycle.PrefixOperating, podlifecycle.PrefixOperationType, podlifecycle.PrefixMaxUnavailable} {
			delete(undone.Labels, prefix+"/"+id)
		}
		err := p.patchPod(ctx, pod, undone)
		return err == nil, err
	}
	// The pod's controller is busy with it, so this must not depend on its version.
	podlifecycle.Undo(undone, id)
	err := client.IgnoreNotFound(p.live.Patch(ctx, undone, client.MergeFrom(pod)))
	return err == nil, err
}

func (p *pass) undoDrains(ctx context.Context) error {
	if p.cr.Status.Stale == nil {
		return nil
	}
	pods, err := p.consumers(ctx)
	if kerrors.IsForbidden(err) {
		return nil
	}
	for i := range pods {
		// One pod that refuses must not keep the others out of service.
		if _, failed := p.undo(ctx, &pods[i]); failed != nil && err == nil {
			err = fmt.Errorf("cannot undo the drain of pod %s: %w", pods[i].Name, failed)
		}
	}
	return err
}
