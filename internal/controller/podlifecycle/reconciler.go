package podlifecycle

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/xpg-project/provider-postgresql/internal/kube/disruption"
	"github.com/xpg-project/provider-postgresql/pkg/podlifecycle"
)

const (
	// Workloads, PodDisruptionBudgets and Services are not watched, so a pod that waits on one polls.
	budgetPoll, servicePoll = 3 * time.Second, 10 * time.Second
	// passTimeout bounds how long a pass can hold its namespace's budget.
	passTimeout = time.Minute
)

type reconciler struct {
	cached client.Reader
	live   client.Client
	budget *disruption.Budget
	events *events
}

// Reconcile takes steps until the pod has to wait.
func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	pod := &corev1.Pod{}
	if err := r.cached.Get(ctx, req.NamespacedName, pod); err != nil || pod.DeletionTimestamp != nil {
		r.events.forget(req.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// A Service that cannot be read must not hold up the other steps.
	stale, staleErr := r.staleExpectations(ctx, pod)
	p := &pass{reconciler: r, pod: pod, stale: stale}
	for !p.done {
		err := p.step(ctx)
		if kerrors.IsConflict(err) || kerrors.IsNotFound(err) {
			// The cache is behind, and its catching up starts another pass.
			return reconcile.Result{}, nil
		}
		if err != nil {
			return reconcile.Result{}, err
		}
	}
	r.events.blocked(p.pod, p.refusal)
	if err := errors.Join(staleErr, p.budgetErr); err != nil {
		return reconcile.Result{}, err
	}
	if p.refusal != "" {
		return reconcile.Result{RequeueAfter: budgetPoll}, nil
	}
	if missing, _ := podlifecycle.MissingFinalizers(p.pod); len(missing) > 0 {
		return reconcile.Result{RequeueAfter: servicePoll}, nil
	}
	return reconcile.Result{}, nil
}

// A pass is one Reconcile of one pod.
type pass struct {
	*reconciler
	pod   *corev1.Pod
	stale []string
	done  bool
	// refusal is why the pre-check failed. The pod's other lifecycles go on all the same.
	refusal   string
	budgetErr error
}

// step asks the budget only if the next step hangs on its verdict.
func (p *pass) step(ctx context.Context) error {
	if _, step := p.next(true); step != podlifecycle.StepPrepare || p.refusal != "" || len(podlifecycle.AtPreCheck(p.pod)) == 0 {
		return p.take(ctx, false)
	}
	limit, err := podlifecycle.MaxUnavailable(p.pod)
	if err != nil {
		p.refusal = err.Error()
		return p.take(ctx, false)
	}
	p.budgetErr = p.budget.Spend(ctx, p.pod, limit, func(v disruption.Verdict) error {
		if !v.Allowed {
			p.refusal = v.Why
		}
		// The write is made under the budget's lock, so the next verdict sees it.
		err = p.take(ctx, v.Allowed)
		return nil
	})
	return err
}

func (p *pass) next(passed bool) (*corev1.Pod, podlifecycle.Step) {
	return podlifecycle.Next(p.pod, podlifecycle.Facts{Now: time.Now(), PreCheckPassed: passed, Stale: p.stale})
}

// take saves one step, provided that the pod is still as the step found it.
func (p *pass) take(ctx context.Context, passed bool) (err error) {
	next, step := p.next(passed)
	switch step {
	case podlifecycle.StepNone:
		p.done = true
		return nil
	case podlifecycle.StepDelete:
		p.done = true
		err = p.live.Delete(ctx, next, client.Preconditions{UID: &p.pod.UID, ResourceVersion: &p.pod.ResourceVersion})
	case podlifecycle.StepCloseGate, podlifecycle.StepOpenGate:
		err = p.live.Status().Patch(ctx, next, client.StrategicMergeFrom(p.pod, client.MergeFromWithOptimisticLock{}))
	default:
		err = p.live.Patch(ctx, next, client.MergeFromWithOptions(p.pod, client.MergeFromWithOptimisticLock{}))
	}
	if err != nil {
		return fmt.Errorf("cannot take step %s: %w", step, err)
	}
	p.events.took(p.pod, next, step)
	// If an admission webhook takes the change back, going on would never end.
	p.done = p.done || next.ResourceVersion == p.pod.ResourceVersion
	p.pod = next
	return nil
}
