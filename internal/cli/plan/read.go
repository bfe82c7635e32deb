package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	strict "sigs.k8s.io/json"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/selection"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// A source is one managed resource in a file.
type source struct {
	output.Reference
	file     string
	kind     *kind.Kind
	resource connector.Resource
}

// manifests are what some files hold.
type manifests struct {
	resources []source
	// others are the objects that are passed over.
	others map[output.Reference]bool
}

type reader struct {
	stdin     io.Reader
	recursive bool
	// namespace is for the objects that name none.
	namespace string
}

func (r reader) read(paths []string) (manifests, error) {
	m, fileOf := manifests{others: map[output.Reference]bool{}}, map[output.Reference]string{}
	var problems []error
	for _, path := range paths {
		files, err := selection.Files(path, r.recursive)
		if err != nil {
			return m, err
		}
		for _, file := range files {
			// It need not have a kind, and is never applied.
			if file != path && strings.HasPrefix(filepath.Base(file), "kustomization.") {
				continue
			}
			objects, err := selection.ReadManifest(r.stdin, file)
			if err != nil && !errors.Is(err, selection.ErrEmpty) {
				problems = append(problems, err)
			}
			if file == "-" {
				file = "standard input"
			}
			for _, obj := range objects {
				if err := r.add(&m, fileOf, file, obj); err != nil {
					problems = append(problems, fmt.Errorf("%s: %s/%s: %w", file, obj.GetKind(), obj.GetName(), err))
				}
			}
		}
	}
	const most = 20
	if len(problems) > most {
		problems = append(problems[:most], fmt.Errorf("and %d more", len(problems)-most))
	}
	return m, errors.Join(problems...)
}

func (r reader) add(m *manifests, fileOf map[output.Reference]string, file string, obj *unstructured.Unstructured) error {
	gvk := obj.GroupVersionKind()
	if obj.SetNamespace(cmp.Or(obj.GetNamespace(), r.namespace, "default")); gvk.Group == cluster.ClusterGroup {
		obj.SetNamespace("")
	}
	ref, k := output.ReferTo(obj), kindOf(gvk)
	switch {
	case gvk.Version == "":
		return errors.New("apiVersion is missing or malformed")
	case cluster.Ours(gvk.Group) && !cluster.Scheme().Recognizes(gvk):
		return fmt.Errorf("%s has no kind %s; check the spelling of apiVersion and kind", obj.GetAPIVersion(), gvk.Kind)
	case k == nil:
		m.others[ref] = true
		return nil
	case obj.GetName() == "":
		return errors.New("metadata.name is missing, or is no string")
	case fileOf[ref] != "":
		return fmt.Errorf("it is also in %s; keep one of the two", fileOf[ref])
	}
	fileOf[ref] = file
	resource, err := decode(asApplied(obj))
	m.resources = append(m.resources, source{Reference: ref, file: file, kind: k, resource: resource})
	return err
}

// kindOf is nil for all but the kinds that have an object on a server.
func kindOf(gvk schema.GroupVersionKind) *kind.Kind {
	if i := slices.IndexFunc(config.Kinds, func(k *kind.Kind) bool { return k.Name == gvk.Kind }); i >= 0 && cluster.Ours(gvk.Group) {
		return config.Kinds[i]
	}
	return nil
}

// asApplied does what the API server would: it drops what is its own to set, and fills in the defaults.
func asApplied(obj *unstructured.Unstructured) *unstructured.Unstructured {
	delete(obj.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	defaults := map[string]any{"managementPolicies": []any{"*"}, "providerConfigRef": map[string]any{"kind": "ClusterProviderConfig", "name": "default"}}
	if obj.GetNamespace() == "" {
		defaults["providerConfigRef"], defaults["deletionPolicy"] = map[string]any{"name": "default"}, "Delete"
	}
	if spec, ok := obj.Object["spec"].(map[string]any); ok {
		for field, value := range defaults {
			if spec[field] == nil {
				spec[field] = value
			}
		}
	}
	return obj
}

// decode refuses a field that the kind lacks, as kubectl does.
func decode(obj *unstructured.Unstructured) (connector.Resource, error) {
	if obj.Object["spec"] == nil {
		return nil, errors.New("spec is missing")
	}
	resource := newResource(obj.GroupVersionKind())
	unknown, err := strict.UnmarshalStrict(kind.Encode(obj.Object), resource)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// The path also has the Go names of embedded structs.
		path := slices.DeleteFunc(strings.Split(wrong.Field, "."), func(part string) bool { return part != "" && part[0] <= 'Z' })
		return nil, fmt.Errorf("%s must be %s, not %s", strings.Join(path, "."), typeName(wrong.Type), cmp.Or(valueNames[wrong.Value], wrong.Value))
	} else if err != nil {
		return nil, err
	}
	if len(unknown) > 0 {
		return nil, unknown[0]
	}
	return resource, nil
}

var valueNames = map[string]string{"string": "a string", "number": "a number", "bool": "true or false", "array": "a list", "object": "a map"}

func typeName(t reflect.Type) string {
	return cmp.Or(map[reflect.Kind]string{
		reflect.Bool: "true or false", reflect.String: "a string, in quotes", reflect.Slice: "a list", reflect.Map: "a map", reflect.Struct: "a map",
	}[t.Kind()], "a number")
}

func newResource(gvk schema.GroupVersionKind) connector.Resource {
	obj, _ := cluster.Scheme().New(gvk) // Callers pass the kinds that it has.
	obj.GetObjectKind().SetGroupVersionKind(gvk)
	return obj.(connector.Resource)
}
