// Package scripts finds the Lua scripts for a command, and prepares objects for them.
package scripts

import (
	"context"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/selection"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

// Command is what the commands that run scripts on objects share.
type Command struct {
	genericiooptions.IOStreams
	Selected selection.Selection
	Scripts  Overrides
	Output   output.Format
}

// NewCommand returns a Command with no flag set yet.
func NewCommand(c *cluster.Client, streams genericiooptions.IOStreams) Command {
	return Command{IOStreams: streams, Selected: selection.Selection{Cluster: c}}
}

// AddFlags adds the flags that choose the objects, the scripts and the output format.
func (s *Command) AddFlags(cmd *cobra.Command) {
	s.Selected.AddFlags(cmd)
	s.Scripts.addFlags(cmd)
	s.Output.AddFlag(cmd)
}

// Load reads the objects that args or the files name, and the scripts. The caller closes the engine's Worker.
func (s *Command) Load(ctx context.Context, args []string) ([]*unstructured.Unstructured, lua.Engine, error) {
	objects, err := s.Selected.Objects(s.In, args)
	if err != nil {
		return nil, lua.Engine{}, err
	}
	engine, err := s.Scripts.Engine(ctx, &s.Selected, s.IOStreams)
	if err == nil {
		s.Scripts.warnIfUnused(s.ErrOut, engine, objects)
	}
	return objects, engine, err
}
