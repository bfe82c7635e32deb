// Package harness is what the packages under cluster/test share. They run the
// provider's binary against a real API server, the real Terraform provider and
// real PostgreSQL servers.
//
// Each package has an API server and a provider of its own, so packages can
// run side by side. Each test has its own namespace and PostgreSQL. The
// provider has default flags but scans for no drift, so no test passes by
// waiting for a poll or a scan. A test that stops or restarts the provider
// must not be parallel.
package harness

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

// Local is the stack that the tests of one package share.
var Local *stack.Stack

// raceIn lists the folders, separated by commas, whose tests run a provider built with the race detector.
var raceIn = os.Getenv("RACE_FEATURES")

// Main is a package's TestMain. The setups run once the stack is up, before any test.
func Main(m *testing.M, setups ...func(context.Context) error) {
	Exit(run(m, setups))
}

// Exit ends the process with the tests' code, or with 1 after an error.
func Exit(code int, err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M, setups []func(context.Context) error) (code int, err error) {
	// The tests mostly wait, so more of them than there are cores can run.
	if err := flag.Set("test.parallel", "4"); err != nil {
		return 0, err
	}
	flag.Parse()
	ctx := context.Background()
	if Local, err = stack.Start(ctx, io.Discard); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, Local.Stop()) }()
	race, err := wantsRace(raceIn)
	if err != nil {
		return 0, err
	}
	if Binary, err = build(ctx, "./cmd/provider", race); err != nil {
		return 0, err
	}
	for _, setup := range setups {
		if err := setup(ctx); err != nil {
			return 0, err
		}
	}
	providerIsDue = true
	code = m.Run()
	if Provider == nil {
		return code, nil
	}
	if code != 0 {
		fmt.Println("The provider's log ends with:\n" + Provider.Tail(15))
	}
	Provider.Stop() // Shutting down can race too.
	return code, raceReports()
}
