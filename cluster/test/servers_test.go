package test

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
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

// withLabelProvider has the server load testdata/label.c.
func withLabelProvider(t *testing.T, s setting) setting {
	t.Helper()
	if s.version.Name == "" {
		s.version = tools.PostgreSQL18
	}
	prefix, err := s.version.Install(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	library, include := filepath.Join(t.TempDir(), "label.so"), filepath.Join(string(prefix), "include")
	cc := exec.CommandContext(t.Context(), "cc", "-shared", "-fPIC", "-I", include+"/server", "-I", include, "-idirafter", "testdata", "-o", library, "testdata/label.c")
	if out, err := cc.CombinedOutput(); err != nil {
		t.Fatalf("cannot compile the label provider: %v\n%s", err, out)
	}
	data, err := os.ReadFile(library)
	if err != nil {
		t.Fatal(err)
	}
	s.postgres.Files = map[string][]byte{"label.so": data}
	s.postgres.Settings = append(s.postgres.Settings, "shared_preload_libraries=$PGDATA/label.so")
	return s
}

// newPublisher starts a second server, with an empty publication named stock.
func (f *fixture) newPublisher() (publisher *fixture, conninfo string) {
	f.Helper()
	publisher = &fixture{T: f.T, setting: setting{version: f.version}, created: &objects{}}
	publisher.pg = publisher.newServer()
	publisher.sql("CREATE PUBLICATION stock")
	return publisher, fmt.Sprintf("host=%s port=%d user=postgres password=%s", publisher.pg.Host, publisher.pg.Port, publisher.pg.Password)
}

type keyPair struct {
	cert     *x509.Certificate
	key      crypto.PrivateKey
	crt, pem []byte
}

// issue makes a certificate for 127.0.0.1, or a CA if there is no issuer.
func (f *fixture) issue(name string, issuer *keyPair) *keyPair {
	f.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	f.must(err)
	p := &keyPair{key: key, cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.ParseIP("127.0.0.1")}, BasicConstraintsValid: true, IsCA: issuer == nil,
	}}
	if issuer == nil {
		issuer = p
	}
	der, err := x509.CreateCertificate(rand.Reader, p.cert, issuer.cert, key.Public(), issuer.key)
	f.must(err)
	p.crt = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	p.pem, err = keyutil.MarshalPrivateKeyToPEM(key)
	f.must(err)
	return p
}

// withTLS starts a server whose admin can log in only with its certificate.
func (f *fixture) withTLS() *fixture {
	f.Helper()
	ca := f.issue("ca", nil)
	server, admin := f.issue("server", ca), f.issue("admin", ca)
	if f.postgres.Files == nil {
		f.postgres.Files = map[string][]byte{}
	}
	files := f.postgres.Files
	files["ca.crt"], files["server.crt"], files["server.key"] = ca.crt, server.crt, server.pem
	files["pg_hba.conf"] = []byte("hostssl all admin all cert\nhost all admin all reject\nhost all all all scram-sha-256\n")
	f.postgres.Settings = append(f.postgres.Settings, "ssl=on", "ssl_ca_file=ca.crt")
	f.pg = f.newServer()
	f.sql("CREATE ROLE admin LOGIN SUPERUSER")

	f.config = "spec: {sslMode: null, caSecretRef: {name: admin, key: ca.crt, $NS}, clientCertSecretRef: {name: admin, $NS}}"
	return f.join(map[string]string{
		"host": f.pg.Host, "port": fmt.Sprint(f.pg.Port), "username": "admin",
		"ca.crt": string(ca.crt), "tls.crt": string(admin.crt), "tls.key": string(admin.pem),
	})
}
