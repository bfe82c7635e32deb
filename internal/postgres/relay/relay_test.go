package relay_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/relay"
)

var server *stack.Postgres

func TestMain(m *testing.M) {
	code := 1
	local, err := stack.StartEmpty()
	if err == nil {
		if server, err = local.StartPostgres(context.Background(), stack.PostgresOptions{}); err == nil {
			code = m.Run()
		}
		err = errors.Join(err, local.Stop())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// A fixture is a relay before a pool that has room for one session in each database.
type fixture struct {
	*testing.T
	relay   *relay.Relay
	servers *postgres.Servers
}

const password = "token"

func newFixture(t *testing.T) fixture {
	t.Parallel()
	r, err := relay.Listen(t.Context())
	f := fixture{T: t, relay: r, servers: postgres.NewServers(postgres.Limits{Connections: 2, Idle: time.Minute})}
	f.must(err)
	t.Cleanup(func() {
		f.servers.Close()
		f.must(r.Close())
	})
	return f
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) use(ctx context.Context, fn func(*postgres.Session) error) error {
	return f.servers.Use(ctx, "config", postgres.Settings{
		Host: server.Host, Port: uint16(server.Port), Username: stack.Superuser, Password: []byte(server.Password), Database: "postgres", SSLMode: "disable", //nolint:gosec // It is a port.
	}, fn)
}

func (f fixture) open(ctx context.Context, path postgres.SearchPath) *relay.Loan {
	loan := f.relay.Open(ctx, password, func(ctx context.Context, database string) (lent *postgres.Lent, err error) {
		err = f.use(ctx, func(s *postgres.Session) (err error) {
			lent, err = s.Lend(ctx, database, path)
			return err
		})
		return lent, err
	})
	f.Cleanup(loan.Close)
	return loan
}

func (f fixture) dial(user, password, database string) (*pgconn.PgConn, error) {
	return pgconn.Connect(f.Context(), fmt.Sprintf("host=%s port=%d user=%s password=%s dbname=%s sslmode=disable", relay.Host, f.relay.Port(), user, password, database))
}

func (f fixture) borrow(loan *relay.Loan) *pgconn.PgConn {
	f.Helper()
	conn, err := f.dial(loan.User, password, "postgres")
	f.must(err)
	return conn
}

// ours asks the provider's own session.
func (f fixture) ours(query string) (answer string) {
	f.Helper()
	f.must(f.use(f.Context(), func(s *postgres.Session) error { return s.QueryRow(f.Context(), query).Scan(&answer) }))
	return answer
}

// direct asks the server on a connection of its own.
func (f fixture) direct(query string) (answer string) {
	f.Helper()
	conn, err := server.Connect(f.Context(), "postgres")
	f.must(err)
	defer conn.Close(f.Context())
	f.must(conn.QueryRow(f.Context(), query).Scan(&answer))
	return answer
}

func (f fixture) await(query, want string) {
	f.Helper()
	for start := time.Now(); f.direct(query) != want; time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			f.Fatalf("%s never gave %s", query, want)
		}
	}
}

const (
	backend = `SELECT pg_backend_pid()::text`
	// state is all that a borrower could leave in a session.
	state = `SELECT concat_ws('|', session_user, current_user, current_setting('search_path'), current_setting('statement_timeout'), current_setting('TimeZone'),
		current_setting('work_mem'), to_regclass('pg_temp.t'), (SELECT count(*) FROM pg_listening_channels()), (SELECT count(*) FROM pg_cursors WHERE name = 'c'),
		(SELECT count(*) FROM pg_prepared_statements WHERE name = 'p'), (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))`
)

func TestASessionComesBackAsItWasOrNotAtAll(t *testing.T) {
	sql := func(statements string) func(context.Context, *pgconn.PgConn) error {
		return func(ctx context.Context, c *pgconn.PgConn) error { return c.Exec(ctx, statements).Close() }
	}
	for name, tc := range map[string]struct {
		use  func(context.Context, *pgconn.PgConn) error
		kept bool
	}{
		"Settings":      {sql("SET statement_timeout = '1h'; SET search_path = public; SET TimeZone = 'Asia/Tokyo'; SET work_mem = '9MB'"), true},
		"Role":          {sql("SET ROLE pg_monitor"), true},
		"Authorization": {sql("SET SESSION AUTHORIZATION pg_monitor"), true},
		"Objects":       {sql("CREATE TEMP TABLE t (); LISTEN l; DECLARE c CURSOR WITH HOLD FOR SELECT; SELECT pg_advisory_lock(1)"), true},
		"UnnamedStatement": {func(ctx context.Context, c *pgconn.PgConn) error {
			return c.ExecParams(ctx, "SELECT $1::text", [][]byte{[]byte("x")}, nil, nil, nil).Read().Err
		}, true},
		"OpenTransaction": {sql("BEGIN; SET work_mem = '9MB'"), false},
		"PreparedInSQL":   {sql("PREPARE p AS SELECT"), false},
		"PreparedByName": {func(ctx context.Context, c *pgconn.PgConn) error {
			_, err := c.Prepare(ctx, "p", "SELECT", nil)
			return err
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			pid, before := f.ours(backend), f.ours(state)
			loan := f.open(t.Context(), postgres.DatabaseDefault)
			f.must(tc.use(t.Context(), f.borrow(loan)))
			loan.Close()
			if after := f.ours(state); after != before {
				t.Errorf("the session was\n%s\nand is\n%s", before, after)
			}
			if kept := f.ours(backend) == pid; kept != tc.kept {
				t.Errorf("the session was kept: %t", kept)
			}
		})
	}
}

func TestTheBorrowerGetsOurSessionAndTheSearchPathThatWasAskedFor(t *testing.T) {
	f := newFixture(t)
	pid := f.ours(backend)
	for path, want := range map[postgres.SearchPath]string{postgres.CatalogOnly: "pg_catalog, pg_temp", postgres.DatabaseDefault: `"$user", public`} {
		loan := f.open(t.Context(), path)
		got := f.borrow(loan).ExecParams(t.Context(), "SELECT pg_backend_pid() || ' ' || current_setting('search_path')", nil, nil, nil, nil).Read()
		if f.must(got.Err); string(got.Rows[0][0]) != pid+" "+want {
			t.Errorf("got %s, want %s %s", got.Rows[0][0], pid, want)
		}
		loan.Close()
	}
}

func TestOnlyTheHolderOfAnOpenLoanGetsIn(t *testing.T) {
	f := newFixture(t)
	open, closed := f.open(t.Context(), postgres.CatalogOnly), f.open(t.Context(), postgres.CatalogOnly)
	other := f.relay.Open(t.Context(), "another", nil)
	defer other.Close()
	closed.Close()
	for name, login := range map[string][2]string{
		"WrongPassword":    {open.User, "wrong"},
		"ClosedLoan":       {closed.User, password},
		"TheAdminsOwn":     {stack.Superuser, server.Password},
		"AnotherProcesses": {closed.User, "another"},
	} {
		if _, err := f.dial(login[0], login[1], "postgres"); postgres.Code(err) != "28P01" {
			t.Errorf("%s gave %v", name, err)
		}
	}
	select {
	case <-open.Connected():
		t.Error("a refused login counted as the loan's")
	default:
	}
	f.borrow(open)
	<-open.Connected()
}

func TestAFailureIsTracedToTheServersError(t *testing.T) {
	f := newFixture(t)
	loan := f.open(t.Context(), postgres.CatalogOnly)
	conn := f.borrow(loan)
	first, second := conn.Exec(t.Context(), "BEGIN; SELECT 1/0").Close(), conn.Exec(t.Context(), "SELECT").Close()
	for account, want := range map[string]string{"could not divide: " + first.Error(): "22012", second.Error(): "25P02", "cannot parse the result": ""} {
		if cause := loan.Cause(account); postgres.Code(cause) != want || (cause == nil) != (want == "") {
			t.Errorf("the cause of %q is %v, want SQLSTATE %q", account, cause, want)
		}
	}
}

func TestALoanEndsWithItsFirstLostSession(t *testing.T) {
	f := newFixture(t)
	loan := f.open(t.Context(), postgres.CatalogOnly)
	if err := f.borrow(loan).Exec(t.Context(), "SELECT pg_terminate_backend(pg_backend_pid())").Close(); err == nil {
		t.Fatal("the statement outlived its session")
	}
	if _, err := f.dial(loan.User, password, "postgres"); err == nil {
		t.Error("the borrower could reconnect, and so repeat the statement")
	}
	if cause := loan.Cause("bad connection"); postgres.Code(cause) != "57P01" {
		t.Errorf("the cause is %v", cause)
	}

	loan = f.open(t.Context(), postgres.CatalogOnly)
	if _, err := f.dial(loan.User, password, "absent"); err == nil || !errors.Is(loan.Cause("EOF"), postgres.ErrNoDatabase) {
		t.Errorf("a missing database gave %v, caused by %v", err, loan.Cause("EOF"))
	}
}

func TestTheEndOfALoanCancelsItsStatement(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithCancel(t.Context())
	pid, loan := f.ours(backend), f.open(ctx, postgres.CatalogOnly)
	conn, ended := f.borrow(loan), make(chan error)
	go func() { ended <- conn.Exec(t.Context(), "SELECT pg_sleep(3600)").Close() }()
	activity := "SELECT coalesce(min(wait_event), 'gone') FROM pg_stat_activity WHERE pid = " + pid
	f.await(activity, "PgSleep")

	if cancel(); <-ended == nil {
		t.Error("the statement succeeded")
	}
	loan.Close()
	f.await(activity, "gone")
	if !strings.Contains(server.Log(), "["+pid+"] ERROR:  canceling statement due to user request") {
		t.Error("the statement was not cancelled, but only hung up on")
	}
}
