package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

var local *stack.Stack

func TestMain(m *testing.M) {
	var err error
	code := 1
	if local, err = stack.StartEmpty(); err == nil {
		code = m.Run()
		err = local.Stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// dial logs in until the test ends. Settings in more override the others.
func (s *Server) dial(host string, port int, l stack.Login, more string) (*pgx.Conn, error) {
	conn, err := pgx.Connect(s.Context(), fmt.Sprintf("host=%s port=%d user=%s password=%s dbname=postgres sslmode=disable %s", host, port, l.Username, l.Password, more))
	if err == nil {
		s.Cleanup(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}

// wantError fails unless the server sent the SQLSTATE, and a message or detail with the words.
func (s *Server) wantError(err error, code, words string) {
	s.Helper()
	var got *pgconn.PgError
	if !errors.As(err, &got) || got.Code != code || !strings.Contains(got.Message+got.Detail, words) {
		s.Errorf("got %v, want %s with %q", err, code, words)
	}
}
