// Package health is "kubectl xpg health", which runs the health script of any object.
package health

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/scripts"
	"github.com/xpg-project/provider-postgresql/internal/cli/selection"
	"github.com/xpg-project/provider-postgresql/internal/cli/verdict"
)

// NewCommand returns the health command.
func NewCommand(c *cluster.Client, streams genericiooptions.IOStreams) *cobra.Command {
	s := scripts.NewCommand(c, streams)
	cmd := &cobra.Command{
		Use:   "health (TYPE [NAME...] | TYPE/NAME... | -f FILE)",
		Short: "Run the health script of any object, in the cluster or in a file",
		Example: `  kubectl xpg health pgrole reports
  kubectl xpg health -f slot.yaml --scripts ./resource_customizations`,
		ValidArgsFunction: s.Selected.Complete,
		RunE: func(cmd *cobra.Command, args []string) error {
			objects, engine, err := s.Load(cmd.Context(), args)
			if err != nil {
				return err
			}
			defer engine.Worker.Close()
			var findings []verdict.Finding
			for _, obj := range objects {
				findings = append(findings, verdict.Examine(cmd.Context(), engine, obj))
			}
			v := verdict.New(findings, s.Selected.AllNamespaces || selection.SpanNamespaces(objects))
			if err := s.Output.Print(s.Out, v); err != nil {
				return err
			}
			return v.Err()
		},
	}
	s.AddFlags(cmd)
	s.Selected.AddFileFlag(cmd)
	return cmd
}
