package managed

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
)

// unchanging is a cache from which no resource goes.
type unchanging struct{ client.Reader }

func (unchanging) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return nil
}

// A failure is how each pass ends.
type failure struct {
	reason            fault.Reason
	deleting, inWrite bool
	backlog           time.Duration
}

// attemptsInAnHour runs a work queue on a simulated clock, with every pass failing.
func attemptsInAnHour(t *testing.T, f failure) (attempts int) {
	role := &v1alpha1.Role{}
	role.SetProviderConfigReference(&xpv2.ProviderConfigReference{Kind: "ClusterProviderConfig", Name: "default"})
	if f.deleting {
		role.DeletionTimestamp = new(metav1.Now())
	}
	queue, _ := new(requeue.Registry).Queue()
	r := &reconciler{cache: unchanging{}, queue: queue, poll: time.Minute, retries: NewRetries()}
	r.backlog = func(string) time.Duration { return f.backlog }
	r.inner = func(p *pass) reconcile.Reconciler {
		return reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
			attempts++
			p.stored, p.report.Err, p.reported = role, f.reason.Errorf("it failed"), true
			if f.inWrite {
				p.report.Finished = &connector.Outcome{Err: p.report.Err}
			}
			return reconcile.Result{RequeueAfter: time.Second}, nil
		})
	}
	synctest.Test(t, func(t *testing.T) {
		work := workqueue.NewTypedDelayingQueue[reconcile.Request]()
		time.AfterFunc(time.Hour-time.Millisecond, work.ShutDown)
		work.Add(reconcile.Request{})
		for req, over := work.Get(); !over; req, over = work.Get() {
			result, err := r.Reconcile(t.Context(), req)
			if work.Done(req); err != nil || result.RequeueAfter > 0 {
				work.AddAfter(req, result.RequeueAfter)
			}
		}
	})
	return attempts
}

func TestEachClassOfErrorRetriesAtItsOwnPace(t *testing.T) {
	cases := map[string]struct {
		failure
		want int
	}{
		"FatalIsNotRetried":  {failure{reason: fault.InvalidInput}, 1},
		"WaitingRetriesFast": {failure{reason: fault.SecretNotFound}, 245},
		"PassingBacksOff":    {failure{reason: fault.ServerUnreachable}, 27},
		"DeletesAlwaysRetry": {failure{reason: fault.InvalidInput, deleting: true}, 27},

		"WaitingGivesWayToABacklog": {failure{reason: fault.DependencyNotFound, backlog: 70 * time.Second}, 52},
		"ButNotForEver":             {failure{reason: fault.WaitingForReference, backlog: time.Hour}, 20},
		"NorInADeletion":            {failure{reason: fault.InUse, deleting: true, backlog: time.Hour}, 245},
		"NorAfterAWrite":            {failure{reason: fault.DependencyNotFound, inWrite: true, backlog: time.Hour}, 245},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			if got := attemptsInAnHour(t, tc.failure); got != tc.want {
				t.Errorf("%d attempts in an hour, want %d", got, tc.want)
			}
		})
	}
}
