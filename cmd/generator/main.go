// Command generator regenerates the types, controllers and CRDs from config/.
// Run it from the top of the checkout.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/generate"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "generator:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	tofu, err := tools.OpenTofu.Install(ctx)
	if err != nil {
		return err
	}
	provider, err := tools.Provider.Install(ctx)
	if err != nil {
		return err
	}
	return generate.Run(ctx, generate.OpenTofu{Binary: tofu.Bin("tofu"), PluginDir: provider.Mirror(), Module: tools.RequireProvider})
}
