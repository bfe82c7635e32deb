// Package test runs the provider's binary against a real API server, the real
// Terraform provider and real PostgreSQL servers.
//
// All tests share the API server and one provider. It has default flags but
// scans for no drift, so none passes by waiting for a poll or a scan. Each has
// its own namespace and PostgreSQL. A test that restarts the provider must not
// be parallel.
package test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

var (
	local    *stack.Stack
	binary   string
	provider *stack.Process
	// kubeconfig, if set, takes the place of the stack's for the provider.
	kubeconfig string
	// flagged is set while the provider runs with flags of some test.
	flagged bool
	// runTests is replaced under the build tag e2e.
	runTests = withBinary
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them than there are cores can run.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func withBinary(m *testing.M) (code int, err error) {
	ctx := context.Background()
	if local, err = stack.Start(ctx, io.Discard); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, local.Stop()) }()
	if binary, err = local.Build(ctx, "./cmd/provider"); err != nil {
		return 0, err
	}
	// Built on first use, it would starve the tests that run beside that one.
	if _, err = xpgBinary(); err != nil {
		return 0, err
	}
	if provider, err = startProvider(); err != nil {
		return 0, err
	}
	if code = m.Run(); code != 0 {
		fmt.Println("The provider's log ends with:\n" + provider.Tail(15))
	}
	return code, nil
}

func startProvider(args ...string) (*stack.Process, error) {
	// These would crash or misdirect the provider or its plugin if they got through.
	env := []string{"PGSERVICE=none", "PGPASSWORD=wrong", "PGPORT=1", "PGOPTIONS=-c default_transaction_read_only=on"}
	if kubeconfig != "" {
		env = append(env, "KUBECONFIG="+kubeconfig)
	}
	args = append([]string{"--drift-interval=0"}, args...)
	return local.StartProvider(context.Background(), stack.Provider{Binary: binary, Args: args, Env: env})
}

// restartProvider replaces the provider. One with other flags lasts until the test ends.
func restartProvider(t *testing.T, args ...string) {
	t.Helper()
	provider.Stop()
	var err error
	if provider, err = startProvider(args...); err != nil {
		t.Fatal(err)
	}
	flagged = len(args) > 0
	t.Cleanup(func() {
		if flagged {
			restartProvider(t)
		}
	})
}
