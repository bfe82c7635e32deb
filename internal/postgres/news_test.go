package postgres

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

func TestEachTroubleIsToldOnce(t *testing.T) {
	down, refused := errors.New("connection refused"), &pgconn.PgError{Code: codeInvalidPassword}
	h, now := newHerald(), time.Now()
	for i, c := range []struct {
		config, password string
		err              error
		after            time.Duration
		want             []Happening
	}{
		{config: "a", password: "right"},
		{config: "a", password: "right", err: down, want: []Happening{Outage}},
		{config: "a", password: "right", err: down},
		{config: "b", password: "wrong", err: down},
		{config: "b", password: "wrong", err: refused, want: []Happening{Recovery, LoginRefused}},
		{config: "a", password: "right"},
		{config: "b", password: "wrong", err: refused, after: 15 * time.Minute},
		{config: "b", password: "right", want: []Happening{LoginAccepted}},
		{config: "b", password: "wrong", err: refused, want: []Happening{LoginRefused}},
		// Config b has been deleted.
		{config: "a", password: "right", err: refused, after: time.Hour, want: []Happening{LoginRefused}},
		{config: "a", password: "right", want: []Happening{LoginAccepted}},
	} {
		s := Settings{Host: "db", Port: 5432, Username: "admin"}.As("admin", []byte(c.password))
		h.notice(c.config, s)
		now = now.Add(c.after)
		var got []Happening
		for _, n := range h.hear(s, c.err, now) {
			got = append(got, n.What)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("login %d: got %q, want %q", i, got, c.want)
		}
	}
}
