package postgres

import (
	"sync"
	"time"
)

// A refused login is tried again soon, as a Secret often changes a moment before
// the server does. After that, the waits are long.
const (
	firstWait, secondWait, longestWait = 15 * time.Second, time.Minute, 15 * time.Minute
	// For proofLasts after a login has worked, others need not take turns. No turn is awaited for longer.
	proofLasts = time.Second
)

// waitAfter is how long to wait after so many refusals in a row.
func waitAfter(refusals int, bans bool) time.Duration {
	switch {
	case refusals == 1:
		return firstWait
	case bans:
		return longestWait
	default:
		return min(secondWait<<min(refusals-2, 4), longestWait)
	}
}

type refusal struct {
	err   error
	count int
	until time.Time
}

// A gate keeps one login from failing over and over, which would fill the
// server's log, and could get the whole cluster's address banned.
type gate struct {
	turn chan struct{}

	mu     sync.Mutex
	worked time.Time
	// refusals are by database, and under "" for all databases.
	refusals map[string]refusal
}

func newGate() *gate { return &gate{turn: make(chan struct{}, 1), refusals: map[string]refusal{}} }

// pass calls try, or repeats the last refusal if that is too recent.
func (g *gate) pass(database string, bans bool, try func() error) error {
	proven, err := g.look(database)
	if !proven && err == nil {
		// A burst of logins must not all fail before the first is heard of.
		leave := g.awaitTurn()
		defer leave()
		if proven, err = g.look(database); proven {
			leave()
		}
	}
	if err != nil {
		return err
	}
	err = try()
	g.note(database, bans, err)
	return err
}

func (g *gate) awaitTurn() (leave func()) {
	select {
	case g.turn <- struct{}{}:
		return sync.OnceFunc(func() { <-g.turn })
	case <-time.After(proofLasts):
		return func() {}
	}
}

func (g *gate) look(database string) (proven bool, refused error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range []refusal{g.refusals[""], g.refusals[database]} {
		if time.Now().Before(r.until) {
			return false, r.err
		}
	}
	return time.Since(g.worked) < proofLasts, nil
}

func (g *gate) note(database string, bans bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case err == nil:
		g.worked = time.Now()
		delete(g.refusals, "")
		delete(g.refusals, database)
		return
	case wrongPassword(err):
		database = ""
	case !refusedLogin(err):
		return
	}
	// Logins that were under way at once count as one.
	if r := g.refusals[database]; !time.Now().Before(r.until) {
		g.refusals[database] = refusal{err: err, count: r.count + 1, until: time.Now().Add(waitAfter(r.count+1, bans))}
	}
}
