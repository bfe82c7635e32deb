package postgres

import (
	"sync"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/postgres/service"
)

// known is what earlier logins have shown about a Settings.Destination.
type known struct {
	// share is 0 until it is measured.
	share    int32
	measured time.Time
	pooled   bool
	// bans is as in service.Service.
	bans    bool
	strikes *strikes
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

// strikes returns nil unless failed logins could get us banned.
func (a *addresses) strikes(s Settings) (found *strikes) {
	a.learn(s.Destination(), func(k *known) {
		if k.strikes == nil && (k.bans || service.At(s.Host).Bans) {
			k.strikes = &strikes{}
		}
		found = k.strikes
	})
	return found
}
