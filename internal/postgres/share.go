package postgres

import (
	"context"
	"sync"
	"time"
)

const (
	// leastShare is what one call to the Terraform provider can need at once.
	leastShare = 2
	// roomyShare is the least at which we keep unused connections for the whole idle time.
	roomyShare = 16
	// shareLasts is how long a measurement of a server counts.
	shareLasts = 5 * time.Second
)

// shareOf is how many connections we may have, on a server that has so many
// places for ordinary roles, of which others use some. It is a power of two, as
// each change replaces our pools.
func shareOf(places, others int32) int32 {
	share := int32(leastShare)
	for 2*share <= min(places/3, (places-others)/2) {
		share *= 2
	}
	return share
}

type measurement struct {
	share int32
	at    time.Time
}

// shares remembers our share of each address.
type shares struct {
	mu        sync.Mutex
	byAddress map[string]measurement
}

// of is the least share until the address has been measured.
func (s *shares) of(address string) int32 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(s.byAddress[address].share, leastShare)
}

// measure asks the server, unless it was asked a moment ago.
func (s *shares) measure(ctx context.Context, address string, q Querier) error {
	s.mu.Lock()
	last := s.byAddress[address]
	s.mu.Unlock()
	if time.Since(last.at) < shareLasts {
		return nil
	}
	var places, others int32
	err := q.QueryRow(ctx, `
		SELECT current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
		       - coalesce(current_setting('reserved_connections', true)::int, 0),
		       count(*) FROM pg_stat_get_activity(NULL) WHERE datid IS NOT NULL AND application_name <> $1`, ApplicationName).Scan(&places, &others)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byAddress[address] = measurement{share: shareOf(places, others), at: time.Now()}
	return nil
}
