package harness

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

// Patience is how long a wait may take.
var Patience = time.Minute

// A Setting is what a fixture's server and config are like.
type Setting struct {
	ClusterScope bool
	Version      tools.Set
	// Limited logs in as a role with only CREATEROLE and CREATEDB.
	Limited bool
	// TLS logs in with a client certificate, over verify-full.
	TLS bool
	// Postgres adds to the server's options, and config to the config's spec.
	Postgres stack.PostgresOptions
	config   string
}

// A Fixture is a namespace, a PostgreSQL server, and a config that joins them.
type Fixture struct {
	*testing.T
	Setting
	NS      string
	PG      *stack.Postgres
	Created *Objects
	// shared is the ClusterProviderConfig that a tenant's resources use.
	shared string
}

// Objects are the resources that a fixture removes at the end.
type Objects struct {
	sync.Mutex
	All []Object
}

var (
	fixtures atomic.Int32
	systems  atomic.Uint64
)

// NewSystemID returns a system identifier that no other server of this package has.
func NewSystemID() uint64 { return systems.Add(1) }

// The login of the admin in a Limited setting.
const (
	LimitedAdmin    = "admin"
	LimitedPassword = "ad min/p@ss:w%rd'"
)

// Parallel is NewFixture for a test that leaves the provider running.
func Parallel(t *testing.T, s Setting) *Fixture {
	t.Helper()
	t.Parallel()
	return NewFixture(t, s)
}

// Alone is NewFixture for a test that starts the provider itself. None runs until then.
func Alone(t *testing.T, s Setting) *Fixture {
	t.Helper()
	StopProvider(t)
	return NewFixture(t, s)
}

// NewFixture starts a server, and makes a namespace with a config for it.
func NewFixture(t *testing.T, s Setting) *Fixture {
	t.Helper()
	startIfDue(t)
	f := &Fixture{T: t, Setting: s, Created: &Objects{}}
	if s.TLS {
		return f.withTLS()
	}
	f.PG = f.newServer()
	credentials := f.PG.Credentials()
	if s.Limited {
		f.SQL("CREATE ROLE admin LOGIN CREATEROLE CREATEDB PASSWORD '" + strings.ReplaceAll(LimitedPassword, "'", "''") + "'")
		credentials["username"], credentials["password"] = LimitedAdmin, LimitedPassword
	}
	return f.join(credentials)
}

func (f *Fixture) newServer() *stack.Postgres {
	f.Helper()
	o := f.Postgres
	// Namesakes on clones can wait for each other, so only a test that asks for a clone gets one.
	o.SystemID = cmp.Or(o.SystemID, NewSystemID())
	o.Version, o.Settings = f.Version, append([]string{"autovacuum=off", "shared_buffers=16MB"}, o.Settings...)
	pg, err := Local.StartPostgres(f.Context(), o)
	f.Must(err)
	f.Cleanup(func() { f.Must(pg.Remove()) })
	return pg
}

// join makes the fixture's namespace and config.
func (f *Fixture) join(credentials map[string]string) *Fixture {
	f.Helper()
	f.NS = fmt.Sprintf("t%d", fixtures.Add(1))
	f.Must(Local.Client.Create(f.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.NS}}))
	f.Cleanup(f.removeAll)
	f.SetSecret("admin", credentials)
	f.NewConfig("default", f.config)
	return f
}

// Neighbour is another namespace and config for the same server.
func (f *Fixture) Neighbour(clusterScope bool, overrides map[string]string) *Fixture {
	f.Helper()
	n := &Fixture{T: f.T, Setting: f.Setting, PG: f.PG, Created: &Objects{}}
	n.ClusterScope = clusterScope
	credentials := f.Secret("admin")
	maps.Copy(credentials, overrides)
	return n.join(credentials)
}

// In is the same fixture, for a subtest.
func (f *Fixture) In(t *testing.T) *Fixture {
	sub := *f
	sub.T = t
	return &sub
}

// Must ends the test on an error.
func (f *Fixture) Must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// Eventually waits until check returns "", and otherwise fails with its last complaint.
func (f *Fixture) Eventually(check func() string) {
	f.Helper()
	f.Every(40*time.Millisecond, check)
}

// Every is Eventually with another interval between the first checks.
func (f *Fixture) Every(interval time.Duration, check func() string) {
	f.Helper()
	var last string
	ctx, cancel := context.WithTimeout(f.Context(), Patience)
	defer cancel()
	// A long wait asks less often, as the checks take CPU from what they wait for.
	backoff := wait.Backoff{Duration: interval, Factor: 1.1, Steps: math.MaxInt, Cap: max(interval, 250*time.Millisecond)}
	err := backoff.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		last = check()
		return last == "", nil
	})
	if err != nil {
		f.Fatalf("timed out: %s", last)
	}
}

// Connect opens a connection as the superuser.
func (f *Fixture) Connect(database string) *pgx.Conn {
	f.Helper()
	conn, err := f.PG.Connect(f.Context(), database)
	f.Must(err)
	return conn
}

// SQLIn runs each statement as the superuser.
func (f *Fixture) SQLIn(database string, statements ...string) {
	f.Helper()
	conn := f.Connect(database)
	defer conn.Close(f.Context())
	for _, s := range statements {
		if _, err := conn.Exec(f.Context(), s); err != nil {
			f.Fatalf("%s: %v", s, err)
		}
	}
}

// SQL is SQLIn for the database postgres.
func (f *Fixture) SQL(statements ...string) {
	f.Helper()
	f.SQLIn("postgres", statements...)
}

// AsAdmin runs statements as the role that the provider logs in with.
func (f *Fixture) AsAdmin(database string, statements ...string) {
	f.Helper()
	f.SQLIn(database, append([]string{"SET ROLE " + f.Secret("admin")["username"]}, statements...)...)
}

// Query gives the result as psql -At would, with ";" between rows.
func (f *Fixture) Query(database, query string, args ...any) string {
	f.Helper()
	conn := f.Connect(database)
	defer conn.Close(f.Context())
	rows, err := conn.Query(f.Context(), query, append([]any{pgx.QueryExecModeExec}, args...)...)
	f.Must(err)
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		var fields []string
		for _, raw := range row.RawValues() {
			fields = append(fields, string(raw))
		}
		return strings.Join(fields, "|"), nil
	})
	if err != nil {
		f.Fatalf("%s: %v", query, err)
	}
	return strings.Join(lines, ";")
}

// Catalog checks a query's result now: what is Ready must already be applied.
func (f *Fixture) Catalog(database, query, want string, args ...any) {
	f.Helper()
	if got := f.Query(database, query, args...); got != want {
		f.Fatalf("%s\n got: %q\nwant: %q", query, got, want)
	}
}

// PSQL runs libpq's own client with nothing but the given environment.
func (f *Fixture) PSQL(target, query string, env ...string) (string, error) {
	cmd := exec.CommandContext(f.Context(), f.PG.Prefix.Bin("psql"), "-XAtw", "-c", query, target)
	cmd.Env = append([]string{"PGSSLMODE=disable"}, env...)
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// CanLogIn reports whether psql gets in with a password.
func (f *Fixture) CanLogIn(role, password, database string) bool {
	_, err := f.PSQL("", "SELECT", "PGHOST="+f.PG.Host, fmt.Sprint("PGPORT=", f.PG.Port), "PGUSER="+role, "PGPASSWORD="+password, "PGDATABASE="+database)
	return err == nil
}

// AwaitLogin waits until a password works.
func (f *Fixture) AwaitLogin(role, password string) {
	f.Helper()
	f.Eventually(func() string {
		if !f.CanLogIn(role, password, "postgres") {
			return fmt.Sprintf("%s cannot log in with %q", role, password)
		}
		return ""
	})
}

var loggedWrite = regexp.MustCompile(`LOG:  (statement|execute [^:]*): .*`)

// Unwritten fails if the server logs a write or ends a writing transaction during fn.
func (f *Fixture) Unwritten() (check func()) {
	const next = "SELECT pg_snapshot_xmax(pg_current_snapshot())"
	before, offset := f.Query("postgres", next), len(f.PG.Log())
	return func() {
		f.Helper()
		if writes := loggedWrite.FindAllString(f.PG.Log()[offset:], -1); len(writes) > 0 {
			f.Fatalf("the server was written to:\n%s", strings.Join(writes, "\n"))
		}
		f.Catalog("postgres", next, before)
	}
}

// FindSecret reads a Secret, and returns nil if there is none.
func (f *Fixture) FindSecret(name string) *corev1.Secret {
	f.Helper()
	s := &corev1.Secret{}
	if err := Local.Client.Get(f.Context(), client.ObjectKey{Namespace: f.NS, Name: name}, s); err != nil {
		f.Must(client.IgnoreNotFound(err))
		return nil
	}
	return s
}

// Secret returns the data of a Secret that must exist.
func (f *Fixture) Secret(name string) map[string]string {
	f.Helper()
	s, data := f.FindSecret(name), map[string]string{}
	if s == nil {
		f.Fatalf("there is no Secret %s", name)
	}
	for k, v := range s.Data {
		data[k] = string(v)
	}
	return data
}

// SetSecret creates a Secret, or replaces its data.
func (f *Fixture) SetSecret(name string, data map[string]string) {
	f.Helper()
	s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.NS, Name: name}, Data: map[string][]byte{}}
	for k, v := range data {
		s.Data[k] = []byte(v)
	}
	if f.FindSecret(name) == nil {
		f.Must(Local.Client.Create(f.Context(), s))
		return
	}
	f.Must(Local.Client.Update(f.Context(), s))
}

// DeleteSecret deletes a Secret that must exist.
func (f *Fixture) DeleteSecret(name string) {
	f.Helper()
	f.Must(Local.Client.Delete(f.Context(), f.FindSecret(name)))
}

// AwaitCatalog waits until a query gives the result.
func (f *Fixture) AwaitCatalog(database, query, want string) {
	f.Helper()
	f.Eventually(func() string {
		if got := f.Query(database, query); got != want {
			return fmt.Sprintf("%s gives %q, want %q", query, got, want)
		}
		return ""
	})
}
