package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// configs is how many are in use. The limits are the provider's defaults.
const (
	configs         = 50
	processLimit    = 16
	connectionLimit = 32
)

// manyConfigs gives each config an admin of its own, so that none can share a process or a connection.
func manyConfigs(ctx context.Context, table io.Writer) error {
	return withRig(ctx, stack.Start, func(r *rig) error {
		objects, err := r.useConfigs(ctx)
		if err != nil {
			return err
		}
		var connections int
		working, stop := context.WithCancel(ctx)
		var counter errgroup.Group
		counter.Go(func() (err error) {
			for n := 0; err == nil && pause(working, 100*time.Millisecond) == nil; connections = max(connections, n) {
				n, err = r.connections(ctx, 0)
			}
			return err
		})
		c, err := r.apply(ctx, objects)
		stop()
		if err := errors.Join(err, counter.Wait()); err != nil {
			return err
		}
		fmt.Fprintf(table, "%d ProviderConfigs, %d resources\tplugin processes\tconnections\tmemory\n", configs, len(objects))
		fmt.Fprintf(table, "at most, in the %.0f s until Ready\t%d %s\t%d %s\t%.0f MiB\n", c.wall.Seconds(),
			c.descendants, verdict(c.descendants <= processLimit, fmt.Sprint(processLimit)),
			connections, verdict(connections <= connectionLimit, fmt.Sprint(connectionLimit)), mib(c.memory))

		start := time.Now()
		var idle usage
		err = until(ctx, time.Second, func(ctx context.Context) (_ bool, err error) {
			idle = sample(r.provider.PID())
			// A scan for drift may just be logged in.
			connections, err = r.connections(ctx, 2*time.Second)
			return idle.descendants+connections == 0 || time.Since(start) > 2*time.Minute, err
		})
		fmt.Fprintf(table, "%.0f s later\t%d %s\t%d %s\t%.0f MiB\n", time.Since(start).Seconds(),
			idle.descendants, verdict(idle.descendants == 0, "0"), connections, verdict(connections == 0, "0"), mib(idle.memory))
		return err
	})
}

// useConfigs makes the configs, and describes four resources for each.
func (r *rig) useConfigs(ctx context.Context) (objects []object, err error) {
	all, err := repeat(configs, "ProviderConfig", "admin@", "username: admin@, sslMode: disable, credentials: {source: Secret, secretRef: {name: admin}}")
	for _, u := range all {
		_, sqlErr := r.query(ctx, "postgres", fmt.Sprintf("CREATE ROLE %s LOGIN SUPERUSER PASSWORD '%s'", u.GetName(), r.Postgres.Password))
		err = errors.Join(err, sqlErr, r.Client.Create(ctx, u))
	}
	for _, resource := range [][2]string{
		{"Role", "login: true"}, {"Database", "owner: app@"}, {"Schema", "database: app@"},
		{"Grant", "role: app@, database: app@, schema: app@, objectType: schema, privileges: [USAGE]"},
	} {
		some, decodeErr := repeat(configs, resource[0], "app@", "providerConfigRef: {kind: ProviderConfig, name: admin@}, forProvider: {"+resource[1]+"}")
		objects, err = append(objects, some...), errors.Join(err, decodeErr)
	}
	return objects, errors.Join(err, r.start(ctx))
}
