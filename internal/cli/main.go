// Package cli is the kubectl plugin. Each command has a package below it, and shares the other
// packages there with the rest.
package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/klog/v2"

	"github.com/xpg-project/provider-postgresql/internal/hook/jq"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

// Main runs the command line of this process, and returns its exit code.
func Main(version string) int {
	lua.ServeIfWorker()
	jq.ServeIfWorker()
	// client-go logs the errors that it also returns.
	klog.SetLogger(logr.Discard())
	args := os.Args[1:]
	// kubectl asks a program of this name for a plugin's completions.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	return execute(context.Background(), version, args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
}
