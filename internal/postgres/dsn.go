package postgres

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/fault"
)

// FromDSN reads a libpq URI or keyword string. As in psql, the PG* variables,
// the service file and .pgpass fill in what it leaves out.
func FromDSN(dsn string) (Settings, error) {
	dsn = strings.TrimSpace(dsn)
	if !isURI(dsn) {
		if dsn != "" && !strings.Contains(dsn, "=") {
			dsn = "dbname=" + keywordValue(dsn)
		}
		dsn += " " // An empty one must still count as given.
	}
	c, err := parseDSN(dsn)
	if err != nil {
		return Settings{}, err
	}
	return Settings{DSN: dsn, Host: c.Host, Port: c.Port, Username: c.User, Database: cmp.Or(c.Database, c.User)}, nil
}

func isURI(dsn string) bool {
	return strings.HasPrefix(dsn, "postgres://") || strings.HasPrefix(dsn, "postgresql://")
}

func keywordValue(s string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(s) + "'"
}

// parseDSN never repeats the string, as pgx cannot tell where the password is in one that it cannot read.
func parseDSN(dsn string) (*pgx.ConnConfig, error) {
	c, err := pgx.ParseConfig(dsn)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.InvalidInput.Errorf("the connection string names a file that cannot be read: %w", file)
	} else if err != nil {
		return nil, fault.InvalidInput.Errorf("the connection string, with the PG* variables, is not valid; " +
			"write it as postgresql://USER@HOST:PORT/DATABASE, with special characters escaped, or as host=HOST user=USER dbname=DATABASE")
	}
	return c, nil
}

// dsnConfig reads the string again for each database, as .pgpass may have another line for it.
func (s Settings) dsnConfig() (*pgx.ConnConfig, error) {
	dsn := s.DSN + "dbname=" + keywordValue(s.Database)
	if isURI(s.DSN) {
		separator := "?"
		if strings.Contains(s.DSN, "?") {
			separator = "&"
		}
		dsn = s.DSN + separator + "dbname=" + escape(s.Database)
	}
	c, err := parseDSN(dsn)
	if err == nil {
		c.RuntimeParams["application_name"], c.RuntimeParams["client_encoding"] = ApplicationName, "UTF8"
	}
	return c, err
}
