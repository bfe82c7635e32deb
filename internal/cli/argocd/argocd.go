// Package argocd is "kubectl xpg argocd-config", which prints the bundled scripts for Argo CD.
package argocd

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	customizations "github.com/xpg-project/provider-postgresql/resource_customizations"
)

// NewCommand returns the argocd-config command.
func NewCommand(streams genericiooptions.IOStreams) *cobra.Command {
	shown := output.YAML
	cmd := &cobra.Command{
		Use:   "argocd-config",
		Short: "Print the bundled scripts as a patch for Argo CD's argocd-cm",
		Example: `  kubectl xpg argocd-config > patch.yaml
  kubectl -n argocd patch configmap argocd-cm --patch-file patch.yaml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			return shown.Encode(streams.Out, Patch{Data: customizations.Scripts().ConfigMapData(customizations.Kinds())})
		},
	}
	shown.AddFlag(cmd)
	return cmd
}

// A Patch is a merge patch for the ConfigMap argocd-cm.
type Patch struct {
	Data map[string]string `json:"data"`
}
