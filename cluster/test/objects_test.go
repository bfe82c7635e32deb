package test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	kerrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// An object is a resource as it was last read.
type object = *unstructured.Unstructured

const adopt = `metadata: {annotations: {postgresql.crossplane.io/adopt: "true"}}`

var strict = client.FieldValidation(metav1.FieldValidationStrict)

// name is a resource's metadata.name. Cluster-scoped ones need the prefix to be unique.
func (f *fixture) name(name string) string {
	if f.clusterScope {
		return f.ns + "-" + name
	}
	return name
}

// json reads YAML in which $NS, in a Secret reference, adds the namespace
// where the scope needs it, and $PREFIX starts the name of a resource.
func (f *fixture) json(text string) []byte {
	f.Helper()
	ns := ""
	if f.clusterScope {
		ns = ", namespace: " + f.ns
	}
	raw, err := yaml.YAMLToJSON([]byte(strings.NewReplacer(", $NS", ns, "$PREFIX", f.name("")).Replace(text)))
	f.must(err)
	return raw
}

// manifest merges YAML documents into a resource of the fixture's scope.
func (f *fixture) manifest(kind, name string, parts ...string) object {
	f.Helper()
	group, namespace := "postgresql.m.crossplane.io", f.ns
	if f.clusterScope {
		group, namespace = "postgresql.crossplane.io", ""
	}
	doc := f.json(fmt.Sprintf("{apiVersion: %s/v1alpha1, kind: %s, metadata: {name: %q, namespace: %q}}", group, kind, f.name(name), namespace))
	for _, part := range slices.DeleteFunc(parts, func(s string) bool { return s == "" }) {
		var err error
		doc, err = jsonpatch.MergePatch(doc, f.json(part))
		f.must(err)
	}
	u := &unstructured.Unstructured{}
	f.must(u.UnmarshalJSON(doc))
	return u
}

// read decodes a file of the checkout, after replacing each old text with its new one.
func (f *fixture) read(path string, oldNew ...string) []object {
	f.Helper()
	text, err := os.ReadFile(filepath.Join(local.Root, path))
	f.must(err)
	objects, err := stack.Decode(strings.NewReader(strings.NewReplacer(oldNew...).Replace(string(text))))
	f.must(err)
	return objects
}

func (f *fixture) tryCreate(u object) error {
	err := local.Client.Create(f.Context(), u, strict)
	if err == nil {
		f.created.Lock()
		defer f.created.Unlock()
		f.created.all = append(f.created.all, u.DeepCopy())
	}
	return err
}

func (f *fixture) newConfig(name, more string) object {
	f.Helper()
	u := f.manifest("ProviderConfig", name, "spec: {sslMode: disable, credentials: {source: Secret, secretRef: {name: admin, $NS}}}", more)
	f.must(f.tryCreate(u))
	return u
}

// resource describes a managed resource whose object is called name, unless forProvider says otherwise.
func (f *fixture) resource(kind, name, forProvider string, more ...string) object {
	f.Helper()
	base := "spec: {providerConfigRef: {kind: ProviderConfig, name: default}}"
	if f.shared != "" {
		base = "spec: {providerConfigRef: {kind: ClusterProviderConfig, name: " + f.shared + "}}"
	}
	if f.clusterScope {
		base = "{metadata: {annotations: {crossplane.io/external-name: " + name + "}}, spec: {providerConfigRef: {name: $PREFIXdefault}}}"
	}
	return f.manifest(kind, name, append([]string{base, "spec: {forProvider: {" + forProvider + "}}"}, more...)...)
}

func (f *fixture) create(kind, name, forProvider string, more ...string) object {
	f.Helper()
	u := f.resource(kind, name, forProvider, more...)
	f.must(f.tryCreate(u))
	return u
}

// apply creates a resource and waits until it is Ready.
func (f *fixture) apply(kind, name, forProvider string, more ...string) object {
	f.Helper()
	return f.ready(f.create(kind, name, forProvider, more...))
}

func (f *fixture) tryPatch(u object, patch string) error {
	f.Helper()
	return local.Client.Patch(f.Context(), u, client.RawPatch(types.MergePatchType, f.json(patch)), strict)
}

func (f *fixture) patch(u object, patch string) object {
	f.Helper()
	f.must(f.tryPatch(u, patch))
	return u
}

// edit changes fields of spec.forProvider.
func (f *fixture) edit(u object, fields string) object {
	f.Helper()
	return f.patch(u, "spec: {forProvider: {"+fields+"}}")
}

func (f *fixture) annotate(u object, key, value string) object {
	f.Helper()
	return f.patch(u, fmt.Sprintf("metadata: {annotations: {%s: %q}}", key, value))
}

func (f *fixture) get(u object) object {
	f.Helper()
	f.must(local.Client.Get(f.Context(), client.ObjectKeyFromObject(u), u))
	return u
}

func describe(u object) string {
	status, _ := json.Marshal(u.Object["status"])
	return fmt.Sprintf("%s %s (generation %d): %s", u.GetKind(), u.GetName(), u.GetGeneration(), status)
}

func (f *fixture) await(u object, what string, ok func() bool) object {
	f.Helper()
	f.eventually(func() string {
		if f.get(u); !ok() {
			return "not " + what + ": " + describe(u)
		}
		return ""
	})
	return u
}

func current(u object, typ string) metav1.Condition {
	if c := stack.Condition(u, typ); c.ObservedGeneration == u.GetGeneration() {
		return c
	}
	return metav1.Condition{}
}

func (f *fixture) ready(u object) object {
	f.Helper()
	return f.await(u, "Ready and Synced", func() bool { return stack.Ready(u) && current(u, "Synced").Status == metav1.ConditionTrue })
}

// condition waits for a reason, and a message with all the words.
func (f *fixture) condition(u object, typ, reason string, words ...string) object {
	f.Helper()
	return f.await(u, fmt.Sprintf("%s with %s and %q", typ, reason, words), func() bool {
		c := current(u, typ)
		return c.Reason == reason && !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(c.Message, w) })
	})
}

func (f *fixture) failing(u object, reason string, words ...string) object {
	f.Helper()
	return f.condition(u, "Synced", reason, words...)
}

// reconcile asks for a pass, as a poll would start one, and waits until it is over.
func (f *fixture) reconcile(u object) object {
	f.Helper()
	token := rand.Text()
	f.annotate(u, "crossplane.io/reconcile-requested-at", token)
	return f.await(u, "reconciled", func() bool {
		return field(u, "status.lastHandledReconcileAt") == token && stack.Condition(u, "AsyncOperation").Reason != "Ongoing"
	})
}

// settled checks that a pass finds nothing to do.
func (f *fixture) settled(resources ...object) {
	f.Helper()
	check := f.unwritten()
	for _, u := range resources {
		f.ready(f.reconcile(u))
	}
	check()
}

func field(u object, path string) string {
	value, found, _ := unstructured.NestedFieldNoCopy(u.Object, strings.Split(path, ".")...)
	if !found {
		return ""
	}
	return fmt.Sprint(value)
}

func (f *fixture) wantField(u object, path, want string) {
	f.Helper()
	if got := field(u, path); got != want {
		f.Fatalf("%s is %q, want %q: %s", path, got, want, describe(u))
	}
}

func (f *fixture) startDelete(u object) object {
	f.Helper()
	f.must(local.Client.Delete(f.Context(), u))
	return u
}

func (f *fixture) gone(u object) {
	f.Helper()
	f.eventually(func() string {
		if err := local.Client.Get(f.Context(), client.ObjectKeyFromObject(u), u); !kerrors.IsNotFound(err) {
			return "not gone: " + describe(u)
		}
		return ""
	})
}

func (f *fixture) delete(u object) {
	f.Helper()
	f.gone(f.startDelete(u))
}

// vanish removes a resource without giving the provider a say.
func vanish(ctx context.Context, u object) error {
	patch := func(metadata string) error {
		return client.IgnoreNotFound(local.Client.Patch(ctx, u, client.RawPatch(types.MergePatchType, []byte(`{"metadata": `+metadata+`}`))))
	}
	return errors.Join(
		patch(`{"annotations": {"crossplane.io/paused": "true"}}`),
		client.IgnoreNotFound(local.Client.Delete(ctx, u)),
		patch(`{"finalizers": null}`))
}

// removeAll keeps the provider from retrying against servers that are gone.
func (f *fixture) removeAll() {
	for _, u := range slices.Backward(f.created.all) {
		f.must(vanish(context.Background(), u))
	}
	// The provider made these, and has had no chance to let go of them.
	for _, kind := range []string{"Role", "ProviderConfigUsage"} {
		left := &unstructured.UnstructuredList{}
		left.SetAPIVersion("postgresql.m.crossplane.io/v1alpha1")
		left.SetKind(kind + "List")
		f.must(local.Client.List(context.Background(), left, client.InNamespace(f.ns)))
		for i := range left.Items {
			f.must(vanish(context.Background(), &left.Items[i]))
		}
	}
}

// restore replaces a resource with what a backup has of it: no UID and no status.
func (f *fixture) restore(u object) object {
	f.Helper()
	backup := f.get(u).DeepCopy()
	f.must(vanish(f.Context(), u))
	f.gone(u)
	delete(backup.Object, "status")
	backup.SetUID("")
	backup.SetResourceVersion("")
	backup.SetManagedFields(nil)
	f.must(f.tryCreate(backup))
	return backup
}
