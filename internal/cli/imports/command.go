// Package imports is the command that prints manifests for what exists: on a server, in
// Terraform's state, or as resources of provider-sql. Each of those has a package below it.
package imports

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/completion"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/live"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/providersql"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/terraform"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/server"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

type command struct {
	draft.Place
	streams genericiooptions.IOStreams
	output  output.Format

	files     []string
	terraform terraform.Options

	server     server.Flags
	fromServer bool
	live       live.Options
}

// The flags that only some sources take.
var (
	placeFlags     = []string{"provider-config", "provider-config-kind", "cluster-scoped"}
	terraformFlags = []string{"plan", "database"}
	serverFlags    = []string{"only-database", "functions"}
)

// NewCommand returns the import command.
func NewCommand(client *cluster.Client, streams genericiooptions.IOStreams) *cobra.Command {
	c := &command{streams: streams, output: output.YAML, server: server.Flags{Cluster: client}}
	cmd := &cobra.Command{
		Use:   "import [FILE|-]",
		Short: "Print manifests that adopt what a server, Terraform or provider-sql has",
		Long: `Print manifests that adopt existing PostgreSQL objects under the reconcile policy
skip, which writes nothing. The objects come from one of three sources:

  A server, with --dsn or --from-server. It is only read.

  Terraform or OpenTofu: terraform.tfstate, or the output of "terraform show -json".
  Prefer a plan, with --plan. It holds what the configuration asks for, while a
  state holds what was last read from the server, which may be less.

  Resources of provider-sql, as manifests or as the output of "kubectl get".

Only --from-server needs a cluster. The command prints no password. What it cannot
carry over is named on standard error.`,
		Example: `  kubectl xpg import --dsn "host=db.example.com user=admin dbname=postgres" > server.yaml
  kubectl xpg import --from-server --provider-config main --only-database shop > shop.yaml
  tofu show -json import.tfplan | kubectl xpg import --plan --namespace shop > shop.yaml
  kubectl xpg import terraform.tfstate --cluster-scoped --provider-config main
  kubectl xpg import provider-sql.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			c.files = append(c.files, args...)
			if flag := cmd.Flag("namespace"); flag != nil {
				c.Namespace = flag.Value.String()
			}
			if err := c.validate(); err != nil {
				return exit.UsageError(cmd, err)
			}
			source := c.readFile
			if c.readsServer() {
				source = c.readServer
			}
			result, err := source(cmd)
			if err != nil {
				return err
			}
			return c.print(result)
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&c.files, "filename", "f", nil, "File to read, or - for standard input, which is the default")
	flags.StringVar(&c.ProviderConfig, "provider-config", draft.DefaultConfig, "Name of the provider config that the manifests use")
	flags.StringVar(&c.ProviderConfigKind, "provider-config-kind", draft.OwnConfigKind, "Its kind: ProviderConfig or ClusterProviderConfig")
	flags.BoolVar(&c.ClusterScoped, "cluster-scoped", false, "Print the cluster-scoped kinds; --namespace is then that of their Secrets")
	flags.StringVar(&c.terraform.Database, "database", "", "Database that Terraform connected to, which holds its foreign servers, user mappings and labels")
	flags.BoolVar(&c.terraform.Plan, "plan", false, "Read a plan in place of a state, and follow its configuration")
	c.server.AddTo(cmd)
	flags.BoolVar(&c.fromServer, "from-server", false, "Read the server of --provider-config, with the login that the cluster has for it")
	flags.StringArrayVar(&c.live.Databases, "only-database", nil, "Read only this database of the server, and the roles that it uses. It can be repeated")
	flags.BoolVar(&c.live.Functions, "functions", false, "Import the server's functions too")
	c.output.AddFlag(cmd)
	completion.Flag(cmd, "provider-config-kind", cobra.FixedCompletions([]string{draft.OwnConfigKind, draft.SharedConfigKind}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (c *command) readsServer() bool { return c.fromServer || c.server.Direct() }

func (c *command) validate() error {
	switch {
	case len(c.files) > 1:
		return errors.New("give only one file")
	case len(c.files) > 0 && c.readsServer():
		return errors.New("give either a file or a server")
	}
	return c.CheckFlags()
}

// refuse keeps a flag from being ignored.
func refuse(cmd *cobra.Command, why string, flags ...string) error {
	if i := slices.IndexFunc(flags, cmd.Flags().Changed); i >= 0 {
		return exit.UsageError(cmd, fmt.Errorf("--%s %s", flags[i], why))
	}
	return nil
}

func (c *command) readFile(cmd *cobra.Command) (result draft.Result, err error) {
	if err := refuse(cmd, "needs --dsn or --from-server", serverFlags...); err != nil {
		return result, err
	}
	var path string
	if len(c.files) > 0 && c.files[0] != "-" {
		path = c.files[0]
	}
	text, err := readInput(path, c.streams.In)
	if err != nil {
		return result, err
	}
	if holdsManifests(text) {
		if err := refuse(cmd, "is not for resources of provider-sql, which keep their scope and their config", slices.Concat(placeFlags, terraformFlags)...); err != nil {
			return result, err
		}
		result, err = providersql.Convert(text, c.Namespace)
	} else {
		c.terraform.Place = c.Place
		result, err = terraform.Convert(text, c.terraform)
	}
	if err != nil && path != "" {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return result, err
}

func (c *command) readServer(cmd *cobra.Command) (result draft.Result, err error) {
	if err := refuse(cmd, "is only for Terraform's input", terraformFlags...); err != nil {
		return result, err
	}
	config := requeue.Key{Kind: c.ProviderConfigKind, Name: c.ProviderConfig}
	if !c.server.Direct() && !c.ClusterScoped && config.Kind == draft.OwnConfigKind {
		if config.Namespace, err = c.server.Cluster.Namespace(); err != nil {
			return result, exit.ClusterError(fmt.Errorf("cannot tell the config's namespace: %w", err))
		}
	}
	progress := output.NewProgress(c.streams.ErrOut)
	defer progress.Done()
	c.live.Place, c.live.Progress = c.Place, progress.Say
	err = c.server.Use(cmd.Context(), config, func(s *postgres.Session) (err error) {
		result, err = live.Read(cmd.Context(), s, c.live)
		return err
	})
	return result, err
}
