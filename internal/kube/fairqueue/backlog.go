package fairqueue

import (
	"sync"
	"time"
)

// perPass is a high estimate of one pass's duration, so that most of a backlog is gone after
// its Span.
const perPass = 100 * time.Millisecond

// A Backlog counts the urgent requests that wait in each lane, over all
// controllers. The zero value is ready to use.
type Backlog struct {
	mu      sync.Mutex
	waiting map[string]int
}

// Span estimates how long a lane needs for its urgent requests. Less important work can wait
// that long.
func (b *Backlog) Span(lane string) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Duration(b.waiting[lane]) * perPass
}

func (b *Backlog) add(j *job, n int) {
	if !j.urgent {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == nil {
		b.waiting = map[string]int{}
	}
	if b.waiting[j.lane] += n; b.waiting[j.lane] == 0 {
		delete(b.waiting, j.lane)
	}
}
