package test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// cli runs a command line in the fixture's namespace. It checks the exit code,
// and that stdout and then stderr have the words in this order.
func (f *fixture) cli(line string, code int, words ...string) string {
	f.Helper()
	stdout, stderr, got := f.xpg("", append(strings.Fields(line), "-n", f.ns)...)
	if got != code || !inOrder(stdout+stderr, words...) {
		f.Fatalf("%s: want exit code %d and %q, got %d:\n%s%s", line, code, words, got, stdout, stderr)
	}
	return stdout
}

func inOrder(text string, words ...string) bool {
	for _, word := range words {
		var found bool
		if _, text, found = strings.Cut(text, word); !found {
			return false
		}
	}
	return true
}

// labelled lets status leave out the cluster-scoped resources of other tests.
func (f *fixture) labelled() string { return "metadata: {labels: {test: " + f.ns + "}}" }

// userWho returns a user with these verbs on the Roles of the namespace, and no other right.
func (f *fixture) userWho(verbs ...string) string {
	f.Helper()
	meta := metav1.ObjectMeta{Namespace: f.ns, Name: strings.Join(verbs, "-")}
	user := f.ns + "-" + meta.Name
	f.must(local.Client.Create(f.Context(), &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"postgresql.m.crossplane.io"}, Resources: []string{"roles"}, Verbs: verbs},
	}}))
	f.must(local.Client.Create(f.Context(), &rbacv1.RoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: meta.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: user}},
	}))
	f.eventually(func() string {
		_, stderr, _ := f.xpg("", "health", "role", "-n", f.ns, "--as", user)
		return stderr
	})
	return user
}

// roleScripts puts actions for Role into a folder.
func (f *fixture) roleScripts(actions map[string]string) string {
	f.Helper()
	root := f.TempDir()
	dir := filepath.Join(root, "postgresql.m.crossplane.io", "Role", "actions")
	discovery := "return {"
	for name, script := range actions {
		f.must(os.MkdirAll(filepath.Join(dir, name), 0o755))
		f.must(os.WriteFile(filepath.Join(dir, name, "action.lua"), []byte(script), 0o644))
		discovery += name + " = {}, "
	}
	f.must(os.WriteFile(filepath.Join(dir, "discovery.lua"), []byte(discovery+"}"), 0o644))
	return root
}

func TestCLIStatusIsWorstFirst(t *testing.T) {
	f := parallel(t, setting{})
	wide, status := f.neighbour(true, nil), "status -l test="+f.ns
	f.cli(status, 0, "No resources found")
	f.health(f.apply("Role", "a-fine", "", f.labelled()), "Healthy")
	f.health(wide.apply("Role", "wide", "", f.labelled()), "Healthy")
	f.health(f.annotate(f.apply("Role", "b-paused", "", f.labelled()), "crossplane.io/paused", "true"), "Suspended")
	f.health(f.create("Role", "c-waiting", "passwordSecretRef: {name: absent, key: k}", f.labelled()), "Progressing", "SecretNotFound")
	f.cli(status, 0, "Progressing: 4 resources")

	f.health(f.create("Schema", "d-absent", "database: postgres", f.labelled(), withPolicy("skip")), "Missing")
	f.health(f.apply("Role", "e-expired", "login: true, validUntil: '2001-01-01 00:00:00+00'", f.labelled()), "Degraded")
	f.cli(status, 1, "Degraded: 6 resources (1 Degraded, 1 Missing, 1 Progressing, 1 Suspended, 2 Healthy).\n",
		"role/e-expired", "expired", "schema/d-absent", "role/c-waiting", "SecretNotFound", "role/b-paused",
		"role.postgresql.crossplane.io/"+wide.name("wide"), "role/a-fine")
	f.cli(status+" -A", 1, "NAMESPACE", f.ns)

	var report struct {
		Health string
		Items  []struct{ Name string }
	}
	f.must(json.Unmarshal([]byte(f.cli(status+" -o json", 1)), &report))
	if report.Health != "Degraded" || len(report.Items) != 6 || report.Items[0].Name != "e-expired" {
		t.Errorf("the report is %+v", report)
	}

	f.cli("status pgrole a-fine b-paused", 0, "Suspended: 2 resources")
	f.cli("status providerconfig/default", 0, "1 resource ")
	f.cli("status role/typo", 2, "not found")
	f.cli("status pods", 2, "health")
}

func TestCLIFindsObjectsAsKubectlDoes(t *testing.T) {
	f := parallel(t, setting{})
	wide := f.neighbour(true, nil)
	f.apply("Role", "reports", "")
	name := wide.apply("Role", "wide", "").GetName()
	for _, words := range []string{"role reports", "Role/reports", "pgrole/reports", "roles.postgresql.m.crossplane.io reports", "roles,schemas"} {
		f.cli("health "+words, 0, "role/reports", "Healthy")
	}
	f.cli("health role/"+name, 2, "not found in namespace "+f.ns, "roles.postgresql.crossplane.io/"+name)
	f.cli("health role.postgresql.crossplane.io/"+name, 0, "Healthy")
	f.cli("health secret admin", 0, "no health script for Secret")
	f.cli("health gadget x", 2, "gadget")

	// A namespace of its own keeps these overrides from the provider.
	overrides := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "provider-postgresql-customizations"},
		Data:       map[string]string{"resource.customizations.health.Secret": `return {status = "Degraded", message = "too old"}`},
	}
	f.must(local.Client.Create(f.Context(), overrides))
	f.cli("health secret admin --provider-namespace "+f.ns, 1, "too old")
	overrides.Data["resource.customizations.typo.Secret"] = ""
	f.must(local.Client.Update(f.Context(), overrides))
	f.cli("health role reports --provider-namespace "+f.ns, 0, "Healthy", "Warning:", "broken")
}

func TestCLICompletesThroughKubectl(t *testing.T) {
	f := parallel(t, setting{})
	f.create("Role", "reports", "")
	plugin, dir := f.xpgCommand(), t.TempDir()
	f.must(os.Symlink(plugin.Path, filepath.Join(dir, "kubectl-xpg")))
	f.must(os.Symlink(plugin.Path, filepath.Join(dir, "kubectl_complete-xpg")))
	for line, want := range map[string]string{
		"hea":                         "health",
		"health -n $ pgro":            "pgrole\n",
		"health -n $ pgrole r":        "reports\n",
		"action run pa":               "pause\n",
		"action run -n $ pause role/": "role/reports\n",
	} {
		cmd := exec.CommandContext(t.Context(), local.Kubectl(), strings.Fields("__complete xpg "+strings.ReplaceAll(line, "$", f.ns))...)
		cmd.Env = append(plugin.Environ(), "PATH="+dir)
		if out, err := cmd.Output(); err != nil || !strings.HasPrefix(string(out), want) {
			t.Errorf("%q completes to %q, want %q: %v", line, out, want, err)
		}
	}
}

// shortWatches returns the URL of a proxy that has the API server end each watch
// after a second, and limits no other request. It counts those in the namespace.
func (f *fixture) shortWatches(count *atomic.Int32) string {
	f.Helper()
	target, err := url.Parse(local.Config.Host)
	f.must(err)
	transport, err := rest.TransportFor(local.Config)
	f.must(err)
	server := httptest.NewServer(&httputil.ReverseProxy{Transport: transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		if r.In.URL.Query().Has("watch") {
			r.Out.URL.RawQuery += "&timeoutSeconds=1"
			if strings.Contains(r.In.URL.Path, "/namespaces/") {
				count.Add(1)
			}
		}
	}})
	f.Cleanup(server.Close)
	return server.URL
}

func TestCLIWatchPrintsChanges(t *testing.T) {
	for name, reconnects := range map[string]bool{"Table": false, "JSONAcrossReconnects": true} {
		t.Run(name, func(t *testing.T) {
			f := parallel(t, setting{})
			role := f.health(f.apply("Role", "reports", "", f.labelled()), "Healthy")
			out, err := os.Create(filepath.Join(t.TempDir(), "out"))
			f.must(err)
			defer out.Close()
			var flags string
			var watches atomic.Int32
			if reconnects {
				flags = "-o json --server " + f.shortWatches(&watches)
			}
			cmd := f.xpgCommand(strings.Fields(fmt.Sprintf("status role --watch -n %s -l test=%[1]s %s", f.ns, flags))...)
			cmd.Stdout, cmd.Stderr = out, out
			f.must(cmd.Start())
			var story []string
			next := func(words ...string) (text string) {
				f.Helper()
				story = append(story, words...)
				f.eventually(func() string {
					raw, err := os.ReadFile(out.Name())
					f.must(err)
					if text = string(raw); !inOrder(text, story...) {
						return fmt.Sprintf("want %q in:\n%s", story, text)
					}
					return ""
				})
				return text
			}
			next("reports", "Healthy")
			f.annotate(role, "crossplane.io/paused", "true")
			next("reports", "Suspended")
			before := watches.Load()
			f.await(role, "watched anew", func() bool { return !reconnects || watches.Load() > before })
			f.annotate(role, "note", "no change of health")
			f.annotate(role, "crossplane.io/paused", "false")
			next("reports", "Healthy")
			f.delete(role)
			if text := next("reports", "eleted"); strings.Count(text, "Suspended") != 1 {
				t.Errorf("a finding was repeated:\n%s", text)
			}
			f.must(cmd.Process.Signal(os.Interrupt))
			f.must(cmd.Wait())
		})
	}
}

func TestCLIActionsReachTheProvider(t *testing.T) {
	f := parallel(t, setting{})
	role := f.health(f.apply("Role", "reports", ""), "Healthy")
	f.cli("action list pgrole reports", 0, "pause", "enabled", "resume", "disabled")

	diff := f.cli("action run pause role/reports --dry-run", 0, "would be patched", `+    crossplane.io/paused: "true"`)
	if strings.Contains(diff, "\n- ") || f.get(role).GetAnnotations()["crossplane.io/paused"] != "" {
		t.Fatalf("the dry run removes something, or wrote:\n%s", diff)
	}
	f.cli("action run pause role reports", 0, "role/reports in "+f.ns+" patched")
	f.failing(role, "ReconcilePaused")
	f.cli("action run pause role reports", 2, "disabled")
	f.cli("action run resume role --all", 0, "patched")
	f.ready(role)

	f.cli("action run reconcile role reports", 0, "patched")
	f.await(role, "reconciled", func() bool { return field(role, "status.lastHandledReconcileAt") != "" })
	f.cli("action run set-policy role reports --param policy=skip", 0, "patched")
	f.cli("action run set-policy role reports --param policy=skip", 0, "unchanged")
	f.condition(f.edit(role, "connectionLimit: 3"), "Drifted", "FieldsDiffer")
}

func TestCLIActionsCreateAndPatchStatus(t *testing.T) {
	f := parallel(t, setting{})
	// Paused, so that the provider does not put back what the action removes.
	role := f.health(f.annotate(f.apply("Role", "reports", ""), "crossplane.io/paused", "true"), "Suspended")
	const audit = `obj.metadata.labels = {seen = "yes"}
return {{operation = "patch", resource = obj}, {operation = "create", resource = {apiVersion = "v1", kind = "Secret", metadata = {name = %q}}}}`
	run := "action run --scripts " + f.roleScripts(map[string]string{
		"clash": fmt.Sprintf(audit, "admin"),
		"audit": fmt.Sprintf(audit, "audit"),
		"mark":  `table.insert(obj.status.conditions, {type = "Marked", status = "True", reason = "ByHand", lastTransitionTime = "2020-01-01T00:00:00Z"}); obj.metadata.labels.marked = "yes"; return obj`,
	})
	f.cli(run+" clash role/reports", 3, "already exists")
	f.cli(run+" audit role/reports --dry-run", 0, "secret/audit in "+f.ns+" would be created", "+kind: Secret")
	if f.findSecret("audit") != nil || f.get(role).GetLabels()["seen"] != "" {
		t.Fatal("a dry run, or an action whose create must fail, wrote")
	}
	f.cli(run+" audit role/reports", 0, "patched", "secret/audit in "+f.ns+" created")
	f.secret("audit")

	f.cli(run+" mark role/reports -o json", 0, `"patch"`, `"HealthCheck"`)
	f.wantField(f.get(role), "metadata.labels.marked", "yes")
	if stack.Condition(role, "Marked").Reason != "ByHand" || stack.Condition(role, "HealthCheck").Reason != "Suspended" {
		t.Error(describe(role))
	}
}

func TestCLIHasOnlyTheCallersRights(t *testing.T) {
	f := parallel(t, setting{})
	role := f.health(f.apply("Role", "reports", ""), "Healthy")
	viewer, editor := " --as "+f.userWho("get", "list"), " --as "+f.userWho("get", "list", "patch")

	f.cli("status"+viewer, 0, "Healthy: 1 resource", "kinds not listed", "role/reports", "may not list", "databases.postgresql.m.crossplane.io")
	f.cli("status role --watch"+viewer, 3, "role/reports", "cannot watch")
	f.cli("status --as stranger", 3, "may not list")
	f.cli("health role/reports --as stranger", 3, "forbidden")
	f.cli("action run pause role/reports"+viewer, 3, "forbidden")
	f.cli("action run pause role/reports --dry-run"+viewer, 3, "forbidden")
	f.cli("action run pause role/reports --dry-run=client"+viewer, 0, "would be patched")
	f.cli("action run pause role/reports"+editor, 0, "patched")
	f.failing(role, "ReconcilePaused")
}

func TestCLIArgoCDConfigIsAPatchForKubectl(t *testing.T) {
	f := parallel(t, setting{})
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: "argocd-cm"}, Data: map[string]string{"url": "kept"}}
	f.must(local.Client.Create(f.Context(), configMap))
	path := filepath.Join(t.TempDir(), "patch.yaml")
	f.must(os.WriteFile(path, []byte(f.cli("argocd-config", 0)), 0o644))
	cmd := exec.CommandContext(t.Context(), local.Kubectl(), "-n", f.ns, "patch", "configmap", "argocd-cm", "--patch-file", path)
	cmd.Env = f.xpgCommand().Env
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	f.must(local.Client.Get(f.Context(), client.ObjectKeyFromObject(configMap), configMap))
	if configMap.Data["url"] != "kept" || len(configMap.Data) < 2 {
		t.Errorf("the ConfigMap has %d keys, and url is %q", len(configMap.Data), configMap.Data["url"])
	}
}
