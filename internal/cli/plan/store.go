package plan

import (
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
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/connector"
)

// A store stands in for the provider's cache. It holds the resources as they would be once the files are applied.
// Whoever reads from it must not change what it gets.
type store map[schema.GroupKind]cache.Indexer

func (s store) of(obj runtime.Object) cache.Indexer {
	gvk, _ := apiutil.GVKForObject(obj, cluster.Scheme()) // All that the connector asks for is in the scheme.
	return s[schema.GroupKind{Group: gvk.Group, Kind: strings.TrimSuffix(gvk.Kind, "List")}]
}

// IndexField implements client.FieldIndexer. It also makes the kind known.
func (s store) IndexField(_ context.Context, obj client.Object, field string, keys client.IndexerFunc) error {
	s[obj.GetObjectKind().GroupVersionKind().GroupKind()] = cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{
		field: func(o any) ([]string, error) { return keys(o.(client.Object)), nil },
	})
	return nil
}

func (s store) put(mg connector.Resource) { _ = s.of(mg).Update(mg) } // Only a key could fail, and each resource has one.

// find returns the resource of the same kind and name, or nil.
func (s store) find(like client.Object) connector.Resource {
	found, _, _ := s.of(like).Get(like)
	mg, _ := found.(connector.Resource)
	return mg
}

// Get implements client.Reader.
func (s store) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	found, ok, err := s.of(obj).GetByKey(cache.NamespacedNameAsObjectName(key).String())
	if !ok {
		return kerrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	assign(obj, found.(client.Object))
	return err
}

// List implements client.Reader.
func (s store) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) (err error) {
	o := (&client.ListOptions{}).ApplyOptions(opts)
	var found []any
	if o.FieldSelector == nil {
		found = s.of(list).List()
	} else {
		by := o.FieldSelector.Requirements()[0]
		found, err = s.of(list).ByIndex(by.Field, by.Value)
	}
	byName := map[string]runtime.Object{}
	for _, item := range found {
		mg := item.(client.Object)
		if (o.Namespace == "" || o.Namespace == mg.GetNamespace()) && (o.LabelSelector == nil || o.LabelSelector.Matches(labels.Set(mg.GetLabels()))) {
			byName[client.ObjectKeyFromObject(mg).String()] = mg
		}
	}
	if err != nil || len(byName) == 0 {
		return err
	}
	var items []runtime.Object
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		items = append(items, byName[name])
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
