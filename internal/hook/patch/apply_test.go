package patch

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/internal/hook/jq"
)

func TestMain(m *testing.M) {
	jq.ServeIfWorker()
	os.Exit(m.Run())
}

type cluster struct {
	*testing.T
	stack   *stack.Stack
	applier *Applier
}

func TestOperationsOnARealServer(t *testing.T) {
	s, err := stack.StartBare(t.Context(), io.Discard)
	check(t, err)
	t.Cleanup(func() { check(t, s.Stop()) })
	_, err = s.StartControllerManager("garbagecollector")
	check(t, err)
	for name, test := range map[string]func(cluster){
		"Creates": creates, "Patches": patches, "Conflicts": conflicts, "Deletes": deletes, "Failures": failures, "Status": status, "Secrets": secrets,
	} {
		t.Run(name, func(t *testing.T) {
			a, err := New(s.Config)
			check(t, err)
			test(cluster{t, s, a})
		})
	}
}

func creates(c cluster) {
	c.do(creating(Create, "made", "a: one"))
	c.refuses(creating(Create, "made", "a: two"), "already exists")
	c.do(creating(CreateIfNotExists, "made", "a: two"), creating(CreateIfNotExists, "absent", "a: two"))
	c.holds("made", "map[a:one]")
	c.holds("absent", "map[a:two]")
	c.do(creating(CreateOrUpdate, "made", "b: three"), creating(CreateOrUpdate, "fresh", "b: four"))
	c.holds("made", "map[b:three]")
	c.holds("fresh", "map[b:four]")
}

func patches(c cluster) {
	c.do(creating(Create, "patched", "a: one, b: two"),
		on(MergePatch, "patched", "mergePatch: {data: {a: null, c: three}}"),
		on(JSONPatch, "patched", "jsonPatch: [{op: remove, path: /data/b}]"),
		on(JQPatch, "patched", "jqFilter: '.data.d = .data.c'"))
	c.holds("patched", "map[c:three d:three]")
	if writers := c.get("patched").ManagedFields; len(writers) != 1 || writers[0].Manager != fieldManager {
		c.Errorf("it was written by %v", writers)
	}
	for _, filter := range []string{".data", "empty", `.metadata.name = "other"`} {
		c.refuses(on(JQPatch, "patched", "jqFilter: '"+filter+"'"), "the whole object")
	}
	for verb, patch := range map[Verb]string{MergePatch: "mergePatch: {a: b}", JSONPatch: "jsonPatch: [{op: remove, path: /a}]", JQPatch: "jqFilter: ."} {
		c.refuses(on(verb, "missing", patch), "not found")
		c.do(on(verb, "missing", patch+", ignoreMissingObject: true"))
	}
}

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

func conflicts(c cluster) {
	c.do(creating(Create, "raced", "a: one"))
	race := func(doc, theirs string) {
		var once sync.Once
		config, racer := rest.CopyConfig(c.stack.Config), c
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return transport(func(r *http.Request) (*http.Response, error) {
				if r.Method == http.MethodPut {
					once.Do(func() { c.do(on(MergePatch, "raced", "mergePatch: {data: {a: "+theirs+"}}")) })
				}
				return next.RoundTrip(r)
			})
		})
		var err error
		racer.applier, err = New(config)
		check(c.T, err)
		racer.do(doc)
	}
	race(on(JQPatch, "raced", "jqFilter: '.data.b = .data.a'"), "two")
	c.holds("raced", "map[a:two b:two]")
	race(creating(CreateOrUpdate, "raced", "c: ours"), "three")
	c.holds("raced", "map[c:ours]")
}

func deletes(c cluster) {
	family := func(name string) {
		c.do(creating(Create, name, ""), creating(Create, name+"-child", ""))
		c.do(on(MergePatch, name+"-child", fmt.Sprintf("mergePatch: {metadata: {ownerReferences: "+
			"[{apiVersion: v1, kind: ConfigMap, name: %s, uid: '%s', blockOwnerDeletion: true}]}}", name, c.get(name).UID)))
	}
	family("orphaning")
	family("foreground")
	family("background")
	// Once it has deleted this child, the garbage collector knows the earlier ones.
	c.do(on(DeleteInBackground, "background", ""))
	c.awaitGone("background-child")

	c.do(on(Delete, "foreground", ""), on(DeleteNonCascading, "orphaning", ""))
	if c.get("foreground") != nil || c.get("foreground-child") != nil {
		c.Error("Delete did not wait for the object and its dependent")
	}
	c.awaitGone("orphaning")
	if child := c.get("orphaning-child"); child == nil || len(child.OwnerReferences) > 0 {
		c.Errorf("the dependent was not orphaned: %v", child)
	}
	c.do(on(Delete, "missing", ""), on(DeleteInBackground, "missing", ""), on(DeleteNonCascading, "missing", ""))

	c.applier.deleteLimit = 100 * time.Millisecond
	c.do(creating(Create, "held", ""), on(MergePatch, "held", "mergePatch: {metadata: {finalizers: [example.org/hold]}}"))
	c.refuses(on(Delete, "held", ""), "still there after 100ms")
}

func failures(c cluster) {
	c.refuses("{operation: Delete, kind: cm, name: a}", "needs a namespace")
	c.refuses("{operation: Delete, kind: Widget, name: a}\n---\n"+creating(Create, "later", "a: one"), "document 1: Delete Widget a: the cluster has no kind")
	c.holds("later", "map[a:one]")
}

func secrets(c cluster) {
	const target, head = "kind: secrets, namespace: default, name: s, ", "object: {apiVersion: v1, kind: Secret, metadata: {namespace: default, name: s}, "
	c.do("{operation: Create, " + head + "stringData: {password: hunter2}}}")
	for doc, want := range map[string]string{
		"MergePatch, " + target + "mergePatch: {data: {k: 'not base64!'}}":            "Invalid (422)",
		"JSONPatch, " + target + "jsonPatch: [{op: add, path: /data/k, value: '!'}]":  "Invalid (422)",
		"JQPatch, " + target + "jqFilter: '.data.password | @base64d | tonumber'":     "jqFilter: it failed",
		"CreateOrUpdate, " + head + "type: hunter2, stringData: {password: hunter2}}": "Invalid (422)",
	} {
		got := fmt.Sprint(c.apply(false, "{operation: "+doc+"}"))
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") || strings.Contains(got, "aHVudGVyMg") {
			c.Errorf("%s: got %s, want %q and no data", doc, got, want)
		}
	}
	c.do("{operation: MergePatch, kind: secrets, namespace: default, name: missing, mergePatch: {a: b}, ignoreMissingObject: true}")
}

func status(c cluster) {
	c.do("{operation: Create, object: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}}")
	const target = "kind: Namespace, name: shop, "
	check(c.T, c.apply(true,
		"{operation: MergePatch, "+target+"subresource: /status, ignoreHookError: true, mergePatch: {status: {conditions: [{type: A, status: 'True'}]}}}",
		"{operation: JQPatch, "+target+`subresource: status, ignoreHookError: true, jqFilter: '.status.conditions[0].type += "B"'}`,
		"{operation: JSONPatch, "+target+"subresource: status, jsonPatch: [{op: remove, path: /status/conditions}]}",
		"{operation: MergePatch, "+target+"ignoreHookError: true, mergePatch: {metadata: {annotations: {a: b}}}}"))
	var ns corev1.Namespace
	check(c.T, c.stack.Client.Get(c.Context(), client.ObjectKey{Name: "shop"}, &ns))
	if got := ns.Status.Conditions; len(got) != 1 || got[0].Type != "AB" || len(ns.Annotations) > 0 {
		c.Errorf("after a failed hook, got %v", &ns)
	}
}

func creating(verb Verb, name, data string) string {
	return fmt.Sprintf("{operation: %s, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: default}, data: {%s}}}", verb, name, data)
}

func on(verb Verb, name, more string) string {
	return fmt.Sprintf("{operation: %s, kind: cm, namespace: default, name: %s, %s}", verb, name, more)
}

func (c cluster) apply(hookFailed bool, docs ...string) error {
	c.Helper()
	ops, err := Parse([]byte(strings.Join(docs, "\n---\n")))
	check(c.T, err)
	return c.applier.Apply(c.Context(), ops, hookFailed)
}

func (c cluster) do(docs ...string) {
	c.Helper()
	check(c.T, c.apply(false, docs...))
}

func (c cluster) refuses(doc, want string) {
	c.Helper()
	if err := c.apply(false, doc); err == nil || !strings.Contains(err.Error(), want) {
		c.Errorf("%s: got %v, want %q", doc, err, want)
	}
}

func (c cluster) get(name string) *corev1.ConfigMap {
	c.Helper()
	var cm corev1.ConfigMap
	err := c.stack.Client.Get(c.Context(), client.ObjectKey{Namespace: "default", Name: name}, &cm)
	if apierrors.IsNotFound(err) {
		return nil
	}
	check(c.T, err)
	return &cm
}

func (c cluster) holds(name, want string) {
	c.Helper()
	if cm := c.get(name); cm == nil || fmt.Sprint(cm.Data) != want {
		c.Errorf("%s is %v, want the data %s", name, cm, want)
	}
}

func (c cluster) awaitGone(name string) {
	c.Helper()
	check(c.T, wait.PollUntilContextTimeout(c.Context(), 50*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		return c.get(name) == nil, nil
	}))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
