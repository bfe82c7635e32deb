package managed

import (
	"context"
	"fmt"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cluster "github.com/xpg-project/provider-postgresql/apis/cluster/postgresql/v1alpha1"
	namespaced "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
)

// track records that mg uses its provider config. The usage is created with its finalizer
// already on it, which saves a write.
func track(ctx context.Context, c client.Client, mg resource.Managed) (err error) {
	protected := metav1.ObjectMeta{Finalizers: []string{resource.ProviderConfigUsageFinalizer}}
	switch m := mg.(type) {
	case resource.ModernManaged:
		err = resource.NewProviderConfigUsageTracker(c, &namespaced.ProviderConfigUsage{ObjectMeta: protected}).Track(ctx, m)
	case resource.LegacyManaged:
		err = resource.NewLegacyProviderConfigUsageTracker(c, &cluster.ProviderConfigUsage{ObjectMeta: protected}).Track(ctx, m)
	}
	return err
}

func untrack(ctx context.Context, c client.Client, mg resource.Managed) error {
	var usage client.Object = &cluster.ProviderConfigUsage{}
	if mg.GetNamespace() != "" {
		usage = &namespaced.ProviderConfigUsage{}
	}
	err := c.Get(ctx, client.ObjectKey{Namespace: mg.GetNamespace(), Name: string(mg.GetUID())}, usage)
	if err == nil {
		meta.RemoveFinalizer(usage, resource.ProviderConfigUsageFinalizer)
		err = c.Update(ctx, usage)
	}
	if err == nil {
		err = c.Delete(ctx, usage)
	}
	// Crossplane gives a provider no permission to delete usages. The garbage collector deletes it
	// then.
	if err != nil && !kerrors.IsNotFound(err) && !kerrors.IsForbidden(err) {
		return fmt.Errorf("cannot release the provider config: %w", err)
	}
	return nil
}
