package terraform

import (
	"context"
	"sync"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/logging"
	"k8s.io/apimachinery/pkg/types"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/sharedpool"
	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

// A Store holds the workspaces, by the UID of their managed resource.
type Store[R any] struct {
	pool    *plugin.Pool
	timeout time.Duration
	log     logging.Logger
	metrics metrics

	life       context.Context //nolint:containedctx // Operations outlive the calls that start them.
	abort      context.CancelFunc
	operations sync.WaitGroup

	mu         sync.Mutex
	workspaces map[types.UID]*Workspace[R]

	// Workspaces take this lock while they hold their own, and never mu.
	closing sync.Mutex
	closed  bool
}

// NewStore returns a store whose operations each get at most timeout.
func NewStore[R any](pool *plugin.Pool, timeout time.Duration, log logging.Logger) *Store[R] {
	s := &Store[R]{pool: pool, timeout: timeout, log: log, metrics: newMetrics(), workspaces: map[types.UID]*Workspace[R]{}}
	s.life, s.abort = context.WithCancel(context.Background()) //nolint:gosec // Shutting down calls it.
	return s
}

// Workspace returns the workspace for uid, opening it if need be.
func (s *Store[R]) Workspace(uid types.UID) *Workspace[R] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workspaces[uid] == nil {
		s.workspaces[uid] = &Workspace[R]{store: s}
	}
	return s.workspaces[uid]
}

// Release drops a workspace, unless it has an operation that is
// running or whose outcome was not polled.
func (s *Store[R]) Release(uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.workspaces[uid]; w != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.running == "" && w.outcome == nil {
			delete(s.workspaces, uid)
		}
	}
}

// Remove drops a workspace. A running destroy is cancelled, as the object may
// now be meant to stay. An apply goes on, so that nothing is left half made.
func (s *Store[R]) Remove(uid types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.workspaces[uid]; w != nil {
		delete(s.workspaces, uid)
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.running == Destroy {
			w.cancel()
		}
	}
}

func (s *Store[R]) admit() error {
	s.closing.Lock()
	defer s.closing.Unlock()
	if s.closed {
		return sharedpool.ErrClosed
	}
	s.operations.Add(1)
	return nil
}

// Shutdown refuses new operations, gives running ones the grace period to
// finish, cancels the rest, and stops the plugin processes.
func (s *Store[R]) Shutdown(grace time.Duration) {
	s.closing.Lock()
	s.closed = true
	s.closing.Unlock()

	timer := time.AfterFunc(grace, s.abort)
	defer timer.Stop()
	s.operations.Wait()
	s.abort()
	s.pool.Close()
}
