package connector

import (
	"context"
	"errors"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	xpresource "github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	upjet "github.com/crossplane/upjet/v2/pkg/terraform"
	tferrors "github.com/crossplane/upjet/v2/pkg/terraform/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/terraform"
)

// quick is how long a pass waits for its operation. One that ends by then is
// reported by that pass, which saves another pass and two status writes.
const quick = time.Second

// Create starts the first write.
func (e *external) Create(ctx context.Context, _ xpresource.Managed) (managed.ExternalCreation, error) {
	return managed.ExternalCreation{}, e.start(ctx, terraform.Create)
}

// Update starts a later write.
func (e *external) Update(ctx context.Context, _ xpresource.Managed) (managed.ExternalUpdate, error) {
	return managed.ExternalUpdate{}, e.start(ctx, terraform.Update)
}

// Delete starts the removal, unless another operation must end first.
func (e *external) Delete(ctx context.Context, _ xpresource.Managed) (managed.ExternalDelete, error) {
	if e.report.Running != "" {
		return managed.ExternalDelete{}, nil
	}
	return managed.ExternalDelete{}, e.start(ctx, terraform.Destroy)
}

func (e *external) start(ctx context.Context, action terraform.Action) (err error) {
	defer func() { e.report.Err = err }()
	if e.driver.newPassword = e.generated; e.generated {
		// A password is stored before it is used, or a crash would lose it.
		if err := e.publish(ctx, nil); err != nil {
			return e.unstarted(ctx, err)
		}
	}
	e.Drift.Watch(e.mg.GetUID(), nil) // Our own write is no drift.
	e.configure()
	e.driver.waiter = requeue.Waiter{}
	run, callback := e.workspace.ApplyAsync, e.Callbacks.Create
	switch action {
	case terraform.Create:
	case terraform.Update:
		callback = e.Callbacks.Update
	case terraform.Destroy:
		run, callback = e.workspace.DestroyAsync, e.Callbacks.Destroy
	}

	ended, late := make(chan struct{}), make(chan struct{})
	defer close(late)
	if err := run(handOver(ended, late, action, callback(client.ObjectKeyFromObject(e.mg), true))); err != nil {
		return e.unstarted(ctx, err)
	}
	select {
	case <-ended:
	case <-time.After(quick):
		e.running(action)
		return nil
	}
	_, outcome := e.workspace.Poll()
	if err := e.note(ctx, outcome); err != nil || outcome == nil {
		return err
	}
	return e.finish(ctx, outcome)
}

// handOver gives an operation's end to the pass if it still waits, and
// otherwise to Upjet's callback, which sets the conditions and requeues.
func handOver(ended chan<- struct{}, late <-chan struct{}, action terraform.Action, callback upjet.CallbackFn) upjet.CallbackFn {
	return func(err error, ctx context.Context) error {
		select {
		case ended <- struct{}{}:
			return nil
		case <-late:
			return callback(AsyncError(action, err), ctx)
		}
	}
}

// AsyncError wraps an operation's error in the type by which Upjet picks a condition.
func AsyncError(action terraform.Action, err error) error {
	return map[terraform.Action]func(error) error{
		terraform.Create:  tferrors.NewAsyncCreateFailed,
		terraform.Update:  tferrors.NewAsyncUpdateFailed,
		terraform.Destroy: tferrors.NewAsyncDeleteFailed,
	}[action](err)
}

// note reports an outcome, and gives up the claim if nothing of ours is left.
func (e *external) note(ctx context.Context, outcome *terraform.Outcome) error {
	if outcome == nil {
		return nil
	}
	e.report.Finished = outcome
	if failure, unmade := errors.AsType[nothingMade](outcome.Err); unmade {
		return e.unclaim(ctx, failure.unusedPassword)
	}
	if outcome.Action == terraform.Destroy && outcome.Err == nil {
		e.claim.Objects, e.claim.Creating = nil, false
		return e.save(ctx)
	}
	return nil
}

// unstarted returns why a write could not start, after giving up a claim that was taken for it alone.
func (e *external) unstarted(ctx context.Context, cause error) error {
	if e.driver.fresh && e.claim.held() {
		_ = e.unclaim(ctx, e.driver.newPassword) // The cause says more. A claim that stays is as after a crash.
	}
	return cause
}

// unclaim gives up the claim of a create that made nothing.
func (e *external) unclaim(ctx context.Context, unusedPassword bool) error {
	e.claim.Objects, e.claim.Creating = nil, false
	e.claim = e.claim.back()
	if err := e.save(ctx); err != nil || !unusedPassword {
		return err
	}
	// If a namesake is adopted later, this password must not pass for its own.
	s, err := e.claimedSecret(ctx, e.pass.Waiter(), e.mg, e.claim)
	if s == nil {
		return err
	}
	return e.Secrets.Delete(ctx, e.pass.Waiter(), s)
}

// finish records the result of an operation on the current spec.
func (e *external) finish(ctx context.Context, outcome *terraform.Outcome) error {
	if outcome.Err != nil || outcome.Action == terraform.Destroy {
		e.notReady(map[terraform.Action]reason{terraform.Create: reasonCreating, terraform.Update: reasonUpdating}[outcome.Action])
		if outcome.Err != nil && fault.ReasonOf(outcome.Err).Retry() == fault.OnChange {
			// No retry follows, but a change in SQL may remove the cause.
			e.Drift.Watch(e.mg.GetUID(), outcome.Driver.(*driver).seen.sighting)
		}
		return outcome.Err
	}
	if err := e.setObservation(outcome.State, true); err != nil {
		return err
	}
	if err := e.publish(ctx, nil); err != nil {
		return err
	}
	e.take(e.claim.Origin, e.driver.spec.want)
	if err := e.save(ctx); err != nil {
		return err
	}
	e.available()
	e.Drift.Watch(e.mg.GetUID(), outcome.Driver.(*driver).written)
	e.Wake.Fire(objectKey(e.Kind.Name, kind.Text(outcome.State, e.Kind.NameField)), "")
	return nil
}
