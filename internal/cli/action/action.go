// Package action is "kubectl xpg action", which lists and runs the actions of an object.
package action

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/scripts"
	"github.com/xpg-project/provider-postgresql/internal/cli/selection"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

// NewCommand returns the action command.
func NewCommand(c *cluster.Client, streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "action",
		Short: "List and run the actions of an object",
		// Without this, a mistyped command would print the help and succeed.
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return exit.UsageError(cmd, fmt.Errorf("unknown command %q; use \"action list\" or \"action run\"", args[0]))
			}
			return cmd.Help()
		},
	}
	cmd.AddCommand(newListCommand(c, streams), newRunCommand(c, streams))
	return cmd
}

func newListCommand(c *cluster.Client, streams genericiooptions.IOStreams) *cobra.Command {
	s := scripts.NewCommand(c, streams)
	cmd := &cobra.Command{
		Use:               "list (TYPE [NAME...] | TYPE/NAME... | -f FILE)",
		Short:             "List the actions of an object",
		Example:           "  kubectl xpg action list pgrole reports",
		ValidArgsFunction: s.Selected.Complete,
		RunE: func(cmd *cobra.Command, args []string) error {
			objects, engine, err := s.Load(cmd.Context(), args)
			if err != nil {
				return err
			}
			defer engine.Worker.Close()
			list := actionList{Items: []objectActions{}, namespaces: s.Selected.AllNamespaces || selection.SpanNamespaces(objects)}
			for _, obj := range objects {
				actions, err := engine.Actions(cmd.Context(), scripts.ForScripts(obj))
				if err != nil {
					return fmt.Errorf("cannot list the actions of %s: %w", output.ReferTo(obj).Label(), err)
				}
				list.Items = append(list.Items, objectActions{Reference: output.ReferTo(obj), Actions: append([]lua.Action{}, actions...)})
			}
			return s.Output.Print(s.Out, list)
		},
	}
	s.AddFlags(cmd)
	s.Selected.AddFileFlag(cmd)
	return cmd
}

type actionList struct {
	Items []objectActions `json:"items"`

	namespaces bool
}

type objectActions struct {
	output.Reference
	Actions []lua.Action `json:"actions"`
}

func (l actionList) WriteText(w io.Writer) {
	if len(l.Items) == 0 {
		fmt.Fprintln(w, "No resources found.")
		return
	}
	t := output.NewTable(w, l.namespaces)
	t.Row("NAMESPACE", "RESOURCE", "ACTION", "STATE", "PARAMETERS")
	for _, item := range l.Items {
		if len(item.Actions) == 0 {
			t.Row(item.Namespace, item.TypeName(), "<none>", "", "")
		}
		for _, a := range item.Actions {
			state := "enabled"
			if a.Disabled {
				state = "disabled"
			}
			t.Row(item.Namespace, item.TypeName(), a.Name, state, strings.Join(parameterNames(a), ","))
		}
	}
	t.Flush()
}

func parameterNames(a lua.Action) []string {
	var names []string
	for _, p := range a.Params {
		names = append(names, p.Name)
	}
	return names
}
