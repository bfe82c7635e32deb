package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// Waits bound a connection's statements. 0 means for ever.
type Waits struct {
	Lock, Statement time.Duration
	readOnly        bool
}

// ourSettings fix what our statements mean, how values are printed, and how long we wait.
// Local is SQL that says whether they end with the transaction. The search path is
// still the database owner's when this is parsed, so each name has its schema.
func (w Waits) ourSettings(local string) string {
	return fmt.Sprintf(`SELECT pg_catalog.set_config(name, value, %s) FROM (VALUES
		('statement_timeout', '%d'), ('lock_timeout', '%d'), ('idle_session_timeout', '0'), ('application_name', '%s'),
		('search_path', 'pg_catalog, pg_temp'), ('client_encoding', 'UTF8'), ('TimeZone', 'UTC'), ('DateStyle', 'ISO'), ('quote_all_identifiers', 'off'),
		('default_transaction_read_only', '%t'), ('default_transaction_isolation', 'read committed'), ('jit', 'off'),
		('password_encryption', 'scram-sha-256')) ours (name, value)`, local, w.Statement.Milliseconds(), w.Lock.Milliseconds(), ApplicationName, w.readOnly)
}

// countermands undo what ALTER DATABASE and ALTER ROLE have set for this session, with a row
// for each. Parameters that only a superuser may set, such as those of auditing, stay.
func countermands(local string) string {
	return `SELECT set_config(name, boot_val, ` + local + `) FROM pg_show_all_settings()
		WHERE source IN ('database', 'user', 'database user', 'global') AND context = 'user' AND boot_val IS NOT NULL
		UNION ALL SELECT set_config('role', ` + adminsRole + `, ` + local + `) WHERE current_user <> session_user`
}

// adminsRole is none, unless the login has no powers of its own and is set to
// act as another role everywhere, as a Credential's is.
const adminsRole = `coalesce((
	SELECT substr(entry, 6) FROM pg_db_role_setting JOIN pg_roles r ON r.oid = setrole, unnest(setconfig) entry
	WHERE setdatabase = 0 AND rolname = session_user AND NOT (rolsuper OR rolcreaterole OR rolcreatedb) AND entry ~ '^role='), 'none')`

// noticeHangups has a server on Linux end a statement whose client has left.
func noticeHangups(local string) string {
	return `SELECT set_config('client_connection_check_interval', '1s', ` + local + `) WHERE version() ~ 'linux'`
}

// isPooled is SQL. A pooler makes up the process ID that it tells a client at login.
func isPooled(c *pgconn.PgConn) string {
	return fmt.Sprintf("pg_catalog.int8ne(pg_catalog.pg_backend_pid(), %d)", c.PID())
}

// prepare finds out what a new connection has reached. Unless that is a pooler, it
// gives the session our settings, and none of its database's or role's.
func prepare(ctx context.Context, raw *pgx.Conn, w Waits) (*conn, error) {
	pooled := isPooled(raw.PgConn())
	results, err := raw.PgConn().Exec(ctx, script("SET LOCAL statement_timeout = 0", w.ourSettings(pooled), noticeHangups(pooled),
		countermands(pooled), "SELECT "+pooled+", pg_is_in_recovery(), pg_postmaster_start_time()")).ReadAll()
	if err != nil {
		return nil, err
	}
	undone, found := results[len(results)-2].Rows, results[len(results)-1].Rows[0]
	return &conn{
		Conn: raw, waits: w, countermanded: len(undone) > 0,
		pooled: string(found[0]) == "t", standby: string(found[1]) == "t", instance: string(found[2]), opened: time.Now(),
	}, nil
}

// preparation gives a session that was reset the settings that prepare gave it.
func (c *conn) preparation() string {
	sql := script(c.waits.ourSettings("false"), noticeHangups("false"))
	if c.countermanded {
		return script(sql, countermands("false"))
	}
	return sql
}

func script(statements ...string) string { return strings.Join(statements, ";\n") }
