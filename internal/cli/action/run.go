package action

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/scripts"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

type runCommand struct {
	scripts.Command
	params []string
	all    bool
	dryRun cluster.DryRun
}

func newRunCommand(c *cluster.Client, streams genericiooptions.IOStreams) *cobra.Command {
	r := &runCommand{Command: scripts.NewCommand(c, streams)}
	cmd := &cobra.Command{
		Use:   "run ACTION (TYPE NAME... | TYPE/NAME... | TYPE -l SELECTOR | -f FILE --dry-run)",
		Short: "Run an action, with your own rights",
		Example: `  kubectl xpg action run pause pgrole reports
  kubectl xpg action run set-policy pgrole/reports --param policy=skip --dry-run`,
		ValidArgsFunction: r.complete,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := r.validate(args); err != nil {
				return exit.UsageError(cmd, err)
			}
			return r.run(cmd.Context(), args[0], args[1:])
		},
	}
	r.AddFlags(cmd)
	r.Selected.AddFileFlag(cmd)
	r.dryRun.AddFlag(cmd)
	cmd.Flags().StringArrayVar(&r.params, "param", nil, "A parameter of the action, as NAME=VALUE; repeat for more")
	cmd.Flags().BoolVar(&r.all, "all", false, "Run on every object of the type")
	return cmd
}

func (r *runCommand) validate(args []string) error {
	switch {
	case len(args) == 0 || strings.Contains(args[0], "/"):
		return errors.New("name the action first, as in \"action run pause pgrole/reports\"")
	case r.Selected.Offline() && r.dryRun == cluster.DryRunNone:
		return errors.New("-f works only with --dry-run; to change an object in the cluster, name it as TYPE/NAME")
	// A forgotten name must not pause everything.
	case !r.Selected.Offline() && len(args) == 2 && !strings.Contains(args[1], "/") && r.Selected.Selector == "" && !r.all:
		return fmt.Errorf("name the %s to run %q on, or pass -l or --all", args[1], args[0])
	}
	return nil
}

func parseParameters(pairs []string) (map[string]string, error) {
	params := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" {
			return nil, fmt.Errorf("--param %q is not NAME=VALUE", pair)
		}
		if _, twice := params[name]; twice {
			return nil, fmt.Errorf("--param %s is given twice", name)
		}
		params[name] = value
	}
	return params, nil
}

// run goes on after an object fails, as kubectl does.
func (r *runCommand) run(ctx context.Context, action string, args []string) error {
	params, err := parseParameters(r.params)
	if err != nil {
		return err
	}
	objects, engine, err := r.Load(ctx, args)
	if err != nil {
		return err
	}
	defer engine.Worker.Close()
	if len(objects) == 0 {
		return errors.New("no object matches; check the namespace and the selector")
	}
	if r.Selected.Offline() {
		r.dryRun = cluster.DryRunClient
	}

	report := actionReport{Action: action, DryRun: r.dryRun != cluster.DryRunNone, Changes: []Change{}}
	var errs []error
	for _, obj := range objects {
		changes, err := Plan(ctx, engine, obj, action, params, r.ErrOut)
		if err == nil {
			changes, err = apply(ctx, r.Selected.Cluster, changes, r.dryRun)
		}
		report.Changes = append(report.Changes, changes...)
		if err != nil {
			errs = append(errs, fmt.Errorf("cannot run %q on %s: %w", action, output.ReferTo(obj).Label(), err))
		}
	}
	return errors.Join(append(errs, r.Output.Print(r.Out, report))...)
}

// Plan runs the scripts, and changes nothing. As in Argo CD, an action
// that is defined can run although discovery fails or does not mention it.
func Plan(ctx context.Context, engine lua.Engine, obj *unstructured.Unstructured, action string, params map[string]string, warnings io.Writer) ([]Change, error) {
	actions, unlisted := engine.Actions(ctx, scripts.ForScripts(obj))
	if unlisted != nil {
		output.Warn(warnings, fmt.Sprintf("cannot list the actions of %s, so this one is not checked: %v", output.ReferTo(obj).Label(), unlisted))
	}
	var known []string
	for _, a := range actions {
		known = append(known, a.Name)
		if a.Name == action {
			if err := admit(a, params); err != nil {
				return nil, err
			}
		}
	}
	results, err := engine.Run(ctx, scripts.ForScripts(obj), action, params)
	if errors.Is(err, lua.ErrNoAction) && unlisted == nil && !slices.Contains(known, action) {
		return nil, fmt.Errorf("there is no such action; it has %s", listOrNone(known))
	}
	if err != nil {
		return nil, err
	}
	return newChanges(obj, results)
}

func admit(a lua.Action, params map[string]string) error {
	if a.Disabled {
		return errors.New("the action is disabled in the object's present state; \"kubectl xpg action list\" shows the enabled ones")
	}
	known := parameterNames(a)
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no parameter %q; the action takes %s", name, listOrNone(known))
		}
	}
	return nil
}

func listOrNone(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

type actionReport struct {
	Action  string   `json:"action"`
	DryRun  bool     `json:"dryRun"`
	Changes []Change `json:"changes"`
}

func (r actionReport) WriteText(w io.Writer) {
	for _, c := range r.Changes {
		switch {
		case c.Outcome == Unchanged:
			fmt.Fprintf(w, "%s unchanged: the action had nothing to do\n", c.Label())
		case r.DryRun:
			fmt.Fprintf(w, "%s would be %s\n%s", c.Label(), c.Outcome, c.Diff)
		default:
			fmt.Fprintln(w, c.Label(), c.Outcome)
		}
	}
}
