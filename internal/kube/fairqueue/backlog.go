package fairqueue

import (
	"sync"
	"time"
)

// perPass is generous, so that what is put off for a Span finds most of the backlog gone.
const perPass = 100 * time.Millisecond

// A Backlog counts the urgent requests that wait in each lane, over all
// controllers. The zero value is ready to use.
type Backlog struct {
	mu      sync.Mutex
	waiting map[string]int
}

// Span is how long to put off work that would only get in the way of a lane's backlog.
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
