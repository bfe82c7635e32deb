package harness

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var xpgBinary string

// BuildXPG is a setup for Main, in a package that runs kubectl-xpg.
func BuildXPG(ctx context.Context) (err error) {
	xpgBinary, err = build(ctx, "./cmd/kubectl-xpg", false)
	return err
}

// XPGCommand is kubectl-xpg with the stack's kubeconfig, not yet started.
func (f *Fixture) XPGCommand(args ...string) *exec.Cmd {
	f.Helper()
	if xpgBinary == "" {
		f.Fatal("TestMain must pass BuildXPG to Main")
	}
	cmd := exec.CommandContext(f.Context(), xpgBinary, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+Local.Kubeconfig, "KUBECACHEDIR="+filepath.Join(Local.Dir, "xpg-cache"))
	return cmd
}

// XPG runs kubectl-xpg to its end. It does not add the fixture's namespace.
func (f *Fixture) XPG(stdin string, args ...string) (stdout, stderr string, code int) {
	f.Helper()
	var out, errOut strings.Builder
	cmd := f.XPGCommand(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &out, &errOut
	var exit *exec.ExitError
	if err := cmd.Run(); !errors.As(err, &exit) {
		f.Must(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}
