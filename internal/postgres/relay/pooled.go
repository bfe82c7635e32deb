package relay

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// Behind a pooler, the session may change after each transaction, and other clients
// get it next. So each of the client's requests runs in a transaction that starts with
// the session's Preamble. That takes the first word of a statement, and no more.

// open is called before the first message of a request is sent, and may change that.
func (f *forwarder) open(first pgproto3.FrontendMessage) error {
	if f.session.Preamble == "" {
		return nil
	}
	query, simple := first.(*pgproto3.Query)
	// The Terraform provider turns statement_timeout off for the rest of its session.
	if simple && strings.HasPrefix(query.String, "SET statement_timeout") {
		query.String = "SET LOCAL" + strings.TrimPrefix(query.String, "SET")
	}
	switch {
	case f.session.TxStatus() != 'I', simple && postgres.StandsAlone(query.String):
		return nil
	case simple && strings.HasPrefix(query.String, "BEGIN"):
		query.String, f.afterwards = "BEGIN", f.session.Preamble // That sets the mode.
		return nil
	default:
		f.wrapped = true
		return f.session.Exec(f.loan.ctx, "BEGIN; "+f.session.Preamble).Close()
	}
}

// finish is called once the server has answered. It returns the status to tell the client.
func (f *forwarder) finish() (status byte, err error) {
	sql := f.afterwards
	if f.afterwards = ""; f.session.TxStatus() != 'T' {
		sql = ""
	}
	// A statement that was only parsed is executed by the next request, which needs the same session.
	if f.wrapped && (f.executes || f.session.TxStatus() == 'E') {
		sql, f.wrapped = "COMMIT", false
	}
	if sql != "" {
		err = f.session.Exec(f.loan.ctx, sql).Close()
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && !f.session.IsClosed() {
		f.loan.noteRefusal(refusal)
		f.client.Send(&pgproto3.ErrorResponse{Severity: refusal.Severity, Code: refusal.Code, Message: refusal.Message})
		err = nil
	}
	if f.wrapped {
		return 'I', err
	}
	return f.session.TxStatus(), err
}
