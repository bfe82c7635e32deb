package output

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
)

// A Reference names an object in a command's output.
type Reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// ReferTo returns the reference to an object.
func ReferTo(obj *unstructured.Unstructured) Reference {
	return Reference{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// GroupKind is the object's group and kind.
func (r Reference) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind()
}

// TypeName is the shortest TYPE/NAME that our commands resolve to the object.
func (r Reference) TypeName() string {
	gk := r.GroupKind()
	if gk.Group == cluster.NamespacedGroup {
		gk.Group = ""
	}
	return strings.ToLower(gk.String()) + "/" + r.Name
}

// Label is TypeName for a sentence, where no column has the namespace.
func (r Reference) Label() string {
	if r.Namespace == "" {
		return r.TypeName()
	}
	return r.TypeName() + " in " + r.Namespace
}
