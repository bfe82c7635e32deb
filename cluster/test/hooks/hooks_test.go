package hooks

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/internal/hook"
)

// hooksDir writes executable files, and gives later providers jq and psql.
func hooksDir(f *harness.Fixture, files map[string]string) string {
	f.Helper()
	jq, err := tools.JQ.Install(f.Context())
	f.Must(err)
	f.Setenv("PATH", strings.Join([]string{jq.Bin(""), os.Getenv("PATH"), harness.Local.Postgres.Prefix.Bin("")}, ":"))
	dir := f.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		f.Must(os.MkdirAll(filepath.Dir(path), 0o755))
		f.Must(os.WriteFile(path, []byte(text), 0o755))
	}
	return dir
}

// A tape is a folder in which hooks record their runs.
type tape struct {
	*harness.Fixture
	dir string
}

func newTape(f *harness.Fixture) tape { return tape{f, f.TempDir()} }

// recorder is a hook that records its contexts, and then runs more. In both
// texts, $NS is the namespace and $TAPE the folder.
func (t tape) recorder(name, config, more string) string {
	return strings.NewReplacer("$NS", t.NS, "$TAPE", t.dir).Replace("#!/usr/bin/env bash\n" +
		"[ \"$1\" != --config ] || exec cat <<'END'\nconfigVersion: v1\n" + config + "\nEND\n" +
		"{ cat \"$BINDING_CONTEXT_PATH\"; echo; } >>$TAPE/" + name + "\n" + more + "\n")
}

func (t tape) runs(name string) (runs [][]hook.Context) {
	text, _ := os.ReadFile(filepath.Join(t.dir, name)) // There is none before the first run.
	for line := range strings.Lines(string(text)) {
		var run []hook.Context
		if strings.HasSuffix(line, "\n") {
			t.Must(json.Unmarshal([]byte(line), &run))
			runs = append(runs, run)
		}
	}
	return runs
}

func results(items []hook.Item) string {
	var all []string
	for _, item := range items {
		all = append(all, string(item.FilterResult))
	}
	return "[" + strings.Join(all, ",") + "]"
}

func summary(c hook.Context) string {
	words := []string{c.Binding, string(c.Type), string(c.WatchEvent), string(c.FilterResult)}
	if c.Objects != nil {
		words = append(words, results(c.Objects))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// want waits until just these contexts have been recorded.
func (t tape) want(name string, want ...string) {
	t.Helper()
	t.Eventually(func() string {
		var got []string
		for _, c := range slices.Concat(t.runs(name)...) {
			got = append(got, summary(c))
		}
		return cmp.Diff(want, got)
	})
}

func (t tape) touch(name string) { t.Must(os.WriteFile(filepath.Join(t.dir, name), nil, 0o600)) }

func configMap(f *harness.Fixture, name, value string, more ...string) harness.Object {
	f.Helper()
	u := f.Manifest("ConfigMap", name, append([]string{"{apiVersion: v1, data: {v: '" + value + "'}}"}, more...)...)
	f.Must(f.TryCreate(u))
	return u
}

// askHooks runs the provider's subcommand.
func askHooks(f *harness.Fixture, args ...string) string {
	cmd := exec.CommandContext(f.Context(), harness.Binary, append([]string{"hooks"}, args...)...)
	cmd.Env = []string{"TMPDIR=" + harness.Local.Dir}
	out, _ := cmd.CombinedOutput() // An error is part of the output.
	return strings.Join(strings.Fields(string(out)), " ")
}

func awaitHooks(f *harness.Fixture, command string, words ...string) string {
	f.Helper()
	var out string
	f.Eventually(func() string {
		if out = askHooks(f, strings.Fields(command)...); slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(out, w) }) {
			return fmt.Sprintf("hooks %s lacks some of %q: %s", command, words, out)
		}
		return ""
	})
	return out
}

const watchesMaps = "kind: cm, jqFilter: .data.v, namespace: {nameSelector: {matchNames: [$NS]}}"

func TestHooksStartInOrder(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	tp := newTape(f)
	first := configMap(f, "first", "1")
	harness.RestartProvider(t, "--hooks-dir="+hooksDir(f, map[string]string{
		"a.sh": tp.recorder("all", "onStartup: 2\nkubernetes: [{name: a, queue: other, "+watchesMaps+"}]",
			`echo a >>$TAPE/order; if grep -q Synchronization "$BINDING_CONTEXT_PATH"; then until [ -e $TAPE/go ]; do sleep 0.05; done; fi`),
		"0.sh": tp.recorder("aside", "kubernetes: [{queue: aside, waitForSynchronization: false, "+watchesMaps+"}]",
			`echo 0 >>$TAPE/order; until [ -e $TAPE/go ]; do sleep 0.05; done`),
		"b/b.sh": tp.recorder("all", "onStartup: 1", `echo b >>$TAPE/order; echo '{"operation": "CreateIfNotExists", "object":
			{"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "$NS", "name": "made"}}}' >"$KUBERNETES_PATCH_PATH"`),
		"c.sh": tp.recorder("clock", "schedule: [{name: tick, crontab: '* * * * * *'}]", ""),
	}))
	started := []string{"onStartup", "onStartup", `a Synchronization ["1"]`}
	tp.want("all", started...)
	awaitHooks(f, "queues", "name: aside tasks: - 0.sh kubernetes Synchronization")
	f.Secret("made")
	if order, err := os.ReadFile(filepath.Join(tp.dir, "order")); !strings.HasPrefix(string(order), "b\na\n") {
		t.Errorf("the hooks started as %q, %v", order, err)
	}

	// Events wait for the Synchronization, even in a queue of their own, and a look at the snapshot loses none.
	f.Patch(first, "data: {v: '2'}")
	f.Patch(first, "data: {other: unfiltered}")
	f.Delete(configMap(f, "second", "3"))
	awaitHooks(f, "snapshots a.sh", "deleted: 1")
	if tp.want("all", started...); len(tp.runs("clock")) > 0 {
		t.Error("a schedule ran before the hooks ahead of it had started")
	}
	tp.touch("go")
	tp.want("all", append(started, `a Event Modified "2"`, `a Event Added "3"`, `a Event Deleted "3"`)...)
	if last := slices.Concat(tp.runs("all")...)[5]; !strings.Contains(string(last.Object), `"name":"second"`) {
		t.Errorf("the deletion came with %s", last.Object)
	}
	f.Eventually(func() string {
		if runs := tp.runs("clock"); len(runs) < 2 || summary(runs[0][0]) != "tick Schedule" {
			return fmt.Sprint("the schedule has run as ", runs)
		}
		return ""
	})
	awaitHooks(f, "stop-schedules c.sh", "schedulesOff: true")
	awaitHooks(f, "queues", "length: 0 name: main")
	ticks := len(tp.runs("clock"))
	f.Reconcile(f.Apply("Role", "r", ""))
	f.Health(f.Annotate(f.Get(f.Manifest("Role", "r")), "crossplane.io/paused", "true"), "Suspended")
	f.AwaitEvent("r", "HealthChanged", "Suspended") // That takes over a second.
	if now := len(tp.runs("clock")); now > ticks {
		t.Errorf("the schedule ran %d times while it was off", now-ticks)
	}
}

func TestHookSelectors(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	tp, other := newTape(f), f.Neighbour(false, nil)
	labelled := "metadata: {labels: {a: b}}"
	x, y := configMap(f, "x", "x", labelled), configMap(f, "y", "y")
	configMap(other, "x", "other")
	harness.RestartProvider(t, "--hooks-dir="+hooksDir(f, map[string]string{
		"name":  tp.recorder("name", "kubernetes: [{nameSelector: {matchNames: [x, z]}, executeHookOnEvent: [Added], "+watchesMaps+"}]", ""),
		"label": tp.recorder("label", "kubernetes: [{labelSelector: {matchLabels: {a: b}}, keepFullObjectsInMemory: false, "+watchesMaps+"}]", ""),
		"field": tp.recorder("field", "kubernetes: [{fieldSelector: {matchExpressions: [{field: metadata.name, operator: NotEquals, value: x}]}, "+
			"executeHookOnSynchronization: false, "+watchesMaps+"}]", ""),
		"namespace": tp.recorder("namespace", "kubernetes: [{kind: ConfigMap, jqFilter: .data.v, namespace: {labelSelector: {matchLabels: {of: $NS}}}}]", ""),
	}))
	tp.want("namespace", "kubernetes Synchronization []")

	f.Patch(x, "{metadata: {labels: null}, data: {v: x2}}")
	f.Patch(y, labelled)
	configMap(f, "z", "z")
	tp.want("name", `kubernetes Synchronization ["x"]`, `kubernetes Event Added "z"`)
	tp.want("label", `kubernetes Synchronization ["x"]`, `kubernetes Event Deleted "x"`, `kubernetes Event Added "y"`)
	tp.want("field", `kubernetes Event Added "z"`)
	if item := tp.runs("label")[0][0].Objects[0]; item.Object != nil {
		t.Errorf("the object was kept: %s", item.Object)
	}
	f.Patch(other.Namespace(), "metadata: {labels: {of: "+f.NS+"}}")
	tp.want("namespace", "kubernetes Synchronization []", `kubernetes Event Added "other"`)
	f.Patch(other.Namespace(), "metadata: {labels: {of: null}}")
	tp.want("namespace", "kubernetes Synchronization []", `kubernetes Event Added "other"`, `kubernetes Event Deleted "other"`)
}

func TestRapidChangesReachASlowHookInOrder(t *testing.T) {
	const objects, changes = 10, 1000
	f := harness.Alone(t, harness.Setting{})
	tp := newTape(f)
	harness.RestartProvider(t, "--hooks-dir="+hooksDir(f, map[string]string{
		"slow":    tp.recorder("slow", "kubernetes: [{name: maps, queue: slow, includeSnapshotsFrom: [maps], "+watchesMaps+"}]", "sleep 0.5"),
		"grouped": tp.recorder("grouped", "settings: {executionMinInterval: 2s}\nkubernetes: [{name: a, group: g, "+watchesMaps+"}, {name: b, group: g, "+watchesMaps+"}]", ""),
	}))
	tp.want("slow", "maps Synchronization []")
	maps := map[int]*corev1.ConfigMap{}
	for i := range changes {
		data := map[string]string{"v": fmt.Sprint(i)}
		if cm := maps[i%objects]; cm != nil {
			cm.Data = data
			f.Must(harness.Local.Client.Update(t.Context(), cm))
			continue
		}
		maps[i] = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.NS, Name: fmt.Sprint("m", i)}, Data: data}
		f.Must(harness.Local.Client.Create(t.Context(), maps[i]))
	}
	want := []string{"maps Synchronization []"}
	for i := range changes {
		want = append(want, fmt.Sprintf(`maps Event %s "%d"`, map[bool]string{true: "Added", false: "Modified"}[i < objects], i))
	}
	tp.want("slow", want...)
	runs := tp.runs("slow")
	for _, run := range runs {
		for _, c := range run {
			if !cmp.Equal(c.Snapshots, run[0].Snapshots) || c.Snapshots["maps"] == nil {
				t.Fatalf("one run saw %s and %s", results(run[0].Snapshots["maps"]), results(c.Snapshots["maps"]))
			}
		}
	}
	if len(runs) > changes/2 {
		t.Errorf("the events were not combined: %d runs", len(runs))
	}

	const final = `["990","991","992","993","994","995","996","997","998","999"]`
	f.Eventually(func() string {
		runs := tp.runs("grouped")
		last := runs[len(runs)-1][0]
		return cmp.Diff(final+final, results(last.Snapshots["a"])+results(last.Snapshots["b"]))
	})
	for _, run := range tp.runs("grouped") {
		if c := run[0]; len(run) != 1 || c.Type != hook.TypeGroup || c.GroupName != "g" || c.Object != nil || c.Objects != nil {
			t.Fatalf("a group's run had %+v", run)
		}
	}
}

func TestFailingHooksAreContained(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	tp := newTape(f)
	other := f.Neighbour(false, nil)
	f.Patch(other.Namespace(), "metadata: {labels: {of: "+f.NS+"}}")
	for i := range 5 {
		configMap(other, fmt.Sprint("m", i), "x")
	}
	events := func(queue, more string) string {
		return "kubernetes: [{name: m, executeHookOnSynchronization: false, queue: " + queue + ", " + more + watchesMaps + "}]"
	}
	metric := f.Metrics("--hook-timeout=2s", "--hook-max-attempts=3", "--hooks-dir="+hooksDir(f, map[string]string{
		"broken":  "#!/usr/bin/env bash\necho 'configVersion: v1'; echo 'onStartUp: 1'",
		"allowed": tp.recorder("allowed", events("a", "allowFailure: true, "), "exit 1"),
		"retried": tp.recorder("retried", events("b", ""), "[ -e $TAPE/mended ]"),
		"hangs":   tp.recorder("hangs", events("c", ""), "sleep 100"),
		"huge":    tp.recorder("huge", "kubernetes: [{kind: cm, jqFilter: .data.v * 7000000, namespace: {labelSelector: {matchLabels: {of: $NS}}}}]", ""),
		"later":   tp.recorder("later", "onStartup: 1\nkubernetes: [{kind: Later"+f.NS+", jqFilter: .metadata.name}]", ""),
		"z-last":  tp.recorder("last", "kubernetes: [{"+watchesMaps+"}]", ""),
	}))
	tp.want("last", "kubernetes Synchronization []")
	awaitHooks(f, "list", "state: broken", "onStartUp", "state: waiting", "has no kind Later", "exceed the limit of 32 MiB")
	f.AwaitMetric(metric, "provider_postgresql_hook_off", 3)
	f.Patch(other.Namespace(), "metadata: {labels: {of: null}}")
	tp.want("huge", "kubernetes Synchronization []")

	cm := configMap(f, "m", "1")
	awaitHooks(f, "queues", "exit status 1", "retried m Event Added", "longer than the limit of 2s")
	f.Patch(cm, "data: {v: '2'}")
	awaitHooks(f, "queues", "retried m Event Modified")
	tp.touch("mended")
	tp.want("allowed", `m Event Added "1"`, `m Event Modified "2"`)
	f.Apply("Role", "unhindered", "")
	awaitHooks(f, "queues", "length: 0 name: b")
	if runs := tp.runs("retried"); len(runs[len(runs)-1]) != 2 || summary(runs[len(runs)-1][0]) != `m Event Added "1"` {
		t.Errorf("the retry had %+v", runs)
	}
	// The event that only joined the retries gets attempts of its own.
	f.Eventually(func() string {
		var heads []string
		for _, run := range tp.runs("hangs") {
			heads = append(heads, string(run[0].WatchEvent))
		}
		return cmp.Diff([]string{"Added", "Added", "Added", "Modified"}, heads[:min(4, len(heads))])
	})

	f.Must(f.TryCreate(f.Manifest("CustomResourceDefinition", "later"+f.NS+"s.example.com", `{apiVersion: apiextensions.k8s.io/v1, metadata: {namespace: null},
		spec: {group: example.com, scope: Cluster, names: {kind: Later`+f.NS+`, plural: later`+f.NS+`s},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)))
	tp.want("later", "onStartup", "kubernetes Synchronization []")
}

func TestAFailingFilterHoldsTheStartAndQuotesNoSecret(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	tp := newTape(f)
	other := f.Neighbour(false, nil)
	for _, in := range []*harness.Fixture{f, other} {
		in.SetSecret("num", map[string]string{"v": "hunter2"})
		in.Patch(in.Namespace(), "metadata: {labels: {of: "+f.NS+"}}")
	}
	harness.RestartProvider(t, "--hooks-dir="+hooksDir(f, map[string]string{"h": tp.recorder("h",
		"kubernetes: [{kind: Secret, jqFilter: .data.v | @base64d | tonumber, nameSelector: {matchNames: [num]}, namespace: {labelSelector: {matchLabels: {of: $NS}}}}]", "")}))
	awaitHooks(f, "list", "state: waiting", "jqFilter fails on 2")
	f.Patch(other.Namespace(), "metadata: {labels: {of: null}}")
	awaitHooks(f, "list", "state: waiting", "jqFilter fails on 1")
	f.SetSecret("num", map[string]string{"v": "7"})
	if tp.want("h", "kubernetes Synchronization [7]"); strings.Contains(harness.Provider.Log(), "hunter2") {
		t.Error("the log shows the Secret")
	}
}

func TestAHookWithoutItsRightsWaits(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	f.UseCrossplaneRights()
	tp := newTape(f)
	harness.RestartProvider(t, "--hooks-dir="+hooksDir(f, map[string]string{"maps": tp.recorder("maps", "kubernetes: [{"+watchesMaps+"}]", "")}))
	awaitHooks(f, "list", "state: waiting", "forbidden")
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1"
	f.Must(f.TryCreate(f.Manifest("Role", "maps", rbac, `rules: [{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}]`)))
	f.Must(f.TryCreate(f.Manifest("RoleBinding", "maps", rbac,
		"{roleRef: {kind: Role, name: maps}, subjects: [{kind: ServiceAccount, name: provider-postgresql, namespace: crossplane-system}]}")))
	tp.want("maps", "kubernetes Synchronization []")
	awaitHooks(f, "list", "state: running")

	awaitHooks(f, "watch maps kubernetes nodes", "stays as it was", "forbidden")
	configMap(f, "m", "1")
	tp.want("maps", "kubernetes Synchronization []", `kubernetes Event Added "1"`)
}

func TestWatchesCanBeSteeredAndDumpsHideSecrets(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	tp := newTape(f)
	f.DeleteSecret("admin")
	harness.RestartProvider(t, "--hooks-dir="+hooksDir(f, map[string]string{"h": tp.recorder("h", "kubernetes: [{name: b, "+watchesMaps+"}]", "")}))
	seen := []string{"b Synchronization []"}
	tp.want("h", seen...)
	awaitHooks(f, "stop-watches h", "stopped")
	configMap(f, "unseen", "1")

	awaitHooks(f, "watch h b nothing", "has no kind nothing")
	awaitHooks(f, "watch h b secrets v1", "state: running")
	f.Must(f.TryCreate(f.Manifest("Secret", "s", "{apiVersion: v1, stringData: {v: hunter2}, metadata: {annotations: {copy: hunter2}}}")))
	tp.want("h", append(seen, "b Event Added", `b Event Added "aHVudGVyMg=="`)...)
	if dump := awaitHooks(f, "snapshots h", "name: s", "v: (hidden)"); strings.Contains(dump, "hunter2") || strings.Contains(dump, "aHVudGVyMg") {
		t.Errorf("the dump shows the Secret: %s", dump)
	}
}
