package plan

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	kerrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/connector"
)

// A store stands in for the provider's cache. It holds the resources as they would be once the files are applied.
// Whoever reads from it must not change what it gets.
type store map[schema.GroupKind]*shelf

// A shelf has the resources of one kind in one scope.
type shelf struct {
	byName map[client.ObjectKey]connector.Resource
	keys   client.IndexerFunc
	// filed also has the keys that a resource had before. That does no harm, as the connector checks each claim that it finds.
	filed map[string][]*client.ObjectKey
}

func (s store) of(obj runtime.Object) *shelf {
	gvk, _ := apiutil.GVKForObject(obj, cluster.Scheme()) // All that the connector asks for is in the scheme.
	return s[schema.GroupKind{Group: gvk.Group, Kind: strings.TrimSuffix(gvk.Kind, "List")}]
}

// IndexField implements client.FieldIndexer, for one field. It also makes the kind known.
func (s store) IndexField(_ context.Context, obj client.Object, _ string, keys client.IndexerFunc) error {
	s[obj.GetObjectKind().GroupVersionKind().GroupKind()] = &shelf{
		byName: map[client.ObjectKey]connector.Resource{}, keys: keys, filed: map[string][]*client.ObjectKey{},
	}
	return nil
}

// put must not be called while others read.
func (s store) put(mg connector.Resource) {
	shelf, name := s.of(mg), client.ObjectKeyFromObject(mg)
	shelf.byName[name] = mg
	for _, key := range shelf.keys(mg) {
		shelf.filed[key] = append(shelf.filed[key], &name)
	}
}

// find returns the resource of the same kind and name, or nil.
func (s store) find(like client.Object) connector.Resource {
	return s.of(like).byName[client.ObjectKeyFromObject(like)]
}

// Get implements client.Reader.
func (s store) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	found := s.of(obj).byName[key]
	if found == nil {
		return kerrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	assign(obj, found)
	return nil
}

// List implements client.Reader.
func (s store) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	o, shelf := (&client.ListOptions{}).ApplyOptions(opts), s.of(list)
	var names []client.ObjectKey
	if o.FieldSelector == nil {
		names = slices.Collect(maps.Keys(shelf.byName))
	} else {
		for _, name := range shelf.filed[o.FieldSelector.Requirements()[0].Value] {
			names = append(names, *name)
		}
	}
	slices.SortFunc(names, func(a, b client.ObjectKey) int { return cmp.Compare(a.String(), b.String()) })
	var items []runtime.Object
	for _, name := range slices.Compact(names) {
		mg := shelf.byName[name]
		if (o.Namespace == "" || o.Namespace == name.Namespace) && (o.LabelSelector == nil || o.LabelSelector.Matches(labels.Set(mg.GetLabels()))) {
			items = append(items, mg)
		}
	}
	return meta.SetList(list, items)
}

func assign(to, from client.Object) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }

// memo gets each object from the cluster once.
type memo struct {
	client.Reader
	answers sync.Map
}

// Get implements client.Reader.
func (m *memo) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	type question struct {
		reflect.Type
		types.NamespacedName
	}
	answer, _ := m.answers.LoadOrStore(question{reflect.TypeOf(obj), key}, sync.OnceValues(func() (client.Object, error) {
		got := obj.DeepCopyObject().(client.Object)
		return got, m.Reader.Get(ctx, key, got)
	}))
	got, err := answer.(func() (client.Object, error))()
	assign(obj, got)
	return err
}
