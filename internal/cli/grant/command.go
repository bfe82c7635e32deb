// Package grant is "kubectl xpg grant", which gives a role a membership that ends by itself.
package grant

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/xhit/go-str2duration/v2"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/completion"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

type command struct {
	genericiooptions.IOStreams
	membership
	cluster *cluster.Client
	output  output.Format
	dryRun  cluster.DryRun
	length  string
	wait    bool
	timeout time.Duration
}

// NewCommand returns the grant command.
func NewCommand(client *cluster.Client, streams genericiooptions.IOStreams) *cobra.Command {
	c := &command{IOStreams: streams, cluster: client}
	cmd := &cobra.Command{
		Use:   "grant ROLE --member-of GROUP --for DURATION",
		Short: "Make a role a member of another for a while",
		Long: `Make a role a member of another for a while, through a GrantRole with "until".
ROLE and GROUP are names on the server. Running the command again moves the end of
the same GrantRole. It refuses a membership that another resource declares.`,
		Example: `  kubectl xpg grant alice@example.com --member-of oncall --for 4h -n shop
  kubectl xpg grant bob --member-of shop_ro --for 2d -n shop --dry-run > bob.yaml`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.read(args, time.Now()); err != nil {
				return exit.UsageError(cmd, err)
			}
			return c.run(cmd.Context())
		},
	}
	c.output.AddFlag(cmd)
	c.dryRun.AddFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&c.group, "member-of", "", "Role that ROLE becomes a member of")
	flags.StringVar(&c.length, "for", "", "How long from now, such as 30m, 4h or 2d")
	flags.StringVar(&c.ProviderConfig, "provider-config", draft.DefaultConfig, "Name of the server's provider config")
	flags.StringVar(&c.ProviderConfigKind, "provider-config-kind", draft.OwnConfigKind, "Its kind: ProviderConfig or ClusterProviderConfig")
	flags.BoolVar(&c.ClusterScoped, "cluster-scoped", false, "Make a cluster-scoped GrantRole")
	flags.BoolVar(&c.wait, "wait", true, "Wait until the membership is in force")
	flags.DurationVar(&c.timeout, "timeout", time.Minute, "How long to wait; 0 for no limit")
	completion.Flag(cmd, "provider-config-kind", cobra.FixedCompletions([]string{draft.OwnConfigKind, draft.SharedConfigKind}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// read completes the membership from the command line.
func (c *command) read(args []string, now time.Time) (err error) {
	if len(args) != 1 {
		return errors.New("name one role")
	}
	if c.role = args[0]; c.role == c.group {
		return errors.New("a role cannot be a member of itself")
	}
	if err := checkName("ROLE", c.role); err != nil {
		return err
	}
	if err := checkName("--member-of", c.group); err != nil {
		return err
	}
	if c.until, err = end(now, c.length); err != nil {
		return err
	}
	if !c.ClusterScoped {
		c.Namespace = *c.cluster.Flags.Namespace
	}
	return c.CheckFlags()
}

func checkName(what, name string) error {
	if name == "" {
		return fmt.Errorf("%s needs the name of a role", what)
	}
	if len(name) > syntax.MaxName {
		return fmt.Errorf("%s is longer than PostgreSQL's %d bytes", what, syntax.MaxName)
	}
	if err := kind.CheckText(name); err != nil {
		return fmt.Errorf("%s %w", what, err)
	}
	return nil
}

// end is when access of that length ends, to the second.
func end(now time.Time, length string) (time.Time, error) {
	if length == "" {
		return now, errors.New("say how long with --for, such as --for 4h")
	}
	d, err := str2duration.ParseDuration(length)
	if err != nil {
		return now, fmt.Errorf("--for %q is not a duration; use the units s, m, h, d and w, as in 4h or 1d12h", length)
	}
	if d < time.Second {
		return now, fmt.Errorf("--for %q must be at least 1s", length)
	}
	return now.Add(d).UTC().Round(time.Second), nil
}

func (c *command) run(ctx context.Context) error {
	if c.dryRun == cluster.DryRunClient {
		return c.printManifest()
	}
	s, err := c.store(ctx)
	if err != nil {
		return err
	}
	if c.dryRun != cluster.DryRunNone {
		return c.printManifest()
	}
	r := result{Reference: output.ReferTo(s.object), Role: c.role, MemberOf: c.group, Until: c.until, Was: s.was, State: requested}
	if c.wait {
		if r.State, r.Message, err = c.await(ctx, s); err != nil {
			return err
		}
	}
	if err := c.output.Print(c.Out, r); err != nil || r.State == inForce || !c.wait {
		return err
	}
	return exit.ErrVerdict
}

func (c *command) printManifest() error {
	if c.output == output.JSON {
		return c.output.Encode(c.Out, c.manifest())
	}
	return draft.WriteYAML(c.Out, []draft.Manifest{c.manifest()})
}
