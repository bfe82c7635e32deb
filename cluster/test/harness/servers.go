package harness

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// WithLabelProvider has the server load a security label provider named anon.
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
type KeyPair struct {
	Cert            *x509.Certificate
	Key             crypto.PrivateKey
	CertPEM, KeyPEM []byte
}

// Issue makes a certificate for 127.0.0.1, or a CA if there is no issuer.
func (f *Fixture) Issue(name string, issuer *KeyPair) *KeyPair {
	f.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	f.Must(err)
	p := &KeyPair{Key: key, Cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.ParseIP("127.0.0.1")}, BasicConstraintsValid: true, IsCA: issuer == nil,
	}}
	if issuer == nil {
		issuer = p
	}
	der, err := x509.CreateCertificate(rand.Reader, p.Cert, issuer.Cert, key.Public(), issuer.Key)
	f.Must(err)
	p.CertPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	p.KeyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	f.Must(err)
	return p
}

// withTLS starts a server whose admin can log in only with its certificate.
func (f *Fixture) withTLS() *Fixture {
	f.Helper()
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
