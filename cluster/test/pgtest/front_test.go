package pgtest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

func startParallel(t *testing.T, service stack.Service, version tools.Set) *Server {
	t.Parallel()
	s := Start(t, local, stack.PostgresOptions{Imitates: service, Version: version})
	return &s
}

func (s *Server) awaitOpen(f *Front, n int) {
	s.Helper()
	s.Eventually(func() string { return cmp.Diff(n, f.Open()) })
}

func TestAFrontDemandsSNIAndPassesCancelRequestsOn(t *testing.T) {
	s := startParallel(t, stack.Neon, tools.PostgreSQL18)
	pair, root := Issue(t, "front", Issue(t, "ca", nil), "localhost"), filepath.Join(t.TempDir(), "ca.crt")
	s.Must(os.WriteFile(root, pair.Issuer.CertPEM, 0o600))
	f, admin := s.NewFront(FrontOptions{Certificate: pair, Suffix: ".p"}), s.PG.Admin()
	admin.Username += ".p"
	verified := "sslmode=verify-full sslrootcert=" + root

	_, err := s.dial("127.0.0.1", f.Port, admin, "")
	s.wantError(err, "XX000", "insecure")
	_, err = s.dial("127.0.0.1", f.Port, admin, verified)
	s.wantError(err, "XX000", "SNI")
	target := fmt.Sprintf("host=%s port=%d user=%s password=%s dbname=neondb %s", f.Host, f.Port, admin.Username, admin.Password, verified)
	if out, err := s.PSQL(target, "SELECT current_user"); out != "neondb_owner" {
		t.Errorf("psql: %s, %v", out, err)
	}
	conn, err := s.dial(f.Host, f.Port, admin, verified)
	s.Must(err)
	result := conn.PgConn().Exec(t.Context(), "SELECT pg_sleep(60)")
	s.AwaitCatalog("postgres", "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'", "1")
	s.Must(conn.PgConn().CancelRequest(t.Context()))
	s.wantError(result.Close(), "57014", "")

	named := Hello{TLS: true, ServerName: "localhost"}
	if diff := cmp.Diff([]Hello{{}, {TLS: true}, named, named, {TLS: true, ServerName: "localhost", Cancel: true}}, f.Hellos()); diff != "" {
		t.Error(diff)
	}
}

func TestAFrontDemandsItsSuffixAndBans(t *testing.T) {
	s := startParallel(t, stack.Supabase, tools.PostgreSQL14)
	f, admin := s.NewFront(FrontOptions{Suffix: ".p", Bans: true}), s.PG.Admin()
	_, err := s.dial(f.Host, f.Port, admin, "")
	s.wantError(err, "XX000", "Tenant or user not found")
	admin.Username += ".p"
	for range 3 {
		_, err = s.dial(f.Host, f.Port, admin, "sslmode=prefer")
		s.Must(err)
		_, err = s.dial(f.Host, f.Port, admin, "password=wrong")
		s.wantError(err, "28P01", `"postgres"`)
	}
	if _, err = s.dial(f.Host, f.Port, admin, ""); err == nil || !f.Banned() {
		t.Error("three failed passwords brought no ban")
	}
	if logins, failed := f.Logins("postgres"), f.FailedLogins("postgres"); logins != 3 || failed != 4 {
		t.Errorf("got %d logins and %d failed ones, want 3 and 4", logins, failed)
	}
	s.awaitOpen(f, 3)
}

func TestAFrontSleepsWhileNoConnectionIsOpen(t *testing.T) {
	s := startParallel(t, stack.Neon, tools.PostgreSQL14)
	const wakesIn = 300 * time.Millisecond
	for sleepsAfter, wakes := range map[time.Duration]int{0: 2, time.Hour: 1} {
		f, start := s.NewFront(FrontOptions{WakesIn: wakesIn, SleepsAfter: sleepsAfter}), time.Now()
		for range 2 {
			first, err := s.dial(f.Host, f.Port, s.PG.Admin(), "")
			s.Must(err)
			second, err := s.dial(f.Host, f.Port, s.PG.Admin(), "")
			s.Must(err)
			s.Must(first.Close(t.Context()))
			s.Must(second.Close(t.Context()))
			s.awaitOpen(f, 0)
		}
		if took := time.Since(start); f.Wakes() != wakes || took < time.Duration(wakes)*wakesIn {
			t.Errorf("sleeping after %v, it woke %d times in %v, want %d times", sleepsAfter, f.Wakes(), took, wakes)
		}
	}
}

func TestAFailoverLeavesOpenConnectionsBehind(t *testing.T) {
	s := startParallel(t, stack.RDS, tools.PostgreSQL14)
	f, standby := s.NewFront(FrontOptions{}), Start(t, local, stack.PostgresOptions{StandbyOf: s.PG})
	before, err := s.dial(f.Host, f.Port, s.PG.Admin(), "")
	s.Must(err)
	f.Switch(standby.PG)
	after, err := s.dial(f.Host, f.Port, s.PG.Admin(), "")
	s.Must(err)
	left, moved := customer{Server: *s, conn: before}, customer{Server: standby, conn: after}
	s.wantError(moved.try("CREATE ROLE moved"), "25006", "read-only")

	s.Must(standby.PG.Promote(t.Context()))
	moved.may("CREATE ROLE moved")
	moved.mayNotChange("rds_iam")
	left.may("CREATE ROLE stayed")
	const roles = "SELECT rolname FROM pg_roles WHERE rolname IN ('moved', 'stayed')"
	s.Catalog("postgres", roles, "stayed")
	standby.Catalog("postgres", roles, "moved")
}
