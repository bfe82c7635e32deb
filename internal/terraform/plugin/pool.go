package plugin

import (
	"context"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/sharedpool"
)

// A Pool shares one process among all callers with equal Settings.
type Pool struct {
	path      string
	timeouts  Timeouts
	processes *sharedpool.Pool[*Process]
}

// NewPool returns a pool that runs at most limit processes of the plugin at the
// absolute path, and stops each once it has been unused for idle.
func NewPool(path string, t Timeouts, idle time.Duration, limit int) *Pool {
	return &Pool{path: path, timeouts: t, processes: sharedpool.NewBoundedPool[*Process](idle, limit)}
}

// Use calls fn with the process for s, starting one if none is alive. Source
// names where s came from: when a source's settings change, its old process
// stops as soon as nothing uses it.
func (p *Pool) Use(ctx context.Context, source string, s Settings, fn func(*Process) error) error {
	proc, release, err := p.processes.Get(ctx, source, s, func(ctx context.Context) (*Process, error) {
		return Start(ctx, p.path, s, p.timeouts)
	})
	if err != nil {
		return err
	}
	defer release()
	return fn(proc)
}

// Len is the number of processes in the pool.
func (p *Pool) Len() int { return p.processes.Len() }

// Close stops every process, in use or not.
func (p *Pool) Close() { p.processes.Close() }
