package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// A Pool starts a service's processes on demand, and stops them when idle.
// The program must call the service's ServeIfWorker.
type Pool[Request, Response any] struct {
	service Service[Request, Response]
	slots   chan struct{} // One is held for each run.
	closed  chan struct{}
	close   sync.Once

	mu   sync.Mutex
	idle []parked
}

type parked struct {
	*process
	expiry *time.Timer
}

// A Turn is held during a run. With one for each piece of code, code that runs
// away on many objects takes up only one process.
type Turn chan struct{}

// NewTurn returns a Turn that nobody holds.
func NewTurn() Turn { return make(Turn, 1) }

// NewPool returns a Pool that has no process yet.
func (s Service[Request, Response]) NewPool() *Pool[Request, Response] {
	return &Pool[Request, Response]{service: s, slots: make(chan struct{}, MaxProcesses), closed: make(chan struct{})}
}

// Close waits for the runs under way and stops the processes. Later runs fail.
func (w *Pool[Request, Response]) Close() {
	w.close.Do(func() {
		close(w.closed)
		for range MaxProcesses {
			w.slots <- struct{}{}
		}
		for p := w.take(); p != nil; p = w.take() {
			p.stop()
		}
	})
}

// Run has a process answer the request.
func (w *Pool[Request, Response]) Run(ctx context.Context, turn Turn, request Request) (none Response, err error) {
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	for _, queue := range []chan struct{}{turn, w.slots} {
		select {
		case queue <- struct{}{}:
			defer func() { <-queue }()
		case <-w.closed:
			return none, fmt.Errorf("the %s worker is closed", w.service.Noun)
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
	}
	var text bytes.Buffer
	if err := newEncoder(&text).Encode(request); err != nil {
		return none, fmt.Errorf("cannot encode the %s's input: %w", w.service.Noun, err)
	}

	if p := w.take(); p != nil {
		// If it died while it was idle, that is not this request's fault.
		if response, err := w.runIn(ctx, p, text.Bytes()); !errors.Is(err, errDied) {
			return response, err
		}
	}
	p, err := startProcess(ctx, w.service.Flag, w.service.Noun, w.service.Env)
	if err != nil {
		return none, fmt.Errorf("cannot start the %s worker: %w", w.service.Noun, err)
	}
	return w.runIn(ctx, p, text.Bytes())
}

func (w *Pool[Request, Response]) runIn(ctx context.Context, p *process, request []byte) (none Response, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, w.service.TimeLimit+w.service.Grace, w.service.TimeError())
	defer cancel()
	var r reply[Response]
	switch err := p.await(ctx, func() error {
		if _, err := p.requests.Write(request); err != nil {
			return err
		}
		return p.responses.Decode(&r)
	}); {
	case err != nil:
		return none, err
	case r.Bloated:
		p.stop()
	default:
		w.park(p)
	}
	return r.Response, nil
}

// take returns the process that was used last, so that a spare one can expire.
func (w *Pool[Request, Response]) take() *process {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.idle) == 0 {
		return nil
	}
	last := w.idle[len(w.idle)-1]
	w.idle = w.idle[:len(w.idle)-1]
	last.expiry.Stop()
	return last.process
}

func (w *Pool[Request, Response]) park(p *process) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.idle = append(w.idle, parked{p, time.AfterFunc(w.service.IdleTimeout, func() { w.expire(p) })})
}

func (w *Pool[Request, Response]) expire(p *process) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.IndexFunc(w.idle, func(other parked) bool { return other.process == p }); i >= 0 {
		w.idle = slices.Delete(w.idle, i, i+1)
		p.stop()
	}
}
