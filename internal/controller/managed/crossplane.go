package managed

import (
	"context"
	"fmt"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// crossplane builds Crossplane's managed reconciler for this one pass, so that
// each of its parts can hold the pass. That takes a few small allocations.
func (p *pass) crossplane() reconcile.Reconciler {
	of := namespacedViewKind
	if _, ok := p.empty.(resource.LegacyManaged); ok {
		of = clusterViewKind
	}
	return managed.NewReconciler(passManager{pass: p}, resource.ManagedKind(of),
		managed.WithLogger(p.log),
		managed.WithManagementPolicies(),
		managed.WithPollInterval(p.poll),
		managed.WithPollIntervalHook(func(resource.Managed, time.Duration) time.Duration { return p.pollAfter() }),
		managed.WithExternalConnector(managed.ExternalConnectorFn(func(ctx context.Context, _ resource.Managed) (managed.ExternalClient, error) {
			return p.connector.Connect(ctx, p, p.mg)
		})),
		managed.WithReferenceResolver(managed.ReferenceResolverFn(func(ctx context.Context, _ resource.Managed) error {
			return p.resolveReferences(ctx, p.mg)
		})),
		// Save stores the claim and the finalizer in one write, and records the
		// usage of the config. The claim does the job of Crossplane's name
		// initializer and create annotations. So those steps are turned off.
		managed.WithFinalizer(resource.FinalizerFns{
			AddFinalizerFn:    func(context.Context, resource.Object) error { return nil },
			RemoveFinalizerFn: func(ctx context.Context, _ resource.Object) error { return p.release(ctx, p.mg) },
		}),
		managed.WithInitializers(),
		managed.WithDeterministicExternalName(true),
		managed.WithCreationGracePeriod(0),
		managed.WithCriticalAnnotationUpdater(managed.CriticalAnnotationUpdateFn(func(context.Context, client.Object) error { return nil })),
		managed.WithProviderConfigUsageCleaner(resource.NewNopProviderConfigUsageCleaner()),
	)
}

// A view is a resource as the managed reconciler sees it: the same object, but
// with no connection Secret. That reconciler would publish a password only after
// it is in use, and has no option to turn publishing off. The connector
// publishes instead, before it writes to the server.
type (
	namespacedView struct{ resource.ModernManaged }
	clusterView    struct{ resource.LegacyManaged }
)

func (*namespacedView) GetWriteConnectionSecretToReference() *xpv2.LocalSecretReference { return nil }

func (*clusterView) GetWriteConnectionSecretToReference() *xpv2.SecretReference { return nil }

var (
	namespacedViewKind = schema.GroupVersionKind{Version: runtime.APIVersionInternal, Kind: "NamespacedView"}
	clusterViewKind    = schema.GroupVersionKind{Version: runtime.APIVersionInternal, Kind: "ClusterView"}

	// views holds nothing else, as managed.NewReconciler instantiates every type in its scheme.
	views = func() *runtime.Scheme {
		s := runtime.NewScheme()
		s.AddKnownTypeWithName(namespacedViewKind, &namespacedView{})
		s.AddKnownTypeWithName(clusterViewKind, &clusterView{})
		return s
	}()
)

// passManager has the two methods of a manager that managed.NewReconciler calls.
type passManager struct {
	ctrl.Manager
	pass *pass
}

func (passManager) GetScheme() *runtime.Scheme { return views }

func (m passManager) GetClient() client.Client { return passClient{m.pass.client, m.pass} }

// passClient lets the managed reconciler read and save the pass's resource, and
// refuses its other writes and lists. Saving goes through the pass, which writes only what changed.
type passClient struct {
	client.Client
	pass *pass
}

func unexpected(call string, what any) error {
	return fmt.Errorf("unexpected call from Crossplane's managed reconciler: %s of %T", call, what)
}

// Get reads the resource into the pass, and points the view at it.
func (c passClient) Get(ctx context.Context, key client.ObjectKey, view client.Object, opts ...client.GetOption) error {
	mg := clone(c.pass.empty)
	switch v := view.(type) {
	case *namespacedView:
		v.ModernManaged = mg.(resource.ModernManaged)
	case *clusterView:
		v.LegacyManaged = mg.(resource.LegacyManaged)
	default:
		return unexpected("Get", view)
	}
	if err := c.Client.Get(ctx, key, mg, opts...); err != nil {
		return err
	}
	c.pass.mg, c.pass.stored = mg, clone(mg)
	return nil
}

// Update is called to record that a create is about to start. It makes sure that
// the claim, which is our record of that, is stored. Usually it already is.
func (c passClient) Update(ctx context.Context, view client.Object, _ ...client.UpdateOption) error {
	if meta.GetExternalCreatePending(view).IsZero() {
		return unexpected("Update", view)
	}
	return c.pass.saveMetadata(ctx, c.pass.mg)
}

func (passClient) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	return unexpected("List", list)
}

func (passClient) Create(_ context.Context, obj client.Object, _ ...client.CreateOption) error {
	return unexpected("Create", obj)
}

func (passClient) Patch(_ context.Context, obj client.Object, _ client.Patch, _ ...client.PatchOption) error {
	return unexpected("Patch", obj)
}

func (passClient) Apply(_ context.Context, obj runtime.ApplyConfiguration, _ ...client.ApplyOption) error {
	return unexpected("Apply", obj)
}

func (passClient) Delete(_ context.Context, obj client.Object, _ ...client.DeleteOption) error {
	return unexpected("Delete", obj)
}

func (passClient) DeleteAllOf(_ context.Context, obj client.Object, _ ...client.DeleteAllOfOption) error {
	return unexpected("DeleteAllOf", obj)
}

func (c passClient) Status() client.SubResourceWriter { return passStatus{c.Client.Status(), c.pass} }

// passStatus completes the status from the pass's report before it is stored.
type passStatus struct {
	client.SubResourceWriter
	pass *pass
}

func (s passStatus) Update(ctx context.Context, _ client.Object, _ ...client.SubResourceUpdateOption) error {
	return s.pass.saveStatus(ctx, s.pass.mg)
}
