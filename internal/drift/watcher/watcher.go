// Package watcher scans the servers' catalogs, and wakes a resource when its
// object is no longer as its last pass saw it.
package watcher

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

const (
	scanTimeout = time.Minute
	// restAfterFailure, in intervals, keeps a wrong password from filling the server's log.
	restAfterFailure = 2
)

type entry struct {
	drift.Sighting
	config requeue.Key
	uid    types.UID
	// snapshot is the server's at the last scan that covered the entry.
	snapshot   string
	restsUntil time.Time
	// drifted entries wait for their pass, and are not scanned.
	drifted bool
}

// A Watcher scans each server on its own, so that a slow one delays no other.
type Watcher struct {
	interval time.Duration
	servers  *postgres.Servers
	logins   login.Resolver
	waiters  *requeue.Registry
	scans    *prometheus.CounterVec

	mu      sync.Mutex
	entries map[types.UID]*entry
	// busy has the settings, as JSON, whose scan is running.
	busy sync.Map
}

// New returns a watcher, which is off for an interval of 0.
func New(interval time.Duration, servers *postgres.Servers, logins login.Resolver, waiters *requeue.Registry) *Watcher {
	return &Watcher{
		interval: interval, servers: servers, logins: logins, waiters: waiters, entries: map[types.UID]*entry{},
		scans: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "drift_scans_total", Help: "Scans of a server's catalog."}, []string{"result"}),
	}
}

// Collector is the watcher's metric, whose name lacks a prefix.
func (w *Watcher) Collector() prometheus.Collector { return w.scans }

// On reports whether sightings are of any use.
func (w *Watcher) On() bool { return w.interval > 0 }

// Key fires when a resource's object has changed.
func Key(uid types.UID) requeue.Key { return requeue.Key{Kind: "drift", Name: string(uid)} }

// Watch fires the resource's Key, once, when the object differs from the sighting.
// The config reaches its server. Without a sighting, Watch is Forget.
func (w *Watcher) Watch(uid types.UID, config requeue.Key, s *drift.Sighting) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.entries, uid); s != nil {
		w.entries[uid] = &entry{Sighting: *s, config: config, uid: uid}
	}
}

// Forget stops watching a resource's object.
func (w *Watcher) Forget(uid types.UID) { w.Watch(uid, requeue.Key{}, nil) }

// Drifted reports whether a change has woken the resource, and it has not looked since.
func (w *Watcher) Drifted(uid types.UID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.entries[uid] != nil && w.entries[uid].drifted
}

// changed wakes the entry's resource, unless that has looked again since.
func (w *Watcher) changed(e *entry) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.entries[e.uid] == e {
		e.drifted = true
		w.waiters.Fire(Key(e.uid), "")
	}
}

// Start scans until ctx ends.
func (w *Watcher) Start(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	// Without an interval there is never a tick.
	for tick := time.Tick(w.interval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		for key, s := range w.plan(ctx) {
			if _, busy := w.busy.LoadOrStore(key, nil); !busy {
				running.Go(func() {
					defer w.busy.Delete(key)
					w.run(ctx, s)
				})
			}
		}
	}
}

// plan makes one scan of the configs that have equal settings.
func (w *Watcher) plan(ctx context.Context) map[string]*scan {
	w.mu.Lock()
	entries := slices.DeleteFunc(slices.Collect(maps.Values(w.entries)), func(e *entry) bool { return e.drifted })
	w.mu.Unlock()

	scans := map[string]*scan{}
	for config, entries := range groupBy(entries, func(e *entry) requeue.Key { return e.config }) {
		l, err := w.logins.LoginOf(ctx, config)
		if err != nil {
			continue // The config's status has the error.
		}
		key, _ := json.Marshal(l.Settings) //nolint:gosec // They are plain values, and the key stays in memory.
		if scans[string(key)] == nil {
			scans[string(key)] = &scan{Watcher: w, login: l}
		}
		scans[string(key)].entries = append(scans[string(key)].entries, entries...)
	}
	return scans
}

func (w *Watcher) run(ctx context.Context, s *scan) {
	limited, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	reached, err := s.run(limited)
	if err == nil {
		w.scans.WithLabelValues("success").Inc()
		return
	}
	w.scans.WithLabelValues("error").Inc()
	log.Log.V(1).Info("Cannot scan for drift", "config", s.login.Source, "error", err)
	if !reached {
		select {
		case <-ctx.Done():
		case <-time.After(restAfterFailure * w.interval):
		}
	}
}

func groupBy[K comparable](entries []*entry, key func(*entry) K) map[K][]*entry {
	groups := map[K][]*entry{}
	for _, e := range entries {
		groups[key(e)] = append(groups[key(e)], e)
	}
	return groups
}
