package pgtest

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// A Login is a session that lasts until the test or the server ends it.
type Login struct {
	conn *pgx.Conn
	role string
	pid  uint32
}

// LogIn opens a session of a role whose password is its name, and runs statements in it.
func (s *Server) LogIn(role string, statements ...string) Login {
	s.Helper()
	config, err := pgx.ParseConfig(s.PG.URL("postgres"))
	s.Must(err)
	config.User, config.Password = role, role
	conn, err := pgx.ConnectConfig(s.Context(), config)
	s.Must(err)
	s.Cleanup(func() { _ = conn.Close(context.Background()) })
	for _, statement := range statements {
		_, err := conn.Exec(s.Context(), statement)
		s.Must(err)
	}
	return Login{role: role, pid: conn.PgConn().PID(), conn: conn}
}

// AwaitEnded waits until the server has ended each session.
func (s *Server) AwaitEnded(logins ...Login) {
	s.Helper()
	for _, l := range logins {
		s.AwaitCatalog("postgres", fmt.Sprint("SELECT usename, pid FROM pg_stat_activity WHERE pid = ", l.pid), "")
	}
}

// WantOpen fails unless each session still answers.
func (s *Server) WantOpen(logins ...Login) {
	s.Helper()
	for _, l := range logins {
		if err := l.conn.Ping(s.Context()); err != nil {
			s.Fatalf("the session of %s has ended: %v", l.role, err)
		}
	}
}
