// Package pgtest gives a test a PostgreSQL server, and ways to prepare and check it.
package pgtest

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os/exec"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// Patience is how long a wait may take.
var Patience = time.Minute

// The login that AddLimitedAdmin makes.
const (
	LimitedAdmin    = "admin"
	LimitedPassword = "ad min/p@ss:w%rd'"
)

// A Server is a test, and the PostgreSQL server that it works on.
type Server struct {
	*testing.T
	PG *stack.Postgres
}

var systems atomic.Uint64

// NewSystemID returns a system identifier that no other server of this process has.
func NewSystemID() uint64 { return systems.Add(1) }

// Start runs a server until the test ends.
func Start(t *testing.T, on *stack.Stack, o stack.PostgresOptions) Server {
	t.Helper()
	// Namesakes on clones can wait for each other, so only a test that asks for a clone gets one.
	o.SystemID = cmp.Or(o.SystemID, NewSystemID())
	o.Settings = append([]string{"autovacuum=off", "shared_buffers=16MB"}, o.Settings...)
	pg, err := on.StartPostgres(t.Context(), o)
	s := Server{T: t, PG: pg}
	s.Must(err)
	t.Cleanup(func() { s.Must(pg.Remove()) })
	return s
}

// NewPooler puts a PgBouncer before the server until the test ends.
func (s *Server) NewPooler(on *stack.Stack, o stack.PgBouncerOptions) *stack.PgBouncer {
	s.Helper()
	pooler, err := on.StartPgBouncer(s.Context(), s.PG, o)
	s.Must(err)
	s.Cleanup(pooler.Stop)
	return pooler
}

// EndLookups ends the superuser's other sessions in a database. A pooler keeps
// one to look passwords up, and a lesser admin cannot drop the database past it.
func (s *Server) EndLookups(database string) {
	s.Helper()
	s.Query("postgres", "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = $1 AND usename = current_user AND pid <> pg_backend_pid()", database)
}

// AddLimitedAdmin creates a login with only CREATEROLE and CREATEDB.
func (s *Server) AddLimitedAdmin() {
	s.Helper()
	s.SQL("CREATE ROLE " + LimitedAdmin + " LOGIN CREATEROLE CREATEDB PASSWORD '" + strings.ReplaceAll(LimitedPassword, "'", "''") + "'")
}

// AddTables makes a database app whose schema s, with tables a and b, belongs to
// the role owner. The admin creates that role, and a login r with the password r.
func (s *Server) AddTables(admin string) {
	s.Helper()
	s.SQL("SET ROLE "+admin, "CREATE ROLE owner", "CREATE ROLE r LOGIN PASSWORD 'r'")
	s.SQL("CREATE DATABASE app OWNER owner")
	s.SQLIn("app", "SET ROLE owner", "CREATE SCHEMA s", "CREATE TABLE s.a (x int, y int)", "CREATE TABLE s.b (x int)")
}

// These are about what AddTables makes.
const (
	// InSchema and OnTables start the forProvider of a Grant to r.
	InSchema = "role: r, database: app, schema: s, "
	OnTables = InSchema + "objectType: table, "
	// TableGrants lists what r may do with each relation.
	TableGrants = `SELECT relname, string_agg(privilege_type || CASE WHEN is_grantable THEN '*' ELSE '' END, ',' ORDER BY privilege_type)
		FROM pg_class, aclexplode(relacl) WHERE grantee = 'r'::regrole GROUP BY 1 ORDER BY 1`
)

// AddStock makes an empty publication named stock, and returns the connection string for its subscribers.
func (s *Server) AddStock() (conninfo string) {
	s.Helper()
	s.SQL("CREATE PUBLICATION stock")
	// The database defaults to the user's name.
	database := ""
	if s.PG.Superuser != "postgres" {
		database = " dbname=postgres"
	}
	return fmt.Sprintf("host=%s port=%d user=%s password=%s%s", s.PG.Host, s.PG.Port, s.PG.Superuser, s.PG.Password, database)
}

// Must ends the test on an error.
func (s *Server) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Eventually waits until check returns "", and otherwise fails with its last complaint.
func (s *Server) Eventually(check func() string) {
	s.Helper()
	s.Every(40*time.Millisecond, check)
}

// Every is Eventually with another interval between the first checks.
func (s *Server) Every(interval time.Duration, check func() string) {
	s.Helper()
	var last string
	ctx, cancel := context.WithTimeout(s.Context(), Patience)
	defer cancel()
	// A long wait asks less often, as the checks take CPU from what they wait for.
	backoff := wait.Backoff{Duration: interval, Factor: 1.1, Steps: math.MaxInt, Cap: max(interval, 250*time.Millisecond)}
	err := backoff.DelayFunc().Until(ctx, true, true, func(context.Context) (bool, error) {
		last = check()
		return last == "", nil
	})
	if err != nil {
		s.Fatalf("timed out: %s", last)
	}
}

// Connect opens a connection as the superuser.
func (s *Server) Connect(database string) *pgx.Conn {
	s.Helper()
	conn, err := s.PG.Connect(s.Context(), database)
	s.Must(err)
	return conn
}

// hangUp returns once the session is gone, so that it is in the way of nothing that the
// test does next. The server keeps the socket open until the session's process has ended.
func hangUp(conn *pgx.Conn) {
	raw := conn.PgConn()
	defer raw.Conn().Close()
	raw.Frontend().Send(&pgproto3.Terminate{})
	if raw.Frontend().Flush() == nil && raw.Conn().SetReadDeadline(time.Now().Add(Patience)) == nil {
		_, _ = io.Copy(io.Discard, raw.Conn()) // An error also means that it has ended.
	}
}

// SQLIn runs each statement as the superuser.
func (s *Server) SQLIn(database string, statements ...string) {
	s.Helper()
	conn := s.Connect(database)
	defer hangUp(conn)
	for _, statement := range statements {
		if _, err := conn.Exec(s.Context(), statement); err != nil {
			s.Fatalf("%s: %v", statement, err)
		}
	}
}

// SQL is SQLIn for the database postgres.
func (s *Server) SQL(statements ...string) {
	s.Helper()
	s.SQLIn("postgres", statements...)
}

// Query gives the result as psql -At would, with ";" between rows.
func (s *Server) Query(database, query string, args ...any) string {
	s.Helper()
	conn := s.Connect(database)
	defer hangUp(conn)
	rows, err := conn.Query(s.Context(), query, append([]any{pgx.QueryExecModeExec}, args...)...)
	s.Must(err)
	lines, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		var fields []string
		for _, raw := range row.RawValues() {
			fields = append(fields, string(raw))
		}
		return strings.Join(fields, "|"), nil
	})
	if err != nil {
		s.Fatalf("%s: %v", query, err)
	}
	return strings.Join(lines, ";")
}

// Catalog checks a query's result now: what is Ready must already be applied.
func (s *Server) Catalog(database, query, want string, args ...any) {
	s.Helper()
	if got := s.Query(database, query, args...); got != want {
		s.Fatalf("%s\n got: %q\nwant: %q", query, got, want)
	}
}

// AwaitCatalog waits until a query gives the result.
func (s *Server) AwaitCatalog(database, query, want string) {
	s.Helper()
	s.Eventually(func() string {
		if got := s.Query(database, query); got != want {
			return fmt.Sprintf("%s gives %q, want %q", query, got, want)
		}
		return ""
	})
}

// PSQL runs libpq's own client with nothing but the given environment.
func (s *Server) PSQL(target, query string, env ...string) (string, error) {
	cmd := exec.CommandContext(s.Context(), s.PG.Prefix.Bin("psql"), "-XAtw", "-c", query, target)
	cmd.Env = append([]string{"PGSSLMODE=disable"}, env...)
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

// CanLogIn reports whether psql gets in with a password.
func (s *Server) CanLogIn(role, password, database string) bool {
	_, err := s.PSQL("", "SELECT", "PGHOST="+s.PG.Host, fmt.Sprint("PGPORT=", s.PG.Port), "PGUSER="+role, "PGPASSWORD="+password, "PGDATABASE="+database)
	return err == nil
}

var loggedWrite = regexp.MustCompile(`LOG:  (statement|execute [^:]*): .*`)

// Unwritten fails if the server logs a write or ends a writing transaction during fn.
func (s *Server) Unwritten() (check func()) {
	const next = "SELECT pg_snapshot_xmax(pg_current_snapshot())"
	before, offset := s.Query("postgres", next), len(s.PG.Log())
	return func() {
		s.Helper()
		if writes := loggedWrite.FindAllString(s.PG.Log()[offset:], -1); len(writes) > 0 {
			s.Fatalf("the server was written to:\n%s", strings.Join(writes, "\n"))
		}
		s.Catalog("postgres", next, before)
	}
}

// Hold runs a statement in a transaction that stays open until release.
func (s *Server) Hold(statement string) (release func()) {
	s.Helper()
	return s.HoldIn("postgres", statement)
}

// HoldIn is Hold in another database.
func (s *Server) HoldIn(database, statement string) (release func()) {
	s.Helper()
	conn := s.Connect(database)
	_, err := conn.Exec(s.Context(), "BEGIN; "+statement)
	s.Must(err)
	release = func() { _ = conn.Close(context.Background()) }
	s.Cleanup(release)
	return release
}

// AwaitLockWaiters waits until exactly n sessions wait for a lock.
func (s *Server) AwaitLockWaiters(n int) {
	s.Helper()
	s.AwaitCatalog("postgres", "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'", fmt.Sprint(n))
}
