package postgres

import (
	"context"
	"time"
)

const (
	// leastShare is what one call to the Terraform provider can need at once.
	leastShare = 2
	// roomyShare is the least at which we keep unused connections for the whole idle time.
	roomyShare = 16
	// pooledShare is the most behind a pooler, which has few sessions for each role and database.
	pooledShare = 8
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

// measure finds our share of an address, unless that was done a moment ago.
func (a *addresses) measure(ctx context.Context, address string, q Querier) error {
	if time.Since(a.at(address).measured) < shareLasts {
		return nil
	}
	var places, others int32
	err := q.QueryRow(ctx, `
		SELECT current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
		       - coalesce(current_setting('reserved_connections', true)::int, 0),
		       count(*) FROM pg_stat_get_activity(NULL) a WHERE datid IS NOT NULL AND NOT `+hasOurName).Scan(&places, &others)
	if err == nil {
		a.learn(address, func(k *known) {
			if k.share, k.measured = shareOf(places, others), time.Now(); k.pooled {
				k.share = min(k.share, pooledShare)
			}
		})
	}
	return err
}
