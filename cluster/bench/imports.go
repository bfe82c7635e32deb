package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"cmp"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

// imports runs bin/kubectl-xpg on states of one role's Grants, which is the most that can overlap. It needs no stack.
func imports(ctx context.Context, table io.Writer) error {
	root, err := tools.Root()
	if err != nil {
		return err
	}
	fmt.Fprintln(table, "Grants of one table each\ttime\tCPU\tCPU, against a tenth as many")
	var last time.Duration
	for _, grants := range []int{100, 1000, 10_000} {
		// The best of three, as the small runs are shorter than the machine's noise.
		state, wall, cpu := stateOfGrants(grants), time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
		for range 3 {
			var report bytes.Buffer
			cmd := exec.CommandContext(ctx, filepath.Join(root, "bin", "kubectl-xpg"), "import")
			cmd.Stdin, cmd.Stderr = strings.NewReader(state), &report
			start := time.Now()
			if err := cmd.Run(); err != nil {
				return fmt.Errorf("%w: %s", err, &report)
			}
			wall, cpu = min(wall, time.Since(start)), min(cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
			if want := fmt.Sprintf("\n%d manifests printed", grants); !strings.Contains("\n"+report.String(), want) {
				return fmt.Errorf("not all of %d Grants were printed: %.500s", grants, &report)
			}
		}
		growth := ""
		if last > 0 {
			factor := cpu.Seconds() / last.Seconds()
			growth = fmt.Sprintf("%.1f times %s", factor, verdict(factor <= 12, "12"))
		}
		fmt.Fprintf(table, "%d\t%.2f s\t%.2f s\t%s\n", grants, wall.Seconds(), cpu.Seconds(), growth)
		last = cpu
	}
	return nil
}

func stateOfGrants(n int) string {
	resources := make([]string, n)
	for i := range resources {
		resources[i] = fmt.Sprintf(`{"address": "postgresql_grant.read[%[1]d]", "mode": "managed", "type": "postgresql_grant", "name": "read", "index": %[1]d,
			"values": {"id": "reader_shop_public_table_t%[1]d", "role": "reader", "database": "shop", "schema": "public", "object_type": "table",
				"objects": ["t%[1]d"], "columns": null, "privileges": ["SELECT"], "with_grant_option": false},
			"sensitive_values": {"objects": [false], "privileges": [false]}}`, i)
	}
	return `{"format_version": "1.0", "values": {"root_module": {"resources": [` + strings.Join(resources, ",") + `]}}}`
}

// importServer imports servers of two sizes and plans the result, to show that the number of queries does not grow with the tables.
func importServer(ctx context.Context, table io.Writer) (err error) {
	s, err := stack.StartEmpty()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Stop()) }()
	fmt.Fprintln(table, "command\troles\ttables\tmanifests\ttime\tmemory\tqueries")
	var first, firstPlan int
	for _, tables := range []int{2000, 20_000} {
		pg, err := startLargeServer(ctx, s, tables)
		if err != nil {
			return err
		}
		run, err := runXPG(ctx, pg, nil, "import", "--dsn", pg.URL("postgres"))
		if err != nil {
			return err
		}
		if !strings.HasSuffix(run.report, " 0 PostgreSQL resources left out\n") {
			return fmt.Errorf("not all was imported: %.500s", run.report)
		}
		first = cmp.Or(first, run.queries)
		manifests := bytes.Count(run.output, []byte("\nkind: "))
		fmt.Fprintf(table, "import\t%d\t%d\t%d\t%s\n", largeRoles, tables, manifests, run.cells(first))
		// It fails unless the plan is empty.
		if run, err = runXPG(ctx, pg, run.output, "plan", "-f", "-", "--dsn", pg.URL("postgres")); err != nil {
			return err
		}
		firstPlan = cmp.Or(firstPlan, run.queries)
		fmt.Fprintf(table, "plan\t%d\t%d\t%d\t%s\n", largeRoles, tables, manifests, run.cells(firstPlan))
		if err := pg.Remove(); err != nil {
			return err
		}
	}
	return nil
}

const largeRoles = 200

// startLargeServer starts a server with 200 roles, and a database with tables in 20 schemas.
// One group reads all of a schema by default privileges. Each table also has three logins with different
// privileges, so most Grants need lists. One table in 50 has a column grant and a policy.
func startLargeServer(ctx context.Context, s *stack.Stack, tables int) (*stack.Postgres, error) {
	pg, err := s.StartPostgres(ctx, stack.PostgresOptions{Settings: []string{"log_statement=all", "autovacuum=off"}})
	if err != nil {
		return nil, err
	}
	for _, step := range [][2]string{{"postgres", "CREATE DATABASE large"}, {"large", fmt.Sprintf(`DO $$ BEGIN
		FOR i IN 0..19 LOOP
			EXECUTE format('CREATE ROLE owner%%s; CREATE ROLE readers%%1$s; CREATE SCHEMA s%%1$s AUTHORIZATION owner%%1$s; GRANT USAGE ON SCHEMA s%%1$s TO readers%%1$s;
				ALTER DEFAULT PRIVILEGES FOR ROLE owner%%1$s IN SCHEMA s%%1$s GRANT SELECT ON TABLES TO readers%%1$s', i);
		END LOOP;
		FOR i IN 0..159 LOOP
			EXECUTE format('CREATE ROLE login%%s LOGIN IN ROLE readers%%s; ALTER ROLE login%%1$s SET work_mem = 8192', i, i %% 20);
		END LOOP;
		FOR i IN 0..%d LOOP
			EXECUTE format('SET ROLE owner%%s; CREATE TABLE s%%1$s.t%%s (id int); GRANT INSERT, UPDATE ON s%%1$s.t%%2$s TO login%%s;
				GRANT DELETE ON s%%1$s.t%%2$s TO login%%4$s; GRANT SELECT, TRUNCATE ON s%%1$s.t%%2$s TO login%%5$s', i %% 20, i, i %% 53, 53 + i %% 47, 100 + i %% 59);
			IF i %% 50 = 0 THEN
				EXECUTE format('GRANT UPDATE (id) ON s%%s.t%%s TO login159; CREATE POLICY own ON s%%1$s.t%%2$s USING (id = 1)', i %% 20, i);
				COMMIT; -- One transaction cannot lock that many tables.
			END IF;
		END LOOP; END $$`, tables-1)}, {"large", "ANALYZE"}} {
		conn, err := pg.Connect(ctx, step[0])
		if err != nil {
			return nil, err
		}
		_, err = conn.Exec(ctx, step[1])
		if err := errors.Join(err, conn.Close(ctx)); err != nil {
			return nil, fmt.Errorf("cannot fill the server: %w", err)
		}
	}
	return pg, nil
}

// An xpgRun is what one run of a command printed, and what it took.
type xpgRun struct {
	output  []byte
	report  string
	wall    time.Duration
	memory  uint64
	queries int
}

var loggedQuery = regexp.MustCompile(`LOG:  (statement|execute)`)

// runXPG runs bin/kubectl-xpg, which must succeed, and counts its queries to a server of startLargeServer.
func runXPG(ctx context.Context, pg *stack.Postgres, stdin []byte, args ...string) (run xpgRun, err error) {
	root, err := tools.Root()
	if err != nil {
		return run, err
	}
	var report strings.Builder
	cmd := exec.CommandContext(ctx, filepath.Join(root, "bin", "kubectl-xpg"), args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &report
	logged, start := len(pg.Log()), time.Now()
	if run.output, err = cmd.Output(); err != nil {
		return run, fmt.Errorf("%s: %w: %.500s%.500s", args[0], err, &report, run.output)
	}
	run.wall, run.report = time.Since(start), report.String()
	run.memory = uint64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) << 10 //nolint:gosec // It is not negative.
	// How many connections are opened depends on timing, and each starts with its settings.
	log := pg.Log()[logged:]
	run.queries = len(loggedQuery.FindAllStringIndex(log, -1)) - strings.Count(log, "statement: SET LOCAL statement_timeout = 0;")
	return run, nil
}

// cells are the time, the memory and the queries, each against its target.
func (r xpgRun) cells(mostQueries int) string {
	return fmt.Sprintf("%.1f s %s\t%.0f MiB %s\t%d %s", r.wall.Seconds(), verdict(r.wall < 10*time.Second, "10 s"),
		mib(r.memory), verdict(mib(r.memory) < 300, "300 MiB"), r.queries, verdict(r.queries <= mostQueries, "no growth"))
}
