// Package plan shows what applying some manifests would do to a server.
package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/completion"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/server"
)

type options struct {
	server      server.Flags
	streams     genericiooptions.IOStreams
	files, base []string
	recursive   bool
	delete      bool
	format      string
}

// NewCommand returns the plan command.
func NewCommand(c *cluster.Client, streams genericiooptions.IOStreams) *cobra.Command {
	o := &options{server: server.Flags{Cluster: c}, streams: streams}
	cmd := &cobra.Command{
		Use:   "plan -f PATH",
		Short: "Show what applying manifests would change on the server",
		Long: `Show what applying manifests would change on the server, and who would lose access. Nothing is changed.

With --dsn, no cluster is needed. Without it, each resource's provider config and
Secrets are read from the cluster, with your own rights.

Exit codes:
  0  nothing would change
  1  something would change
  2  bad input, or the provider would refuse something
  3  the cluster or the server could not be reached`,
		Example: `  kubectl xpg plan -f manifests/
  kubectl xpg plan -f manifests/ --base main/manifests/ --dsn "$STAGING" -o markdown
  kubectl xpg plan -f grant.yaml --delete`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return exit.UsageError(cmd, fmt.Errorf("got %q without a flag; put -f before each file or folder", args[0]))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&o.files, "filename", "f", nil, "File or folder with the manifests, or - for standard input")
	flags.BoolVarP(&o.recursive, "recursive", "R", false, "Also read the folders inside a folder")
	flags.StringSliceVar(&o.base, "base", nil, "File or folder with the manifests as they were. Resources that only it has count as deleted")
	flags.BoolVar(&o.delete, "delete", false, "Show what deleting the resources would do")
	flags.StringVarP(&o.format, "output", "o", "", "Output format: json or markdown")
	completion.Flag(cmd, "output", cobra.FixedCompletions([]string{"json", "markdown"}, cobra.ShellCompDirectiveNoFileComp))
	o.server.AddTo(cmd)
	return cmd
}

func (o *options) check() error {
	switch {
	case len(o.files) == 0:
		return errors.New("pass the manifests with -f FILE, -f FOLDER or -f -")
	case o.delete && len(o.base) > 0:
		return errors.New("got both --delete and --base; --delete is for all the resources of -f")
	case slices.Contains(o.files, "-") && slices.Contains(o.base, "-"):
		return errors.New("standard input can serve only one of -f and --base")
	case formats[o.format] == nil:
		return fmt.Errorf("--output is %q; use json or markdown", o.format)
	}
	return nil
}

func (o *options) run(ctx context.Context) error {
	if err := o.check(); err != nil {
		return err
	}
	wanted, former, err := o.read()
	if err != nil {
		return err
	}
	p, err := newPlanner(ctx, &o.server, output.NewProgress(o.streams.ErrOut))
	if err != nil {
		return err
	}
	defer p.close()
	result, err := p.plan(ctx, wanted, former)
	if p.progress.Done(); err != nil {
		return err
	}
	if err := formats[o.format](o.streams.Out, result); err != nil {
		return err
	}
	return result.verdict()
}

// read returns the manifests as they are to be, and as they were.
func (o *options) read() (wanted, former manifests, err error) {
	r := reader{stdin: o.streams.In, recursive: o.recursive, namespace: *o.server.Cluster.Flags.Namespace}
	if !o.server.Direct() {
		if _, err := o.server.Cluster.Dynamic(); err != nil {
			return wanted, former, fmt.Errorf("%w; or name the server with --dsn", err)
		}
		if r.namespace, err = o.server.Cluster.Namespace(); err != nil {
			return wanted, former, err
		}
	}
	if wanted, err = r.read(o.files); err != nil {
		return wanted, former, err
	}
	if former, err = r.read(o.base); err != nil {
		return wanted, former, err
	}
	if len(wanted.resources)+len(former.resources)+len(wanted.others) == 0 {
		return wanted, former, errors.New("the files have no objects; for folders inside a folder, pass -R")
	}
	if o.delete {
		return manifests{others: wanted.others}, wanted, nil
	}
	return wanted, former, nil
}
