//go:build e2e

package pooler

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

func TestPgBouncerPoolsNewRolesInClosedDatabases(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		server stack.PostgresOptions
		mode   stack.PoolMode
		// inherited is the search_path of a client that follows one that has set it.
		inherited string
	}{
		"Session":     {stack.PostgresOptions{}, stack.SessionPooling, `"$user", public`},
		"Transaction": {stack.PostgresOptions{Imitates: stack.Azure, Version: tools.PostgreSQL14}, stack.TransactionPooling, "left_behind"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := pgtest.Start(t, harness.Local, tc.server)
			pooler := s.NewPooler(harness.Local, stack.PgBouncerOptions{Mode: tc.mode, PoolSize: 1, Settings: []string{"application_name_add_host=1"}})
			s.SQL("CREATE ROLE app LOGIN PASSWORD 'first'", "CREATE DATABASE app TEMPLATE template0 OWNER app", "REVOKE ALL ON DATABASE app FROM PUBLIC")
			want := func(more, query, words string) string {
				t.Helper()
				out, _ := s.PSQL(fmt.Sprintf("host=%s port=%d user=app password=first %s", pooler.Host, pooler.Port, more), query)
				if !strings.Contains(out, words) {
					t.Errorf("%s with %q gives %q, want %q", query, more, out, words)
				}
				return out
			}
			want("", "SET search_path = left_behind", "SET")
			want("", "SHOW search_path", tc.inherited)
			const backend = "SELECT 'pid ' || pg_backend_pid()"
			want("", backend, want("", backend, "pid "))
			want("", "SHOW application_name", "127.0.0.1")
			want("options=-cwork_mem=8MB", "SELECT", "unsupported startup parameter")
			s.SQL("ALTER ROLE app PASSWORD 'second'")
			want("", "SELECT", "authentication failed")
			want("password=second", "SELECT 'in as ' || current_user", "in as app")

			// The connection that looks passwords up is out of an owner's reach.
			want("password=second dbname=postgres", "DROP DATABASE app WITH (FORCE)", "terminate")
			s.EndLookups("app")
			want("password=second dbname=postgres", "DROP DATABASE app WITH (FORCE)", "DROP DATABASE")
		})
	}
}
