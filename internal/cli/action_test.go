package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
)

func preview(t *testing.T, stdin string, args ...string) result {
	t.Helper()
	return xpg(t, stdin, append([]string{"action", "run", "-f", "-", "--dry-run"}, args...)...)
}

func TestActionList(t *testing.T) {
	xpg(t, readyRole, "action", "list", "-f", "-").want(exit.Fine, "pause", "enabled", "resume", "disabled", "set-policy", "policy")
	xpg(t, readyRole, "action", "list", "-f", "-", "-o", "json").want(exit.Fine, `"name": "reports"`, `"name": "resume"`, `"disabled": true`)
	xpg(t, widget, "action", "list", "-f", "-").want(exit.Fine, "widget.example.org/w", "<none>")
}

func TestADryRunShowsAUnifiedDiff(t *testing.T) {
	const want = `role/reports in billing would be patched
--- a/role/reports
+++ b/role/reports
@@ -1,6 +1,8 @@
 apiVersion: postgresql.m.crossplane.io/v1alpha1
 kind: Role
 metadata:
+  annotations:
+    crossplane.io/paused: "true"
   generation: 1
   name: reports
   namespace: billing
`
	if diff := cmp.Diff(want, preview(t, readyRole, "pause").want(exit.Fine).stdout); diff != "" {
		t.Error(diff)
	}
}

func TestActionsThatCannotRunSayWhy(t *testing.T) {
	for line, want := range map[string]string{
		"resume":                        "disabled",
		"stop":                          "pause, reconcile, resume, set-policy",
		"pause --param a=b":             "takes none",
		"set-policy --param polcy=skip": "takes policy",
		"set-policy --param policy=x":   "must be keep-data, manage",
		"set-policy --param policy=a --param policy=b": "twice",
	} {
		t.Run(line, func(t *testing.T) { preview(t, readyRole, strings.Fields(line)...).want(exit.Input, want) })
	}
}

func TestOneFailureDoesNotStopTheOtherObjects(t *testing.T) {
	preview(t, widget+"---\n"+readyRole, "pause").want(exit.Input, "role/reports in billing would be patched", "widget.example.org/w", "no such action")
}

func TestAPatchHoldsOnlyWhatTheActionChanged(t *testing.T) {
	const role, widgets = "postgresql.m.crossplane.io/Role/actions/", "example.org/Widget/actions/"
	dir := folderWith(t, map[string]string{
		role + "discovery.lua":       "return {clear = {}, idle = {}}",
		role + "clear/action.lua":    "obj.status = nil; return obj",
		role + "idle/action.lua":     "return obj",
		widgets + "discovery.lua":    "return {idle = {}}",
		widgets + "idle/action.lua":  "return obj",
		widgets + "empty/action.lua": "return {}",
	})
	preview(t, readyRole, "idle", "--scripts", dir).want(exit.Fine, "unchanged")
	preview(t, widget, "idle", "--scripts", dir).want(exit.Fine, "unchanged")
	preview(t, widget, "empty", "--scripts", dir).want(exit.Fine, "unchanged")
	preview(t, readyRole, "clear", "--scripts", dir, "-o", "yaml").want(exit.Fine, "-    type: Synced", "patch:", "type: HealthCheck")
}

func TestAFailingDiscoveryIsOnlyAWarning(t *testing.T) {
	dir := folderWith(t, map[string]string{
		"example.org/Widget/actions/discovery.lua":   `error("oops")`,
		"example.org/Widget/actions/grow/action.lua": "obj.spec.size = tonumber(actionParams.to); return obj",
	})
	preview(t, widget, "grow", "--param", "to=2", "--scripts", dir).want(exit.Fine, "+  size: 2", "Warning:", "oops")
	preview(t, widget, "shrink", "--scripts", dir).want(exit.Input, "Warning:", "oops", "error: ", "shrink").lacks("it has none")
}
