package grant

import (
	"context"
	"fmt"
	"time"

	kerrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// stored is the GrantRole in the cluster.
type stored struct {
	api    client.Client
	object *unstructured.Unstructured
	// was is its end before this run, and empty if this run has created it.
	was string
}

// store creates the GrantRole, or moves its end.
func (c *command) store(ctx context.Context) (s *stored, err error) {
	api, err := c.cluster.Typed()
	if err == nil && !c.ClusterScoped {
		c.Namespace, err = c.cluster.Namespace()
	}
	if err != nil {
		return nil, err
	}
	// Strict, as a provider that lacks the field until would otherwise give the membership for good.
	api = client.WithFieldValidation(client.WithFieldOwner(api, cluster.FieldManager), "Strict")
	if c.dryRun != cluster.DryRunNone {
		api = client.NewDryRunClient(api)
	}
	overtaken := func(err error) bool { return kerrors.IsConflict(err) || kerrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultBackoff, overtaken, func() error {
		s = &stored{api: api, object: &unstructured.Unstructured{}}
		return c.write(ctx, s)
	})
	return s, err
}

func (c *command) write(ctx context.Context, s *stored) error {
	all, err := c.list(ctx, s.api, config.GrantRole)
	if err != nil {
		return exit.ClusterError(err)
	}
	roles, err := c.list(ctx, s.api, config.Role)
	if kerrors.IsForbidden(err) {
		output.Warn(c.ErrOut, "you may not list Roles. If one lists this membership in its roles, the membership will not end.")
	} else if err != nil && !meta.IsNoMatchError(err) {
		return exit.ClusterError(err)
	}
	own, err := c.find(append(all, roles...), time.Now())
	if err != nil {
		return err
	}
	if err := s.object.UnmarshalJSON(kind.Encode(c.manifest())); err != nil {
		return err
	}
	if own == nil {
		err = s.api.Create(ctx, s.object)
	} else {
		// The version keeps this from putting an end on a GrantRole that has just been made permanent.
		s.was = own.Spec.ForProvider.Until
		err = s.api.Patch(ctx, s.object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil,
			`{"metadata": {"resourceVersion": %q}, "spec": {"forProvider": {"until": %q}}}`, own.ResourceVersion, c.until.Format(time.RFC3339))))
	}
	if err != nil {
		return exit.ClusterError(fmt.Errorf("cannot write GrantRole %s: %w", c.name(), err))
	}
	return nil
}

// list reads a kind in the membership's own namespace or scope. Beyond that, the provider tells of a conflict.
func (c *command) list(ctx context.Context, api client.Reader, k *kind.Kind) ([]*resource, error) {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(c.APIVersion())
	list.SetKind(k.Name + "List")
	if err := api.List(ctx, list, client.InNamespace(c.Namespace)); err != nil {
		return nil, fmt.Errorf("cannot list each %s: %w", k.Name, err)
	}
	all := make([]*resource, len(list.Items))
	for i := range list.Items {
		var err error
		if all[i], err = decode(&list.Items[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func decode(u *unstructured.Unstructured) (*resource, error) {
	r := &resource{}
	return r, runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, r)
}
