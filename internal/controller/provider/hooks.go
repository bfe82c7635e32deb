package provider

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/internal/controller/hooks"
	"github.com/xpg-project/provider-postgresql/internal/hook"
	"github.com/xpg-project/provider-postgresql/internal/hook/webhook"
)

// servicePort is that of the Service that Crossplane gives a provider.
const servicePort = 9443

type socketFlag struct {
	HooksSocket string `env:"HOOKS_SOCKET" help:"Unix socket for \"provider hooks\". Defaults to one in the temporary folder."`
}

func (f socketFlag) socket() string {
	return cmp.Or(f.HooksSocket, filepath.Join(os.TempDir(), "provider-postgresql-hooks.sock"))
}

type hookFlags struct {
	HooksDir        string        `env:"SHELL_OPERATOR_HOOKS_DIR" help:"Folder of hooks. Inspect them with \"provider hooks\"."`
	HooksWorkDir    string        `env:"HOOKS_WORK_DIR" help:"Folder for the files of running hooks. Defaults to the temporary folder."`
	HookTimeout     time.Duration `default:"${hook_timeout}" help:"Longest run of a hook."`
	HookMaxAttempts uint16        `help:"Drop a run that has failed this often. By default it is retried for ever."`
	HookEnv         []string      `help:"Names of further variables that hooks inherit."`
	WebhookService  string        `env:"PROVIDER_NAME" default:"provider-postgresql" help:"Service, in --namespace, through which the API server calls hooks."`
	WebhookURL      string        `help:"URL to call instead, for a provider outside the cluster."`
	Socket          socketFlag    `embed:""`

	inherited []string
}

// AfterApply is called by kong, which is before the provider forgets libpq's variables.
func (h *hookFlags) AfterApply() error {
	h.inherited = hook.Environment(h.HookEnv...)
	return nil
}

func setupHooks(mgr ctrl.Manager, f flags) error {
	h := f.Hooks
	o := hooks.Options{
		Dir: h.HooksDir, WorkDir: h.HooksWorkDir, Socket: h.Socket.socket(), Timeout: h.HookTimeout, MaxAttempts: int(h.HookMaxAttempts), Env: h.inherited,
		Webhook: webhook.Options{CertsDir: f.CertsDir, Namespace: f.Namespace, Service: h.WebhookService, Port: servicePort, URL: h.WebhookURL, FieldManager: fieldManager},
	}
	if f.servesWebhook() && h.HooksDir != "" {
		o.Webhook.Server = mgr.GetWebhookServer()
	}
	return hooks.Setup(mgr, o)
}

type oneHook struct {
	Hook string `arg:"" help:"Its path from the hooks' folder."`
}

type hooksCommand struct {
	Socket socketFlag `embed:""`
	Output string     `short:"o" default:"yaml" enum:"yaml,json" help:"Format: ${enum}."`

	List           struct{} `cmd:"" help:"List the hooks, and what is wrong with any."`
	Queues         struct{} `cmd:"" help:"List the queues and their tasks. Only the leader has any."`
	Snapshots      oneHook  `cmd:"" help:"Print a hook's snapshots, without Secret data."`
	StopWatches    oneHook  `cmd:"" help:"Stop a hook's watches."`
	StopSchedules  oneHook  `cmd:"" help:"Switch a hook's schedules off."`
	StartSchedules oneHook  `cmd:"" help:"Switch them on again."`
	Watch          struct {
		Hook       string `arg:""`
		Binding    string `arg:""`
		Kind       string `arg:""`
		APIVersion string `arg:"" optional:""`
	} `cmd:"" help:"Point a binding at a kind, or start it again."`
}

// askAboutHooks is "provider hooks", which talks to the provider in the same pod.
func askAboutHooks(args []string) {
	var c hooksCommand
	parser := kong.Must(&c, kong.Name("provider hooks"), kong.Description("Inspect and steer the hooks of the running provider, until it restarts."))
	parsed, err := parser.Parse(args)
	parser.FatalIfErrorf(err)
	answer, err := hooks.Ask(context.Background(), c.Socket.socket(), hooks.Request{
		Command: strings.Fields(parsed.Command())[0],
		Hook:    cmp.Or(c.Snapshots.Hook, c.StopWatches.Hook, c.StopSchedules.Hook, c.StartSchedules.Hook, c.Watch.Hook),
		Binding: c.Watch.Binding, APIVersion: c.Watch.APIVersion, Kind: c.Watch.Kind,
	})
	if err == nil && c.Output == "yaml" {
		answer, err = yaml.JSONToYAML(answer)
	}
	if err == nil {
		_, err = os.Stdout.Write(answer)
	}
	parser.FatalIfErrorf(err)
}
