package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// whoCan times the questions about access on a server with 20,000 tables.
func whoCan(ctx context.Context, table io.Writer) (err error) {
	s, err := stack.StartEmpty()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Stop()) }()
	pg, err := startLargeServer(ctx, s, 20_000)
	if err != nil {
		return err
	}
	fmt.Fprintln(table, "command\tlines\ttime\tmemory\tqueries")
	for _, question := range []struct{ command, answer string }{
		{"who-can SELECT table/s7.t10007", "readers7 has SELECT"},
		{"who-can UPDATE table/s0.t0", "login0 has UPDATE"},
		{"access login7", "readers7"},
		{"access postgres", "and 19998 more"},
	} {
		run, err := runXPG(ctx, pg, nil, append(strings.Fields(question.command), "--dsn", pg.URL("large"))...)
		if err != nil {
			return err
		}
		if !bytes.Contains(run.output, []byte(question.answer)) {
			return fmt.Errorf("%s lacks %q: %.2000s", question.command, question.answer, run.output)
		}
		target := ""
		if strings.HasPrefix(question.command, "who-can") {
			target = verdict(run.wall < 2*time.Second, "2 s")
		}
		fmt.Fprintf(table, "%s\t%d\t%.2f s %s\t%.0f MiB\t%d\n", question.command, bytes.Count(run.output, []byte("\n")), run.wall.Seconds(), target, mib(run.memory), run.queries)
	}
	return nil
}
