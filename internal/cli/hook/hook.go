// Package hook is "kubectl xpg hook", which checks and runs a hook with no cluster.
package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/hook"
	"github.com/xpg-project/provider-postgresql/internal/hook/shell"
	"github.com/xpg-project/provider-postgresql/internal/kube/manifest"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

type options struct {
	streams genericiooptions.IOStreams
	output  output.Format
	timeout time.Duration
	env     []string
}

// NewCommand returns the hook command.
func NewCommand(streams genericiooptions.IOStreams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook",
		Short: "Check and run a hook with no cluster",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return exit.UsageError(cmd, errors.New(`use "hook config" or "hook run"`))
		},
	}
	o := &options{streams: streams}
	cmd.PersistentFlags().DurationVar(&o.timeout, "timeout", hook.DefaultTimeout, "Time after which the hook is killed")
	cmd.PersistentFlags().StringSliceVar(&o.env, "env", nil, "Names of further environment variables that the hook inherits")
	cmd.AddCommand(newConfigCommand(o), newRunCommand(o))
	return cmd
}

func newConfigCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "config FILE",
		Short:   "Print a hook's checked config, with its defaults",
		Example: "  kubectl xpg hook config hooks/deny-superuser.lua",
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.withHook(cmd, args, func(_ context.Context, _ hook.Runner, h *hook.Hook) error {
				return o.output.Encode(o.streams.Out, h.Config)
			})
		},
	}
	o.output.AddFlag(cmd)
	return cmd
}

func newRunCommand(o *options) *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:     "run FILE -f CONTEXT",
		Short:   "Run a hook on a binding context, and print what it asks for without doing it",
		Example: "  echo '{binding: onStartup}' | kubectl xpg hook run hooks/report.sh -f -",
		RunE: func(cmd *cobra.Command, args []string) error {
			if file == "" {
				return exit.UsageError(cmd, errors.New("name a file of contexts with --binding-context or -f"))
			}
			raw, contexts, err := readContexts(file, o.streams.In)
			if err != nil {
				return fmt.Errorf("cannot read the binding context %s: %w", file, err)
			}
			return o.withHook(cmd, args, func(ctx context.Context, r hook.Runner, h *hook.Hook) error {
				out, failure := r.Run(ctx, h, raw)
				report := newHookReport(h.Name, contexts[0], out, failure)
				for _, w := range report.warnings {
					output.Warn(o.streams.ErrOut, w)
				}
				if err := o.output.Print(o.streams.Out, report); err != nil || report.Succeeded {
					return err
				}
				return exit.ErrVerdict
			})
		},
	}
	cmd.Flags().StringVarP(&file, "binding-context", "f", "", "JSON or YAML file with one context or an array of them, or - for standard input")
	o.output.AddFlag(cmd)
	return cmd
}

// withHook loads a hook as the provider does.
func (o *options) withHook(cmd *cobra.Command, args []string, use func(context.Context, hook.Runner, *hook.Hook) error) error {
	if len(args) != 1 {
		return exit.UsageError(cmd, errors.New("name the file of one hook"))
	}
	if o.timeout <= 0 {
		return exit.UsageError(cmd, errors.New("--timeout must be positive"))
	}
	if info, err := os.Stat(args[0]); err != nil {
		return err
	} else if info.IsDir() {
		return fmt.Errorf("%s is a folder; name the file of one hook", args[0])
	}
	// The hook has a process group of its own, which Ctrl-C does not reach.
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, remove, err := hook.NewScratch("")
	if err != nil {
		return err
	}
	defer remove()
	library, err := shell.Install(dir)
	if err != nil {
		return err
	}
	r := hook.Runner{
		Timeout: o.timeout, Dir: dir, Env: append(hook.Environment(o.env...), library),
		Worker: lua.NewWorker(), Log: logr.New(bareLog{log.New(o.streams.ErrOut, "", 0)}),
	}
	defer r.Worker.Close()
	h, err := r.Load(ctx, filepath.Dir(args[0]), filepath.Base(args[0]))
	if err != nil {
		fmt.Fprintf(o.streams.ErrOut, "error: %s: %v\n", args[0], err)
		return exit.ErrVerdict
	}
	return use(ctx, r, h)
}

// readContexts also returns them as written, since a round trip would drop unknown keys.
func readContexts(file string, stdin io.Reader) (raw json.RawMessage, contexts []hook.Context, err error) {
	var docs [][]byte
	if file == "-" {
		docs, err = manifest.Read(stdin)
	} else {
		docs, err = manifest.ReadFile(file)
	}
	if err != nil {
		return nil, nil, err
	}
	if len(docs) != 1 {
		return nil, nil, fmt.Errorf("want one JSON or YAML document, got %d", len(docs))
	}
	value, err := new(manifest.Parser).Value(docs[0])
	if err != nil {
		return nil, nil, err
	}
	if _, list := value.([]any); !list {
		value = []any{value}
	}
	if raw, err = json.Marshal(value); err != nil {
		return nil, nil, err
	}
	if err := json.Unmarshal(raw, &contexts); err != nil || len(contexts) == 0 {
		return nil, nil, errors.Join(errors.New("want an object like {binding: onStartup}, or an array of them"), err)
	}
	for i, c := range contexts {
		if c.Binding == "" {
			return nil, nil, fmt.Errorf("context %d has no binding", i+1)
		}
	}
	return raw, contexts, nil
}

// bareLog prints a hook's lines as it wrote them.
type bareLog struct{ to *log.Logger }

func (bareLog) Init(logr.RuntimeInfo)                    {}
func (bareLog) Enabled(int) bool                         { return true }
func (l bareLog) Info(_ int, line string, _ ...any)      { l.to.Println(line) }
func (l bareLog) Error(err error, line string, _ ...any) { l.to.Println(line+":", err) }
func (l bareLog) WithValues(...any) logr.LogSink         { return l }
func (l bareLog) WithName(string) logr.LogSink           { return l }
