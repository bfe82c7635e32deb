// Package postgres talks to PostgreSQL directly: connections, quoting,
// passwords, error classes and the formats of connection Secrets.
package postgres

import (
	"context"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5"
)

// ApplicationName marks our connections in pg_stat_activity.
const ApplicationName = "provider-postgresql"

const (
	// LoginTimeout bounds each login. A server that sleeps when idle takes about 15 s to wake.
	LoginTimeout = 30 * time.Second
	// Patience bounds the wait for what should take no time at all.
	Patience = 10 * time.Second
)

// Settings say how to log in to a server.
type Settings struct {
	Host     string
	Port     uint16
	Username string
	Password []byte
	Database string
	// LoginSuffix follows each role's name at login.
	LoginSuffix string
	// SSLMode is one of libpq's.
	SSLMode string
	// CA, Cert and Key are PEM, and optional.
	CA, Cert, Key []byte
	// MaxConnections, unless it is 0, takes the place of the share that the server's size would give.
	MaxConnections int32
	// PlainPasswords is set if roles' passwords are sent as they are, and not as verifiers.
	PlainPasswords bool
	// DSN, if set, is where all of the above came from, and has libpq's other options too. See FromDSN.
	DSN string
	// Attempt has no effect, except that a new one ends the wait after a refused login.
	Attempt string
	// Tokens, if set, take the place of Password. Identity tells them from all others.
	Tokens   Tokens `json:"-"`
	Identity string
}

// Tokens are short-lived passwords for one user of one server.
type Tokens interface {
	// Token returns one that is not about to expire. Its error has a fault.Reason.
	Token(context.Context) (string, error)
	// Forget has the next call get another token than this one, which the server has refused.
	Forget(token string)
}

// Address is host:port.
func (s Settings) Address() string { return net.JoinHostPort(s.Host, strconv.Itoa(int(s.Port))) }

// Destination tells servers apart. Behind one address, a login's suffix picks among several.
func (s Settings) Destination() string { return s.Address() + s.LoginSuffix }

// LoginName is the user name that the role logs in with.
func (s Settings) LoginName() string { return s.Username + s.LoginSuffix }

// WithLoginSuffix takes a suffix as people type it: a project's reference may lack its dot, and the admin's name may have it already.
func (s Settings) WithLoginSuffix(suffix string) Settings {
	if strings.IndexFunc(suffix, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) == 0 {
		suffix = "." + suffix
	}
	s.Username, s.LoginSuffix = strings.TrimSuffix(s.Username, suffix), suffix
	return s
}

// As returns the settings with another role's login in place of the admin's.
func (s Settings) As(role string, password []byte) Settings {
	s.Username, s.Password, s.Tokens, s.Identity = role, password, nil, ""
	return s
}

func (s Settings) connConfig() (*pgx.ConnConfig, error) {
	if s.DSN != "" {
		return s.dsnConfig()
	}
	// Every field is then set directly, so that no value passes through a parser.
	c, err := pgx.ParseConfig("sslmode=disable")
	if err != nil {
		return nil, err
	}
	c.Host, c.Port, c.User, c.Password, c.Database = s.Host, s.Port, s.LoginName(), string(s.Password), s.Database
	c.RuntimeParams = map[string]string{"application_name": ApplicationName, "client_encoding": "UTF8"}
	return c, s.secure(&c.Config)
}
