package test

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
	"github.com/xpg-project/provider-postgresql/internal/hook"
)

// hooksDir writes executable files, and gives later providers jq and psql.
func (f *fixture) hooksDir(files map[string]string) string {
	f.Helper()
	jq, err := tools.JQ.Install(f.Context())
	f.must(err)
	f.Setenv("PATH", strings.Join([]string{jq.Bin(""), os.Getenv("PATH"), local.Postgres.Prefix.Bin("")}, ":"))
	dir := f.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		f.must(os.MkdirAll(filepath.Dir(path), 0o755))
		f.must(os.WriteFile(path, []byte(text), 0o755))
	}
	return dir
}

// A tape is a folder in which hooks record their runs.
type tape struct {
	*fixture
	dir string
}

func (f *fixture) tape() tape { return tape{f, f.TempDir()} }

// recorder is a hook that records its contexts, and then runs more. In both
// texts, $NS is the namespace and $TAPE the folder.
func (t tape) recorder(name, config, more string) string {
	return strings.NewReplacer("$NS", t.ns, "$TAPE", t.dir).Replace("#!/usr/bin/env bash\n" +
		"[ \"$1\" != --config ] || exec cat <<'END'\nconfigVersion: v1\n" + config + "\nEND\n" +
		"{ cat \"$BINDING_CONTEXT_PATH\"; echo; } >>$TAPE/" + name + "\n" + more + "\n")
}

func (t tape) runs(name string) (runs [][]hook.Context) {
	text, _ := os.ReadFile(filepath.Join(t.dir, name)) // There is none before the first run.
	for line := range strings.Lines(string(text)) {
		var run []hook.Context
		if strings.HasSuffix(line, "\n") {
			t.must(json.Unmarshal([]byte(line), &run))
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
	t.eventually(func() string {
		var got []string
		for _, c := range slices.Concat(t.runs(name)...) {
			got = append(got, summary(c))
		}
		return cmp.Diff(want, got)
	})
}

func (t tape) touch(name string) { t.must(os.WriteFile(filepath.Join(t.dir, name), nil, 0o600)) }

func (f *fixture) configMap(name, value string, more ...string) object {
	f.Helper()
	u := f.manifest("ConfigMap", name, append([]string{"{apiVersion: v1, data: {v: '" + value + "'}}"}, more...)...)
	f.must(f.tryCreate(u))
	return u
}

// askHooks runs the provider's subcommand.
func (f *fixture) askHooks(args ...string) string {
	cmd := exec.CommandContext(f.Context(), binary, append([]string{"hooks"}, args...)...)
	cmd.Env = []string{"TMPDIR=" + local.Dir}
	out, _ := cmd.CombinedOutput() // An error is part of the output.
	return strings.Join(strings.Fields(string(out)), " ")
}

func (f *fixture) awaitHooks(command string, words ...string) string {
	f.Helper()
	var out string
	f.eventually(func() string {
		if out = f.askHooks(strings.Fields(command)...); slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(out, w) }) {
			return fmt.Sprintf("hooks %s lacks some of %q: %s", command, words, out)
		}
		return ""
	})
	return out
}

const watchesMaps = "kind: cm, jqFilter: .data.v, namespace: {nameSelector: {matchNames: [$NS]}}"

func TestHooksStartInOrder(t *testing.T) {
	f := newFixture(t, setting{})
	tp := f.tape()
	first := f.configMap("first", "1")
	restartProvider(t, "--hooks-dir="+f.hooksDir(map[string]string{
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
	f.awaitHooks("queues", "name: aside tasks: - 0.sh kubernetes Synchronization")
	f.secret("made")
	if order, err := os.ReadFile(filepath.Join(tp.dir, "order")); !strings.HasPrefix(string(order), "b\na\n") {
		t.Errorf("the hooks started as %q, %v", order, err)
	}

	// Events wait for the Synchronization, even in a queue of their own, and a look at the snapshot loses none.
	f.patch(first, "data: {v: '2'}")
	f.patch(first, "data: {other: unfiltered}")
	f.delete(f.configMap("second", "3"))
	f.awaitHooks("snapshots a.sh", "deleted: 1")
	if tp.want("all", started...); len(tp.runs("clock")) > 0 {
		t.Error("a schedule ran before the hooks ahead of it had started")
	}
	tp.touch("go")
	tp.want("all", append(started, `a Event Modified "2"`, `a Event Added "3"`, `a Event Deleted "3"`)...)
	if last := slices.Concat(tp.runs("all")...)[5]; !strings.Contains(string(last.Object), `"name":"second"`) {
		t.Errorf("the deletion came with %s", last.Object)
	}
	f.eventually(func() string {
		if runs := tp.runs("clock"); len(runs) < 2 || summary(runs[0][0]) != "tick Schedule" {
			return fmt.Sprint("the schedule has run as ", runs)
		}
		return ""
	})
	f.awaitHooks("stop-schedules c.sh", "schedulesOff: true")
	f.awaitHooks("queues", "length: 0 name: main")
	ticks := len(tp.runs("clock"))
	f.reconcile(f.apply("Role", "r", ""))
	f.health(f.annotate(f.get(f.manifest("Role", "r")), "crossplane.io/paused", "true"), "Suspended")
	f.awaitEvent("r", "HealthChanged", "Suspended") // That takes over a second.
	if now := len(tp.runs("clock")); now > ticks {
		t.Errorf("the schedule ran %d times while it was off", now-ticks)
	}
}

func TestHookSelectors(t *testing.T) {
	f := newFixture(t, setting{})
	tp, other := f.tape(), f.neighbour(false, nil)
	labelled := "metadata: {labels: {a: b}}"
	x, y := f.configMap("x", "x", labelled), f.configMap("y", "y")
	other.configMap("x", "other")
	restartProvider(t, "--hooks-dir="+f.hooksDir(map[string]string{
		"name":  tp.recorder("name", "kubernetes: [{nameSelector: {matchNames: [x, z]}, executeHookOnEvent: [Added], "+watchesMaps+"}]", ""),
		"label": tp.recorder("label", "kubernetes: [{labelSelector: {matchLabels: {a: b}}, keepFullObjectsInMemory: false, "+watchesMaps+"}]", ""),
		"field": tp.recorder("field", "kubernetes: [{fieldSelector: {matchExpressions: [{field: metadata.name, operator: NotEquals, value: x}]}, "+
			"executeHookOnSynchronization: false, "+watchesMaps+"}]", ""),
		"namespace": tp.recorder("namespace", "kubernetes: [{kind: ConfigMap, jqFilter: .data.v, namespace: {labelSelector: {matchLabels: {of: $NS}}}}]", ""),
	}))
	tp.want("namespace", "kubernetes Synchronization []")

	f.patch(x, "{metadata: {labels: null}, data: {v: x2}}")
	f.patch(y, labelled)
	f.configMap("z", "z")
	tp.want("name", `kubernetes Synchronization ["x"]`, `kubernetes Event Added "z"`)
	tp.want("label", `kubernetes Synchronization ["x"]`, `kubernetes Event Deleted "x"`, `kubernetes Event Added "y"`)
	tp.want("field", `kubernetes Event Added "z"`)
	if item := tp.runs("label")[0][0].Objects[0]; item.Object != nil {
		t.Errorf("the object was kept: %s", item.Object)
	}
	f.patch(other.namespace(), "metadata: {labels: {of: "+f.ns+"}}")
	tp.want("namespace", "kubernetes Synchronization []", `kubernetes Event Added "other"`)
	f.patch(other.namespace(), "metadata: {labels: {of: null}}")
	tp.want("namespace", "kubernetes Synchronization []", `kubernetes Event Added "other"`, `kubernetes Event Deleted "other"`)
}

func TestRapidChangesReachASlowHookInOrder(t *testing.T) {
	const objects, changes = 10, 1000
	f := newFixture(t, setting{})
	tp := f.tape()
	restartProvider(t, "--hooks-dir="+f.hooksDir(map[string]string{
		"slow":    tp.recorder("slow", "kubernetes: [{name: maps, queue: slow, includeSnapshotsFrom: [maps], "+watchesMaps+"}]", "sleep 0.5"),
		"grouped": tp.recorder("grouped", "settings: {executionMinInterval: 2s}\nkubernetes: [{name: a, group: g, "+watchesMaps+"}, {name: b, group: g, "+watchesMaps+"}]", ""),
	}))
	tp.want("slow", "maps Synchronization []")
	maps := map[int]*corev1.ConfigMap{}
	for i := range changes {
		data := map[string]string{"v": fmt.Sprint(i)}
		if cm := maps[i%objects]; cm != nil {
			cm.Data = data
			f.must(local.Client.Update(t.Context(), cm))
			continue
		}
		maps[i] = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: f.ns, Name: fmt.Sprint("m", i)}, Data: data}
		f.must(local.Client.Create(t.Context(), maps[i]))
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
	f.eventually(func() string {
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
	f := newFixture(t, setting{})
	tp := f.tape()
	other := f.neighbour(false, nil)
	f.patch(other.namespace(), "metadata: {labels: {of: "+f.ns+"}}")
	for i := range 5 {
		other.configMap(fmt.Sprint("m", i), "x")
	}
	events := func(queue, more string) string {
		return "kubernetes: [{name: m, executeHookOnSynchronization: false, queue: " + queue + ", " + more + watchesMaps + "}]"
	}
	metric := f.metrics("--hook-timeout=2s", "--hook-max-attempts=3", "--hooks-dir="+f.hooksDir(map[string]string{
		"broken":  "#!/usr/bin/env bash\necho 'configVersion: v1'; echo 'onStartUp: 1'",
		"allowed": tp.recorder("allowed", events("a", "allowFailure: true, "), "exit 1"),
		"retried": tp.recorder("retried", events("b", ""), "[ -e $TAPE/mended ]"),
		"hangs":   tp.recorder("hangs", events("c", ""), "sleep 100"),
		"huge":    tp.recorder("huge", "kubernetes: [{kind: cm, jqFilter: .data.v * 7000000, namespace: {labelSelector: {matchLabels: {of: $NS}}}}]", ""),
		"later":   tp.recorder("later", "onStartup: 1\nkubernetes: [{kind: Later"+f.ns+", jqFilter: .metadata.name}]", ""),
		"z-last":  tp.recorder("last", "kubernetes: [{"+watchesMaps+"}]", ""),
	}))
	tp.want("last", "kubernetes Synchronization []")
	f.awaitHooks("list", "state: broken", "onStartUp", "state: waiting", "has no kind Later", "exceed the limit of 32 MiB")
	f.awaitMetric(metric, "provider_postgresql_hook_off", 3)
	f.patch(other.namespace(), "metadata: {labels: {of: null}}")
	tp.want("huge", "kubernetes Synchronization []")

	cm := f.configMap("m", "1")
	f.awaitHooks("queues", "exit status 1", "retried m Event Added", "longer than the limit of 2s")
	f.patch(cm, "data: {v: '2'}")
	f.awaitHooks("queues", "retried m Event Modified")
	tp.touch("mended")
	tp.want("allowed", `m Event Added "1"`, `m Event Modified "2"`)
	f.apply("Role", "unhindered", "")
	f.awaitHooks("queues", "length: 0 name: b")
	if runs := tp.runs("retried"); len(runs[len(runs)-1]) != 2 || summary(runs[len(runs)-1][0]) != `m Event Added "1"` {
		t.Errorf("the retry had %+v", runs)
	}
	// The event that only joined the retries gets attempts of its own.
	f.eventually(func() string {
		var heads []string
		for _, run := range tp.runs("hangs") {
			heads = append(heads, string(run[0].WatchEvent))
		}
		return cmp.Diff([]string{"Added", "Added", "Added", "Modified"}, heads[:min(4, len(heads))])
	})

	f.must(f.tryCreate(f.manifest("CustomResourceDefinition", "later"+f.ns+"s.example.com", `{apiVersion: apiextensions.k8s.io/v1, metadata: {namespace: null},
		spec: {group: example.com, scope: Cluster, names: {kind: Later`+f.ns+`, plural: later`+f.ns+`s},
		versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)))
	tp.want("later", "onStartup", "kubernetes Synchronization []")
}

func TestAFailingFilterHoldsTheStartAndQuotesNoSecret(t *testing.T) {
	f := newFixture(t, setting{})
	tp := f.tape()
	other := f.neighbour(false, nil)
	for _, in := range []*fixture{f, other} {
		in.setSecret("num", map[string]string{"v": "hunter2"})
		in.patch(in.namespace(), "metadata: {labels: {of: "+f.ns+"}}")
	}
	restartProvider(t, "--hooks-dir="+f.hooksDir(map[string]string{"h": tp.recorder("h",
		"kubernetes: [{kind: Secret, jqFilter: .data.v | @base64d | tonumber, nameSelector: {matchNames: [num]}, namespace: {labelSelector: {matchLabels: {of: $NS}}}}]", "")}))
	f.awaitHooks("list", "state: waiting", "jqFilter fails on 2")
	f.patch(other.namespace(), "metadata: {labels: {of: null}}")
	f.awaitHooks("list", "state: waiting", "jqFilter fails on 1")
	f.setSecret("num", map[string]string{"v": "7"})
	if tp.want("h", "kubernetes Synchronization [7]"); strings.Contains(provider.Log(), "hunter2") {
		t.Error("the log shows the Secret")
	}
}

func TestAHookWithoutItsRightsWaits(t *testing.T) {
	f := newFixture(t, setting{})
	f.useCrossplaneRights()
	tp := f.tape()
	restartProvider(t, "--hooks-dir="+f.hooksDir(map[string]string{"maps": tp.recorder("maps", "kubernetes: [{"+watchesMaps+"}]", "")}))
	f.awaitHooks("list", "state: waiting", "forbidden")
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1"
	f.must(f.tryCreate(f.manifest("Role", "maps", rbac, `rules: [{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}]`)))
	f.must(f.tryCreate(f.manifest("RoleBinding", "maps", rbac,
		"{roleRef: {kind: Role, name: maps}, subjects: [{kind: ServiceAccount, name: provider-postgresql, namespace: crossplane-system}]}")))
	tp.want("maps", "kubernetes Synchronization []")
	f.awaitHooks("list", "state: running")

	f.awaitHooks("watch maps kubernetes nodes", "stays as it was", "forbidden")
	f.configMap("m", "1")
	tp.want("maps", "kubernetes Synchronization []", `kubernetes Event Added "1"`)
}

func TestWatchesCanBeSteeredAndDumpsHideSecrets(t *testing.T) {
	f := newFixture(t, setting{})
	tp := f.tape()
	f.deleteSecret("admin")
	restartProvider(t, "--hooks-dir="+f.hooksDir(map[string]string{"h": tp.recorder("h", "kubernetes: [{name: b, "+watchesMaps+"}]", "")}))
	seen := []string{"b Synchronization []"}
	tp.want("h", seen...)
	f.awaitHooks("stop-watches h", "stopped")
	f.configMap("unseen", "1")

	f.awaitHooks("watch h b nothing", "has no kind nothing")
	f.awaitHooks("watch h b secrets v1", "state: running")
	f.must(f.tryCreate(f.manifest("Secret", "s", "{apiVersion: v1, stringData: {v: hunter2}, metadata: {annotations: {copy: hunter2}}}")))
	tp.want("h", append(seen, "b Event Added", `b Event Added "aHVudGVyMg=="`)...)
	if dump := f.awaitHooks("snapshots h", "name: s", "v: (hidden)"); strings.Contains(dump, "hunter2") || strings.Contains(dump, "aHVudGVyMg") {
		t.Errorf("the dump shows the Secret: %s", dump)
	}
}
