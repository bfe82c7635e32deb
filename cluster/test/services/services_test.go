package services

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

func TestTheJobOnEachService(t *testing.T) {
	t.Parallel()
	for _, service := range stack.Services {
		for _, version := range []tools.Set{tools.PostgreSQL14, tools.PostgreSQL18} {
			t.Run(string(service)+"/"+version.Name, func(t *testing.T) {
				s := harness.Managed(t, service)
				s.Version = version
				f := harness.Parallel(t, s)
				f.RunJobThroughBothConfigs()
				if harness.Field(f.DefaultConfig(), "status.service") == "" {
					t.Error("the service was not recognised")
				}
			})
		}
	}
}

func TestTheJobWithALimitedAdminOn14(t *testing.T) {
	harness.Parallel(t, harness.Setting{Limited: true, Version: tools.PostgreSQL14}).RunJobThroughBothConfigs()
}

func TestNeonNamesTheFieldThatItNeeds(t *testing.T) {
	s := harness.Managed(t, stack.Neon)
	s.Config = ""
	f := harness.Parallel(t, s)
	u := f.Failing(f.Create("Role", "r", "login: true", harness.WithSecret), "InvalidProviderConfig", "spec.passwordEncoding", "Plain")
	f.Patch(f.DefaultConfig(), "spec: {passwordEncoding: Plain}")
	f.Ready(u)
	f.WantLogins(true, f.Secret("conn"))
	f.Nowhere(f.Secret("conn")["password"], u)

	// The server would take this one for a verifier.
	f.SetSecret("pw", map[string]string{"pw": "md5" + strings.Repeat("a", 32)})
	f.Failing(f.Create("Role", "odd", harness.WithPassword), "InvalidInput", "passwordSecretRef", "Plain")
}

func TestSupabaseNamesTheFieldThatItNeeds(t *testing.T) {
	s := harness.Managed(t, stack.Supabase)
	s.Config = "spec: {username: postgres}"
	f := harness.Parallel(t, s)
	config := f.Condition(f.DefaultConfig(), "Ready", "AuthenticationFailed", "spec.loginSuffix")
	f.Patch(config, "spec: {loginSuffix: "+strings.TrimPrefix(harness.SupabaseSuffix, ".")+"}")
	var roles []harness.Object
	f.SetSecret("pw", map[string]string{"pw": "right"})
	for _, name := range []string{"a", "b", "c"} {
		roles = append(roles, f.Apply("Role", name, harness.WithPassword))
	}

	// One test login finds the first change. Two more would get the address banned.
	f.SQL("ALTER ROLE a PASSWORD 'drift'", "ALTER ROLE b PASSWORD 'drift'", "ALTER ROLE c PASSWORD 'drift'")
	for _, u := range roles {
		f.Ready(f.Reconcile(u))
	}
	if !f.CanLogIn("a", "right", "postgres") || f.Front.FailedLogins("a") != 1 || f.Front.FailedLogins("b")+f.Front.FailedLogins("c") > 0 {
		t.Errorf("the first password was not restored, or others were tried:\n%s", f.PG.Tail(20))
	}
}

func TestTwoProjectsBehindOneAddressAreTwoServers(t *testing.T) {
	f := harness.Parallel(t, harness.Managed(t, stack.Supabase))
	second := pgtest.Start(t, harness.Local, f.Postgres)
	f.Front.AddProject(".second", second.PG)
	login := second.PG.AdminCredentials()
	other := f.Neighbour(false, map[string]string{"username": login["username"], "password": login["password"]})
	other.Patch(other.DefaultConfig(), "spec: {loginSuffix: .second}")

	mine := f.Apply("Role", "app", "connectionLimit: 1")
	other.Apply("Role", "app", "connectionLimit: 2")
	f.Catalog("postgres", harness.LimitOf, "1", "app")
	second.Catalog("postgres", harness.LimitOf, "2", "app")

	// A claim on one gives no right to the other's role of that name.
	second.SQL("CREATE ROLE theirs")
	moved := f.Apply("Role", "theirs", "")
	f.DeleteAll(mine)
	f.SetSecret("admin", other.Secret("admin"))
	f.Patch(f.DefaultConfig(), "spec: {loginSuffix: .second}")
	f.Failing(f.Reconcile(moved), "AlreadyExists")
}

func TestEachServicesOwnRolesAreProtectedOnlyThere(t *testing.T) {
	t.Parallel()
	own := map[stack.Service][]string{
		stack.RDS: {"rds_superuser"}, stack.CloudSQL: {"cloudsqlagent"}, stack.Azure: {"replication"},
		stack.Neon: {"neon_superuser"}, stack.Supabase: {"anon", "supabase_auth_admin"},
	}
	for service, roles := range own {
		t.Run(string(service), func(t *testing.T) {
			f := harness.Parallel(t, harness.Managed(t, service))
			for i, name := range roles {
				f.Failing(f.Create("Role", fmt.Sprint("r", i), "name: "+name, harness.Adopt), "Protected", name)
			}
			f.Apply("Role", "audit", "name: rds_pgaudit")
			if service != stack.Supabase {
				f.Apply("Role", "anon", "")
			}
		})
	}
}
