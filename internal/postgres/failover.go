package postgres

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/fault"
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
	// unanswered is set if the last login got nowhere, so that instance is from an earlier one.
	unanswered error
	// hasty is set if it was given up after confirmWait, which is too soon to fail a write.
	hasty bool
}

// astray reports whether a later login has reached another server than the connection did.
func (s *server) astray(c *conn) bool { return s.newest.Load().instance != c.instance }

// confirm logs in, unless that was done a moment ago. If that fails, a read makes do with the connections that we
// have. So does a write if the server has said no, as when it is full, but not if the address leads nowhere.
func (s *server) confirm(ctx context.Context, write, standby bool) error {
	within := confirmToRead
	if write || standby { // A standby may be a primary that has just stepped down.
		within = confirmToWrite
	}
	stale := func(a *arrival) bool { return time.Since(a.at) >= within || write && a.hasty }
	if stale(s.newest.Load()) {
		s.confirming.Lock()
		defer s.confirming.Unlock()
		if last := s.newest.Load(); stale(last) {
			s.arriveAgain(ctx, last, write)
		}
	}
	if !write {
		return nil
	}
	return cmp.Or(ctx.Err(), s.newest.Load().unanswered)
}

func (s *server) arriveAgain(ctx context.Context, last *arrival, patient bool) {
	logIn := func(ctx context.Context) error {
		return s.visit(ctx, s.settings.Database, Waits{}, func(*conn) error { return nil })
	}
	// The short try does not wait long for a place, if all of ours are taken.
	short, cancel := context.WithTimeout(ctx, confirmWait)
	defer cancel()
	err := logIn(short)
	if patient && timedOut(err) {
		err = logIn(ctx)
	}
	if err == nil || ctx.Err() != nil {
		return
	}
	failed := &arrival{instance: last.instance, at: time.Now(), hasty: !patient && timedOut(err)}
	if gotNowhere(err) {
		failed.unanswered = loginError(s.settings, err)
	}
	s.newest.CompareAndSwap(last, failed)
}

// gotNowhere reports whether a login was sent, and no server that is up has answered it.
func gotNowhere(err error) bool {
	if e := serversAnswer(err); e != nil {
		return e.Code == codeCannotConnectNow
	}
	_, noToken := errors.AsType[*fault.Error](err)
	return !noToken && !errors.Is(err, errCrowded)
}
