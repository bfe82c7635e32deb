package services

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

var behindFront = harness.Setting{Limited: true, BehindFront: &pgtest.FrontOptions{}}

func TestNoPasswordIsTriedThatIsBoundToFail(t *testing.T) {
	f := harness.Parallel(t, behindFront)
	f.SetSecret("pw", map[string]string{"pw": "first"})
	u := f.Apply("Role", "r", harness.WithPassword)
	for _, password := range []string{"second", "first"} {
		f.SetSecret("pw", map[string]string{"pw": password})
		f.AwaitLogin("r", password)
		f.Ready(f.Reconcile(u))
	}
	// Another key is no new password.
	f.SetSecret("pw", map[string]string{"pw": "first", "other": "key"})
	f.Settled(u)
	if failed := f.Front.FailedLogins("r"); failed > 0 {
		t.Fatalf("%d logins have failed", failed)
	}

	// Only a login can find drift, and one is enough.
	f.SQL("ALTER ROLE r PASSWORD 'drift'")
	f.AwaitDrift(f.Reconcile(f.Patch(u, harness.WithPolicy("skip"))))
	f.Reconcile(u)
	f.Patch(u, harness.WithPolicy("manage"))
	f.AwaitLogin("r", "first")
	if failed := f.Front.FailedLogins("r"); failed != 1 {
		t.Errorf("%d logins have failed, want 1", failed)
	}
}

func TestARefusedAdminLoginIsNotRepeated(t *testing.T) {
	f := harness.Parallel(t, behindFront)
	admin := f.Secret("admin")
	admin["password"] = "not yet"
	f.SetSecret("admin", admin)
	config, start := f.Condition(f.DefaultConfig(), "Ready", "AuthenticationFailed", "reconcile-requested-at"), time.Now()
	var roles []harness.Object
	for i := range 20 {
		roles = append(roles, f.Create("Role", fmt.Sprint("r", i), ""))
	}
	for _, u := range roles {
		f.Reconcile(f.Failing(u, "AuthenticationFailed"))
	}
	if failed, most := f.Front.FailedLogins("admin"), 1+int(time.Since(start)/(10*time.Second)); failed > most {
		t.Errorf("%d logins have failed, want at most %d", failed, most)
	}

	f.SQL("ALTER ROLE admin PASSWORD 'not yet'")
	f.Annotate(config, "crossplane.io/reconcile-requested-at", "now")
	for _, u := range roles {
		f.Ready(u)
	}
}

// A login that is a moment old is taken on trust.
const noRecentLogin = "SELECT max(backend_start) < now() - interval '3s' FROM pg_stat_activity WHERE application_name = 'provider-postgresql'"

func TestWritesFollowAFailover(t *testing.T) {
	t.Parallel()
	// A primary that was cut off goes on taking writes, and one that has stepped down refuses them.
	for _, old := range []string{"Primary", "Standby"} {
		t.Run(old, func(t *testing.T) {
			f := harness.Parallel(t, harness.Setting{BehindFront: &pgtest.FrontOptions{}})
			u := f.Apply("Role", "r", "")
			next := pgtest.Start(t, harness.Local, stack.PostgresOptions{StandbyOf: f.PG})
			f.AwaitCatalog("postgres", noRecentLogin, "t")
			if f.Front.Switch(next.PG); old == "Primary" {
				f.Must(next.PG.Promote(t.Context()))
			} else {
				f.Failing(f.Edit(u, "connectionLimit: 1"), "Standby")
				f.Front.Switch(f.PG)
				next = f.Server
			}
			f.Ready(f.Edit(u, "connectionLimit: 5"))
			if next.Catalog("postgres", harness.LimitOf, "5", "r"); old == "Primary" {
				f.Catalog("postgres", harness.LimitOf, "-1", "r")
			}
		})
	}
}

type nowhere string

func (n nowhere) Address() string { return string(n) }

func TestNothingIsWrittenWhileTheAddressLeadsNowhere(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{BehindFront: &pgtest.FrontOptions{}})
	u := f.Apply("Role", "r", "")
	port, err := stack.FreePort(t.Context())
	f.Must(err)
	f.AwaitCatalog("postgres", noRecentLogin, "t")
	f.Front.Switch(nowhere(fmt.Sprint(f.PG.Host, ":", port)))
	f.Failing(f.Edit(u, "connectionLimit: 5"), "ServerUnreachable")
	f.Catalog("postgres", harness.LimitOf, "-1", "r")
	f.Front.Switch(f.PG)
	f.AwaitCatalog("postgres", "SELECT rolconnlimit FROM pg_roles WHERE rolname = 'r'", "5")
}

func TestAServerThatTakes15sToWakeFailsNothing(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{BehindFront: &pgtest.FrontOptions{WakesIn: 15 * time.Second, SleepsAfter: time.Minute}})
	f.Apply("Role", "r", "")
	f.Condition(f.DefaultConfig(), "Ready", "Available")
	if f.NeverSaid("ServerUnreachable"); f.Front.Wakes() != 1 {
		t.Errorf("the server woke %d times", f.Front.Wakes())
	}
}

func TestEachConfigHasItsOwnDriftInterval(t *testing.T) {
	quiet := harness.Alone(t, harness.Setting{BehindFront: &pgtest.FrontOptions{}, Config: "spec: {driftInterval: 0}"})
	harness.RestartProvider(t, "--drift-interval=100ms", "--idle-timeout=200ms")
	slow := harness.NewFixture(t, harness.Setting{BehindFront: &pgtest.FrontOptions{}, Config: "spec: {driftInterval: 1s}"})
	for _, f := range []*harness.Fixture{quiet, slow} {
		// No poll falls into the test.
		f.Annotate(f.DefaultConfig(), "crossplane.io/poll-interval", "87600h")
		f.Apply("Role", "r", "", "metadata: {annotations: {crossplane.io/poll-interval: 87600h}}")
	}
	config := quiet.DefaultConfig()
	quiet.Await(config, "left alone", func() bool { return harness.Field(config, "status.users") == "1" && quiet.Front.Open() == 0 })

	logins := quiet.Front.Logins("postgres")
	quiet.SQL("ALTER ROLE r CONNECTION LIMIT 1")
	for range 3 {
		slow.SQL("ALTER ROLE r CONNECTION LIMIT 1")
		slow.AwaitCatalog("postgres", "SELECT rolconnlimit FROM pg_roles WHERE rolname = 'r'", "-1")
	}
	if quiet.Catalog("postgres", harness.LimitOf, "1", "r"); quiet.Front.Logins("postgres") != logins {
		t.Errorf("there were %d more logins", quiet.Front.Logins("postgres")-logins)
	}
	quiet.Patch(config, "spec: {driftInterval: 1s}")
	quiet.AwaitCatalog("postgres", "SELECT rolconnlimit FROM pg_roles WHERE rolname = 'r'", "-1")
	for _, value := range []string{"10", "-1s", "soon", "1d"} {
		if err := quiet.TryPatch(config, "spec: {driftInterval: "+value+"}"); err == nil || !strings.Contains(err.Error(), "driftInterval") {
			t.Errorf("driftInterval %s gave %v", value, err)
		}
	}
}
