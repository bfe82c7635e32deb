package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

// SupabaseSuffix is what the front of Managed wants after each name on Supabase.
const SupabaseSuffix = ".projectref"

// Managed is a service as its users meet it, with the config that docs/connecting.md gives for it.
func Managed(t *testing.T, service stack.Service) Setting {
	t.Helper()
	s := Setting{Postgres: stack.PostgresOptions{Imitates: service}}
	switch service {
	case stack.Neon:
		s.BehindFront = &pgtest.FrontOptions{Certificate: pgtest.Issue(t, "front", pgtest.Issue(t, "ca", nil), "localhost")}
		s.Config = "spec: {passwordEncoding: Plain}"
	case stack.Supabase:
		s.BehindFront = &pgtest.FrontOptions{Suffix: SupabaseSuffix, Bans: true}
		s.Config = "spec: {loginSuffix: " + SupabaseSuffix + "}"
	}
	return s
}

// interpose starts the setting's pooler and front, and points the credentials at the outermost.
func (f *Fixture) interpose(credentials map[string]string) {
	f.Helper()
	if f.BehindPooler != nil {
		f.Pooler = f.NewPooler(Local, *f.BehindPooler)
		credentials["host"], credentials["port"] = f.Pooler.Host, strconv.Itoa(f.Pooler.Port)
	}
	if f.BehindFront == nil {
		return
	}
	if f.Front = f.NewFront(*f.BehindFront); f.Pooler != nil {
		f.Front.Switch(f.Pooler)
	}
	credentials["host"], credentials["port"] = f.Front.Host, strconv.Itoa(f.Front.Port)
	credentials["username"] += f.BehindFront.Suffix
	if certificate := f.BehindFront.Certificate; certificate != nil {
		credentials["ca.crt"] = string(certificate.Issuer.CertPEM)
		f.config = "spec: {sslMode: verify-full, caSecretRef: {name: admin, key: ca.crt, $NS}}"
	}
}

// roleOf is the role that a user name stands for.
func (f *Fixture) roleOf(username string) string {
	if f.BehindFront == nil {
		return username
	}
	return strings.TrimSuffix(username, f.BehindFront.Suffix)
}

// As runs SQL as an application would: at the Secret's own address, with its sslmode and CA.
func (f *Fixture) As(login map[string]string, sql string) (string, error) {
	f.Helper()
	env := []string{
		"PGHOST=" + login["host"], "PGPORT=" + login["port"], "PGSSLMODE=" + cmp.Or(login["sslmode"], "disable"),
		"PGUSER=" + login["username"], "PGPASSWORD=" + login["password"], "PGDATABASE=" + login["database"],
	}
	if ca := login["ca.crt"]; ca != "" {
		path := filepath.Join(f.TempDir(), "ca.crt")
		f.Must(os.WriteFile(path, []byte(ca), 0o600))
		env = append(env, "PGSSLROOTCERT="+path)
	}
	return f.PSQL("", sql, env...)
}
