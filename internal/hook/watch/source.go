package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/xpg-project/provider-postgresql/internal/hook"
)

// A source keeps the objects of one kind for a binding.
type source struct {
	binding *Binding
	stop    context.CancelFunc
	state   State
	// listed is set once the first list is in.
	listed  bool
	objects map[types.NamespacedName]*object
	// failing has the objects of the first list that the filter fails on.
	failing map[types.NamespacedName]*object
	surplus surplus
}

func newSource(b *Binding) *source {
	return &source{
		binding: b, stop: func() {}, surplus: surplus{each: map[types.UID]int{}},
		objects: map[types.NamespacedName]*object{}, failing: map[types.NamespacedName]*object{},
	}
}

func (s *source) start(ctx context.Context, apiVersion, kind string) {
	ctx, s.stop = context.WithCancel(ctx)
	go s.run(ctx, apiVersion, kind)
}

func (s *source) snapshot() []hook.Item {
	items := make([]hook.Item, 0, len(s.objects))
	for _, key := range slices.SortedFunc(maps.Keys(s.objects), func(x, y types.NamespacedName) int {
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	}) {
		items = append(items, s.objects[key].item)
	}
	return items
}

// update calls fn under the lock, unless the watch of ctx has ended.
func (s *source) update(ctx context.Context, fn func()) {
	s.binding.mu.Lock()
	defer s.binding.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	switch fn(); {
	case s.state.Ready || !s.listed:
	case len(s.failing) > 0:
		// A hook would take an object that is missing from its first snapshot for deleted.
		s.state.Problem = fmt.Sprintf("the jqFilter fails on %d objects; see the log", len(s.failing))
	default:
		s.state.Ready, s.state.Problem = true, ""
	}
}

// finishList filters the failing objects again until none is left, as a busy
// machine can make a good filter miss its time limit.
func (s *source) finishList(ctx context.Context) {
	for pause := time.Second; ; pause = min(2*pause, 30*time.Second) {
		var failing []*object
		if s.update(ctx, func() { s.listed, failing = true, slices.Collect(maps.Values(s.failing)) }); failing == nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		for _, o := range failing {
			again := s.reduce(ctx, o.unfiltered)
			s.update(ctx, func() {
				if again.err == nil && s.failing[o.key()] == o {
					s.put(again)
				}
			})
		}
	}
}

func (s *source) emit(what hook.WatchEvent, o *object) {
	if s.state.Ready && s.binding.source == s {
		s.binding.emit(event{what, o.item})
	}
}

// put passes over a change that the filter fails on.
func (s *source) put(o *object) {
	if delete(s.failing, o.key()); o.err != nil {
		if !s.state.Ready {
			s.failing[o.key()] = o
		}
		s.binding.Log.Error(o.err, "The jqFilter fails on an object", "object", o.key())
		return
	}
	was := s.objects[o.key()]
	if s.objects[o.key()] = o; was == nil {
		s.emit(hook.Added, o)
	} else if was.sum != o.sum {
		s.emit(hook.Modified, o)
	}
}

func (s *source) remove(o *object) {
	_ = s.surplus.set(o.UID, 0) // Giving back always fits.
	delete(s.failing, o.key())
	was := s.objects[o.key()]
	if was == nil {
		return
	}
	if delete(s.objects, o.key()); o.err != nil {
		o = was
	}
	s.emit(hook.Deleted, o)
}

func (s *source) removeNamespace(name string) {
	for _, objects := range []map[types.NamespacedName]*object{s.objects, s.failing} {
		for _, o := range objects {
			if o.Namespace == name {
				s.remove(o)
			}
		}
	}
}
