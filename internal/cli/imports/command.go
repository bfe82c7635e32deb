package imports

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/xpg-project/provider-postgresql/internal/cli/completion"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
)

const (
	ownConfigKind    = "ProviderConfig"
	sharedConfigKind = "ClusterProviderConfig"
)

type command struct {
	Options
	streams genericiooptions.IOStreams
	files   []string
	output  output.Format
}

// NewCommand returns the import command.
func NewCommand(streams genericiooptions.IOStreams) *cobra.Command {
	c := &command{streams: streams, output: output.YAML}
	cmd := &cobra.Command{
		Use:   "import [FILE|-]",
		Short: "Turn a Terraform or OpenTofu plan or state into manifests that adopt its objects",
		Long: `Turn the output of "terraform show -json" or "tofu show -json" into manifests that
adopt its PostgreSQL objects under the reconcile policy skip, which writes nothing.

Prefer a plan, with --plan. It holds what the configuration asks for, while a state
holds what was last read from the server, which may be less.

It needs no cluster and prints no password. What it cannot carry over is named on
standard error.`,
		Example: `  tofu plan -out=import.tfplan
  tofu show -json import.tfplan | kubectl xpg import --plan --namespace shop > shop.yaml
  kubectl xpg import state.json --cluster-scoped --provider-config main`,
		RunE: func(cmd *cobra.Command, args []string) error {
			c.files = append(c.files, args...)
			if flag := cmd.Flag("namespace"); flag != nil {
				c.Namespace = flag.Value.String()
			}
			if err := c.validate(); err != nil {
				return exit.UsageError(cmd, err)
			}
			return c.run()
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&c.files, "filename", "f", nil, "File to read, or - for standard input, which is the default")
	flags.StringVar(&c.ProviderConfig, "provider-config", DefaultConfig, "Name of the provider config that the manifests use")
	flags.StringVar(&c.ProviderConfigKind, "provider-config-kind", ownConfigKind, "Its kind: ProviderConfig or ClusterProviderConfig")
	flags.BoolVar(&c.ClusterScoped, "cluster-scoped", false, "Print the cluster-scoped kinds; --namespace is then that of their Secrets")
	flags.StringVar(&c.Database, "database", "", "Database that Terraform connected to, which holds its foreign servers, user mappings and labels")
	flags.BoolVar(&c.Plan, "plan", false, "Read a plan in place of a state, and follow its configuration")
	c.output.AddFlag(cmd)
	completion.Flag(cmd, "provider-config-kind", cobra.FixedCompletions([]string{ownConfigKind, sharedConfigKind}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (c *command) validate() error {
	switch {
	case len(c.files) > 1:
		return errors.New("give only one file")
	case c.ProviderConfigKind != ownConfigKind && c.ProviderConfigKind != sharedConfigKind:
		return fmt.Errorf("--provider-config-kind must be %s or %s", ownConfigKind, sharedConfigKind)
	case c.ClusterScoped && c.ProviderConfigKind == sharedConfigKind:
		return fmt.Errorf("--cluster-scoped kinds use the cluster-scoped %s, never a %s", ownConfigKind, sharedConfigKind)
	case len(validation.IsDNS1123Subdomain(c.ProviderConfig)) > 0:
		return fmt.Errorf("--provider-config %q is not a valid name", c.ProviderConfig)
	case c.Namespace != "" && len(validation.IsDNS1123Label(c.Namespace)) > 0:
		return fmt.Errorf("--namespace %q is not a valid name", c.Namespace)
	}
	return nil
}

func (c *command) run() error {
	input := c.streams.In
	if len(c.files) > 0 && c.files[0] != "-" {
		file, err := os.Open(c.files[0])
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	} else if printers.IsTerminal(asWriter(input)) {
		return errors.New(`give a file, or pipe in the output of "terraform show -json" or "tofu show -json"`)
	}
	result, err := Convert(input, c.Options)
	if err != nil {
		return err
	}
	if c.output == output.JSON {
		// A List, as kubectl reads it. Its items are never null.
		err = c.output.Encode(c.streams.Out, importList{APIVersion: "v1", Kind: "List", Items: append([]Manifest{}, result.Manifests...)})
	} else {
		err = WriteYAML(c.streams.Out, result.Manifests)
	}
	if err != nil {
		return fmt.Errorf("cannot write the manifests: %w", err)
	}
	c.report(result)
	return nil
}

// asWriter lets a file be asked whether it is a terminal.
func asWriter(r io.Reader) io.Writer {
	w, _ := r.(io.Writer)
	return w
}

func (c *command) report(result Result) {
	for _, note := range slices.Concat(result.Notes, result.Doubts) {
		output.Warn(c.streams.ErrOut, printers.EscapeTerminal(strings.ReplaceAll(note.String(), "\n", " ")))
	}
	if len(result.Manifests)+result.LeftOut == 0 {
		output.Warn(c.streams.ErrOut, "the state has no PostgreSQL resource; is it from the right directory and workspace?")
		return
	}
	if !c.Plan {
		output.Warn(c.streams.ErrOut, stateIsAReading)
	}
	fmt.Fprintf(c.streams.ErrOut, "%s printed, %s left out\n", output.Counted(len(result.Manifests), "manifest"), output.Counted(result.LeftOut, "PostgreSQL resource"))
}

type importList struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Items      []Manifest `json:"items"`
}
