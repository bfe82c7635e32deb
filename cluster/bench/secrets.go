package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

const secrets = 2000

// unrelatedSecrets compares a provider without them, one that sees them arrive, and one that starts among them.
func unrelatedSecrets(ctx context.Context, table io.Writer) error {
	return withRig(ctx, stack.Start, func(r *rig) error {
		peak := func(during func() error) (float64, error) {
			if err := r.start(ctx); err != nil {
				return 0, err
			}
			m := startMeter(r.provider.PID())
			err := errors.Join(during(), pause(ctx, 10*time.Second))
			return mib(m.stop().memory), err
		}
		nothing := func() error { return nil }
		without, err := peak(nothing)
		if err != nil {
			return err
		}
		arriving, err := peak(func() (err error) {
			data := map[string]string{"blob": strings.Repeat("x", 100<<10)}
			for i := 0; i < secrets && err == nil; i++ {
				err = r.CreateSecret(ctx, namespace, fmt.Sprint("unrelated-", i), data)
			}
			return err
		})
		if err != nil {
			return err
		}
		among, err := peak(nothing)
		more := max(arriving, among) - without
		fmt.Fprintf(table, "%d unrelated Secrets of 100 KiB\twithout\tas they arrive\tstarted among them\tmore\n", secrets)
		fmt.Fprintf(table, "peak memory\t%.0f MiB\t%.0f MiB\t%.0f MiB\t%.0f MiB %s\n", without, arriving, among, more, verdict(more < 20, "20 MiB"))
		return err
	})
}
