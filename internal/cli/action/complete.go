package action

import (
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/completion"
	"github.com/xpg-project/provider-postgresql/internal/cli/scripts"
	customizations "github.com/xpg-project/provider-postgresql/resource_customizations"
)

// complete offers the actions of all our kinds, as the object comes later on the line.
func (r *runCommand) complete(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return r.Selected.Complete(cmd, args[1:], typed)
	}
	r.Selected.Cluster.Hurry()
	quiet := genericiooptions.IOStreams{In: strings.NewReader(""), ErrOut: io.Discard}
	engine, err := r.Scripts.Engine(cmd.Context(), &r.Selected, quiet)
	if err != nil {
		engine.Bundled = customizations.Scripts()
	} else {
		defer engine.Worker.Close()
	}
	var samples []*unstructured.Unstructured
	if r.Selected.Offline() {
		samples, _ = r.Selected.Objects(quiet.In, nil)
	} else {
		for _, gk := range customizations.Kinds() {
			sample := &unstructured.Unstructured{}
			sample.SetGroupVersionKind(gk.WithVersion("v1alpha1"))
			sample.SetName("sample")
			samples = append(samples, sample)
		}
	}
	var names []string
	for _, sample := range samples {
		actions, _ := engine.Actions(cmd.Context(), scripts.ForScripts(sample))
		for _, a := range actions {
			names = append(names, a.Name)
		}
	}
	return completion.Offer(names, typed)
}
