package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// ourSettings fix what our statements mean, how values are printed, and how long
// we wait. On Linux they also have the server notice when we hang up.
func ourSettings(lockWait time.Duration) string {
	return fmt.Sprintf(`SET statement_timeout = 0; SET lock_timeout = %d; SET idle_session_timeout = 0;
		SET search_path = pg_catalog, pg_temp; SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET quote_all_identifiers = off;
		SET default_transaction_read_only = off; SET default_transaction_isolation = 'read committed'; SET jit = off;
		SELECT set_config('client_connection_check_interval', '1s', false) WHERE version() ~ 'linux'`, lockWait.Milliseconds())
}

// countermands selects statements that undo what ALTER DATABASE and ALTER ROLE have set
// for this session. Parameters that only a superuser may set, such as those of auditing, stay.
const countermands = `
	SELECT format('SELECT set_config(%L, %L, false)', name, boot_val) FROM pg_show_all_settings()
	WHERE source IN ('database', 'user', 'database user', 'global') AND context = 'user' AND boot_val IS NOT NULL
	UNION ALL SELECT $$` + beTheAdmin + `$$ WHERE current_user <> session_user`

// beTheAdmin ends a switch of role, unless the login has no powers of its own
// and is set to act as another role everywhere, as a Credential's is.
const beTheAdmin = `SELECT set_config('role', coalesce((
	SELECT substr(entry, 6) FROM pg_db_role_setting JOIN pg_roles r ON r.oid = setrole, unnest(setconfig) entry
	WHERE setdatabase = 0 AND rolname = session_user AND NOT (rolsuper OR rolcreaterole OR rolcreatedb) AND entry ~ '^role='), 'none'), false)`

// preparation is the key under which a connection keeps the statements that prepared it.
const preparation = "preparation"

// prepare gives a new connection our settings, and none of its database's or role's.
func prepare(ctx context.Context, c *pgx.Conn, settings string) error {
	results, err := c.PgConn().Exec(ctx, settings+";"+countermands).ReadAll()
	if err != nil {
		return err
	}
	var more string
	for _, row := range results[len(results)-1].Rows {
		more += ";" + string(row[0])
	}
	if c.PgConn().CustomData()[preparation] = settings + more; more == "" {
		return nil
	}
	return c.PgConn().Exec(ctx, more).Close()
}
