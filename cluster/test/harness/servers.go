package harness

import (
	"fmt"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

// WithLabelProvider has the server load the security label providers anon and pgaadauth.
func WithLabelProvider(s Setting) Setting {
	s.Postgres.LabelProvider = true
	return s
}

// NewPublisher starts a second server, with an empty publication named stock.
func (f *Fixture) NewPublisher() (publisher *Fixture, conninfo string) {
	f.Helper()
	publisher = &Fixture{Server: f.newServer(stack.PostgresOptions{}), Setting: Setting{Version: f.Version}, Created: &Objects{}}
	return publisher, publisher.AddStock()
}

// KeyPair is a certificate and its key.
type KeyPair = pgtest.KeyPair

// Issue makes a certificate for 127.0.0.1 and any DNS names, or a CA if there is no issuer.
func (f *Fixture) Issue(name string, issuer *KeyPair, dnsNames ...string) *KeyPair {
	f.Helper()
	return pgtest.Issue(f.T, name, issuer, dnsNames...)
}

// withTLS starts a server whose admin can log in only with its certificate.
func (f *Fixture) withTLS() *Fixture {
	f.Helper()
	if f.Postgres.Imitates != "" || f.BehindFront != nil || f.BehindPooler != nil {
		f.Fatal("TLS makes a superuser of its own that logs in directly, so it goes with no imitation, front or pooler")
	}
	ca := f.Issue("ca", nil)
	server, admin := f.Issue("server", ca), f.Issue("admin", ca)
	if f.Postgres.Files == nil {
		f.Postgres.Files = map[string][]byte{}
	}
	files := f.Postgres.Files
	files["ca.crt"], files["server.crt"], files["server.key"] = ca.CertPEM, server.CertPEM, server.KeyPEM
	files["pg_hba.conf"] = []byte("hostssl all admin all cert\nhost all admin all reject\nhost all all all scram-sha-256\n")
	f.Postgres.Settings = append(f.Postgres.Settings, "ssl=on", "ssl_ca_file=ca.crt")
	f.Server = f.newServer(f.Postgres)
	f.SQL("CREATE ROLE admin LOGIN SUPERUSER")

	f.config = "spec: {sslMode: null, caSecretRef: {name: admin, key: ca.crt, $NS}, clientCertSecretRef: {name: admin, $NS}}"
	return f.join(map[string]string{
		"host": f.PG.Host, "port": fmt.Sprint(f.PG.Port), "username": "admin",
		"ca.crt": string(ca.CertPEM), "tls.crt": string(admin.CertPEM), "tls.key": string(admin.KeyPEM),
	})
}
