package effective

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

var local *stack.Stack

func TestMain(m *testing.M) {
	var err error
	code := 1
	if local, err = stack.StartEmpty(); err == nil {
		code = m.Run()
		err = errors.Join(err, local.Stop())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

type fixture struct{ pgtest.Server }

// onBothVersions gives fn a server with a login named admin, which has no rights at all.
func onBothVersions(t *testing.T, fn func(f *fixture, major int)) {
	t.Parallel()
	for major, version := range map[int]tools.Set{14: tools.PostgreSQL14, 18: tools.PostgreSQL18} {
		t.Run(fmt.Sprint(major), func(t *testing.T) {
			t.Parallel()
			f := &fixture{pgtest.Start(t, local, stack.PostgresOptions{Version: version})}
			f.SQL("CREATE ROLE admin LOGIN PASSWORD 'admin'")
			fn(f, major)
		})
	}
}

// read calls fn with the admin's session.
func (f *fixture) read(database string, fn func(*postgres.Session) error) {
	f.Helper()
	servers := postgres.NewReader()
	defer servers.Close()
	settings := postgres.Settings{Host: f.PG.Host, Port: uint16(f.PG.Port), Database: database, SSLMode: "disable", Username: "admin", Password: []byte("admin")} //nolint:gosec // It is a port.
	f.Must(servers.Use(f.Context(), "test", settings, fn))
}
