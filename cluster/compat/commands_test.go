package compat

import (
	"os/exec"
	"strings"
	"testing"
)

// The changes are planted in the real help, so this also fails if a library lays its help out differently.
func TestPlantedCommandChanges(t *testing.T) {
	build, err := today()
	must(t, err)
	binaries := map[string]string{"provider": build.Provider, "kubectl-xpg": build.CLI}
	for name, c := range map[string]struct{ command, old, planted, want string }{
		"KongRemovedFlag":     {"provider", "--poll=", "--every=", "provider --poll:"},
		"KongRemovedShort":    {"provider", "-d, --debug", "    --debug", "--debug has the short form -d"},
		"KongRemovedVariable": {"provider", "($TLS_SERVER_CERTS_DIR)", "", "--certs-dir reads $TLS_SERVER_CERTS_DIR"},
		"KongRemovedNegation": {"provider", "--[no-]pod", "--pod", "--pod-lifecycle can be negated"},
		"KongChangedDefault":  {"provider", "--poll=10m", "--poll=11m", "--poll defaults to [10m0s]"},
		"KongNewDefault":      {"provider", "--certs-dir=STRING", `--certs-dir="/tls"`, "--certs-dir defaults to []"},
		"KongNewRequiredFlag": {"provider", " [flags]", " --more=STRING [flags]", "requires [--terraform-provider-path]"},
		"KongRemovedCommand":  {"provider hooks", "  queues ", "  tasks ", "provider hooks queues:"},
		"KongRespeltDefault":  {"provider", "--poll=10m", "--poll=600s", ""},
		"KongNewFlag":         {"provider", "  -d, --debug", "      --more=3  More.\n  -d, --debug", ""},
		"CobraRemovedFlag":    {"kubectl-xpg status", "-w, --watch", "-w, --follow", "status --watch:"},
		"CobraRemovedShort":   {"kubectl-xpg status", "-n, --namespace", "    --namespace", "--namespace has the short form -n"},
		"CobraChangedDefault": {"kubectl-xpg status", `"crossplane-system"`, `"other"`, "--provider-namespace defaults to [crossplane-system]"},
		"CobraNeedsAValue":    {"kubectl-xpg status", "-w, --watch", "-w, --watch string", "--watch takes no value"},
		"CobraChangedImplied": {"kubectl-xpg action run", "[=server]", "[=client]", "--dry-run alone means [server]"},
		"CobraRemovedCommand": {"kubectl-xpg", "  rotate ", "  renew ", "kubectl-xpg rotate:"},
		"CobraRewordedHelp":   {"kubectl-xpg status", "namespace scope", "namespace", ""},
	} {
		t.Run(name, func(t *testing.T) {
			words := strings.Fields(c.command)
			help, err := output(exec.CommandContext(t.Context(), binaries[words[0]], append(words[1:], "--help")...))
			must(t, err)
			describe := func(help string) string {
				facts, subcommands := parseHelp(c.command, help)
				return strings.Join(append(facts, subcommands...), "\n")
			}
			wantBreak(t, commandBreaks(describe(help), describe(plant(t, help, c.old, c.planted))), c.want)
		})
	}
}
