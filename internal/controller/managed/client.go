package managed

import (
	"context"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/connector"
)

// WithClient returns a manager that hands out another client.
func WithClient(mgr ctrl.Manager, c client.Client) ctrl.Manager { return withClient{mgr, c} }

type withClient struct {
	ctrl.Manager
	client client.Client
}

func (m withClient) GetClient() client.Client { return m.client }

// keepSynced is the client of Upjet's callbacks. It stores the async conditions
// that they set, but keeps the Synced condition as it is. The callbacks know
// neither an error's reason nor whether the spec has changed since.
type keepSynced struct{ client.Client }

func (c keepSynced) Status() client.SubResourceWriter {
	return keepSyncedWriter{c.Client.Status(), c.Client}
}

type keepSyncedWriter struct {
	client.SubResourceWriter
	reader client.Reader
}

func (w keepSyncedWriter) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	mg := obj.(connector.Resource)
	stored := clone(mg)
	if err := w.reader.Get(ctx, client.ObjectKeyFromObject(mg), stored); err != nil {
		return err
	}
	if unreportedPart(stored) {
		return nil // The pass that the callback asks for stores the outcome.
	}
	replace(statusOf(mg), stored.GetCondition(xpv2.TypeSynced))
	return w.SubResourceWriter.Update(ctx, mg, opts...)
}
