package node

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
)

const hostIP = "127.0.0.1"

// report patches what differs, which leaves the conditions of others alone.
func (p *pod) report(ctx context.Context, now *corev1.Pod, ended bool) error {
	before, beforeErr := json.Marshal(now.Status)
	after, afterErr := json.Marshal(p.status(now, ended))
	patch, patchErr := strategicpatch.CreateTwoWayMergePatch(before, after, corev1.PodStatus{})
	if err := errors.Join(beforeErr, afterErr, patchErr); err != nil || string(patch) == "{}" {
		return err
	}
	// The version keeps Ready from resting on a gate that has just closed.
	patch = fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":%s}`, now.ResourceVersion, patch)
	_, err := p.node.client.CoreV1().Pods(p.Namespace).Patch(ctx, p.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

func (p *pod) status(now *corev1.Pod, ended bool) *corev1.PodStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := now.Status.DeepCopy()
	s.HostIP, s.PodIP, s.PodIPs = hostIP, p.ip, []corev1.PodIP{{IP: p.ip}}
	s.StartTime = cmp.Or(s.StartTime, new(metav1.Now()))
	s.InitContainerStatuses, s.ContainerStatuses = nil, nil
	initialized, started, ready, succeeded := true, true, true, true
	for _, c := range p.containers {
		st := c.status
		if c.init {
			initialized = initialized && st.Ready
			s.InitContainerStatuses = append(s.InitContainerStatuses, st)
			continue
		}
		st.Ready = st.Ready && now.DeletionTimestamp == nil
		ready = ready && st.Ready
		started = started && (st.State.Waiting == nil || st.LastTerminationState.Terminated != nil)
		succeeded = succeeded && st.State.Terminated != nil && st.State.Terminated.ExitCode == 0
		s.ContainerStatuses = append(s.ContainerStatuses, st)
	}
	switch {
	case ended && succeeded:
		s.Phase = corev1.PodSucceeded
	case ended:
		s.Phase = corev1.PodFailed
	case started:
		s.Phase = corev1.PodRunning
	}
	gated := slices.ContainsFunc(now.Spec.ReadinessGates, func(g corev1.PodReadinessGate) bool { return !holds(s, g.ConditionType) })
	setCondition(s, corev1.PodScheduled, true, "")
	setCondition(s, corev1.PodInitialized, initialized, "ContainersNotInitialized")
	setCondition(s, corev1.ContainersReady, ready, "ContainersNotReady")
	if ready {
		setCondition(s, corev1.PodReady, !gated, "ReadinessGatesNotReady")
	} else {
		setCondition(s, corev1.PodReady, false, "ContainersNotReady")
	}
	return s
}

func holds(s *corev1.PodStatus, typ corev1.PodConditionType) bool {
	return slices.ContainsFunc(s.Conditions, func(c corev1.PodCondition) bool { return c.Type == typ && c.Status == corev1.ConditionTrue })
}

func setCondition(s *corev1.PodStatus, typ corev1.PodConditionType, ok bool, whyNot string) {
	c := corev1.PodCondition{Type: typ, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	if !ok {
		c.Status, c.Reason = corev1.ConditionFalse, whyNot
	}
	switch i := slices.IndexFunc(s.Conditions, func(old corev1.PodCondition) bool { return old.Type == typ }); {
	case i < 0:
		s.Conditions = append(s.Conditions, c)
	case s.Conditions[i].Status == c.Status:
		s.Conditions[i].Reason = c.Reason
	default:
		s.Conditions[i] = c
	}
}
