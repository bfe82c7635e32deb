// Package activation starts each controller once the API server serves its
// kinds. Crossplane creates the CRD of a kind only when that is activated.
//
// It polls the discovery API, which needs no permission and works without Crossplane.
// Crossplane's own gate would cache every CRD of the cluster.
package activation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
)

const interval = 3 * time.Second

type waiter struct {
	kinds []schema.GroupVersionKind
	setup func(context.Context) error
}

// A Gate holds the setups whose kinds are not served yet.
type Gate struct {
	discovery discovery.ServerResourcesInterface
	log       logging.Logger
	waiting   []waiter
}

// New returns an empty gate.
func New(d discovery.ServerResourcesInterface, log logging.Logger) *Gate {
	return &Gate{discovery: d, log: log}
}

// When has setup run once all the kinds are served. Call it before Open.
func (g *Gate) When(setup func(context.Context) error, kinds ...schema.GroupVersionKind) {
	g.waiting = append(g.waiting, waiter{kinds: kinds, setup: setup})
}

// Open runs the setups whose kinds are served already. Call it before the manager starts.
// Otherwise one kind could be reconciled before another is indexed, and miss its claims.
func (g *Gate) Open(ctx context.Context) error {
	served, err := g.served()
	if err != nil {
		return err
	}
	if err := g.release(ctx, served); err != nil || len(g.waiting) == 0 {
		return err
	}
	var names []string
	for _, w := range g.waiting {
		names = append(names, w.kinds[0].GroupKind().String())
	}
	g.log.Info("Some kinds are off until they are activated, or their CRDs from package/crds are installed", "kinds", names)
	return nil
}

// Start runs the other setups as their kinds arrive.
func (g *Gate) Start(ctx context.Context) error {
	for len(g.waiting) > 0 {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(interval):
		}
		if served, err := g.served(); err != nil {
			g.log.Debug("Cannot look for new kinds", "error", err)
		} else if err := g.release(ctx, served); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// NeedLeaderElection is false, so that a standby's caches are full when it takes over.
func (*Gate) NeedLeaderElection() bool { return false }

func (g *Gate) served() (sets.Set[schema.GroupVersionKind], error) {
	versions, served := sets.New[schema.GroupVersion](), sets.New[schema.GroupVersionKind]()
	for _, w := range g.waiting {
		for _, gvk := range w.kinds {
			versions.Insert(gvk.GroupVersion())
		}
	}
	for gv := range versions {
		list, err := g.discovery.ServerResourcesForGroupVersion(gv.String())
		if kerrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("cannot list the kinds of %s: %w", gv, err)
		}
		for _, r := range list.APIResources {
			served.Insert(gv.WithKind(r.Kind))
		}
	}
	return served, nil
}

func (g *Gate) release(ctx context.Context, served sets.Set[schema.GroupVersionKind]) error {
	ready := func(w waiter) bool { return served.HasAll(w.kinds...) }
	for _, w := range g.waiting {
		if !ready(w) {
			continue
		}
		if err := w.setup(ctx); err != nil {
			return fmt.Errorf("cannot set up %s: %w", w.kinds[0].GroupKind(), err)
		}
	}
	g.waiting = slices.DeleteFunc(g.waiting, ready)
	return nil
}
