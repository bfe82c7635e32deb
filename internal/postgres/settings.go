// Package postgres talks to PostgreSQL directly: connections, quoting,
// passwords, error classes and the formats of connection Secrets.
package postgres

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// ApplicationName marks our connections in pg_stat_activity.
const ApplicationName = "provider-postgresql"

// ConnectTimeout bounds each login.
const ConnectTimeout = 10 * time.Second

// Settings say how to log in to a server.
type Settings struct {
	Host     string
	Port     uint16
	Username string
	Password []byte
	Database string
	// SSLMode is disable, require, verify-ca or verify-full.
	SSLMode string
	// CA, Cert and Key are PEM, and optional.
	CA, Cert, Key []byte
	// MaxConnections, unless it is 0, takes the place of the share that the server's size would give.
	MaxConnections int32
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

func (s Settings) connConfig() (*pgx.ConnConfig, error) {
	// Every field is then set directly, so that no value passes through a parser.
	c, err := pgx.ParseConfig("sslmode=disable connect_timeout=" + strconv.Itoa(int(ConnectTimeout.Seconds())))
	if err != nil {
		return nil, err
	}
	c.Host, c.Port, c.User, c.Password, c.Database = s.Host, s.Port, s.Username, string(s.Password), s.Database
	c.RuntimeParams = map[string]string{"application_name": ApplicationName, "client_encoding": "UTF8"}
	c.TLSConfig, err = s.TLS()
	return c, err
}

// TLS gives each SSL mode the meaning that it has in libpq.
func (s Settings) TLS() (*tls.Config, error) {
	if s.SSLMode == "disable" {
		return nil, nil
	}
	c := &tls.Config{ServerName: s.Host, MinVersion: tls.VersionTLS12}
	if s.CA != nil {
		c.RootCAs = x509.NewCertPool()
		if !c.RootCAs.AppendCertsFromPEM(s.CA) {
			return nil, errors.New("the CA holds no PEM certificate")
		}
	}
	if s.Cert != nil {
		pair, err := tls.X509KeyPair(s.Cert, s.Key)
		if err != nil {
			return nil, fmt.Errorf("cannot read the client certificate: %w", err)
		}
		c.Certificates = []tls.Certificate{pair}
	}
	if s.SSLMode == "verify-full" {
		return c, nil
	}
	c.InsecureSkipVerify = true // The weaker modes check the chain alone, or nothing.
	if s.SSLMode == "verify-ca" || s.CA != nil {
		c.VerifyConnection = func(state tls.ConnectionState) error {
			rest := x509.NewCertPool()
			for _, cert := range state.PeerCertificates[1:] {
				rest.AddCert(cert)
			}
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: c.RootCAs, Intermediates: rest})
			return err
		}
	}
	return c, nil
}
