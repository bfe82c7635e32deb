package cloud

import (
	"context"
	"sync"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/fault"
)

const (
	// mintTimeout bounds all the requests for one token.
	mintTimeout = 10 * time.Second
	// renewalLead is how long before its expiry a token is renewed, and so how long a cloud may fail unnoticed.
	renewalLead = 5 * time.Minute
	// loginMargin is what a token must have left, for a slow login and a server whose clock is ahead.
	loginMargin = 30 * time.Second
	// The pause between two mints doubles with each failure. AWS dates its tokens
	// by the second, so after a shorter one it would sign the same token again.
	shortestPause, longestPause = time.Second, 30 * time.Second
)

type token struct {
	text    string
	expires time.Time
}

// A cache holds the token of one login. It renews in the background, and only while it is used.
type cache struct {
	mint func(context.Context) (token, error)

	mu                sync.Mutex
	token             string
	renewAt, useUntil time.Time
	running           *attempt
	// No mint starts before next. If the last one failed, err says why.
	next  time.Time
	pause time.Duration
	err   error
}

// An attempt is one mint, which all callers share.
type attempt struct {
	done  chan struct{}
	token string
	err   error
}

// Token waits for the cloud only if there is no token left to use.
func (c *cache) Token(ctx context.Context) (string, error) {
	text, pending, err := c.look(ctx)
	if pending == nil {
		return text, err
	}
	select {
	case <-pending.done:
		return pending.token, pending.err
	case <-ctx.Done():
		return "", fault.ServerUnreachable.Errorf("the cloud has not given a token yet: %w", ctx.Err())
	}
}

// look returns a token, or else an attempt to wait for, or else the last error.
func (c *cache) look(ctx context.Context) (string, *attempt, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	backingOff := c.err != nil && now.Before(c.next)
	if c.running == nil && !now.Before(c.renewAt) && !backingOff {
		c.running = &attempt{done: make(chan struct{})}
		// Others wait for it too, so it outlasts the caller that started it.
		go c.renew(context.WithoutCancel(ctx), c.running, c.next.Sub(now))
	}
	if now.Before(c.useUntil) {
		return c.token, nil, nil
	}
	return "", c.running, c.err
}

func (c *cache) renew(ctx context.Context, a *attempt, delay time.Duration) {
	defer close(a.done)
	time.Sleep(delay)
	ctx, cancel := context.WithTimeout(ctx, mintTimeout)
	defer cancel()
	t, err := c.mint(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	// Expiry goes by the wall clock, which keeps running while a machine is suspended.
	now, expires := time.Now(), t.expires.Round(0)
	c.running, c.err, a.err = nil, err, err
	if err != nil {
		c.pause = min(max(2*c.pause, shortestPause), longestPause)
		c.next = now.Add(c.pause)
		return
	}
	life := expires.Sub(now)
	c.token, a.token = t.text, t.text
	c.renewAt, c.useUntil = expires.Add(-min(renewalLead, life/2)), expires.Add(-min(loginMargin, life/4))
	c.pause, c.next = 0, now.Add(shortestPause)
}

// Forget drops the token, unless another has replaced it already.
func (c *cache) Forget(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if text == c.token {
		c.token, c.renewAt, c.useUntil = "", time.Time{}, time.Time{}
	}
}
