package takeover

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
)

// servers are the one that the teams share, and the one that their Subscriptions copy from.
type servers struct{ main, publisher *harness.Fixture }

func startServers(t *testing.T) servers {
	t.Helper()
	// Claims hold the system identifier, so it is the same in each run.
	start := func(systemID uint64) *harness.Fixture {
		pg, err := harness.Local.StartPostgres(t.Context(), stack.PostgresOptions{
			SystemID: systemID, LabelProvider: true, Settings: []string{"autovacuum=off", "shared_buffers=16MB"},
		})
		f := &harness.Fixture{Server: pgtest.Server{T: t, PG: pg}, Created: &harness.Objects{}}
		f.Must(err)
		t.Cleanup(func() { f.Must(pg.Remove()) })
		return f
	}
	return servers{main: start(1001), publisher: start(1002)}
}

func (s servers) team(name string) team {
	f := *s.main
	f.NS, f.ClusterScope = name, name == wide
	return team{&f}
}

// variables are what differs from run to run, by the word that stands for it in a recording.
func (s servers) variables() map[string]string {
	return map[string]string{
		"${MAIN_PORT}":      strconv.Itoa(s.main.PG.Port),
		"${PUBLISHER_PORT}": strconv.Itoa(s.publisher.PG.Port),
		// Both servers have this one.
		"${ADMIN_PASSWORD}": s.main.PG.Password,
	}
}

func (s servers) withVariables(text string) string {
	for name, value := range s.variables() {
		text = regexp.MustCompile(`\b`+value+`\b`).ReplaceAllLiteralString(text, name)
	}
	return text
}

func (s servers) withValues(text string) string {
	for name, value := range s.variables() {
		text = strings.ReplaceAll(text, name, value)
	}
	return text
}

// The server that a dump is restored to has its superuser already, with another password.
var notRestored = regexp.MustCompile(`(?m)^(CREATE ROLE postgres;|ALTER ROLE postgres WITH .*|\\(un)?restrict .*|--.*)\n`)

// leftOutOfDumps gives the psql commands for what pg_dumpall omits: slots, whether
// a subscription runs, and closed databases, such as a tenant's before it is marked.
const leftOutOfDumps = `
	SELECT CASE slot_type
		WHEN 'physical' THEN format('SELECT pg_create_physical_replication_slot(%L, %L);', slot_name, restart_lsn IS NOT NULL)
		ELSE format(E'\\connect %I\nSELECT pg_create_logical_replication_slot(%L, %L);', database, slot_name, plugin) END
	FROM pg_replication_slots
	UNION ALL
	SELECT format('CREATE DATABASE %I OWNER %I ALLOW_CONNECTIONS false CONNECTION LIMIT %s;', datname, pg_get_userbyid(datdba), datconnlimit)
	FROM pg_database WHERE NOT datallowconn AND datname <> 'template0'
	UNION ALL
	SELECT format(E'\\connect %I\nALTER SUBSCRIPTION %I ENABLE;', datname, subname)
	FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE subenabled
	ORDER BY 1`

// dump returns a psql script that makes the same server out of a new one.
func dump(f *harness.Fixture) string {
	f.Helper()
	return notRestored.ReplaceAllString(runClient(f, "", "pg_dumpall"), "") + runClient(f, leftOutOfDumps, "psql", "-XAt", "--set=ON_ERROR_STOP=1")
}

func restore(f *harness.Fixture, script string) {
	f.Helper()
	runClient(f, script, "psql", "-Xq", "--set=ON_ERROR_STOP=1")
}

// runClient runs one of PostgreSQL's programs as the superuser.
func runClient(f *harness.Fixture, input, program string, args ...string) string {
	f.Helper()
	cmd := exec.CommandContext(f.Context(), f.PG.Prefix.Bin(program), args...)
	cmd.Env = []string{"PGHOST=" + f.PG.Host, fmt.Sprint("PGPORT=", f.PG.Port), "PGUSER=" + stack.Superuser, "PGPASSWORD=" + f.PG.Password}
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil {
		f.Fatalf("%s: %v\n%s", program, err, &complaints)
	}
	return string(out)
}
