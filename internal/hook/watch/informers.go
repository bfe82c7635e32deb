package watch

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/xpg-project/provider-postgresql/internal/hook"
)

const resolveInterval = 3 * time.Second

// An object is all that an informer keeps, so a binding that wants only the
// filter's result holds no more than that.
type object struct {
	metav1.ObjectMeta
	item hook.Item
	sum  [sha256.Size]byte
	err  error
	// unfiltered is kept only along with err.
	unfiltered *unstructured.Unstructured
}

func (o *object) key() types.NamespacedName {
	return types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
}

func (s *source) reduce(ctx context.Context, u *unstructured.Unstructured) *object {
	o := &object{ObjectMeta: metav1.ObjectMeta{Namespace: u.GetNamespace(), Name: u.GetName(), UID: u.GetUID(), ResourceVersion: u.GetResourceVersion()}}
	compared, err := u.MarshalJSON()
	if ptr.Deref(s.binding.config.KeepFullObjectsInMemory, true) {
		o.item.Object = compared
	}
	if err == nil && s.binding.config.Filter != nil {
		compared, err = s.filter(ctx, u, compared)
		o.item.FilterResult = compared
	}
	if o.sum, o.err = sha256.Sum256(compared), err; err != nil {
		o.unfiltered = u
	}
	return o
}

func (s *source) filter(ctx context.Context, u *unstructured.Unstructured, text []byte) ([]byte, error) {
	result, err := s.binding.config.Filter.Run(ctx, text)
	if err != nil && u.GetKind() == "Secret" {
		return nil, errors.New("the error is withheld, as it could quote the Secret")
	} else if err != nil {
		return nil, err
	}
	if err := s.surplus.set(u.GetUID(), len(result)-len(text)); err != nil {
		return nil, err
	}
	return result, nil
}

func (s *source) complain(ctx context.Context, err error) {
	s.update(ctx, func() {
		if s.state.Problem != err.Error() {
			s.state.Problem = err.Error()
			s.binding.Log.Info("A binding cannot watch, and waits", "cause", err.Error())
		}
	})
}

func (s *source) run(ctx context.Context, apiVersion, kind string) {
	var r hook.Resource
	if wait.PollUntilContextCancel(ctx, resolveInterval, true, func(ctx context.Context) (bool, error) {
		var err error
		if r, err = hook.Resolve(s.binding.Discovery, apiVersion, kind); err != nil {
			s.complain(ctx, err)
		}
		return err == nil, nil
	}) != nil {
		return
	}
	s.update(ctx, func() { s.state.Resource = r })
	switch named := s.binding.config.Namespace.NameSelector.Names(); {
	case r.Namespaced && s.binding.config.NamespaceLabels != "":
		s.followNamespaces(ctx, r, named)
	case r.Namespaced && len(named) > 0:
		for _, namespace := range named {
			s.watch(ctx, r, namespace)
		}
	default:
		s.watch(ctx, r, metav1.NamespaceAll)
	}
	s.finishList(ctx)
}

// watch returns once the namespace's objects are in the snapshot.
func (s *source) watch(ctx context.Context, r hook.Resource, namespace string) {
	selectors := []string{s.binding.config.Fields}
	if names := s.binding.config.NameSelector.Names(); len(names) > 0 {
		selectors = nil
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			selectors = append(selectors, strings.TrimSuffix(fields.OneTermEqualSelector("metadata.name", name).String()+","+s.binding.config.Fields, ","))
		}
	}
	put := func(obj any) { s.update(ctx, func() { s.put(obj.(*object)) }) }
	remove := func(obj any) { s.update(ctx, func() { s.remove(lastKnown(obj).(*object)) }) }
	handler := cache.ResourceEventHandlerFuncs{AddFunc: put, DeleteFunc: remove, UpdateFunc: func(was, now any) {
		if was.(*object).UID != now.(*object).UID {
			remove(was) // The watch was down while it was made anew.
		}
		put(now)
	}}
	reduce := func(obj any) (any, error) {
		if u, ok := obj.(*unstructured.Unstructured); ok {
			return s.reduce(ctx, u), nil
		}
		return obj, nil
	}
	for _, selector := range selectors {
		s.inform(ctx, r.GroupVersionResource, namespace, metav1.ListOptions{LabelSelector: s.binding.config.Labels, FieldSelector: selector}, reduce, handler)
	}
}

func lastKnown(obj any) any {
	if unknown, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		return unknown.Obj
	}
	return obj
}

// followNamespaces watches each namespace while it matches. Its objects then come and go as events.
func (s *source) followNamespaces(ctx context.Context, r hook.Resource, named []string) {
	stops := map[string]context.CancelFunc{} // Only the handler's one goroutine uses it.
	var first sync.WaitGroup
	handler := cache.ResourceEventHandlerDetailedFuncs{
		AddFunc: func(obj any, inFirstList bool) {
			if name := obj.(metav1.Object).GetName(); len(named) == 0 || slices.Contains(named, name) {
				var while context.Context
				while, stops[name] = context.WithCancel(ctx) //nolint:gosec // DeleteFunc calls it.
				// One that may not be listed must not hold up the others.
				if inFirstList {
					first.Go(func() { s.watch(while, r, name) })
				} else {
					go s.watch(while, r, name)
				}
			}
		},
		DeleteFunc: func(obj any) {
			name := lastKnown(obj).(metav1.Object).GetName()
			if stop := stops[name]; stop != nil {
				stop()
				delete(stops, name)
			}
			s.update(ctx, func() { s.removeNamespace(name) })
		},
	}
	if s.inform(ctx, corev1.SchemeGroupVersion.WithResource("namespaces"), "", metav1.ListOptions{LabelSelector: s.binding.config.NamespaceLabels}, nil, handler); ctx.Err() == nil {
		first.Wait()
	}
}

// inform returns once the handler has seen the first list, or ctx has ended.
func (s *source) inform(ctx context.Context, gvr schema.GroupVersionResource, namespace string, only metav1.ListOptions,
	transform cache.TransformFunc, handler cache.ResourceEventHandler,
) {
	api := s.binding.Client.Resource(gvr).Namespace(namespace)
	var problem atomic.Pointer[string]
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			o.LabelSelector, o.FieldSelector = only.LabelSelector, only.FieldSelector
			return api.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (apiwatch.Interface, error) {
			o.LabelSelector, o.FieldSelector = only.LabelSelector, only.FieldSelector
			w, err := api.Watch(ctx, o)
			s.update(ctx, func() {
				if had := problem.Load(); err == nil && had != nil && *had == s.state.Problem {
					s.state.Problem = ""
				}
			})
			return w, err
		},
	}, &unstructured.Unstructured{}, 0)
	// These fail only on an informer that has started.
	_ = informer.SetTransform(transform)
	_ = informer.SetWatchErrorHandler(func(_ *cache.Reflector, err error) {
		if !errors.Is(err, io.EOF) && !kerrors.IsResourceExpired(err) && !kerrors.IsGone(err) {
			problem.Store(new(err.Error()))
			s.complain(ctx, err)
		}
	})
	registration, _ := informer.AddEventHandler(handler)
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), registration.HasSynced)
}
