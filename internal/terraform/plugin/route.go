package plugin

import (
	"bytes"
	"context"
	"maps"
	"sync"
)

// A Route gives one change provider arguments of its own, such as the login by
// which its connections can be told from those of other changes.
//
// A plugin has one provider block, which each change reads once, as it starts.
// So changes take turns to set the block and start, and then run side by side.
type Route struct {
	// Config adds to the process's provider block.
	Config Values
	// Taken is closed once the change is seen to use Config.
	Taken <-chan struct{}
}

// tidyEvery is how many times the provider block is set between two calls to tidy.
const tidyEvery = 32

// providerBlock is a process's provider configuration.
type providerBlock struct {
	shape  *shape
	config Values
	// turn is held from setting the block until a change has read it. It guards the rest.
	turn    chan struct{}
	current []byte
	untidy  int
}

func (b *providerBlock) with(more Values) (*dynamic, error) {
	all := Values{}
	maps.Copy(all, b.config)
	maps.Copy(all, more)
	_, packed, err := b.shape.encode(all)
	return packed, err
}

// applyBy sends an apply request along a route.
func (p *Process) applyBy(ctx context.Context, r Route, req request) (*response, error) {
	packed, err := p.provider.with(r.Config)
	if err != nil {
		return nil, err
	}
	select {
	case p.provider.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	endTurn := sync.OnceFunc(func() { <-p.provider.turn })
	defer endTurn()
	if err := p.configure(ctx, packed); err != nil {
		return nil, err
	}
	returned := make(chan struct{})
	defer close(returned)
	go func() {
		select {
		case <-r.Taken:
			endTurn()
		case <-returned:
		}
	}()
	return p.call(ctx, applyChange, req)
}

func (p *Process) configure(ctx context.Context, packed *dynamic) error {
	b := &p.provider
	if bytes.Equal(packed.Msgpack, b.current) {
		return nil
	}
	if b.untidy++; b.untidy > tidyEvery && p.tidy(ctx) {
		b.untidy = 0
	}
	b.current = nil
	if _, err := p.call(ctx, "Configure", request{Config: packed}); err != nil {
		return err
	}
	b.current = packed.Msgpack
	return nil
}

// tidy frees the goroutine that Terraform's SDK keeps for each Configure until
// the next Stop. As Stop also cancels calls, it is sent only while there are none.
func (p *Process) tidy(ctx context.Context) (done bool) {
	if !p.calls.TryLock() {
		return false
	}
	defer p.calls.Unlock()
	ctx, cancel := context.WithTimeout(ctx, p.timeouts.Call)
	defer cancel()
	_, err := invoke(ctx, p.conn, "Stop", request{})
	return err == nil
}
