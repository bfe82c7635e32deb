package postgres

import (
	"context"
	"time"
)

// After a failover the address leads to the new primary, while open connections
// still work on the old one. Only a new login shows that, so there must be a recent one.
const (
	confirmToWrite = time.Second
	confirmToRead  = 30 * time.Second
	confirmWait    = 2 * time.Second
)

// An arrival is where a login got to.
type arrival struct {
	instance string
	at       time.Time
}

// astray reports whether a later login has reached another server than the connection did.
func (s *server) astray(c *conn) bool { return s.newest.Load().instance != c.instance }

// confirm logs in, unless that was done within the given time. If it fails, the
// connections that we have must do, as when the server is full.
func (s *server) confirm(ctx context.Context, within time.Duration) {
	recent := func() bool { return time.Since(s.newest.Load().at) < within }
	if recent() {
		return
	}
	s.confirming.Lock()
	defer s.confirming.Unlock()
	if recent() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, confirmWait)
	defer cancel()
	if last := s.newest.Load(); s.visit(ctx, s.settings.Database, Waits{}, func(*conn) error { return nil }) != nil {
		s.newest.CompareAndSwap(last, &arrival{instance: last.instance, at: time.Now()})
	}
}
