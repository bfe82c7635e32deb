package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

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

// noteDropped finds the fields that an edit takes out. An adopted object keeps those as they are, but the former
// manifest cannot have adopted one without the annotation.
func noteDropped(items []*item, former []source) {
	before := map[output.Reference]connector.Resource{}
	for _, s := range former {
		before[s.Reference] = s.resource
	}
	for _, it := range items {
		was := before[it.Reference]
		if was == nil || was.GetAnnotations()[connector.AnnotationAdopt] == "true" {
			continue
		}
		had, _ := was.GetParameters() // They were decoded from JSON.
		has, _ := it.mg.GetParameters()
		for name, value := range had {
			if value != nil && has[name] == nil {
				it.dropped = append(it.dropped, name)
			}
		}
	}
}
