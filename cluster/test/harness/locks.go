package harness

import (
	"context"
	"fmt"
)

// Hold runs a statement in a transaction that stays open until release.
func (f *Fixture) Hold(statement string) (release func()) {
	f.Helper()
	return f.HoldIn("postgres", statement)
}

// HoldIn is Hold in another database.
func (f *Fixture) HoldIn(database, statement string) (release func()) {
	f.Helper()
	conn := f.Connect(database)
	_, err := conn.Exec(f.Context(), "BEGIN; "+statement)
	f.Must(err)
	release = func() { _ = conn.Close(context.Background()) }
	f.Cleanup(release)
	return release
}

// AwaitLockWaiters waits until exactly n sessions wait for a lock.
func (f *Fixture) AwaitLockWaiters(n int) {
	f.Helper()
	f.AwaitCatalog("postgres", "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'", fmt.Sprint(n))
}
