package stack

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

// Build compiles a main package of the checkout, and returns the binary.
func (s *Stack) Build(ctx context.Context, pkg string) (string, error) {
	s.say("Building %s", pkg)
	binary := s.path(filepath.Base(pkg))
	cmd := exec.CommandContext(ctx, "go", "build", "-o", binary, pkg)
	cmd.Dir = s.Root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build %s: %w\n%s", pkg, err, out)
	}
	return binary, nil
}

// A Provider is a provider binary and how to run it.
type Provider struct {
	Binary string
	Args   []string
	// Env adds to this process's environment.
	Env []string
}

// StartProvider runs a provider against the stack, and waits until it is ready.
func (s *Stack) StartProvider(ctx context.Context, o Provider) (*Process, error) {
	prefix, err := tools.Provider.Install(ctx)
	if err != nil {
		return nil, err
	}
	plugin, err := prefix.Plugin("postgresql")
	if err != nil {
		return nil, err
	}
	port, err := FreePort(ctx)
	if err != nil {
		return nil, err
	}
	s.say("Starting %s", filepath.Base(o.Binary))
	cmd := command(o.Binary, append([]string{
		"--terraform-provider-path=" + plugin, "--metrics-bind-address=0", "--health-probe-bind-address=" + address(port),
	}, o.Args...)...)
	// What a killed provider leaves in TMPDIR then goes with the stack.
	cmd.Env = append(append(os.Environ(), "KUBECONFIG="+s.Kubeconfig, "TMPDIR="+s.Dir), o.Env...)
	p, err := s.run(cmd, syscall.SIGTERM)
	if err != nil {
		return nil, err
	}
	return p, p.await(ctx, answers(http.DefaultClient, "http://"+address(port)+"/readyz"))
}
