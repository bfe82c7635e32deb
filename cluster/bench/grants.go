package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// manyTables is the size of the schema under the Grant on all tables.
const manyTables = 20_000

// manyGrants measures many Grants on one table each, and one Grant on many tables.
func manyGrants(ctx context.Context, table io.Writer) error {
	fmt.Fprintln(table, "Grants of one table each\tall Ready\tCPU\tpasses after an unrelated CREATE TABLE\tCPU, against a tenth as many")
	var last time.Duration
	for _, n := range []int{50, 500} {
		err := withTables(ctx, n, func(r *rig) error {
			c, err := r.applyGrants(ctx, n, "objects: [t@], ")
			if err != nil {
				return err
			}
			woken, err := r.passesAfter(ctx, "CREATE TABLE s.unrelated ()")
			growth := ""
			if factor := c.cpu.Seconds() / last.Seconds(); last > 0 {
				growth = fmt.Sprintf("%.1f times %s", factor, verdict(factor <= 12, "12"))
			}
			fmt.Fprintf(table, "%d\t%.1f s\t%.1f s\t%d\t%s\n", n, c.wall.Seconds(), c.cpu.Seconds(), woken, growth)
			last = c.cpu
			return errors.Join(err, r.checkGranted(ctx, n))
		})
		if err != nil {
			return err
		}
	}
	return withTables(ctx, manyTables, func(r *rig) error {
		c, err := r.applyGrants(ctx, 1, "")
		if err != nil {
			return err
		}
		offset := len(r.Postgres.Log())
		_, err = r.passesAfter(ctx, "CREATE TABLE s.later ()")
		statements := len(regexp.MustCompile(`(GRANT|REVOKE) `).FindAllString(r.Postgres.Log()[offset:], -1))
		fmt.Fprintf(table, "One Grant on %d tables\t%.1f s\t%.1f s\tGRANTs and REVOKEs for one more table: %d\n", manyTables, c.wall.Seconds(), c.cpu.Seconds(), statements)
		return errors.Join(err, r.checkGranted(ctx, manyTables+1))
	})
}

// withTables calls fn with a provider that scans each second, a role reader, and a schema s with n tables.
func withTables(ctx context.Context, n int, fn func(*rig) error) error {
	return withRig(ctx, stack.Start, func(r *rig) error {
		_, err := r.query(ctx, "postgres", fmt.Sprintf(`DO $$ BEGIN CREATE ROLE reader; CREATE SCHEMA s;
			FOR i IN 0..%d LOOP EXECUTE format('CREATE TABLE s.t%%s ()', i); IF i %% 100 = 0 THEN COMMIT; END IF; END LOOP; END $$`, n-1))
		if err := errors.Join(err, r.start(ctx, "--drift-interval=1s"), r.rest(ctx, 0)); err != nil {
			return err
		}
		return fn(r)
	})
}

func (r *rig) applyGrants(ctx context.Context, n int, objects string) (cost, error) {
	grants, err := repeat(n, "Grant", "g@", defaultConfig+"forProvider: {"+objects+"role: reader, database: postgres, schema: s, objectType: table, privileges: [SELECT]}")
	if err != nil {
		return cost{}, err
	}
	c, err := r.apply(ctx, grants)
	return c, errors.Join(err, r.rest(ctx, n))
}

// passesAfter runs a statement, and counts the passes until a scan has seen it and all is at rest.
func (r *rig) passesAfter(ctx context.Context, statement string) (int, error) {
	const scans = `provider_postgresql_drift_scans_total{result="success"}`
	before, err := r.scrape(ctx)
	if err == nil {
		_, err = r.query(ctx, "postgres", statement)
	}
	if err != nil {
		return 0, err
	}
	// The first scan may have begun before the statement, and the last gives the passes time to start.
	err = until(ctx, time.Second, func(ctx context.Context) (bool, error) {
		now, err := r.scrape(ctx)
		return now.sum(scans) >= before.sum(scans)+3, err
	})
	if err := errors.Join(err, r.rest(ctx, 0)); err != nil {
		return 0, err
	}
	after, err := r.scrape(ctx)
	return after.passes() - before.passes(), err
}

func (r *rig) checkGranted(ctx context.Context, n int) error {
	got, err := r.query(ctx, "postgres", "SELECT count(*) FROM pg_class, aclexplode(relacl) WHERE grantee = 'reader'::regrole")
	if err == nil && got != strconv.Itoa(n) {
		return fmt.Errorf("%s of %d tables were granted", got, n)
	}
	return err
}
