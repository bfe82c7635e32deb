package test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/pkg/podlifecycle"
)

const (
	trafficFinalizer = podlifecycle.PrefixProtection + "/lb"
	lifecycleOn      = "pod lifecycle controller is on"
	lifecycleOff     = "pod lifecycle controller is off"
)

// A podFixture is a namespace in which the test plays the kubelet and the workload controllers.
type podFixture struct{ *fixture }

func newPodFixture(t *testing.T) podFixture {
	f := podFixture{&fixture{T: t, ns: fmt.Sprintf("t%d", fixtures.Add(1)), created: &objects{}}}
	f.must(local.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.ns}}))
	f.must(client.IgnoreAlreadyExists(local.Client.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: f.meta("default")})))
	t.Cleanup(func() {
		f.must(local.Client.DeleteAllOf(context.Background(), &corev1.Pod{}, client.InNamespace(f.ns)))
	})
	return f
}

func (f podFixture) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.ns, Name: name, Labels: map[string]string{"app": "shop"}}
}

// optedIn describes a pod with the label and without the gate.
func (f podFixture) optedIn(name string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: f.meta(name), Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
	pod.Labels[podlifecycle.LabelControl] = "true"
	return pod
}

func (f podFixture) gated(name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := f.optedIn(name)
	pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: podlifecycle.ReadinessGate}}
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

// start creates a pod and waits until it is in service.
func (f podFixture) start(pod *corev1.Pod) *corev1.Pod {
	f.Helper()
	f.must(local.Client.Create(f.Context(), pod))
	f.setReady(pod, corev1.ConditionTrue)
	f.inService(pod)
	return pod
}

func (f podFixture) setReady(pod *corev1.Pod, status corev1.ConditionStatus) {
	f.Helper()
	patch := f.json(fmt.Sprintf("status: {conditions: [{type: Ready, status: %q}]}", status))
	f.must(local.Client.Status().Patch(f.Context(), pod, client.RawPatch(types.StrategicMergePatchType, patch)))
}

func (f podFixture) reread(pod *corev1.Pod) error {
	fresh := &corev1.Pod{}
	err := local.Client.Get(f.Context(), client.ObjectKeyFromObject(pod), fresh)
	if err == nil {
		*pod = *fresh
	}
	return err
}

func (f podFixture) tryChange(pod *corev1.Pod, edit func() error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if err := f.reread(pod); err != nil {
			return err
		}
		if err := edit(); err != nil {
			return err
		}
		return local.Client.Update(f.Context(), pod)
	})
}

func (f podFixture) change(pod *corev1.Pod, edit func()) {
	f.Helper()
	f.must(f.tryChange(pod, func() error { edit(); return nil }))
}

func (f podFixture) tryBegin(pod *corev1.Pod, id string) error {
	return f.tryChange(pod, func() error {
		_, err := podlifecycle.Begin(pod, id, "test", time.Now())
		return err
	})
}

func (f podFixture) until(pod *corev1.Pod, what string, ok func() bool) {
	f.Helper()
	f.eventually(func() string {
		if f.must(f.reread(pod)); !ok() {
			return fmt.Sprintf("pod %s is not %s: %v %v", pod.Name, what, pod.Labels, pod.Status.Conditions)
		}
		return ""
	})
}

func readinessGateOf(pod *corev1.Pod) corev1.ConditionStatus {
	for _, c := range pod.Status.Conditions {
		if c.Type == podlifecycle.ReadinessGate {
			return c.Status
		}
	}
	return ""
}

func (f podFixture) inService(pod *corev1.Pod) {
	f.Helper()
	f.until(pod, "in service", func() bool {
		n, _ := podlifecycle.NumOfLifecycleOnPod(pod)
		return n == 0 && pod.Labels[podlifecycle.LabelServiceAvailable] != "" && (!podlifecycle.Gated(pod) || readinessGateOf(pod) == corev1.ConditionTrue)
	})
}

func (f podFixture) drained(pod *corev1.Pod, id string) {
	f.Helper()
	f.until(pod, "drained for "+id, func() bool { _, ok := podlifecycle.OperateSince(pod, id); return ok })
}

// held waits until only the traffic finalizer keeps the lifecycle from going on.
func (f podFixture) held(pod *corev1.Pod, id string) {
	f.Helper()
	f.until(pod, "held by its finalizer", func() bool {
		return strings.Contains(podlifecycle.Waiting(pod, id), trafficFinalizer) && (!podlifecycle.Gated(pod) || readinessGateOf(pod) == corev1.ConditionFalse)
	})
	if pod.Labels[podlifecycle.LabelServiceAvailable] != "" {
		f.Fatal("a draining pod is service-available")
	}
}

func (f podFixture) behindBalancer(pod *corev1.Pod) {
	pod.Finalizers = []string{trafficFinalizer}
	pod.Annotations = map[string]string{
		podlifecycle.AnnotationAvailableConditions: fmt.Sprintf(`{"expectedFinalizers": {"Service/%s/shop": %q}}`, f.ns, trafficFinalizer),
	}
}

// replicasOf makes a Deployment and its ReplicaSet, and returns what makes a pod theirs.
func (f podFixture) replicasOf(wanted int32, limit string) func(*corev1.Pod) {
	selector := &metav1.LabelSelector{MatchLabels: f.meta("").Labels}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels}, Spec: f.optedIn("").Spec}
	d := &appsv1.Deployment{ObjectMeta: f.meta("shop"), Spec: appsv1.DeploymentSpec{Replicas: &wanted, Selector: selector, Template: template}}
	f.must(local.Client.Create(f.Context(), d))
	set := &appsv1.ReplicaSet{ObjectMeta: f.meta("shop-1"), Spec: appsv1.ReplicaSetSpec{Replicas: &wanted, Selector: selector, Template: template}}
	set.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))}
	f.must(local.Client.Create(f.Context(), set))
	return func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		pod.Annotations = map[string]string{podlifecycle.AnnotationMaxUnavailable: limit}
	}
}

func TestPodGoesThroughItsLifecycle(t *testing.T) {
	t.Parallel()
	newPodFixture(t).wholeCycle()
}

func (f podFixture) wholeCycle() {
	service := &corev1.Service{ObjectMeta: f.meta("shop"), Spec: corev1.ServiceSpec{ClusterIP: "None", Selector: f.meta("").Labels}}
	f.must(local.Client.Create(f.Context(), service))
	pod := f.start(f.gated("cycle", f.behindBalancer))
	drainAndFinish := func() {
		f.must(f.tryBegin(pod, "a"))
		f.held(pod, "a")
		f.setReady(pod, corev1.ConditionFalse)
		f.change(pod, func() { pod.Finalizers = nil })
		f.drained(pod, "a")
		f.change(pod, func() { podlifecycle.Finish(pod, "a") })
		f.until(pod, "restored", func() bool { return readinessGateOf(pod) == corev1.ConditionTrue })
		f.setReady(pod, corev1.ConditionTrue)
		if waiting := podlifecycle.Waiting(pod, "a"); !strings.Contains(waiting, "expected finalizers") {
			f.Fatalf("the lifecycle waits for %q", waiting)
		}
	}
	drainAndFinish()
	f.change(pod, func() { pod.Finalizers = []string{trafficFinalizer} })
	f.inService(pod)
	f.awaitEvent(pod.Name, "ServiceReady", "False")

	// The finalizer of a Service that is gone never comes back.
	drainAndFinish()
	f.must(local.Client.Delete(f.Context(), service))
	f.inService(pod)

	f.setReady(pod, corev1.ConditionFalse)
	f.until(pod, "marked unavailable", func() bool { return pod.Labels[podlifecycle.LabelServiceAvailable] == "" })
}

func TestPodWithTwoLifecyclesIsRestoredAfterBoth(t *testing.T) {
	t.Parallel()
	f := newPodFixture(t)
	pod := f.start(f.gated("p"))
	f.must(f.tryBegin(pod, "a"))
	f.drained(pod, "a")
	f.must(f.tryBegin(pod, "b"))
	f.change(pod, func() { podlifecycle.Finish(pod, "a") })
	f.drained(pod, "b")
	if waiting := podlifecycle.Waiting(pod, "a"); waiting != "the lifecycles b" || readinessGateOf(pod) != corev1.ConditionFalse {
		t.Fatalf("a waits for %q, and the gate is %s", waiting, readinessGateOf(pod))
	}
	f.change(pod, func() { podlifecycle.Finish(pod, "b") })
	f.inService(pod)
}

func TestPodIsRestoredByUndo(t *testing.T) {
	t.Parallel()
	f := newPodFixture(t)
	for _, pod := range []*corev1.Pod{f.gated("gated"), f.optedIn("ungated")} {
		f.behindBalancer(pod)
		f.must(f.tryBegin(f.start(pod), "a"))
		f.held(pod, "a")
		f.change(pod, func() { podlifecycle.Undo(pod, "a") })
		f.inService(pod)
		if len(pod.Labels) != 3 {
			t.Errorf("labels are left: %v", pod.Labels)
		}
	}
	f.awaitEvent("ungated", "NoReadinessGate", "")
}

func TestPodIsDrainedAndDeletedByLabel(t *testing.T) {
	t.Parallel()
	newPodFixture(t).gracefulDelete()
}

func (f podFixture) gracefulDelete() {
	for name, label := range map[string]string{"new": podlifecycle.LabelToDelete, "old": podlifecycle.LabelToDeleteLegacy} {
		pod := f.start(f.gated(name, f.replicaOfNothing, f.behindBalancer))
		f.change(pod, func() { pod.Labels[label] = "" })
		f.held(pod, podlifecycle.DeleteID)
		if pod.DeletionTimestamp != nil || pod.Labels[podlifecycle.LabelPreparingToDelete] == "" {
			f.Fatalf("the pod is not preparing to be deleted: %v", pod.ObjectMeta)
		}
		f.change(pod, func() { pod.Finalizers = nil })
		f.awaitEvent(name, "PodDeletion", "")
		if err := f.reread(pod); !kerrors.IsNotFound(err) {
			f.Fatalf("the pod is not gone: %v", err)
		}
	}
}

// replicaOfNothing gives a pod an owner that the provider cannot read.
func (f podFixture) replicaOfNothing(pod *corev1.Pod) {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: pod.Name, UID: types.UID(pod.Name), Controller: new(true)}}
}

// beginAll asks for all pods at once, and returns when each has had its verdict.
func (f podFixture) beginAll(pods []*corev1.Pod, want int, why string) {
	f.Helper()
	var group errgroup.Group
	for _, pod := range pods {
		group.Go(func() error { return f.tryBegin(pod, "a") })
	}
	f.must(group.Wait())
	f.admitted(pods, want)
	for _, pod := range pods {
		if !podlifecycle.Admitted(pod, "a") {
			f.awaitEvent(pod.Name, "PreCheckWaiting", why)
		}
	}
	f.admitted(pods, want)
}

func (f podFixture) admitted(pods []*corev1.Pod, want int) {
	f.Helper()
	f.eventually(func() string {
		got := 0
		for _, pod := range pods {
			if f.must(f.reread(pod)); podlifecycle.Admitted(pod, "a") {
				got++
			}
		}
		if got > want {
			f.Fatalf("%d pods are past the pre-check, want %d", got, want)
		}
		if got < want {
			return fmt.Sprintf("%d pods are past the pre-check, want %d", got, want)
		}
		return ""
	})
}

func (f podFixture) startReplicas(n int, replica func(*corev1.Pod)) (pods []*corev1.Pod) {
	for i := range n {
		pods = append(pods, f.start(f.gated(fmt.Sprint("shop-", i), replica)))
	}
	return pods
}

func TestPodLimitCountsMissingReplicasAndHoldsUnderConcurrentRequests(t *testing.T) {
	t.Parallel()
	f := newPodFixture(t)
	replica := f.replicasOf(9, "2")
	pods := f.startReplicas(8, replica)
	f.beginAll(pods, 1, "missing replicas: 1")
	f.start(f.gated("late", replica))
	f.admitted(pods, 2)
}

func TestPodDisruptionBudgetHoldsThoughItsStatusLags(t *testing.T) {
	t.Parallel()
	newPodFixture(t).disruptionBudget()
}

func (f podFixture) disruptionBudget() {
	pods := f.startReplicas(4, f.replicasOf(4, "100%"))
	pdb := &policyv1.PodDisruptionBudget{ObjectMeta: f.meta("shop"), Spec: policyv1.PodDisruptionBudgetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: f.meta("").Labels}, MaxUnavailable: new(intstr.FromInt32(1)),
	}}
	f.must(local.Client.Create(f.Context(), pdb))
	pdb.Status = policyv1.PodDisruptionBudgetStatus{ObservedGeneration: pdb.Generation, DisruptionsAllowed: 1, CurrentHealthy: 4, DesiredHealthy: 3, ExpectedPods: 4}
	f.must(local.Client.Status().Update(f.Context(), pdb))
	f.beginAll(pods, 1, "PodDisruptionBudget shop needs 3 of 4")

	first := pods[slices.IndexFunc(pods, func(p *corev1.Pod) bool { return podlifecycle.Admitted(p, "a") })]
	f.drained(first, "a")
	f.change(first, func() { podlifecycle.Finish(first, "a") })
	f.inService(first)
	f.admitted(pods, 1)
	f.must(local.Client.Delete(f.Context(), pdb))
	f.admitted(pods, 3)
}

// serveWebhook registers the package's webhook at a port on loopback, and returns the flags that serve it there.
func (f podFixture) serveWebhook() []string {
	ca, dir := f.issue("ca", nil), f.TempDir()
	pair := f.issue("webhook", ca)
	f.must(os.WriteFile(filepath.Join(dir, "tls.crt"), pair.crt, 0o600))
	f.must(os.WriteFile(filepath.Join(dir, "tls.key"), pair.pem, 0o600))
	port, err := stack.FreePort(f.Context())
	f.must(err)
	address := fmt.Sprint("127.0.0.1:", port)

	config := f.read("package/webhookconfigurations/pods.yaml")[0]
	hook := config.Object["webhooks"].([]any)[0].(map[string]any)
	path, _, err := unstructured.NestedString(hook, "clientConfig", "service", "path")
	f.must(err)
	hook["clientConfig"] = map[string]any{"url": "https://" + address + path, "caBundle": ca.crt}
	// A pod that has no gate then had the webhook's answer.
	hook["failurePolicy"] = "Fail"
	f.must(local.Client.Create(f.Context(), config, strict))
	f.Cleanup(func() {
		f.must(local.Client.Delete(context.Background(), config))
		// The next test's pods would be refused until the API server has noticed.
		f.must(wait.PollUntilContextTimeout(context.Background(), 40*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
			return local.Client.Create(ctx, f.optedIn("probe"), client.DryRunAll) == nil, nil
		}))
	})
	provider.Stop()
	f.eventually(func() string {
		if err := local.Client.Create(f.Context(), f.optedIn("probe"), client.DryRunAll); err == nil {
			return "the API server does not call the webhook"
		}
		return ""
	})
	return []string{"--certs-dir=" + dir, "--webhook-bind-address=" + address}
}

// gatesOf returns the readiness gates that a pod would be created with.
func (f podFixture) gatesOf(pod *corev1.Pod) string {
	f.Helper()
	f.eventually(func() string {
		if err := local.Client.Create(f.Context(), pod, client.DryRunAll); err != nil {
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

func (f podFixture) wantGates(pod *corev1.Pod, want string) {
	f.Helper()
	if got := f.gatesOf(pod); got != want {
		f.Fatalf("pod %s gets the gates %q, want %q", pod.Name, got, want)
	}
}

// onlyOptedInPodsGetTheGate checks the webhook while the controller is on.
func (f podFixture) onlyOptedInPodsGetTheGate() {
	f.Helper()
	f.eventually(func() string {
		if got := f.gatesOf(f.optedIn("opted-in")); got != podlifecycle.ReadinessGate {
			return fmt.Sprintf("an opted-in pod gets the gates %q", got)
		}
		return ""
	})
	f.wantGates(f.gated("has-it"), podlifecycle.ReadinessGate)
	f.wantGates(f.gated("has-another", func(p *corev1.Pod) { p.Spec.ReadinessGates[0].ConditionType = "example.com/lb" }), "example.com/lb "+podlifecycle.ReadinessGate)
	f.wantGates(&corev1.Pod{ObjectMeta: f.meta("bystander"), Spec: f.optedIn("").Spec}, "")
}

// leftAlone checks that the provider gives no pod the gate, and has not touched this one.
func (f podFixture) leftAlone(pod *corev1.Pod) {
	f.Helper()
	f.wantGates(f.optedIn("p"), "")
	// By the time that it has dealt with a config, it would have seen the pod.
	config := f.newConfig("witness", "")
	f.await(config, "seen", func() bool { return field(config, "status.conditions") != "" })
	f.must(vanish(f.Context(), config))
	if f.must(f.reread(pod)); readinessGateOf(pod) != "" {
		f.Fatal("the controller has set the gate")
	}
}

func TestPodLifecycleCanBeTurnedOff(t *testing.T) {
	f := newPodFixture(t)
	pod := f.gated("early")
	provider.Stop()
	f.must(local.Client.Create(t.Context(), pod))
	flags := f.serveWebhook()
	restartProvider(t, append(flags, "--no-pod-lifecycle")...)
	f.leftAlone(pod)

	restartProvider(t, flags...)
	f.onlyOptedInPodsGetTheGate()
	f.until(pod, "let through", func() bool { return readinessGateOf(pod) == corev1.ConditionTrue })
}

func TestPodLifecycleWaitsForItsRights(t *testing.T) {
	f := newPodFixture(t)
	pod := f.gated("early")
	provider.Stop()
	f.must(local.Client.Create(t.Context(), pod))
	f.useCrossplaneRights()
	restartProvider(t, f.serveWebhook()...)
	f.leftAlone(pod)

	install := f.read("cluster/install.yaml")
	role, binding := find(install, "ClusterRole", "provider-postgresql:pod-lifecycle"), find(install, "ClusterRoleBinding", "provider-postgresql:pod-lifecycle")
	for _, u := range []object{role, binding} {
		f.must(local.Client.Create(t.Context(), u))
		t.Cleanup(func() { f.must(client.IgnoreNotFound(local.Client.Delete(context.Background(), u))) })
	}
	f.until(pod, "let through", func() bool { return readinessGateOf(pod) == corev1.ConditionTrue })
	f.onlyOptedInPodsGetTheGate()

	// The manifest's rights are enough for all that the controller does.
	f.wholeCycle()
	f.gracefulDelete()
	newPodFixture(t).disruptionBudget()
	if log := provider.Log(); strings.Count(log, lifecycleOff) != 1 || strings.Count(log, lifecycleOn) != 1 || strings.Contains(log, "pods is forbidden") {
		t.Errorf("the provider logged:\n%s", log)
	}

	awaitGate := func(want bool) {
		f.eventually(func() string {
			if gates := f.gatesOf(f.optedIn("p")); (gates != "") != want {
				return "pods get the gates: " + gates
			}
			return ""
		})
	}
	f.patch(role, "rules: [{apiGroups: [''], resources: [pods], verbs: [list, watch]}]")
	f.must(local.Client.Create(t.Context(), f.gated("late")))
	awaitGate(false)
	f.patch(role, "rules: [{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]")
	awaitGate(true)
	f.delete(binding)
	awaitGate(false)
}
