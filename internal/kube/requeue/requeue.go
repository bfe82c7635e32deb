// Package requeue reconciles a resource again as soon as something that it
// depends on changes, so that it does not have to wait for the next poll.
package requeue

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// A Key names something that a resource can depend on.
type Key struct{ Kind, Namespace, Name string }

// A Registry knows which resources wait for which keys. The zero value is ready to use.
type Registry struct {
	mu sync.Mutex
	// waiters holds the resource version that each waiter has seen, if any.
	waiters map[Key]map[Waiter]string
	keys    map[Waiter][]Key
}

// A Queue connects one controller's work queue to a Registry.
type Queue struct {
	registry *Registry
	add      func(reconcile.Request)
}

// A Waiter records what one resource depends on. The zero value waits for
// nothing, and is for callers that are not part of a reconcile.
type Waiter struct {
	queue   *Queue
	request reconcile.Request
}

// Queue returns a queue, and the source that a controller must watch to feed it.
func (r *Registry) Queue() (*Queue, source.Source) {
	q := &Queue{registry: r}
	return q, source.Func(func(_ context.Context, work workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		q.add = work.Add
		return nil
	})
}

// Begin starts a reconcile. It forgets what the previous one depended on, and
// returns the Waiter with which this one records its own dependencies.
func (q *Queue) Begin(req reconcile.Request) Waiter {
	r, w := q.registry, Waiter{q, req}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, k := range r.keys[w] {
		r.drop(k, w)
	}
	delete(r.keys, w)
	return w
}

func (r *Registry) drop(k Key, w Waiter) {
	if delete(r.waiters[k], w); len(r.waiters[k]) == 0 {
		delete(r.waiters, k)
	}
}

// On asks for another reconcile when k changes. Call it before reading k, or a
// change in between is missed.
func (w Waiter) On(k Key) { w.After(k, "") }

// After is On for changes later than a resource version.
func (w Waiter) After(k Key, version string) {
	if w.queue == nil {
		return
	}
	r := w.queue.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiters == nil {
		r.waiters, r.keys = map[Key]map[Waiter]string{}, map[Waiter][]Key{}
	}
	if r.waiters[k] == nil {
		r.waiters[k] = map[Waiter]string{}
	}
	if _, known := r.waiters[k][w]; !known {
		r.keys[w] = append(r.keys[w], k)
	}
	r.waiters[k][w] = version
}

// Off undoes On, for a reconcile that is about to change k itself.
func (w Waiter) Off(k Key) {
	if w.queue == nil {
		return
	}
	r := w.queue.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drop(k, w)
}

// Fire requeues the resources that wait for k and have not seen this version of it.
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
