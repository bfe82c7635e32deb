package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

var (
	databases = flag.Int("databases", 50, "how many databases, with 100 resources each, the benchmark scale grows to")
	window    = flag.Duration("settled", 10*time.Minute, "how long it then watches them; the default is the provider's poll interval")
)

const team = "team"

// A size is what some resources cost. Idle is the provider's memory before them.
type size struct {
	cost
	work work
	n    int
	idle uint64
}

func (s size) milliseconds() float64 { return s.wall.Seconds() * 1000 / float64(s.n) }
func (s size) kibibytes() float64    { return float64(s.memory-s.idle) / 1024 / float64(s.n) }

func (s size) String() string {
	return fmt.Sprintf("%d mixed resources\t%.0f s, %.1f ms each\t%.0f MiB at most, %.0f KiB each", s.n, s.wall.Seconds(), s.milliseconds(), mib(s.memory), s.kibibytes())
}

// scale applies a tenth of the resources, then all on another stack, and then watches those.
func scale(ctx context.Context, table io.Writer) error {
	var small size
	err := withRig(ctx, stack.StartAudited, func(r *rig) (err error) {
		small, err = r.grow(ctx, max(*databases/10, 1))
		return err
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(table, small)
	small.work.print(table, small.n)
	return withRig(ctx, stack.StartAudited, func(r *rig) error {
		large, err := r.grow(ctx, *databases)
		if err != nil {
			return err
		}
		slower, larger := large.milliseconds()/small.milliseconds(), large.kibibytes()/small.kibibytes()
		fmt.Fprintln(table, large, verdict(mib(large.memory) < 400, "400 MiB"))
		large.work.print(table, large.n)
		fmt.Fprintf(table, "growth for each\t%.2f times %s\t%.2f times %s\n", slower, verdict(slower <= 1.25, "1.25"), larger, verdict(larger <= 1.25, "1.25"))

		if err := r.addTables(ctx); err != nil {
			return err
		}
		// On a server without writes, scans would have nothing to do.
		busy, stop := context.WithCancel(ctx)
		var writer errgroup.Group
		writer.Go(func() error { return r.keepWriting(busy) })
		if err = r.settled(ctx, table, large.n); err == nil {
			err = r.drift(ctx, table)
		}
		stop()
		return errors.Join(err, writer.Wait())
	})
}

func (r *rig) grow(ctx context.Context, databases int) (s size, err error) {
	if err := errors.Join(r.start(ctx), r.rest(ctx, 0)); err != nil {
		return s, err
	}
	s.n, s.idle = databases*stack.TeamSize, sample(r.provider.PID()).memory
	objects := teams(team, databases)
	work, stopProfile := r.startWork(ctx), r.profileCPU(ctx, fmt.Sprint("scale-cpu-", s.n))
	if s.cost, err = r.apply(ctx, objects); err == nil {
		s.work, err = work()
	}
	if err := errors.Join(err, stopProfile()); err != nil {
		return s, err
	}
	return s, errors.Join(r.checkTeams(ctx, team, databases), r.profile(ctx, fmt.Sprint("scale-heap-", s.n), "heap"))
}

// addTables gives each Grant on all tables 20 of them, and waits until it covers them.
func (r *rig) addTables(ctx context.Context) error {
	for i := range *databases {
		_, err := r.query(ctx, fmt.Sprint(team, i), `DO $$ BEGIN FOR n IN 0..99 LOOP
			EXECUTE format('CREATE TABLE %I.t%s ()', current_database() || '-schema' || n % 5, n); END LOOP; END $$`)
		if err != nil {
			return err
		}
	}
	for i := range *databases {
		err := until(ctx, 250*time.Millisecond, func(ctx context.Context) (bool, error) {
			granted, err := r.query(ctx, fmt.Sprint(team, i), `SELECT count(relacl) FROM pg_class WHERE relname ~ '^t[0-9]'`)
			return granted == "100", err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) keepWriting(ctx context.Context) error {
	conn, err := r.Postgres.Connect(ctx, "postgres")
	if err != nil {
		return err
	}
	lasting := context.WithoutCancel(ctx)
	defer conn.Close(lasting)
	for err == nil && pause(ctx, 100*time.Millisecond) == nil {
		_, err = conn.Exec(lasting, "SELECT pg_current_xact_id()")
	}
	return err
}

// settled measures a span in which each resource is polled about once.
func (r *rig) settled(ctx context.Context, table io.Writer, n int) error {
	if err := errors.Join(r.rest(ctx, n), r.flush(ctx)); err != nil {
		return err
	}
	before, err := r.scrape(ctx)
	if err != nil {
		return err
	}
	audit, m, server := r.Audit(), startMeter(r.provider.PID()), sample(r.Postgres.PID()).cpu
	err = pause(ctx, *window)
	used, server := m.stop(), sample(r.Postgres.PID()).cpu-server
	traffic, auditErr := audit()
	after, scrapeErr := r.scrape(ctx)
	if err := errors.Join(err, auditErr, scrapeErr, r.profileCPU(ctx, "settled-cpu")()); err != nil {
		return err
	}
	writes, share := mutating(traffic), 100*used.cpu.Seconds()/window.Seconds()
	fmt.Fprintf(table, "settled for %s\t%d mutating requests %s\t%.1f%% of a core %s\n",
		*window, len(writes), verdict(len(writes) == 0, "0"), share, verdict(share < 10, "10%"))
	fmt.Fprintf(table, "\t%d passes, %.1f logins a second\t%.0f MiB at most, PostgreSQL at %.0f%% of a core\n",
		after.passes()-before.passes(), float64(traffic.Logins)/window.Seconds(), mib(used.memory), 100*server.Seconds()/window.Seconds())
	if len(writes) > 0 {
		fmt.Fprintf(table, "\tlike %v\n", writes[0])
	}
	return nil
}

func mutating(t stack.Traffic) []stack.Request {
	return slices.DeleteFunc(t.Requests, func(q stack.Request) bool { return !q.Mutates() || q.ObjectRef.Resource == "leases" })
}

// flush waits, for at most two minutes, for the writes that trail a pass: its
// Events are sent in the background, and its config counts its users late.
func (r *rig) flush(ctx context.Context) error {
	for range 40 {
		audit := r.Audit()
		if err := pause(ctx, 3*time.Second); err != nil {
			return err
		}
		if traffic, err := audit(); err != nil || len(mutating(traffic)) == 0 {
			return err
		}
	}
	return nil
}
