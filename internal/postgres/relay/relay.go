// Package relay is the Terraform provider's only way to PostgreSQL. It poses as
// a server on loopback, and passes each connection's messages on to one of the
// provider's own sessions. It parses no SQL, beyond a statement's first words behind a pooler.
//
// So the Terraform provider holds no credential and pays for no login, and its
// statements have the same TLS, settings, limits and errors as all others.
package relay

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// Host is where a relay listens.
const Host = "127.0.0.1"

// Bounds on a client that has not logged in yet.
const (
	loginTimeout = 10 * time.Second
	maxPassword  = 1 << 10
)

// acceptPause keeps a lack of file descriptors from becoming a busy loop.
const acceptPause = 50 * time.Millisecond

// A Relay lets in only those who know the user and password of an open Loan.
type Relay struct {
	listener net.Listener

	mu    sync.Mutex
	loans map[login]*Loan
}

// A login is hashed, so that looking it up reveals nothing by its timing.
type login [sha256.Size]byte

func loginOf(user, password string) login { return sha256.Sum256([]byte(user + "\x00" + password)) }

// Listen starts a relay on a free port.
func Listen(ctx context.Context) (*Relay, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(Host, "0"))
	if err != nil {
		return nil, fmt.Errorf("cannot start the relay for the Terraform provider: %w", err)
	}
	r := &Relay{listener: listener, loans: map[login]*Loan{}}
	go r.accept()
	return r, nil
}

// Port is the one that the relay listens on.
func (r *Relay) Port() int { return r.listener.Addr().(*net.TCPAddr).Port }

// Close stops listening. Each loan ends its own connections.
func (r *Relay) Close() error { return r.listener.Close() }

func (r *Relay) accept() {
	for {
		switch conn, err := r.listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			go r.handle(conn)
		}
	}
}

func (r *Relay) handle(conn net.Conn) {
	defer conn.Close()
	c := client{Backend: pgproto3.NewBackend(conn, conn), conn: conn}
	who, database, err := c.logIn()
	if err != nil {
		return
	}
	loan := r.enter(who)
	if loan == nil {
		c.refuse("28P01", "the relay does not know this login")
		return
	}
	defer loan.clients.Done()
	loan.serve(c, database)
}

// enter counts a client of the loan that has this login, if there is one.
func (r *Relay) enter(who login) *Loan {
	r.mu.Lock()
	defer r.mu.Unlock()
	loan := r.loans[who]
	if loan != nil {
		loan.clients.Add(1)
	}
	return loan
}

// A client is one connection to the relay.
type client struct {
	*pgproto3.Backend
	conn net.Conn
}

// logIn asks for the password in the clear, as it never leaves this host.
func (c client) logIn() (who login, database string, err error) {
	if err := c.conn.SetDeadline(time.Now().Add(loginTimeout)); err != nil {
		return who, "", err
	}
	first, err := c.ReceiveStartupMessage()
	startup, ok := first.(*pgproto3.StartupMessage)
	if !ok {
		return who, "", errors.Join(err, errors.New("the client did not start a session"))
	}
	c.SetMaxBodyLen(maxPassword)
	c.Send(&pgproto3.AuthenticationCleartextPassword{})
	if err := errors.Join(c.SetAuthType(pgproto3.AuthTypeCleartextPassword), c.Flush()); err != nil {
		return who, "", err
	}
	second, err := c.Receive()
	answer, ok := second.(*pgproto3.PasswordMessage)
	if !ok {
		return who, "", errors.Join(err, errors.New("the client gave no password"))
	}
	c.SetMaxBodyLen(0)
	return loginOf(startup.Parameters["user"], answer.Password), startup.Parameters["database"], c.conn.SetDeadline(time.Time{})
}

// refuse says why the connection is about to end.
func (c client) refuse(code, message string) {
	c.Send(&pgproto3.ErrorResponse{Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: code, Message: message})
	_ = c.Flush() // The client may be gone already.
}
