package health

import (
	"os"
	"slices"
	"testing"
	"time"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	api "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

func TestMain(m *testing.M) {
	lua.ServeIfWorker()
	os.Exit(m.Run())
}

var request = reconcile.Request{NamespacedName: types.NamespacedName{Namespace: "shop", Name: "r"}}

// A rig is a monitor with one Role, whose events and runs the test delivers.
type rig struct {
	*testing.T
	*monitor
	events chan string
}

// newRig starts with a Role that its pass has found Healthy.
func newRig(t *testing.T) rig {
	t.Helper()
	gvk := schema.GroupVersionKind{Group: "postgresql.m.crossplane.io", Version: "v1alpha1", Kind: "Role"}
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(gvk, &api.Role{})
	role := &api.Role{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name, Generation: 1}}
	role.SetConditions(xpv2.Available().WithObservedGeneration(1), xpv2.ReconcileSuccess().WithObservedGeneration(1))
	set(role, lua.Health{Status: lua.Healthy})

	checker, recorder := NewChecker(lua.NewWorker(), &requeue.Registry{}), record.NewFakeRecorder(10)
	t.Cleanup(checker.worker.Close)
	queue, _ := checker.waiters.Queue()
	r := rig{T: t, events: recorder.Events, monitor: &monitor{
		Checker: checker, record: recorder, queue: queue, gvk: gvk, empty: &api.Role{}, histories: map[types.NamespacedName]history{},
		client: fake.NewClientBuilder().WithScheme(scheme).WithObjects(role).WithStatusSubresource(role).Build(),
	}}
	r.handler().Create(t.Context(), event.CreateEvent{Object: r.role()}, &countingQueue{})
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) role() *api.Role {
	r.Helper()
	role := &api.Role{}
	r.must(r.client.Get(r.Context(), request.NamespacedName, role))
	return role
}

func (r rig) run() reconcile.Result {
	r.Helper()
	result, err := r.Reconcile(r.Context(), request)
	r.must(err)
	return result
}

func (r rig) wantMetric(want ...string) {
	r.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(r.gauge)
	families, err := registry.Gather()
	r.must(err)
	var got []string
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if label.GetName() == "status" {
					got = append(got, label.GetValue())
				}
			}
		}
	}
	if !slices.Equal(got, want) {
		r.Errorf("the metric says %q, want %q", got, want)
	}
}

type countingQueue struct {
	workQueue
	added int
}

func (q *countingQueue) AddAfter(reconcile.Request, time.Duration) { q.added++ }

func TestOnlyTheMonitorsOwnWriteBringsNoRun(t *testing.T) {
	r := newRig(t)
	scripts, err := lua.FromConfigMap(map[string]string{
		"resource.customizations.health.postgresql.m.crossplane.io_Role": `return {status = "Healthy", message = "at " .. os.time()}`,
	})
	r.must(err)
	r.overrides.Store(scripts)
	before := r.role()
	if got := r.run().RequeueAfter; got != clockInterval {
		t.Errorf("the next run is in %s, want %s", got, clockInterval)
	}
	written, labelled, forged := r.role(), r.role(), r.role()
	labelled.Labels = map[string]string{"a": "b"}
	set(forged, lua.Health{Status: lua.Missing})

	for name, tc := range map[string]struct {
		before, after client.Object
		want          int
	}{
		"OwnWrite":        {before, written, 0},
		"OwnWriteAndMore": {before, labelled, 1},
		"OtherChange":     {written, labelled, 1},
		"OthersVerdict":   {written, forged, 1},
	} {
		q := &countingQueue{}
		r.handler().Update(t.Context(), event.UpdateEvent{ObjectOld: tc.before, ObjectNew: tc.after}, q)
		if q.added != tc.want {
			t.Errorf("%s brings %d runs, want %d", name, q.added, tc.want)
		}
	}
}

func TestAChangeIsAnnouncedAlthoughAPassWroteItFirst(t *testing.T) {
	r := newRig(t)
	role := r.role()
	role.SetConditions(xpv2.ReconcileError(os.ErrPermission).WithObservedGeneration(1))
	r.Include(t.Context(), r.gvk, role)
	r.must(r.client.Status().Update(t.Context(), role))
	r.run()
	r.run()
	if len(r.events) != 1 {
		t.Fatalf("there are %d events, want 1", len(r.events))
	}
	if got, want := <-r.events, "Warning HealthChanged Degraded: ReconcileError: permission denied"; got != want {
		t.Errorf("got the event %q, want %q", got, want)
	}
}

func TestAWaitForAPassShowsInTheMetricAndCostsNoWrite(t *testing.T) {
	r := newRig(t)
	r.run()
	r.wantMetric("Healthy")

	role := r.role()
	role.Generation++
	r.must(r.client.Update(t.Context(), role))
	r.run()
	r.wantMetric("Progressing")
	if r.role().ResourceVersion != role.ResourceVersion || len(r.events) != 0 {
		t.Errorf("the Role was written to, or got an event: %+v", r.role().Status)
	}

	r.must(r.client.Delete(t.Context(), role))
	r.run()
	r.wantMetric()
}
