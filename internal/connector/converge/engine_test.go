package converge_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/concurrency/semaphore"
	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/relay"
	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

// A fixture is an engine with the real Terraform provider, before a server that logs its logins.
type fixture struct {
	*testing.T
	converge.Engine
	pg     *stack.Postgres
	server converge.Server
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	f := fixture{T: t}
	local, err := stack.StartEmpty()
	f.must(err)
	t.Cleanup(func() { f.must(local.Stop()) })
	f.pg, err = local.StartPostgres(t.Context(), stack.PostgresOptions{Settings: []string{"log_connections=authorization"}})
	f.must(err)
	prefix, err := tools.Provider.Install(t.Context())
	f.must(err)
	path, err := prefix.Plugin("postgresql")
	f.must(err)

	// The limits are the provider's defaults.
	f.Engine = converge.Engine{
		Servers: postgres.NewServers(postgres.Limits{Connections: 32, Idle: time.Minute}), Locks: semaphore.New(1), Writers: semaphore.New(6),
		Plugins: plugin.NewPool(path, plugin.Timeouts{Call: time.Minute, Grace: time.Minute}, time.Minute, 16),
	}
	f.Relay, err = relay.Listen(t.Context())
	f.must(err)
	t.Cleanup(func() {
		f.Plugins.Close()
		f.Servers.Close()
		f.must(f.Relay.Close())
	})
	f.server.Settings = postgres.Settings{
		Host: f.pg.Host, Port: uint16(f.pg.Port), Username: stack.Superuser, Password: []byte(f.pg.Password), Database: "postgres", SSLMode: "disable", //nolint:gosec // It is a port.
	}
	f.server.Info, err = f.Servers.Check(t.Context(), "", f.server.Settings)
	f.must(err)
	return f
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// task is that of a new resource. The pairs are its text fields.
func (f fixture) task(k *kind.Kind, pairs ...string) converge.Task {
	f.Helper()
	v := kind.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		v[pair[0]] = kind.Encode(pair[1])
	}
	spec, err := converge.NewSpec(k, v, nil, "postgres", true)
	f.must(err)
	return converge.Task{Kind: k, Server: f.server, Spec: spec, Created: true, Updates: true, Creating: true, Fresh: true}
}

func (f fixture) apply(ctx context.Context, task converge.Task) error {
	_, err := f.Apply(ctx, task)
	return err
}

// session runs statements on a connection that stays open.
func (f fixture) session(statements string) *pgx.Conn {
	f.Helper()
	conn, err := f.pg.Connect(f.Context(), "postgres")
	f.must(err)
	f.Cleanup(func() { _ = conn.Close(context.Background()) })
	_, err = conn.Exec(f.Context(), statements)
	f.must(err)
	return conn
}

func (f fixture) await(query, want string) {
	f.Helper()
	conn, got := f.session(""), ""
	for start := time.Now(); got != want; time.Sleep(10 * time.Millisecond) {
		if f.must(conn.QueryRow(f.Context(), query).Scan(&got)); time.Since(start) > time.Minute {
			f.Fatalf("%s gives %s, want %s", query, got, want)
		}
	}
}

func (f fixture) logins() int { return strings.Count(f.pg.Log(), "connection authorized") }

func TestABurstOfRolesSharesItsLogins(t *testing.T) {
	const roles = 100
	f := newFixture(t)
	before := f.logins()
	var all errgroup.Group
	var byTerraform atomic.Int32
	for i := range roles {
		task := f.task(config.Role, "name", fmt.Sprint("r", i))
		task.Before = func(s object.Step) {
			if s.Terraform != nil {
				byTerraform.Add(1)
			}
		}
		all.Go(func() error { return f.apply(t.Context(), task) })
	}
	f.must(all.Wait())
	if logins := f.logins() - before; logins >= roles/5 || byTerraform.Load() != roles {
		t.Errorf("Terraform made %d of %d roles, with %d logins", byTerraform.Load(), roles, logins)
	}
	f.await("SELECT count(*)::text FROM pg_roles WHERE rolname ~ '^r[0-9]'", strconv.Itoa(roles))
}

func TestEachCallGetsTheSQLSTATEOfItsOwnStatement(t *testing.T) {
	f := newFixture(t)
	var all sync.WaitGroup
	for i := range 12 {
		// Both fail in Terraform's own statement, side by side in one process.
		task, want := f.task(config.Role, "name", fmt.Sprint("pg_", i)), "(SQLSTATE 42939)"
		if i%2 == 0 {
			task, want = f.task(config.Database, "name", fmt.Sprint("d", i), "template", "absent"), "(SQLSTATE 3D000)"
		}
		all.Go(func() {
			if err := f.apply(t.Context(), task); !errors.Is(err, converge.ErrNothingMade) || !strings.Contains(err.Error(), want) {
				t.Errorf("%s gave %v, want %s", task.Kind.Name, err, want)
			}
		})
	}
	all.Wait()
}

func TestATimeoutCancelsOnlyItsOwnStatement(t *testing.T) {
	const waiting = "SELECT coalesce(string_agg(substring(query, '\"(.*?)\"'), ',' ORDER BY query), '-') FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
	f := newFixture(t)
	blocker := f.session("BEGIN; CREATE ROLE hasty; CREATE ROLE patient")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hasty, patient := make(chan error), make(chan error)
	go func() { hasty <- f.apply(ctx, f.task(config.Role, "name", "hasty")) }()
	go func() { patient <- f.apply(t.Context(), f.task(config.Role, "name", "patient")) }()
	f.await(waiting, "hasty,patient")

	cancel()
	if err := <-hasty; fault.ReasonOf(err) != fault.Interrupted || errors.Is(err, converge.ErrNothingMade) {
		t.Errorf("the cancelled create gave %v", err)
	}
	f.await(waiting, "patient")
	_, err := blocker.Exec(t.Context(), "ROLLBACK")
	f.must(errors.Join(err, <-patient))
	f.await("SELECT string_agg(rolname, ',') FROM pg_roles WHERE oid > 16383", "patient")
}

func TestAClosedDatabaseIsClosedToOurIdleSessionsToo(t *testing.T) {
	f := newFixture(t)
	admin := f.session("CREATE DATABASE app")
	f.must(f.apply(t.Context(), f.task(config.Schema, "name", "first", "database", "app")))
	_, err := admin.Exec(t.Context(), "ALTER DATABASE app ALLOW_CONNECTIONS false")
	f.must(err)
	if err := f.apply(t.Context(), f.task(config.Schema, "name", "second", "database", "app")); fault.ReasonOf(err) != fault.ServerUnreachable {
		t.Errorf("a write to the closed database gave %v", err)
	}
}

func TestLentSessionsDoNotKeepADatabaseInUse(t *testing.T) {
	f := newFixture(t)
	admin, database := f.session("CREATE DATABASE app"), "app"
	// Each statement fails if a session stays in the database for 5 s.
	for i, statement := range []string{"CREATE DATABASE copy TEMPLATE app", "ALTER DATABASE app RENAME TO moved", "DROP DATABASE moved"} {
		if i == 2 {
			database = "moved"
		}
		f.must(f.apply(t.Context(), f.task(config.Schema, "name", fmt.Sprint("s", i), "database", database)))
		_, err := admin.Exec(t.Context(), statement)
		f.must(err)
	}
	f.await("SELECT string_agg(datname, ',') FROM pg_database WHERE oid > 16383", "copy")
}
