package services

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestPublicRootsAndSNIHoldInEachMode(t *testing.T) {
	s := harness.Managed(t, stack.Neon)
	s.Config = "spec: {passwordEncoding: Plain, caSecretRef: null}"
	f := harness.Alone(t, s)
	roots := filepath.Join(t.TempDir(), "roots.pem")
	f.Must(os.WriteFile(roots, s.BehindFront.Certificate.Issuer.CertPEM, 0o600))
	t.Setenv("SSL_CERT_FILE", roots)
	harness.RestartProvider(t, "--drift-interval=100ms")

	f.Apply("Database", "db", "")
	for _, mode := range []string{"verify-full", "verify-ca", "require", "prefer", "allow"} {
		f.Patch(f.DefaultConfig(), "spec: {sslMode: "+mode+"}")
		// These log in for Terraform, for SQL, to another database, to test a password, and to scan.
		role, schema := f.Apply("Role", mode, "login: true", harness.WithSecret), f.Apply("Schema", mode, "database: db")
		f.Settled(role)
		f.SQLIn("db", `DROP SCHEMA "`+mode+`"`)
		f.AwaitCatalog("db", "SELECT count(*) FROM pg_namespace WHERE nspname = '"+mode+"'", "1")

		login := f.Secret("conn")
		if uri, ok := login["libpq-uri"]; ok != (mode == "verify-full") || login["sslmode"] != mode {
			t.Errorf("with %s, the Secret has sslmode %s, and libpq-uri %q", mode, login["sslmode"], uri)
		} else if ok {
			if out, err := f.PSQL(uri, "SELECT", "SSL_CERT_FILE="+roots); err != nil {
				t.Errorf("psql refuses libpq-uri: %s", out)
			}
		}
		f.DeleteAll(role, schema)
		for _, hello := range f.Front.Hellos() {
			if hello.TLS && hello.ServerName != "localhost" || !hello.TLS && mode != "allow" {
				t.Fatalf("with %s, the proxy saw %+v", mode, hello)
			}
		}
	}
}

func TestPreferAndAllowWorkWithoutTLS(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	for _, mode := range []string{"prefer", "allow"} {
		f.Condition(f.Patch(f.DefaultConfig(), "spec: {sslMode: "+mode+"}"), "Ready", "Available")
		f.Apply("Role", mode, "")
	}
	f.Condition(f.Patch(f.DefaultConfig(), "spec: {sslMode: require}"), "Ready", "ServerUnreachable", "TLS")
}
