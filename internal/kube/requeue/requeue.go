// Package requeue requeues a resource when something that its last pass looked at
// changes, so that nothing has to wait for a poll.
package requeue

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// A Key names something that a pass can depend on.
type Key struct{ Kind, Namespace, Name string }

// A Queue is one controller's work queue, as far as a Registry needs it.
type Queue struct {
	registry *Registry
	add      func(reconcile.Request)
}

type waiter struct {
	queue   *Queue
	request reconcile.Request
}

// A Registry knows who waits for what. The zero value is ready to use.
type Registry struct {
	mu sync.Mutex
	// waiters holds the resource version that each waiter has seen, if any.
	waiters map[Key]map[waiter]string
	keys    map[waiter][]Key
}

// Queue returns a queue, and the source that a controller must watch to feed it.
func (r *Registry) Queue() (*Queue, source.Source) {
	q := &Queue{registry: r}
	return q, source.Func(func(_ context.Context, work workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		q.add = work.Add
		return nil
	})
}

type contextKey struct{}

// Begin starts a pass. It forgets what the last one depended on, and returns
// the context through which On records this one's needs.
func (q *Queue) Begin(ctx context.Context, req reconcile.Request) context.Context {
	r, w := q.registry, waiter{q, req}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, k := range r.keys[w] {
		r.drop(k, w)
	}
	delete(r.keys, w)
	return context.WithValue(ctx, contextKey{}, w)
}

func (r *Registry) drop(k Key, w waiter) {
	if delete(r.waiters[k], w); len(r.waiters[k]) == 0 {
		delete(r.waiters, k)
	}
}

// On asks for another pass when k changes. Call it before reading k, or a
// change in between is missed.
func On(ctx context.Context, k Key) { After(ctx, k, "") }

// After is On for changes later than a resource version.
func After(ctx context.Context, k Key, version string) {
	w, ok := ctx.Value(contextKey{}).(waiter)
	if !ok {
		return
	}
	r := w.queue.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiters == nil {
		r.waiters, r.keys = map[Key]map[waiter]string{}, map[waiter][]Key{}
	}
	if r.waiters[k] == nil {
		r.waiters[k] = map[waiter]string{}
	}
	if _, known := r.waiters[k][w]; !known {
		r.keys[w] = append(r.keys[w], k)
	}
	r.waiters[k][w] = version
}

// Off undoes On, for a pass that is about to change k itself.
func Off(ctx context.Context, k Key) {
	if w, ok := ctx.Value(contextKey{}).(waiter); ok {
		r := w.queue.registry
		r.mu.Lock()
		defer r.mu.Unlock()
		r.drop(k, w)
	}
}

// Fire requeues those who wait for k and have not seen this version of it.
// An empty version requeues them all.
func (r *Registry) Fire(k Key, version string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for w, seen := range r.waiters[k] {
		if order, err := resourceversion.CompareResourceVersion(version, seen); err != nil || order > 0 {
			w.queue.add(w.request)
		}
	}
}
