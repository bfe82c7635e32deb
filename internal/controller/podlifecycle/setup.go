// Package podlifecycle moves the pods that have opted in through their
// lifecycles, and gives new ones the readiness gate.
package podlifecycle

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/xpg-project/provider-postgresql/internal/kube/disruption"
	"github.com/xpg-project/provider-postgresql/pkg/podlifecycle"
)

const (
	name    = "pod-lifecycle"
	workers = 5
)

// Options say which parts run.
type Options struct {
	Budget *disruption.Budget
	// Enabled runs the controller, whenever it has its rights.
	Enabled bool
	// Webhook serves the webhook. It does so even if the controller is off,
	// since the package registers it either way.
	Webhook bool
}

// Setup adds the controller, on the leader, and the webhook, on every replica.
func Setup(ctx context.Context, mgr ctrl.Manager, o Options) error {
	// The manager's client would start an informer for all pods.
	live, err := client.New(mgr.GetConfig(), client.Options{HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return fmt.Errorf("cannot create a client for pods: %w", err)
	}
	rights := newRights(live, mgr.GetLogger().WithName(name))
	if o.Webhook {
		mgr.GetWebhookServer().Register(webhookPath, &admission.Webhook{Handler: gateAdder{on: rights.granted.Load}})
	}
	if !o.Enabled {
		return nil
	}
	// The webhook must know before its first request.
	rights.check(ctx)
	return errors.Join(mgr.Add(rights), mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		rights.while(ctx, func(ctx context.Context) error { return run(ctx, mgr, rights, o.Budget) })
		return nil
	})))
}

// run has a cache of its own, so that the manager's never waits for pods that it may not list.
func run(ctx context.Context, mgr ctrl.Manager, r *rights, b *disruption.Budget) error {
	pods, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{podlifecycle.LabelControl: "true"}),
		DefaultTransform:     cache.TransformStripManagedFields(),
	})
	if err != nil {
		return fmt.Errorf("cannot create a cache of pods: %w", err)
	}
	c, err := controller.NewUnmanaged(name, controller.Options{
		Reconciler:              r.guard(&reconciler{cached: pods, live: r.client, budget: b, events: newEvents(mgr.GetEventRecorderFor(name))}),
		MaxConcurrentReconciles: workers,
		Logger:                  mgr.GetLogger(),
		// It is made anew each time that its rights come back.
		SkipNameValidation: new(true),
	})
	if err != nil {
		return fmt.Errorf("cannot create the controller: %w", err)
	}
	if err := errors.Join(
		c.Watch(source.Kind(pods, &corev1.Pod{}, &handler.TypedEnqueueRequestForObject[*corev1.Pod]{})),
		c.Watch(source.Kind(pods, &corev1.Pod{}, handler.TypedEnqueueRequestsFromMapFunc(waiters(pods)), becameAvailable)),
	); err != nil {
		return fmt.Errorf("cannot watch pods: %w", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return pods.Start(ctx) })
	group.Go(func() error { return c.Start(ctx) })
	return group.Wait()
}
