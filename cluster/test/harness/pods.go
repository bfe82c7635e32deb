package harness

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/pkg/podlifecycle"
)

// LifecycleOff is what the provider logs while it lacks the rights to manage pods.
const LifecycleOff = "pod lifecycle controller is off"

// A PodFixture is a namespace in which the test plays the kubelet and the workload controllers.
type PodFixture struct{ *Fixture }

// NewPodFixture makes a namespace for pods, with no PostgreSQL server.
func NewPodFixture(t *testing.T) PodFixture {
	startIfDue(t)
	f := PodFixture{&Fixture{Server: pgtest.Server{T: t}, NS: fmt.Sprintf("t%d", fixtures.Add(1)), Created: &Objects{}}}
	f.Must(Local.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.NS}}))
	f.Must(client.IgnoreAlreadyExists(Local.Client.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: f.Meta("default")})))
	t.Cleanup(func() {
		f.Must(Local.Client.DeleteAllOf(context.Background(), &corev1.Pod{}, client.InNamespace(f.NS)))
	})
	return f
}

// Meta is the metadata of an object that belongs to the application shop.
func (f PodFixture) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.NS, Name: name, Labels: map[string]string{"app": "shop"}}
}

// OptedIn describes a pod with the label and without the gate.
func (f PodFixture) OptedIn(name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: f.Meta(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
	pod.Labels[podlifecycle.LabelControl] = "true"
	return pod
}

// Gated describes a pod with both the label and the readiness gate.
func (f PodFixture) Gated(name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := f.OptedIn(name)
	pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: podlifecycle.ReadinessGate}}
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

// Reread reads a pod again, in place.
func (f PodFixture) Reread(pod *corev1.Pod) error {
	fresh := &corev1.Pod{}
	err := Local.Client.Get(f.Context(), client.ObjectKeyFromObject(pod), fresh)
	if err == nil {
		*pod = *fresh
	}
	return err
}

// Until reads a pod again until ok returns true.
func (f PodFixture) Until(pod *corev1.Pod, what string, ok func() bool) {
	f.Helper()
	f.Eventually(func() string {
		if f.Must(f.Reread(pod)); !ok() {
			return fmt.Sprintf("pod %s is not %s: %v %v", pod.Name, what, pod.Labels, pod.Status.Conditions)
		}
		return ""
	})
}

// ReadinessGateOf returns the status of the provider's condition on a pod, or "" if it has none.
func ReadinessGateOf(pod *corev1.Pod) corev1.ConditionStatus {
	for _, c := range pod.Status.Conditions {
		if c.Type == podlifecycle.ReadinessGate {
			return c.Status
		}
	}
	return ""
}

// GatesOf returns the readiness gates that a pod would be created with.
func (f PodFixture) GatesOf(pod *corev1.Pod) string {
	f.Helper()
	f.Eventually(func() string {
		if err := Local.Client.Create(f.Context(), pod, client.DryRunAll); err != nil {
			return err.Error()
		}
		return ""
	})
	var gates []string
	for _, gate := range pod.Spec.ReadinessGates {
		gates = append(gates, string(gate.ConditionType))
	}
	return strings.Join(gates, " ")
}

// WantGates checks the readiness gates that a pod would be created with.
func (f PodFixture) WantGates(pod *corev1.Pod, want string) {
	f.Helper()
	if got := f.GatesOf(pod); got != want {
		f.Fatalf("pod %s gets the gates %q, want %q", pod.Name, got, want)
	}
}

// OnlyOptedInPodsGetTheGate checks the webhook while the controller is on.
func (f PodFixture) OnlyOptedInPodsGetTheGate() {
	f.Helper()
	f.Eventually(func() string {
		if got := f.GatesOf(f.OptedIn("opted-in")); got != podlifecycle.ReadinessGate {
			return fmt.Sprintf("an opted-in pod gets the gates %q", got)
		}
		return ""
	})
	f.WantGates(f.Gated("has-it"), podlifecycle.ReadinessGate)
	f.WantGates(f.Gated("has-another", func(p *corev1.Pod) { p.Spec.ReadinessGates[0].ConditionType = "example.com/lb" }), "example.com/lb "+podlifecycle.ReadinessGate)
	f.WantGates(&corev1.Pod{ObjectMeta: f.Meta("bystander"), Spec: f.OptedIn("").Spec}, "")
}
