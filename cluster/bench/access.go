package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
)

const accessRoles = 20

// grantStatement matches a GRANT or a REVOKE in the server's log, and no query that has one as text.
var grantStatement = regexp.MustCompile(`(GRANT|REVOKE) [A-Z, ]+ ON .*`)

// databaseAccess measures one DatabaseAccess for 20 roles on 20,000 tables. One of the roles has an exception, and so no default privileges.
func databaseAccess(ctx context.Context, table io.Writer) error {
	return withTables(ctx, manyTables, func(r *rig) error {
		entries, setup := []string{"{role: reader, profile: read, except: [s.t0]}"}, "CREATE TABLE s.secret ()"
		for i := 1; i < accessRoles; i++ {
			entries = append(entries, fmt.Sprintf("{role: r%d, profile: %s}", i, []string{"read", "write"}[i%2]))
			setup += fmt.Sprintf("; CREATE ROLE r%d LOGIN", i)
		}
		access, err := repeat(1, "DatabaseAccess", "all", defaultConfig+"forProvider: {database: postgres, public: Closed, undeclared: Revoke, "+
			"expect: [{table: s.t0, only: [r1]}], access: ["+strings.Join(entries, ", ")+"]}")
		if err == nil {
			_, err = r.query(ctx, "postgres", setup)
		}
		if err != nil {
			return err
		}
		c, err := r.apply(ctx, access)
		if err := errors.Join(err, r.rest(ctx, 1), r.checkGranted(ctx, manyTables)); err != nil {
			return err
		}
		fmt.Fprintf(table, "%d roles on %d tables\ttime\tCPU\tmemory\n", accessRoles, manyTables)
		fmt.Fprintf(table, "Until Ready\t%.1f s\t%.1f s\t%.0f MiB\n", c.wall.Seconds(), c.cpu.Seconds(), mib(c.memory))

		offset, meter := len(r.Postgres.Log()), startMeter(r.provider.PID())
		if _, err := r.passesAfter(ctx, "CREATE TABLE s.later ()"); err != nil {
			return err
		}
		used, statements := meter.stop(), grantStatement.FindAllString(r.Postgres.Log()[offset:], -1)
		alone := len(statements) == 1 && strings.Contains(statements[0], " ON TABLE s.later TO ")
		fmt.Fprintf(table, "One more table\t\t%.1f s\t%.0f MiB\t%d statement %s\n", used.cpu.Seconds(), mib(used.memory), len(statements), verdict(alone, "that table only"))
		readers, err := r.query(ctx, "postgres", "SELECT count(*) FROM pg_roles WHERE oid > 16383 AND has_table_privilege(oid, 's.later', 'SELECT')")
		if err == nil && readers != strconv.Itoa(accessRoles) {
			return fmt.Errorf("%s roles can read the new table", readers)
		}
		return err
	})
}
