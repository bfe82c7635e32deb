package postgres

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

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

// secure says what a connection tries first, and then. Each try has the server's name, which some proxies route by.
func (s Settings) secure(c *pgconn.Config) (err error) {
	if c.TLSConfig, err = s.TLS(); s.SSLMode == "prefer" {
		c.Fallbacks = []*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port}}
	} else if s.SSLMode == "allow" {
		c.TLSConfig, c.Fallbacks = nil, []*pgconn.FallbackConfig{{Host: c.Host, Port: c.Port, TLSConfig: c.TLSConfig}}
	}
	return err
}
