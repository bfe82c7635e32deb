package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	corev1 "k8s.io/api/core/v1"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/policy"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// loadLive fills the store from the cluster. The resources that the files lack may hold claims, or be referred to.
func (p *planner) loadLive(ctx context.Context, sources []source) error {
	var namespaces, hidden []string
	for _, s := range sources {
		if s.Namespace != "" && !slices.Contains(namespaces, s.Namespace) {
			namespaces = append(namespaces, s.Namespace)
		}
	}
	for _, gvk := range managedKinds() {
		p.progress.Say("Listing each %s in the cluster", gvk.Kind)
		err := p.list(ctx, gvk, "")
		if kerrors.IsForbidden(err) {
			hidden, err = append(hidden, gvk.Kind), p.listOwn(ctx, gvk, namespaces, sources)
		}
		if err != nil && !meta.IsNoMatchError(err) {
			return exit.ClusterError(fmt.Errorf("cannot list each %s: %w", gvk.GroupKind(), err))
		}
	}
	if len(hidden) > 0 {
		p.warn("You may not list " + names.Few(names.Set(hidden)) + " in the whole cluster, so a conflict with a resource that you cannot see is not shown.")
	}
	return nil
}

// listOwn makes do with the files' namespaces. It fails only if the files have the kind, as their claims are needed.
func (p *planner) listOwn(ctx context.Context, gvk schema.GroupVersionKind, namespaces []string, sources []source) error {
	if gvk.Group == cluster.ClusterGroup {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		needed := slices.ContainsFunc(sources, func(s source) bool { return s.GroupKind() == gvk.GroupKind() && s.Namespace == namespace })
		if err := p.list(ctx, gvk, namespace); err != nil && (needed || !kerrors.IsForbidden(err)) {
			return err
		}
	}
	return nil
}

func (p *planner) list(ctx context.Context, gvk schema.GroupVersionKind, namespace string) error {
	list := newList(gvk)
	if err := p.api.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return err
	}
	for _, mg := range list.GetItems() {
		mg.SetManagedFields(nil)
		mg.GetObjectKind().SetGroupVersionKind(gvk)
		p.store.put(mg.(connector.Resource))
	}
	return nil
}

func newList(gvk schema.GroupVersionKind) resource.ManagedList {
	return resource.MustCreateObject(gvk.GroupVersion().WithKind(gvk.Kind+"List"), cluster.Scheme()).(resource.ManagedList)
}

// namespacePolicy takes a Namespace that cannot be read to have none.
func (p *planner) namespacePolicy(ctx context.Context, _ requeue.Waiter, name string) (string, error) {
	if p.api == nil {
		return "", nil
	}
	ns := &corev1.Namespace{}
	err := p.api.Get(ctx, client.ObjectKey{Name: name}, ns)
	if kerrors.IsForbidden(err) {
		p.warn("You may not read Namespace " + name + ", so its reconcile policy is not taken into account.")
		err = nil
	}
	return ns.Annotations[policy.Annotation], client.IgnoreNotFound(err)
}

func (p *planner) namespaceLabels(ctx context.Context, _ requeue.Waiter, name string) (map[string]string, error) {
	ns := &corev1.Namespace{}
	err := p.api.Get(ctx, client.ObjectKey{Name: name}, ns)
	return ns.Labels, err
}
