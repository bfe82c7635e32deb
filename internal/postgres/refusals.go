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
	// Where refusals get us banned, all logins take turns, and wait up to carefulWait for theirs.
	carefulWait = Patience / 2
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

// Strikes count the refusals of all roles' logins to a server that bans for them. Nil stands for one that does not.
type strikes struct {
	mu    sync.Mutex
	count int
	last  time.Time
}

// add counts so many more refusals, and returns all since the last long pause.
func (s *strikes) add(more int) int {
	if s == nil {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.last) >= longestWait {
		s.count = 0
	}
	if more > 0 {
		s.count, s.last = s.count+more, time.Now()
	}
	return s.count
}

func (s *strikes) recent() int { return s.add(0) }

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
func (g *gate) pass(database string, all *strikes, try func() error) error {
	proven, err := g.look(database)
	if err == nil && all != nil {
		defer g.awaitTurn(carefulWait)()
		_, err = g.look(database)
	} else if err == nil && !proven {
		// A burst of logins must not all fail before the first is heard of.
		leave := g.awaitTurn(proofLasts)
		defer leave()
		if proven, err = g.look(database); proven {
			leave()
		}
	}
	if err != nil {
		return err
	}
	err = try()
	g.note(database, all, err)
	return err
}

func (g *gate) awaitTurn(most time.Duration) (leave func()) {
	select {
	case g.turn <- struct{}{}:
		return sync.OnceFunc(func() { <-g.turn })
	case <-time.After(most):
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

func (g *gate) note(database string, all *strikes, err error) {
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
	if r, struck := g.refusals[database], all.add(1); !time.Now().Before(r.until) {
		wait := waitAfter(max(r.count+1, struck), all != nil)
		g.refusals[database] = refusal{err: err, count: r.count + 1, until: time.Now().Add(wait)}
	}
}
