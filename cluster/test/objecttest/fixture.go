// Package objecttest tests what a kind does on a server. It runs converge.Engine
// in the test's process, with real PostgreSQL servers, the relay and the real
// Terraform provider, and with no API server.
//
// Admission, claims between resources, Secrets, conditions and retries are the
// controller's. Package harness tests those.
package objecttest

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/concurrency/semaphore"
	"github.com/xpg-project/provider-postgresql/internal/connector/converge"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/relay"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

var (
	only   = flag.String("kind", "", "skip the tests that are about other kinds")
	pooled = flag.String("pooler", "", "put each server behind a PgBouncer in this mode: session or transaction")

	local      *stack.Stack
	pluginPath string
)

// Main is a package's TestMain.
func Main(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	if flag.Parse(); *only != "" {
		if _, err := findKind(*only); err != nil {
			return 0, err
		}
	}
	prefix, err := tools.Provider.Install(context.Background())
	if err != nil {
		return 0, err
	}
	if pluginPath, err = prefix.Plugin("postgresql"); err != nil {
		return 0, err
	}
	if local, err = stack.StartEmpty(); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, local.Stop()) }()
	return m.Run(), nil
}

func findKind(name string) (*kind.Kind, error) {
	var known []string
	for _, k := range config.Kinds {
		if k.Name == name {
			return k, nil
		}
		known = append(known, k.Name)
	}
	return nil, fmt.Errorf("there is no kind %q; the kinds are %v", name, known)
}

// About names the kinds that a test in a shared package is about, for the flag -kind.
func About(t *testing.T, kinds ...string) {
	t.Helper()
	for _, name := range kinds {
		if _, err := findKind(name); err != nil {
			t.Fatal(err)
		}
	}
	if *only != "" && !slices.Contains(kinds, *only) {
		t.Skip("not about", *only)
	}
}

// A Setting is what a fixture's server and admin are like.
type Setting struct {
	// Limited logs in as a role with only CREATEROLE and CREATEDB.
	Limited bool
	// Postgres, if it imitates a service, makes that service's admin the default login.
	Postgres stack.PostgresOptions
}

// A Fixture is a server, and an engine that works on it.
type Fixture struct {
	pgtest.Server
	// Admin is how the engine logs in.
	Admin postgres.Settings

	engine converge.Engine
	tenant tenancy.Tenant
	reads  bool
	ahead  time.Duration
}

// Parallel starts a fixture for a test that runs beside others.
func Parallel(t *testing.T, s Setting) *Fixture {
	t.Helper()
	t.Parallel()
	f := &Fixture{Server: pgtest.Start(t, local, s.Postgres)}
	f.Admin = postgres.Settings{
		Host: f.PG.Host, Port: uint16(f.PG.Port), Database: "postgres", SSLMode: "disable", //nolint:gosec // It is a port.
		Username: f.PG.Admin().Username, Password: []byte(f.PG.Admin().Password),
	}
	if s.Limited {
		f.AddLimitedAdmin()
		f.Admin.Username, f.Admin.Password = pgtest.LimitedAdmin, []byte(pgtest.LimitedPassword)
	}
	if *pooled != "" {
		f.Admin.Port = uint16(f.NewPooler(local, stack.PgBouncerOptions{Mode: stack.PoolMode(*pooled)}).Port) //nolint:gosec // It is a port.
	}
	lender, err := relay.Listen(t.Context())
	f.Must(err)
	f.engine = converge.Engine{
		Servers: postgres.NewServers(postgres.Limits{Connections: 16, Idle: time.Minute, LockWait: 500 * time.Millisecond}), Relay: lender, Locks: semaphore.New(1), Writers: semaphore.New(1),
		Plugins: plugin.NewPool(pluginPath, plugin.Timeouts{Call: pgtest.Patience, Grace: time.Second}, time.Minute, 2),
	}
	t.Cleanup(func() {
		f.engine.Plugins.Close()
		f.engine.Servers.Close()
		f.Must(lender.Close())
	})
	return f
}

// BothAdmins runs fn for a superuser, and for a limited admin.
func BothAdmins(t *testing.T, fn func(*Fixture)) {
	t.Parallel()
	for name, limited := range map[string]bool{"Superuser": false, "Limited": true} {
		t.Run(name, func(t *testing.T) { fn(Parallel(t, Setting{Limited: limited})) })
	}
}

// In is the same fixture, for a subtest.
func (f *Fixture) In(t *testing.T) *Fixture {
	sub := *f
	sub.T = t
	return &sub
}

// Tenant is the same fixture, for a confined namespace.
func (f *Fixture) Tenant() *Fixture {
	confined := *f
	confined.tenant = tenancy.Tenant{Namespace: "team", Shared: true, Confined: true, Config: "shared"}
	return &confined
}

// Reader is the same fixture, with the sessions of a command that only looks.
func (f *Fixture) Reader() *Fixture {
	reader := *f
	reader.engine.Servers, reader.reads = postgres.NewReader(), true
	f.Cleanup(reader.engine.Servers.Close)
	return &reader
}

// Advance moves the engine's clock forward. The server's stays as it is.
func (f *Fixture) Advance(d time.Duration) { f.ahead += d }

// WithTables is AddTables for the fixture's admin.
func (f *Fixture) WithTables() *Fixture {
	f.Helper()
	f.AddTables(f.Admin.Username)
	return f
}

// NewPublisher starts a second server, with an empty publication named stock.
func (f *Fixture) NewPublisher() (publisher *pgtest.Server, conninfo string) {
	f.Helper()
	s := pgtest.Start(f.T, local, stack.PostgresOptions{})
	return &s, s.AddStock()
}

// Standby is the same fixture, on a new standby of its server.
func (f *Fixture) Standby() *Fixture {
	f.Helper()
	standby := *f
	standby.Server = pgtest.Start(f.T, local, stack.PostgresOptions{StandbyOf: f.PG})
	standby.Admin.Port = uint16(standby.PG.Port) //nolint:gosec // It is a port.
	return &standby
}

// AsAdmin runs statements as the role that the engine logs in with.
func (f *Fixture) AsAdmin(database string, statements ...string) {
	f.Helper()
	f.SQLIn(database, append([]string{"SET ROLE " + f.Admin.Username}, statements...)...)
}

// Use calls fn with one of the engine's sessions.
func (f *Fixture) Use(fn func(*postgres.Session) error) error {
	return f.engine.Servers.Use(f.Context(), source, f.Admin, fn)
}

const source = "test"
