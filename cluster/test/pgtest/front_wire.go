package pgtest

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// serve drops a connection at its first error, which the client then reports.
func (f *Front) serve(ctx context.Context, client net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	closeWith(ctx, client)
	if f.Banned() {
		return
	}
	for hello := (Hello{}); ; {
		message, err := pgproto3.NewBackend(client, client).ReceiveStartupMessage()
		if err != nil {
			return
		}
		switch message := message.(type) {
		case *pgproto3.StartupMessage:
			f.locked(func() { f.hellos = append(f.hellos, hello) })
			f.logIn(ctx, client, hello, message)
			return
		case *pgproto3.CancelRequest:
			hello.Cancel = true
			f.locked(func() { f.hellos = append(f.hellos, hello) })
			f.cancel(ctx, message)
			return
		case *pgproto3.SSLRequest:
			if f.tls != nil {
				client, hello, err = f.secure(ctx, client)
				break
			}
			_, err = client.Write([]byte("N"))
		default:
			_, err = client.Write([]byte("N"))
		}
		if err != nil {
			return
		}
	}
}

func (f *Front) secure(ctx context.Context, client net.Conn) (net.Conn, Hello, error) {
	if _, err := client.Write([]byte("S")); err != nil {
		return nil, Hello{}, err
	}
	secured := tls.Server(client, f.tls)
	err := secured.HandshakeContext(ctx)
	return secured, Hello{TLS: true, ServerName: secured.ConnectionState().ServerName}, err
}

// cancel tells every upstream, as the session may be from before a Switch. The others ignore it.
func (f *Front) cancel(ctx context.Context, request *pgproto3.CancelRequest) {
	var upstreams []string
	f.locked(func() { upstreams = slices.Clone(f.upstreams) })
	for _, address := range upstreams {
		if server, err := open(ctx, address, request); err == nil {
			_, _ = io.Copy(io.Discard, server) // It hangs up when it is done.
		}
	}
}

func (f *Front) logIn(ctx context.Context, client net.Conn, hello Hello, startup *pgproto3.StartupMessage) {
	role, address, suffixed := f.route(startup.Parameters["user"])
	if code, text := f.refusal(hello, suffixed); code != "" {
		f.locked(func() { f.failures[role]++ })
		_ = send(client, &pgproto3.ErrorResponse{Severity: "FATAL", Code: code, Message: text})
		return
	}
	hold, leave := f.enter()
	defer leave()
	select {
	case <-ctx.Done():
		return
	case <-time.After(hold):
	}
	// SCRAM passes through: it ignores the user's name, and a server without TLS offers no channel binding.
	startup.Parameters["user"] = role
	server, err := open(ctx, address, startup)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	if f.authenticate(client, server, role) {
		_, _ = io.Copy(client, server)
	}
}

func (f *Front) refusal(hello Hello, suffixed bool) (code, text string) {
	switch {
	case f.tls != nil && !hello.TLS:
		return "XX000", "connection is insecure (try using `sslmode=require`)"
	case f.tls != nil && hello.ServerName == "":
		return "XX000", "Endpoint ID is not specified, as the client sent no SNI"
	case !suffixed:
		return "XX000", "Tenant or user not found"
	}
	return "", ""
}

// authenticate passes on the server's messages up to its verdict, which it counts before the client can see it.
func (f *Front) authenticate(client io.Writer, server io.Reader, role string) (accepted bool) {
	for !accepted {
		message, err := readMessage(server)
		if err != nil {
			return false
		}
		var refusal pgproto3.ErrorResponse
		switch kind, body := message[0], message[headerSize:]; {
		case kind == 'R' && new(pgproto3.AuthenticationOk).Decode(body) == nil:
			accepted = true
			f.locked(func() { f.logins[role]++ })
		case kind == 'E' && refusal.Decode(body) == nil:
			f.locked(func() {
				f.failures[role]++
				// PgBouncer has no SQLSTATE of its own for this.
				if strings.Contains(refusal.Message, "authentication failed") {
					f.wrongPasswords++
				}
			})
		}
		if _, err := client.Write(message); err != nil {
			return false
		}
	}
	return true
}

// A message starts with its kind, and a length that counts itself.
const headerSize = 1 + 4

// readMessage reads no further than one message, unlike pgproto3.
func readMessage(r io.Reader) ([]byte, error) {
	message := make([]byte, headerSize)
	if _, err := io.ReadFull(r, message); err != nil {
		return nil, err
	}
	size := 1 + int(binary.BigEndian.Uint32(message[1:]))
	if size < headerSize || size > 1<<16 {
		return nil, fmt.Errorf("a message of %d bytes is no part of a login", size)
	}
	message = append(message, make([]byte, size-headerSize)...)
	_, err := io.ReadFull(r, message[headerSize:])
	return message, err
}

// open sends the first message on a connection that lasts as long as the context.
func open(ctx context.Context, address string, first pgproto3.Message) (net.Conn, error) {
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	closeWith(ctx, server)
	return server, send(server, first)
}

func send(w io.Writer, message pgproto3.Message) error {
	raw, err := message.Encode(nil)
	if err == nil {
		_, err = w.Write(raw)
	}
	return err
}

func closeWith(ctx context.Context, conn net.Conn) {
	context.AfterFunc(ctx, func() { _ = conn.Close() })
}
