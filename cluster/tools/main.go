// Command tools installs the named sets of pinned programs into .tools, or all
// of them.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tools:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(tools.All, func(s tools.Set) bool { return s.Name == name }) {
			return fmt.Errorf("there is no set named %q", name)
		}
	}
	for _, s := range tools.All {
		if len(names) > 0 && !slices.Contains(names, s.Name) {
			continue
		}
		if _, err := s.Install(ctx); err != nil {
			return err
		}
	}
	return nil
}
