package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// batch is how many resources of each kind the trips are averaged over.
const batch = 40

// roundTrips counts what a create and an idle pass ask of the two servers.
func roundTrips(ctx context.Context, table io.Writer) error {
	return withRig(ctx, stack.StartAudited, func(r *rig) error {
		// Scans are counted by the benchmark scale.
		start := func() error { return r.start(ctx, "--drift-interval=0") }
		if err := start(); err != nil {
			return err
		}
		fmt.Fprintln(table, "For each resource\tAPI writes\tof them Events\tAPI reads\tlogins")
		var n int
		for _, resource := range [][2]string{
			{"Role", "forProvider: {login: true}, writeConnectionSecretToRef: {name: app@}"}, {"Database", "forProvider: {}"},
			{"Schema", "forProvider: {database: app0}"},
			{"Grant", "forProvider: {role: app@, database: app0, schema: app@, objectType: schema, privileges: [USAGE]}"},
			{"Extension", "forProvider: {name: citext, database: app@}"},
		} {
			objects, err := repeat(batch, resource[0], "app@", defaultConfig+resource[1])
			if err != nil {
				return err
			}
			audit := r.Audit()
			_, err = r.apply(ctx, objects)
			if err := errors.Join(err, r.flush(ctx), printTrips(table, "create "+resource[0], batch, audit)); err != nil {
				return err
			}
			n += batch
		}
		if err := start(); err != nil {
			return err
		}
		audit := r.Audit()
		return errors.Join(r.rest(ctx, n), printTrips(table, "first pass after a restart", n, audit))
	})
}

func printTrips(table io.Writer, what string, n int, audit func() (stack.Traffic, error)) error {
	traffic, err := audit()
	var writes, events, reads float64
	for _, q := range traffic.Requests {
		switch {
		case !strings.HasPrefix(q.UserAgent, "provider/"):
		case !q.Mutates():
			reads++
		case q.ObjectRef.Resource == "events":
			events++
		default:
			writes++
		}
	}
	each := func(total float64) float64 { return total / float64(n) }
	fmt.Fprintf(table, "%s\t%.1f\t%.1f\t%.1f\t%.2f\n", what, each(writes+events), each(events), each(reads), each(float64(traffic.Logins)))
	return err
}
