package cluster

import (
	"errors"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A DryRun is the value of --dry-run, with kubectl's words.
type DryRun string

// The modes.
const (
	DryRunNone   DryRun = ""
	DryRunClient DryRun = "client"
	DryRunServer DryRun = "server"
)

// AddFlag adds --dry-run to a command.
func (d *DryRun) AddFlag(cmd *cobra.Command) {
	cmd.Flags().VarPF(d, "dry-run", "", "Show the change without making it; server has the cluster check it, client does not").NoOptDefVal = string(DryRunServer)
}

// String implements pflag.Value.
func (d *DryRun) String() string { return string(*d) }

// Type implements pflag.Value.
func (d *DryRun) Type() string { return "mode" }

// Set implements pflag.Value.
func (d *DryRun) Set(value string) error {
	mode, ok := map[string]DryRun{"none": DryRunNone, "false": DryRunNone, "client": DryRunClient, "server": DryRunServer, "true": DryRunServer}[value]
	if !ok {
		return errors.New("use server, client or none")
	}
	*d = mode
	return nil
}

// Option is the DryRun of a request.
func (d *DryRun) Option() []string {
	if *d == DryRunNone {
		return nil
	}
	return []string{metav1.DryRunAll}
}
