package postgres

import (
	"context"
	"errors"
	"regexp"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xpg-project/provider-postgresql/internal/fault"
)

// Behind a pooler, each transaction may run in another session, which other clients then get.
// No client can rule that out, so we keep no state outside a transaction behind any pooler.

// localSettings are those of prepare, for one transaction.
func (c *conn) localSettings() []string {
	return []string{c.waits.ourSettings("true"), countermands("true")}
}

// preamble starts each transaction that may write.
func (c *conn) preamble() string {
	mode := "SET LOCAL TRANSACTION ISOLATION LEVEL READ COMMITTED"
	if c.waits.readOnly {
		mode += ", READ ONLY"
	} else if !c.standby {
		mode += ", READ WRITE"
	}
	return script(mode, script(c.localSettings()...))
}

// needsPreamble reports whether the next statement starts a transaction behind a pooler.
func (c *conn) needsPreamble() bool { return c.pooled && c.PgConn().TxStatus() == 'I' }

var alone = regexp.MustCompile(`(?s)^((CREATE|DROP) (DATABASE|SUBSCRIPTION) |ALTER DATABASE "([^"]|"")*" SET TABLESPACE )`)

// StandsAlone reports whether a statement, as we or Terraform spell it, cannot
// share a transaction. Behind a pooler, it runs with the session's own settings.
func StandsAlone(sql string) bool { return alone.MatchString(sql) }

// BlameAdminsSettings explains an error that only such a statement can get, and returns others as they are.
func BlameAdminsSettings(err error) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || stoppedBy[e.Code] == "" {
		return err
	}
	return fault.ServerBusy.Errorf("%s; behind a pooler, databases and subscriptions are made and dropped with the admin's own %s; "+
		"lift that for the admin, or connect to the server itself", withCode(e), stoppedBy[e.Code])
}

var stoppedBy = map[string]string{"57014": "statement_timeout", "25006": "default_transaction_read_only"}

// giveWay does for such statements what lock_timeout does for others, in the databases $1 after $2 ms.
const giveWay = `SELECT pg_cancel_backend(pid) FROM pg_stat_activity a JOIN pg_locks USING (pid)
	WHERE datname = ANY ($1::text[]) AND ` + Ours + `
	AND query ~ '^(CREATE|DROP|ALTER) (DATABASE|SUBSCRIPTION) ' AND waitstart < now() - $2::int * interval '1ms'`

// hasOurName is a condition on the row a of pg_stat_activity. A pooler may add its client's address to the name.
const hasOurName = `split_part(a.application_name, ' - ', 1) = '` + ApplicationName + `'`

// Ours is a condition on the row a of pg_stat_activity: the provider has opened the session, as this admin.
const Ours = `(a.usename = session_user AND ` + hasOurName + `)`

// Parked is a condition on the row a of pg_stat_activity, for a server behind a pooler: the session
// is ours, or waits for a client. It has then been reset, or has never been used.
const Parked = `(` + hasOurName + ` OR a.state = 'idle' AND a.query IN ('DISCARD ALL', ''))`

// SharesSessions reports whether a pooler was seen to give one session to two clients that
// are both connected. Only then may a session that has long been idle have no client.
func (s *Session) SharesSessions(ctx context.Context) (shared bool) {
	ctx, cancel := context.WithTimeout(ctx, confirmWait)
	defer cancel()
	// An error proves nothing. In session mode, the second client may wait for a session in vain.
	first, release, err := s.link(ctx)
	if err != nil {
		return false
	}
	defer release()
	_ = s.server.visit(ctx, s.server.settings.Database, Waits{}, func(second *conn) error {
		clients, used := []*conn{first, second}, map[int32]*conn{}
		for i := 0; i < 2*pooledShare && !shared; i++ {
			var pid int32
			c := clients[i%2]
			if err := c.link().QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&pid); err != nil {
				return err
			}
			shared = used[pid] != nil && used[pid] != c
			used[pid] = c
		}
		return nil
	})
	return shared
}
