package cloudtest

import (
	"crypto/tls"
	"io"
	"net"
	"sync"

	"github.com/jackc/pgx/v5/pgproto3"
)

// A Front is the door of a managed server. It insists on TLS, takes a token as
// a cleartext password, and then hands over to a PostgreSQL that trusts it.
type Front struct {
	Port int

	cloud           *Cloud
	address, server string

	mu       sync.Mutex
	accepted map[string]string
	refused  int
}

// Front stands before the server at that address, until the test ends.
func (c *Cloud) Front(server string) *Front {
	listener, err := (&net.ListenConfig{}).Listen(c.t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = listener.Close() })
	f := &Front{Port: listener.Addr().(*net.TCPAddr).Port, cloud: c, address: listener.Addr().String(), server: server, accepted: map[string]string{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go f.serve(conn)
		}
	}()
	return f
}

// Accepted counts the different tokens that have let in that identity.
func (f *Front) Accepted(who string) (n int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, w := range f.accepted {
		if w == who {
			n++
		}
	}
	return n
}

// Refused counts the passwords that were turned down.
func (f *Front) Refused() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.refused
}

// serve hangs up on any error, which the client then reports.
func (f *Front) serve(raw net.Conn) {
	defer raw.Close()
	first, _ := pgproto3.NewBackend(raw, raw).ReceiveStartupMessage()
	if _, ok := first.(*pgproto3.SSLRequest); !ok {
		return
	}
	if _, err := raw.Write([]byte{'S'}); err != nil {
		return
	}
	client := tls.Server(raw, &tls.Config{Certificates: f.cloud.secure.TLS.Certificates, MinVersion: tls.VersionTLS12})
	backend := pgproto3.NewBackend(client, client)
	hello, err := backend.ReceiveStartupMessage()
	if err != nil {
		return
	}
	// The only other message, a request to cancel, has a key of its own.
	if startup, ok := hello.(*pgproto3.StartupMessage); ok && !f.admit(backend, startup.Parameters["user"]) {
		return
	}
	server, err := (&net.Dialer{}).DialContext(f.cloud.t.Context(), "tcp", f.server)
	if err != nil {
		return
	}
	defer server.Close()
	frontend := pgproto3.NewFrontend(server, server)
	if frontend.Send(hello); frontend.Flush() != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

func (f *Front) admit(backend *pgproto3.Backend, user string) bool {
	backend.Send(&pgproto3.AuthenticationCleartextPassword{})
	if backend.Flush() != nil || backend.SetAuthType(pgproto3.AuthTypeCleartextPassword) != nil {
		return false
	}
	answer, _ := backend.Receive()
	password, ok := answer.(*pgproto3.PasswordMessage)
	if !ok {
		return false
	}
	who, err := f.cloud.Check(f.address, user, password.Password)

	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		f.accepted[password.Password] = who
		return true
	}
	f.refused++
	// It repeats the token, as a careless server might.
	backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: "28P01", Message: "cannot log in with " + password.Password + ": " + err.Error()})
	_ = backend.Flush()
	return false
}
