package managed

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
)

// The generated resolvers name a field by its Go path.
var goPath = regexp.MustCompile(`^mg\.Spec\.(\w)(\w+)\.(\w)(\w*)`)

// resolveReferences is the only writer of the spec. Unlike Crossplane's own resolver, it
// requeues the resource when a target appears, and says which target it waits for.
func (p *pass) resolveReferences(ctx context.Context, mg connector.Resource) error {
	// Resolving works on a copy, as it turns each list that is left out into an empty one.
	resolved, ok := clone(mg).(interface {
		connector.Resource
		ResolveReferences(context.Context, client.Reader) error
	})
	if !ok {
		return nil
	}
	reader := &targets{Client: p.client, shared: p.connector.Shared, waiter: p.waiter, from: mg}
	if err := resolved.ResolveReferences(ctx, reader); err != nil {
		p.report.Err = reader.explain(err)
		return p.report.Err
	}
	if equality.Semantic.DeepEqual(connector.Resource(resolved), mg) {
		return nil
	}
	patch, err := client.MergeFromWithOptions(mg, client.MergeFromWithOptimisticLock{}).Data(resolved)
	if err == nil {
		err = p.client.Patch(ctx, mg, client.RawPatch(types.MergePatchType, patch))
	}
	if kerrors.IsInvalid(err) {
		p.report.Err = fault.InvalidInput.Errorf("a reference resolves to a name that cannot be used: %w", err)
	}
	if err != nil {
		return fmt.Errorf("cannot save the resolved references: %w", err)
	}
	mg.GetObjectKind().SetGroupVersionKind(p.stored.GetObjectKind().GroupVersionKind())
	p.stored = clone(mg)
	return nil
}

func (t *targets) explain(err error) error {
	field := "spec"
	if m := goPath.FindStringSubmatch(err.Error()); m != nil {
		field += "." + strings.ToLower(m[1]) + m[2] + "." + strings.ToLower(m[3]) + m[4]
	}
	switch {
	case t.denial != nil:
		return t.denial(field)
	case meta.IsNoMatchError(err):
		return fault.WaitingForReference.Errorf("%s: cannot look for %s, as that kind is not activated; activate it, or give the name itself", field, t.last)
	case kerrors.IsNotFound(err):
		return fault.WaitingForReference.Errorf("%s: there is no %s; create it or change the reference", field, t.last)
	default:
		return fault.WaitingForReference.Errorf("%s: waiting for %s to exist on the server", field, t.last)
	}
}

// targets reads the targets of references, and has the resource requeued when one of them
// appears.
type targets struct {
	client.Client
	shared connector.Shared
	waiter requeue.Waiter
	from   connector.Resource

	last string
	// denial is set once a read was refused, and explains that for a field.
	denial func(field string) error
}

// confine keeps a confined resource's references in its namespace.
func (t *targets) confine(ctx context.Context, namespace string) error {
	if namespace == t.from.GetNamespace() || !login.Shares(t.from) {
		return nil
	}
	tenant, err := t.shared.TenantOf(ctx, t.waiter, t.from)
	if err == nil && !tenant.Confined {
		return nil
	}
	t.denial = func(field string) error { return cmp.Or(err, tenant.Deny(field, "refer to namespace "+namespace)) }
	return t.denial("spec")
}

// targetKey with an empty name stands for any resource in the namespace.
func targetKey(gk schema.GroupKind, namespace, name string) requeue.Key {
	return requeue.Key{Kind: gk.String(), Namespace: namespace, Name: name}
}

func (t *targets) kindOf(obj runtime.Object) schema.GroupKind {
	gvk, _ := t.GroupVersionKindFor(obj) // Generated kinds are all in the scheme.
	return schema.GroupKind{Group: gvk.Group, Kind: strings.TrimSuffix(gvk.Kind, "List")}
}

func (t *targets) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if err := t.confine(ctx, key.Namespace); err != nil {
		return err
	}
	gk := t.kindOf(obj)
	t.last = fmt.Sprintf("%s %q", gk.Kind, key.Name)
	t.waiter.On(targetKey(gk, key.Namespace, key.Name))
	return t.Client.Get(ctx, key, obj, opts...)
}

func (t *targets) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	namespace := (&client.ListOptions{}).ApplyOptions(opts).Namespace
	if err := t.confine(ctx, namespace); err != nil {
		return err
	}
	gk := t.kindOf(list)
	t.last = "a " + gk.Kind + " that matches the selector"
	t.waiter.On(targetKey(gk, namespace, ""))
	return t.Client.List(ctx, list, opts...)
}
