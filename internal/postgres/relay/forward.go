package relay

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// cancelTimeout is how long a cancelled statement has to end, before we hang up on it.
const cancelTimeout = time.Second

// announced are the parameters that a client expects to be told at login.
var announced = []string{"server_version", "server_encoding", "client_encoding", "DateStyle", "TimeZone", "integer_datetimes", "standard_conforming_strings"}

// errClientLeft ends a connection without any fault of the session's.
var errClientLeft = errors.New("the client has left")

// serve lends a session to one client, until the client leaves or the loan ends.
func (l *Loan) serve(c client, database string) {
	l.markConnected()
	defer context.AfterFunc(l.ctx, func() { _ = c.conn.Close() })()
	if l.ctx.Err() != nil {
		return
	}
	session, err := l.lend(l.ctx, database)
	if err != nil {
		l.breakOff(err)
		return
	}
	f := &forwarder{loan: l, client: c, session: session}
	if err := f.run(); !errors.Is(err, errClientLeft) {
		f.doubt = true
		l.breakOff(err)
	}
	if ctx := context.WithoutCancel(l.ctx); f.doubt {
		_ = session.Conn().Close() // A polite goodbye would first send what is left of a request.
		session.Discard(ctx)
	} else {
		session.Return(ctx)
	}
}

// A forwarder passes on one request, then its whole answer, and so on. That is
// all of the protocol that the Terraform provider uses.
type forwarder struct {
	loan    *Loan
	client  client
	session *postgres.Lent
	// doubt is set if a reset may not be enough to make the session as it was.
	doubt bool
	// executes is set if the request runs a statement, and does not just parse one.
	executes bool
	// Behind a pooler, wrapped is set during a transaction that the client does
	// not know of, and afterwards is SQL to run once the request is answered.
	wrapped    bool
	afterwards string
}

func (f *forwarder) run() error {
	f.client.Send(&pgproto3.AuthenticationOk{})
	for _, name := range announced {
		f.client.Send(&pgproto3.ParameterStatus{Name: name, Value: f.session.ParameterStatus(name)})
	}
	f.client.Send(&pgproto3.ReadyForQuery{TxStatus: f.session.TxStatus()})
	for f.client.Flush() == nil {
		if err := f.request(); err != nil {
			return err
		}
		if err := f.answer(); err != nil {
			return err
		}
	}
	return errClientLeft
}

// request queues the client's messages, up to the one that asks for an answer.
func (f *forwarder) request() error {
	for queued := false; ; queued = true {
		message, err := f.client.Receive()
		if _, goodbye := message.(*pgproto3.Terminate); goodbye || err != nil || f.loan.ctx.Err() != nil {
			f.doubt = f.doubt || queued
			return errClientLeft
		}
		if !queued {
			if f.executes, err = false, f.open(message); err != nil {
				return err
			}
		}
		f.session.Frontend().Send(message)
		switch m := message.(type) {
		case *pgproto3.Query:
			f.executes = true
			return nil
		case *pgproto3.Sync:
			return nil
		case *pgproto3.Execute:
			f.executes = true
		case *pgproto3.Parse:
			f.doubt = f.doubt || m.Name != "" // A named statement outlasts a reset.
		case *pgproto3.Close:
			f.doubt = true // It may be one of our own statements.
		case *pgproto3.Bind, *pgproto3.Describe:
		default:
			return fmt.Errorf("the relay does not pass on %T", message)
		}
	}
}

// answer sends the request, and queues all that the server says to it.
func (f *forwarder) answer() error {
	keep := context.AfterFunc(f.loan.ctx, f.cancel)
	// A cancel request that arrives late would hit the session's next user.
	defer func() { f.doubt = !keep() || f.doubt }()
	if err := f.session.Frontend().Flush(); err != nil {
		return err
	}
	for {
		message, err := f.session.ReceiveMessage(context.Background())
		if err != nil {
			return err
		}
		switch m := message.(type) {
		case *pgproto3.ErrorResponse:
			f.loan.noteRefusal(pgconn.ErrorResponseToPgError(m))
		case *pgproto3.ReadyForQuery:
			status, err := f.finish()
			f.client.Send(&pgproto3.ReadyForQuery{TxStatus: status})
			return err
		}
		f.client.Send(message)
	}
}

// cancel asks the server to end the running statement. If that fails, the
// deadline ends the wait for its answer.
func (f *forwarder) cancel() {
	ctx, stop := context.WithTimeout(context.Background(), cancelTimeout)
	defer stop()
	_ = f.session.Conn().SetDeadline(time.Now().Add(cancelTimeout))
	_ = f.session.CancelRequest(ctx)
}
