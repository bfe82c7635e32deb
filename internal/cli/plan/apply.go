package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
)

// apply puts the resources into the store, and resolves their references.
func (p *planner) apply(ctx context.Context, sources []source) (items []*item, err error) {
	for _, s := range sources {
		it := &item{source: s}
		if it.mg, err = applied(s, p.store.find(s.resource)); err != nil {
			return nil, fmt.Errorf("%s: %s/%s: %w", s.file, s.Kind, s.Name, err)
		}
		p.store.put(it.mg)
		items = append(items, it)
	}
	for _, it := range items {
		it.preview.Refusal = p.resolve(ctx, it.mg)
	}
	return items, nil
}

// resolve patches the resource as the provider would. The resolved copy itself has empty lists for those that were left out.
func (p *planner) resolve(ctx context.Context, mg connector.Resource) error {
	resolved, err := p.shared.Resolve(ctx, p.store, cluster.Scheme(), requeue.Waiter{}, mg)
	if err != nil || equality.Semantic.DeepEqual(resolved, mg) {
		return err
	}
	patch, err := client.MergeFrom(mg).Data(resolved)
	if err != nil {
		return err
	}
	return json.Unmarshal(patch, mg)
}

// prune marks the former resources that are no longer wanted as deleted.
func (p *planner) prune(wanted, former []source) (items []*item) {
	stays := map[output.Reference]bool{}
	for _, s := range wanted {
		stays[s.Reference] = true
	}
	for _, s := range former {
		if live := p.store.find(s.resource); live == nil && !stays[s.Reference] {
			p.warn(fmt.Sprintf("%s/%s is not in the cluster, so deleting it changes nothing.", s.Kind, s.Name))
		} else if !stays[s.Reference] {
			items = append(items, &item{source: s, mg: deleted(live)})
			p.store.put(items[len(items)-1].mg)
		}
	}
	return items
}

// applied is the resource as the cluster would hold it after kubectl apply. Live is nil for a new one.
func applied(s source, live connector.Resource) (connector.Resource, error) {
	mg := clone(s.resource)
	if live == nil {
		mg.SetUID(uuid.NewUUID())
		mg.SetGeneration(1)
		mg.SetCreationTimestamp(metav1.Now())
		return mg, pretendSeen(s.kind, mg)
	}
	mg.SetUID(live.GetUID())
	mg.SetCreationTimestamp(live.GetCreationTimestamp())
	mg.SetDeletionTimestamp(live.GetDeletionTimestamp())
	// A policy that was set by hand stays, and one that the file had before goes.
	annotations := map[string]string{}
	maps.Copy(annotations, live.GetAnnotations())
	for key := range lastApplied(live) {
		delete(annotations, key)
	}
	maps.Copy(annotations, mg.GetAnnotations())
	annotations[connector.AnnotationClaim] = live.GetAnnotations()[connector.AnnotationClaim]
	mg.SetAnnotations(annotations)
	part(mg, "Status").Set(part(clone(live), "Status"))

	if err := keepResolved(s.kind, mg, live); err != nil {
		return nil, err
	}
	if mg.SetGeneration(live.GetGeneration()); !equality.Semantic.DeepEqual(part(mg, "Spec").Interface(), part(live, "Spec").Interface()) {
		mg.SetGeneration(live.GetGeneration() + 1)
	}
	return mg, pretendSeen(s.kind, mg)
}

// lastApplied returns the annotations that kubectl apply has set.
func lastApplied(live connector.Resource) map[string]string {
	var before metav1.PartialObjectMetadata
	_ = json.Unmarshal([]byte(live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &before) // Other tools leave none.
	return before.Annotations
}

// keepResolved carries over the names that the provider has resolved. It does not resolve them again.
func keepResolved(k *kind.Kind, mg, live connector.Resource) error {
	for _, block := range []string{"ForProvider", "InitProvider"} {
		to := part(mg, "Spec").FieldByName(block).Addr().Interface()
		var ours, theirs map[string]json.RawMessage
		if err := errors.Join(json.Unmarshal(kind.Encode(to), &ours), json.Unmarshal(kind.Encode(part(live, "Spec").FieldByName(block).Interface()), &theirs)); err != nil {
			return err
		}
		kept := map[string]json.RawMessage{}
		for _, f := range k.Fields {
			name := f.JSONName()
			if f.Ref == nil || ours[name] != nil || ours[name+"Ref"] == nil && ours[name+"Refs"] == nil && ours[name+"Selector"] == nil {
				continue
			}
			for _, field := range []string{name, name + "Ref", name + "Refs"} {
				if ours[field] == nil && theirs[field] != nil {
					kept[field] = theirs[field]
				}
			}
		}
		if err := json.Unmarshal(kind.Encode(kept), to); err != nil {
			return err
		}
	}
	return nil
}

// pretendSeen lets references resolve to a resource whose object may not exist yet.
// It also spares the index the work for a resource that awaits its first pass.
func pretendSeen(k *kind.Kind, mg connector.Resource) error {
	mg.SetConditions(mg.GetCondition(xpv2.TypeSynced).WithObservedGeneration(mg.GetGeneration()))
	if k.NameField == "" || mg.GetID() != "" {
		return nil
	}
	given, err := mg.GetParameters()
	if err != nil {
		return err
	}
	name, _ := given[k.NameField].(string)
	name = cmp.Or(name, meta.GetExternalName(mg), mg.GetName())
	return mg.SetObservation(map[string]any{k.NameField: name, "id": name})
}

func deleted(live connector.Resource) connector.Resource {
	mg := clone(live)
	mg.SetDeletionTimestamp(new(metav1.Now()))
	return mg
}

// part reaches Spec or Status, which each generated kind has in a type of its own.
func part(mg connector.Resource, name string) reflect.Value {
	return reflect.ValueOf(mg).Elem().FieldByName(name)
}

func clone(mg connector.Resource) connector.Resource { return mg.DeepCopyObject().(connector.Resource) }
