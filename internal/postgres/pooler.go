package postgres

import (
	"regexp"
)

// Behind a pooler, each transaction may run in another session, which other clients then get.
// No client can tell whether that is so, so we keep no state outside a transaction behind any pooler.

// localSettings are those of prepare, for one transaction.
func (c *conn) localSettings() []string {
	return []string{c.waits.ourSettings("true"), countermands("true")}
}

// preamble starts each transaction that may write.
func (c *conn) preamble() string {
	mode := "SET LOCAL TRANSACTION ISOLATION LEVEL READ COMMITTED"
	if !c.standby {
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

// giveWay does for such statements what lock_timeout does for others, in the databases $1 after $2 ms.
const giveWay = `SELECT pg_cancel_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
	WHERE datname = ANY ($1::text[]) AND (application_name, usename) = ('` + ApplicationName + `', session_user)
	AND query ~ '^(CREATE|DROP|ALTER) (DATABASE|SUBSCRIPTION) ' AND waitstart < now() - $2::int * interval '1ms'`

// Parked is a condition on the row a of pg_stat_activity, for a server behind a pooler: the session
// is ours, or waits for a client. It has then been reset, or has never been used.
const Parked = `(a.application_name = '` + ApplicationName + `' OR a.state = 'idle' AND a.query IN ('DISCARD ALL', ''))`
