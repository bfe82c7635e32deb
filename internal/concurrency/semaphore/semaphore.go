// Package semaphore bounds how many callers work on one named thing at a time.
package semaphore

import (
	"context"
	"sync"
)

// A Semaphore lets a fixed number of callers in for each name.
type Semaphore struct {
	limit  int
	mu     sync.Mutex
	byName map[string]*counter
}

type counter struct {
	slots chan struct{}
	users int
}

// New returns a semaphore that lets in limit callers for each name. A limit of 1 is a lock.
func New(limit int) *Semaphore { return &Semaphore{limit: limit, byName: map[string]*counter{}} }

// Do takes a slot for each name, calls fn, and gives the slots back. Callers that share
// several names must list them in the same order, or they can deadlock.
func (s *Semaphore) Do(ctx context.Context, names []string, fn func() error) error {
	if len(names) == 0 {
		return fn()
	}
	c := s.join(names[0])
	defer s.leave(names[0], c)
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
		return s.Do(ctx, names[1:], fn)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Semaphore) join(name string) *counter {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byName[name] == nil {
		s.byName[name] = &counter{slots: make(chan struct{}, s.limit)}
	}
	s.byName[name].users++
	return s.byName[name]
}

func (s *Semaphore) leave(name string, c *counter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.users--; c.users == 0 {
		delete(s.byName, name)
	}
}
