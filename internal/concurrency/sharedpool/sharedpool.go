// Package sharedpool shares costly things, such as processes and connection pools,
// among callers with equal settings, and stops them when they go unused.
package sharedpool

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrClosed is returned by a pool that was closed.
var ErrClosed = errors.New("the provider is shutting down")

// An Item is something that a Pool shares.
type Item interface {
	// Alive reports whether the item may be handed out again.
	Alive() bool
	// Stop releases the item. It may be called more than once.
	Stop()
}

type key [sha256.Size]byte

type entry[T Item] struct {
	key   key
	ready chan struct{} // Closed once item or err is set.
	item  T
	err   error

	// Guarded by the pool's lock.
	users   int
	sources map[string]struct{}
	timer   *time.Timer
	used    time.Time
}

// A Pool holds at most one live item for each set of settings.
type Pool[T Item] struct {
	idle time.Duration
	// room limits the items: each holds a token from its start until it has stopped. It is nil for
	// no limit.
	room chan struct{}
	// running counts the items that have not finished stopping.
	running sync.WaitGroup

	mu       sync.Mutex
	entries  map[key]*entry[T]
	bySource map[string]*entry[T]
	closed   bool
}

// NewPool returns a pool that stops an item once it has been unused for idle.
func NewPool[T Item](idle time.Duration) *Pool[T] {
	return &Pool[T]{idle: idle, entries: map[key]*entry[T]{}, bySource: map[string]*entry[T]{}}
}

// NewBoundedPool is NewPool for at most limit items at once. When the pool is full, it stops
// the item that has been unused for longest, or waits until one is unused.
func NewBoundedPool[T Item](idle time.Duration, limit int) *Pool[T] {
	p := NewPool[T](idle)
	p.room = make(chan struct{}, limit)
	return p
}

// Get lends the item for settings, which are compared as JSON, until release is called. Source
// names where the settings came from. Once all of an item's sources have asked for other
// settings, the item stops without waiting for the idle time.
func (p *Pool[T]) Get(ctx context.Context, source string, settings any, start func(context.Context) (T, error)) (item T, release func(), err error) {
	raw, err := json.Marshal(settings)
	if err != nil {
		return item, nil, fmt.Errorf("cannot compare settings: %w", err)
	}
	// Other callers wait for this start too, so it must not end with ctx.
	e, err := p.acquire(source, sha256.Sum256(raw), func() (T, error) { return start(context.WithoutCancel(ctx)) })
	if err != nil {
		return item, nil, err
	}
	release = sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		e.users, e.used = e.users-1, time.Now()
		p.settle(e)
		p.makeRoom()
	})
	select {
	case <-e.ready:
		err = e.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		release()
		return item, nil, err
	}
	return e.item, release, nil
}

func (p *Pool[T]) acquire(source string, k key, start func() (T, error)) (*entry[T], error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, ErrClosed
	}
	if e := p.entries[k]; e != nil && e.dead() {
		p.remove(e)
	}
	e := p.entries[k]
	if e == nil {
		e = &entry[T]{key: k, ready: make(chan struct{}), sources: map[string]struct{}{}}
		p.entries[k] = e
		p.running.Add(1)
		go func() {
			defer close(e.ready)
			e.item, e.err = p.start(e, start)
		}()
	}
	if old := p.bySource[source]; old != nil && old != e {
		delete(old.sources, source)
		p.settle(old)
	}
	p.bySource[source], e.sources[source] = e, struct{}{}
	e.users++
	e.disarm()
	p.makeRoom()
	return e, nil
}

func (p *Pool[T]) start(e *entry[T], start func() (T, error)) (item T, err error) {
	if p.room == nil {
		return start()
	}
	p.room <- struct{}{}
	p.mu.Lock()
	wanted := p.entries[e.key] == e
	p.mu.Unlock()
	if err = ErrClosed; wanted {
		item, err = start()
	}
	if err != nil {
		<-p.room
	}
	return item, err
}

// makeRoom stops unused items while others wait for their place.
func (p *Pool[T]) makeRoom() {
	for p.room != nil && len(p.entries) > cap(p.room) {
		var oldest *entry[T]
		for _, e := range p.entries {
			if e.users == 0 && (oldest == nil || e.used.Before(oldest.used)) {
				oldest = e
			}
		}
		if oldest == nil {
			return
		}
		p.remove(oldest)
	}
}

func (e *entry[T]) dead() bool {
	select {
	case <-e.ready:
		return e.err != nil || !e.item.Alive()
	default:
		return false
	}
}

func (e *entry[T]) disarm() {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}

// settle stops an entry that has no users: at once if it is dead or no source wants it, and
// otherwise after the idle time.
func (p *Pool[T]) settle(e *entry[T]) {
	switch {
	case e.users > 0 || p.entries[e.key] != e:
	case len(e.sources) == 0 || e.dead():
		p.remove(e)
	case e.timer == nil:
		var timer *time.Timer
		timer = time.AfterFunc(p.idle, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if e.timer == timer {
				p.remove(e)
			}
		})
		e.timer = timer
	}
}

func (p *Pool[T]) remove(e *entry[T]) {
	e.disarm()
	delete(p.entries, e.key)
	for source := range e.sources {
		delete(p.bySource, source)
	}
	go func() {
		defer p.running.Done()
		if <-e.ready; e.err != nil {
			return
		}
		if e.item.Stop(); p.room != nil {
			<-p.room
		}
	}()
}

// Len is the number of items in the pool, without those that wait for a place.
func (p *Pool[T]) Len() int {
	if p.room != nil {
		return len(p.room)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.entries)
}

// Close stops every item, and returns once they have stopped.
func (p *Pool[T]) Close() {
	p.mu.Lock()
	p.closed = true
	for _, e := range p.entries {
		p.remove(e)
	}
	p.mu.Unlock()
	p.running.Wait()
}
