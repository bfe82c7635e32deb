package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/text/secure/precis"
)

// refusalLasts is how long a password that the server has refused is not tried again.
const refusalLasts = longestWait

// A trial is what is known about one password of a role.
type trial struct {
	password digest
	// refused is when the server said no, or zero if the password was set or accepted.
	refused time.Time
	// blind is set if a pooler refuses the password even though the role has it.
	blind bool
}

func (s *Session) trialKey(role string) digest {
	return digestOf([2]string{s.server.settings.Destination(), role})
}

func (s *Session) lastTrial(role string, password []byte) (_ trial, found bool) {
	t, _ := s.server.trials.Get(s.trialKey(role))
	if sum := sha256.Sum256(password); t.password != sum {
		return trial{password: sum}, false
	}
	return t, true
}

// HasSeen reports whether this is the password that was last set or tried for the role.
func (s *Session) HasSeen(role string, password []byte) bool {
	_, found := s.lastTrial(role, password)
	return found
}

// NoteWritten records that the role was just given the password.
func (s *Session) NoteWritten(ctx context.Context, role string, password []byte, mayLogIn bool) {
	t, _ := s.lastTrial(role, password)
	// A pooler with a list of users of its own would have us write the password at each poll.
	if !t.refused.IsZero() && s.Pooled && mayLogIn && !s.Service.Bans {
		t.blind = wrongPassword(s.testLogin(ctx, role, password))
	}
	t.refused = time.Time{}
	s.server.trials.Add(s.trialKey(role), t)
}

// TryLogin tells whether a role has a password by logging in with it. Certain is
// false if the server gave no verdict, such as when pg_hba.conf bars the role.
func (s *Session) TryLogin(ctx context.Context, role string, password []byte) (ok, certain bool) {
	t, _ := s.lastTrial(role, password)
	if time.Since(t.refused) < refusalLasts {
		return false, true
	}
	var turns []string
	all := s.server.addresses.strikes(s.server.settings)
	if all != nil {
		turns = []string{"test/" + s.server.settings.Destination()}
	}
	err := s.server.turns.Do(ctx, turns, func() error {
		if t.blind || s.Reader() || all.recent() > 0 {
			return errNotTried
		}
		err := s.testLogin(ctx, role, password)
		if t.refused = (time.Time{}); wrongPassword(err) {
			t.refused = time.Now()
			all.add(1)
		}
		s.server.trials.Add(s.trialKey(role), t)
		return err
	})
	// CONNECT is checked after the password.
	ok = err == nil || Denied(err)
	return ok, ok || wrongPassword(err)
}

var errNotTried = errors.New("the login was not tried")

func (s *Session) testLogin(ctx context.Context, role string, password []byte) error {
	prepared := saslprep(password)
	if changed, err := precis.OpaqueString.String(prepared); err == nil && changed != prepared {
		return errNotTried // pgx would try another password than libpq does.
	}
	c, err := s.server.settings.As(role, []byte(prepared)).connConfig()
	if err != nil {
		return err
	}
	// Other methods prove nothing, or would send the password in the clear.
	c.DialFunc, c.RequireAuth = s.server.visitor(), "scram-sha-256"
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	raw, err := pgconn.ConnectConfig(ctx, &c.Config)
	if err == nil {
		s.leave(ctx, raw)
	}
	return err
}

// WhoAmI logs in as another role, and returns the role that its session acts as.
func (s *Session) WhoAmI(ctx context.Context, role string, password []byte, database string) (actsAs string, err error) {
	ctx, cancel := context.WithTimeout(ctx, LoginTimeout)
	defer cancel()
	settings := s.server.settings.As(role, password)
	settings.Database = database
	raw, err := s.server.logIn(ctx, settings, s.server.visitor(), pgx.QueryExecModeExec)
	if e := serversAnswer(err); e != nil {
		return "", loginClass(settings, e).reason.Errorf("%s cannot log in to database %s: %s; check pg_hba.conf, and that its role may CONNECT",
			Ident(settings.LoginName()), Ident(database), e.Message)
	} else if err != nil {
		return "", err
	}
	defer s.leave(ctx, raw.PgConn())
	err = raw.QueryRow(ctx, "SELECT current_user").Scan(&actsAs)
	return actsAs, err
}

// leave ends a test login. A pooler would keep its session for minutes, which
// takes up a connection for each role, and keeps a database from being dropped.
func (s *Session) leave(ctx context.Context, c *pgconn.PgConn) {
	if s.Pooled {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = c.Exec(ctx, "SET LOCAL ROLE NONE; SELECT pg_catalog.pg_terminate_backend(pg_catalog.pg_backend_pid())").Close() // It fails if it works.
	}
	hangUp(c)
}
