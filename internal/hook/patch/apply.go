package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/xpg-project/provider-postgresql/internal/hook"
)

// fieldManager is how admission tells a hook's write from the provider's own.
const fieldManager = "provider-postgresql-hooks"

// An Applier makes operations in one cluster. It is safe for concurrent use.
type Applier struct {
	client      dynamic.Interface
	kinds       discovery.CachedDiscoveryInterface
	deleteLimit time.Duration
}

// New does not contact the cluster.
func New(config *rest.Config) (*Applier, error) {
	client, clientErr := dynamic.NewForConfig(config)
	kinds, kindsErr := discovery.NewDiscoveryClientForConfig(config)
	if err := errors.Join(clientErr, kindsErr); err != nil {
		return nil, fmt.Errorf("cannot make a client for patches: %w", err)
	}
	return &Applier{client: client, kinds: memory.NewMemCacheClient(kinds), deleteLimit: 20 * time.Second}, nil
}

// Apply makes what Parse returned, in order. One that fails does not stop the rest.
func (a *Applier) Apply(ctx context.Context, ops []Operation, hookFailed bool) error {
	var errs []error
	for i, o := range ops {
		if hookFailed && !o.SurvivesFailure() {
			continue
		}
		if err := a.apply(ctx, o); err != nil {
			errs = append(errs, fmt.Errorf("document %d: %s: %w", i+1, o, err))
		}
	}
	return errors.Join(errs...)
}

func (a *Applier) apply(ctx context.Context, o Operation) error {
	kind, err := hook.Resolve(a.kinds, o.APIVersion, o.Kind)
	switch {
	case err != nil:
		return err
	case !kind.Namespaced:
		o.Namespace = ""
	case o.Namespace == "":
		// The server would say "not found", which passes for success.
		return fmt.Errorf("a %s needs a namespace", kind.Kind)
	}
	err = a.send(ctx, a.client.Resource(kind.GroupVersionResource).Namespace(o.Namespace), o)
	if kind.IsSecret() {
		return withoutData(err)
	}
	return err
}

var errFilter = errors.New("jqFilter")

// withoutData drops the words of the API server and of jq, which quote what they refuse.
func withoutData(err error) error {
	const withheld = "the rest is withheld, as it could quote the Secret"
	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return fmt.Errorf("%s (%d); %s", cmp.Or(refusal.ErrStatus.Reason, "Failure"), refusal.ErrStatus.Code, withheld)
	}
	if errors.Is(err, errFilter) {
		return fmt.Errorf("%w: it failed; %s", errFilter, withheld)
	}
	return err
}

func (a *Applier) send(ctx context.Context, c dynamic.ResourceInterface, o Operation) (err error) {
	var sub []string
	if o.Subresource != "" {
		sub = []string{o.Subresource}
	}
	switch o.Verb {
	case Create, CreateIfNotExists, CreateOrUpdate:
		return create(ctx, c, o)
	case Delete:
		return a.deleteAndWait(ctx, c, o.Name)
	case DeleteInBackground:
		return remove(ctx, c, o.Name, metav1.DeletePropagationBackground)
	case DeleteNonCascading:
		return remove(ctx, c, o.Name, metav1.DeletePropagationOrphan)
	case MergePatch:
		_, err = c.Patch(ctx, o.Name, types.MergePatchType, o.MergePatch, metav1.PatchOptions{FieldManager: fieldManager}, sub...)
	case JSONPatch:
		_, err = c.Patch(ctx, o.Name, types.JSONPatchType, o.JSONPatch, metav1.PatchOptions{FieldManager: fieldManager}, sub...)
	case JQPatch:
		err = retry.RetryOnConflict(retry.DefaultBackoff, func() error { return filter(ctx, c, o, sub) })
	}
	if o.IgnoreMissingObject && apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func create(ctx context.Context, c dynamic.ResourceInterface, o Operation) error {
	obj := &unstructured.Unstructured{}
	if err := obj.UnmarshalJSON(o.Object); err != nil {
		return err
	}
	// An object from a snapshot has one, which a create refuses.
	obj.SetResourceVersion("")
	_, err := c.Create(ctx, obj, metav1.CreateOptions{FieldManager: fieldManager})
	if o.Verb == Create || !apierrors.IsAlreadyExists(err) {
		return err
	}
	if o.Verb == CreateIfNotExists {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		current, err := c.Get(ctx, o.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		obj.SetResourceVersion(current.GetResourceVersion())
		_, err = c.Update(ctx, obj, metav1.UpdateOptions{FieldManager: fieldManager})
		return err
	})
}

// remove always names a policy, which does for a deletion what fieldManager does for other writes.
func remove(ctx context.Context, c dynamic.ResourceInterface, name string, policy metav1.DeletionPropagation) error {
	if err := c.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: &policy}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (a *Applier) deleteAndWait(ctx context.Context, c dynamic.ResourceInterface, name string) error {
	if err := remove(ctx, c, name, metav1.DeletePropagationForeground); err != nil {
		return err
	}
	err := wait.PollUntilContextTimeout(ctx, time.Second, a.deleteLimit, true, func(context.Context) (bool, error) {
		obj, err := c.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return true, nil
		}
		// One that is not being deleted was made anew.
		return err == nil && obj.GetDeletionTimestamp() == nil, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("it is still there after %s; see its finalizers and dependents", a.deleteLimit)
	}
	return err
}

func filter(ctx context.Context, c dynamic.ResourceInterface, o Operation, sub []string) error {
	current, err := c.Get(ctx, o.Name, metav1.GetOptions{}, sub...)
	if err != nil {
		return err
	}
	text, err := current.MarshalJSON()
	if err != nil {
		return err
	}
	if text, err = o.filter.Run(ctx, text); err != nil {
		return fmt.Errorf("%w: %w", errFilter, err)
	}
	// The decoder's error would quote the object, which may be a Secret.
	changed := &unstructured.Unstructured{}
	if valid := changed.UnmarshalJSON(text) == nil; !valid || changed.GetName() != o.Name {
		return errors.New("jqFilter: must give the whole object, under the same name")
	}
	changed.SetResourceVersion(current.GetResourceVersion())
	if equality.Semantic.DeepEqual(current, changed) {
		return nil
	}
	_, err = c.Update(ctx, changed, metav1.UpdateOptions{FieldManager: fieldManager}, sub...)
	return err
}
