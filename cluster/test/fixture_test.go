package test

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

var patience = time.Minute

// A setting is what a fixture's server and config are like.
type setting struct {
	clusterScope bool
	version      tools.Set
	// limited logs in as a role with only CREATEROLE and CREATEDB.
	limited bool
	// tls logs in with a client certificate, over verify-full.
	tls bool
	// postgres adds to the server's options, and config to the config's spec.
	postgres stack.PostgresOptions
	config   string
}

// A fixture is a namespace, a PostgreSQL server, and a config that joins them.
type fixture struct {
	*testing.T
	setting
	ns      string
	pg      *stack.Postgres
	created *objects
	// shared is the ClusterProviderConfig that a tenant's resources use.
	shared string
}

type objects struct {
	sync.Mutex
	all []object
}

var (
	fixtures atomic.Int32
	systems  atomic.Uint64
)

func newSystemID() uint64 { return systems.Add(1) }

const (
	limitedAdmin    = "admin"
	limitedPassword = "ad min/p@ss:w%rd'"
)

// parallel is newFixture for a test that leaves the provider running.
func parallel(t *testing.T, s setting) *fixture {
	t.Helper()
	t.Parallel()
	return newFixture(t, s)
}

func newFixture(t *testing.T, s setting) *fixture {
	t.Helper()
	f := &fixture{T: t, setting: s, created: &objects{}}
	if s.tls {
		return f.withTLS()
	}
	f.pg = f.newServer()
	credentials := f.pg.Credentials()
	if s.limited {
		f.sql("CREATE ROLE admin LOGIN CREATEROLE CREATEDB PASSWORD '" + strings.ReplaceAll(limitedPassword, "'", "''") + "'")
		credentials["username"], credentials["password"] = limitedAdmin, limitedPassword
	}
	return f.join(credentials)
}

func (f *fixture) newServer() *stack.Postgres {
	f.Helper()
	o := f.postgres
	// Namesakes on clones can wait for each other, so only a test that asks for a clone gets one.
	o.SystemID = cmp.Or(o.SystemID, newSystemID())
	o.Version, o.Settings = f.version, append([]string{"autovacuum=off", "shared_buffers=16MB"}, o.Settings...)
	pg, err := local.StartPostgres(f.Context(), o)
	f.must(err)
	f.Cleanup(func() { f.must(pg.Remove()) })
	return pg
}

// join makes the fixture's namespace and config.
func (f *fixture) join(credentials map[string]string) *fixture {
	f.Helper()
	f.ns = fmt.Sprintf("t%d", fixtures.Add(1))
	f.must(local.Client.Create(f.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: f.ns}}))
	f.Cleanup(f.removeAll)
	f.setSecret("admin", credentials)
	f.newConfig("default", f.config)
	return f
}

// neighbour is another namespace and config for the same server.
func (f *fixture) neighbour(clusterScope bool, overrides map[string]string) *fixture {
	f.Helper()
	n := &fixture{T: f.T, setting: f.setting, pg: f.pg, created: &objects{}}
	n.clusterScope = clusterScope
	credentials := f.secret("admin")
	maps.Copy(credentials, overrides)
	return n.join(credentials)
}

// in is the same fixture, for a subtest.
func (f *fixture) in(t *testing.T) *fixture {
	sub := *f
	sub.T = t
	return &sub
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// eventually waits until check returns "", and otherwise fails with its last complaint.
func (f *fixture) eventually(check func() string) {
	f.Helper()
	f.every(40*time.Millisecond, check)
}

func (f *fixture) every(interval time.Duration, check func() string) {
	f.Helper()
	var last string
	ctx, cancel := context.WithTimeout(f.Context(), patience)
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

func (f *fixture) connect(database string) *pgx.Conn {
	f.Helper()
	conn, err := f.pg.Connect(f.Context(), database)
	f.must(err)
	return conn
}

// sqlIn runs each statement as the superuser.
func (f *fixture) sqlIn(database string, statements ...string) {
	f.Helper()
	conn := f.connect(database)
	defer conn.Close(f.Context())
	for _, s := range statements {
		if _, err := conn.Exec(f.Context(), s); err != nil {
			f.Fatalf("%s: %v", s, err)
		}
	}
}

func (f *fixture) sql(statements ...string) {
	f.Helper()
	f.sqlIn("postgres", statements...)
}

// asAdmin runs statements as the role that the provider logs in with.
func (f *fixture) asAdmin(database string, statements ...string) {
	f.Helper()
	f.sqlIn(database, append([]string{"SET ROLE " + f.secret("admin")["username"]}, statements...)...)
}

// query gives the result as psql -At would, with ";" between rows.
func (f *fixture) query(database, query string, args ...any) string {
	f.Helper()
	conn := f.connect(database)
	defer conn.Close(f.Context())
	rows, err := conn.Query(f.Context(), query, append([]any{pgx.QueryExecModeExec}, args...)...)
	f.must(err)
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

// catalog checks a query's result now: what is Ready must already be applied.
func (f *fixture) catalog(database, query, want string, args ...any) {
	f.Helper()
	if got := f.query(database, query, args...); got != want {
		f.Fatalf("%s\n got: %q\nwant: %q", query, got, want)
	}
}

// psql runs libpq's own client with nothing but the given environment.
func (f *fixture) psql(target, query string, env ...string) (string, error) {
	cmd := exec.CommandContext(f.Context(), f.pg.Prefix.Bin("psql"), "-XAtw", "-c", query, target)
	cmd.Env = append([]string{"PGSSLMODE=disable"}, env...)
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (f *fixture) canLogIn(role, password, database string) bool {
	_, err := f.psql("", "SELECT", "PGHOST="+f.pg.Host, fmt.Sprint("PGPORT=", f.pg.Port), "PGUSER="+role, "PGPASSWORD="+password, "PGDATABASE="+database)
	return err == nil
}

func (f *fixture) awaitLogin(role, password string) {
	f.Helper()
	f.eventually(func() string {
		if !f.canLogIn(role, password, "postgres") {
			return fmt.Sprintf("%s cannot log in with %q", role, password)
		}
		return ""
	})
}

var loggedWrite = regexp.MustCompile(`LOG:  (statement|execute [^:]*): .*`)

// unwritten fails if the server logs a write or ends a writing transaction during fn.
func (f *fixture) unwritten() (check func()) {
	const next = "SELECT pg_snapshot_xmax(pg_current_snapshot())"
	before, offset := f.query("postgres", next), len(f.pg.Log())
	return func() {
		f.Helper()
		if writes := loggedWrite.FindAllString(f.pg.Log()[offset:], -1); len(writes) > 0 {
			f.Fatalf("the server was written to:\n%s", strings.Join(writes, "\n"))
		}
		f.catalog("postgres", next, before)
	}
}

func (f *fixture) findSecret(name string) *corev1.Secret {
	f.Helper()
	s := &corev1.Secret{}
	if err := local.Client.Get(f.Context(), client.ObjectKey{Namespace: f.ns, Name: name}, s); err != nil {
		f.must(client.IgnoreNotFound(err))
		return nil
	}
	return s
}

func (f *fixture) secret(name string) map[string]string {
	f.Helper()
	s, data := f.findSecret(name), map[string]string{}
	if s == nil {
		f.Fatalf("there is no Secret %s", name)
	}
	for k, v := range s.Data {
		data[k] = string(v)
	}
	return data
}

// setSecret creates a Secret, or replaces its data.
func (f *fixture) setSecret(name string, data map[string]string) {
	f.Helper()
	s := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: name}, Data: map[string][]byte{}}
	for k, v := range data {
		s.Data[k] = []byte(v)
	}
	if f.findSecret(name) == nil {
		f.must(local.Client.Create(f.Context(), s))
		return
	}
	f.must(local.Client.Update(f.Context(), s))
}

func (f *fixture) deleteSecret(name string) {
	f.Helper()
	f.must(local.Client.Delete(f.Context(), f.findSecret(name)))
}

func (f *fixture) awaitCatalog(database, query, want string) {
	f.Helper()
	f.eventually(func() string {
		if got := f.query(database, query); got != want {
			return fmt.Sprintf("%s gives %q, want %q", query, got, want)
		}
		return ""
	})
}
