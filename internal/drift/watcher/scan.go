package watcher

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

const (
	// visitsAtOnce is how many of a server's databases are scanned at a time.
	visitsAtOnce = 3
	// restAfterTimeout keeps a catalog that is too large or locked from slowing down each scan.
	restAfterTimeout = 30 * time.Second
)

// A scan is one look at one server: a login for each database, and in it a
// query for each kind of probe.
type scan struct {
	*Watcher
	login   login.Login
	entries []*entry
	// snapshot changes with each transaction that writes, in any database.
	snapshot string
}

// run reports whether the server answered at all.
func (s *scan) run(ctx context.Context) (reached bool, err error) {
	var due map[string][]*entry
	// open says of each database whether the admin may connect. Asking first keeps failed logins out of the server's log.
	var open map[string]bool
	var locked []string
	own := s.login.Database
	err = s.visit(ctx, own, func(conn postgres.Querier) error {
		err := conn.QueryRow(ctx, `
			SELECT pg_postmaster_start_time() || ' ' || pg_current_snapshot(),
			       (SELECT json_object_agg(datname, datallowconn AND has_database_privilege(oid, 'CONNECT')) FROM pg_database),
			       ARRAY(SELECT datname::text FROM pg_database WHERE oid IN (`+postgres.LockedDatabases+`))`).Scan(&s.snapshot, &open, &locked)
		if reached = err == nil; !reached {
			return err
		}
		due = groupBy(slices.DeleteFunc(s.entries, s.notDue), func(e *entry) string { return cmp.Or(e.Database, own) })
		return s.compare(ctx, conn, due[own])
	})
	delete(due, own)

	var visits errgroup.Group
	visits.SetLimit(visitsAtOnce)
	for database, entries := range due {
		if !open[database] {
			s.allChanged(entries)
		} else if !slices.Contains(locked, database) {
			visits.Go(func() error {
				return s.visit(ctx, database, func(conn postgres.Querier) error { return s.compare(ctx, conn, entries) })
			})
		}
	}
	return reached, cmp.Or(err, visits.Wait())
}

func (s *scan) visit(ctx context.Context, database string, fn func(postgres.Querier) error) error {
	// Waiting behind someone's lock on a catalog would keep the database from being dropped or copied.
	return s.servers.Visit(ctx, s.login.Source, s.login.Settings, database, postgres.Waits{Lock: time.Second, Statement: 3 * time.Second}, fn)
}

// notDue reports whether the entry rests, or nothing was written on the server since its last scan.
func (s *scan) notDue(e *entry) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return e.snapshot == s.snapshot || time.Now().Before(e.restsUntil)
}

func (s *scan) compare(ctx context.Context, conn postgres.Querier, entries []*entry) (failed error) {
	for query, entries := range groupBy(entries, func(e *entry) string { return e.Probe.Query }) {
		probes := make([]drift.Probe, len(entries))
		for i, e := range entries {
			probes[i] = e.Probe
		}
		versions, err := drift.ReadAll(ctx, conn, query, probes)
		switch {
		case postgres.Denied(err):
			s.allChanged(entries) // The admin has lost a right, so passes must choose their probes again.
		case postgres.Cancelled(err):
			s.update(entries, func(e *entry) { e.restsUntil = time.Now().Add(restAfterTimeout) })
			failed = err
		case err != nil:
			return err
		default:
			s.update(entries, func(e *entry) { e.snapshot = s.snapshot })
			for i, e := range entries {
				if versions[i] != e.Version {
					s.changed(e)
				}
			}
		}
	}
	return failed
}

func (s *scan) update(entries []*entry, fn func(*entry)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		fn(e)
	}
}

func (s *scan) allChanged(entries []*entry) {
	for _, e := range entries {
		s.changed(e)
	}
}
