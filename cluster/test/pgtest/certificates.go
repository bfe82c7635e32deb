package pgtest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// KeyPair is a certificate and its key.
type KeyPair struct {
	Cert            *x509.Certificate
	Key             crypto.PrivateKey
	CertPEM, KeyPEM []byte
	// Issuer signed it. A CA is its own.
	Issuer *KeyPair
}

// Issue makes a certificate for 127.0.0.1 and any DNS names, or a CA if there is no issuer.
func Issue(t *testing.T, name string, issuer *KeyPair, dnsNames ...string) *KeyPair {
	t.Helper()
	s := Server{T: t}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.Must(err)
	p := &KeyPair{Key: key, Issuer: issuer, Cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.ParseIP("127.0.0.1")}, DNSNames: dnsNames, BasicConstraintsValid: true, IsCA: issuer == nil,
	}}
	if issuer == nil {
		p.Issuer = p
	}
	der, err := x509.CreateCertificate(rand.Reader, p.Cert, p.Issuer.Cert, key.Public(), p.Issuer.Key)
	s.Must(err)
	p.CertPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	p.KeyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	s.Must(err)
	return p
}
