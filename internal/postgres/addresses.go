package postgres

import (
	"sync"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/postgres/service"
)

// known is what earlier logins have shown about an address.
type known struct {
	// share is 0 until it is measured.
	share    int32
	measured time.Time
	pooled   bool
	// bans is as in service.Service, and refusedTest is when a test login last failed.
	bans        bool
	refusedTest time.Time
}

// addresses outlast all connections.
type addresses struct {
	mu  sync.Mutex
	all map[string]known
}

func (a *addresses) at(address string) known {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.all[address]
}

func (a *addresses) learn(address string, change func(*known)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	k := a.all[address]
	change(&k)
	a.all[address] = k
}

// bans reports whether failed logins could get us banned.
func (a *addresses) bans(s Settings) bool { return a.at(s.Address()).bans || service.At(s.Host).Bans }
