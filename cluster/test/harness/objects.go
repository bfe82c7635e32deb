package harness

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

// An Object is a resource as it was last read.
type Object = *unstructured.Unstructured

// Adopt is the part of a manifest that allows taking over an existing object.
const Adopt = `metadata: {annotations: {postgresql.crossplane.io/adopt: "true"}}`

// Strict makes the API server refuse unknown fields.
var Strict = client.FieldValidation(metav1.FieldValidationStrict)

// ResourceName is a resource's metadata.name. Cluster-scoped ones need the prefix to be unique.
func (f *Fixture) ResourceName(name string) string {
	if f.ClusterScope {
		return f.NS + "-" + name
	}
	return name
}

// JSON reads YAML in which $NS, in a Secret reference, adds the namespace
// where the scope needs it, and $PREFIX starts the name of a resource.
func (f *Fixture) JSON(text string) []byte {
	f.Helper()
	ns := ""
	if f.ClusterScope {
		ns = ", namespace: " + f.NS
	}
	raw, err := yaml.YAMLToJSON([]byte(strings.NewReplacer(", $NS", ns, "$PREFIX", f.ResourceName("")).Replace(text)))
	f.Must(err)
	return raw
}

// Manifest merges YAML documents into a resource of the fixture's scope.
func (f *Fixture) Manifest(kind, name string, parts ...string) Object {
	f.Helper()
	group, namespace := "postgresql.m.crossplane.io", f.NS
	if f.ClusterScope {
		group, namespace = "postgresql.crossplane.io", ""
	}
	doc := f.JSON(fmt.Sprintf("{apiVersion: %s/v1alpha1, kind: %s, metadata: {name: %q, namespace: %q}}", group, kind, f.ResourceName(name), namespace))
	for _, part := range slices.DeleteFunc(parts, func(s string) bool { return s == "" }) {
		var err error
		doc, err = jsonpatch.MergePatch(doc, f.JSON(part))
		f.Must(err)
	}
	u := &unstructured.Unstructured{}
	f.Must(u.UnmarshalJSON(doc))
	return u
}

// Read decodes a file of the checkout, after replacing each old text with its new one.
func (f *Fixture) Read(path string, oldNew ...string) []Object {
	f.Helper()
	text, err := os.ReadFile(filepath.Join(Local.Root, path))
	f.Must(err)
	objects, err := stack.Decode(strings.NewReader(strings.NewReplacer(oldNew...).Replace(string(text))))
	f.Must(err)
	return objects
}

// TryCreate creates a resource, which the fixture removes at the end.
func (f *Fixture) TryCreate(u Object) error {
	err := Local.Client.Create(f.Context(), u, Strict)
	if err == nil {
		f.Created.Lock()
		defer f.Created.Unlock()
		f.Created.All = append(f.Created.All, u.DeepCopy())
	}
	return err
}

// NewConfig creates a ProviderConfig that logs in with the Secret admin.
func (f *Fixture) NewConfig(name, more string) Object {
	f.Helper()
	u := f.Manifest("ProviderConfig", name, "spec: {sslMode: disable, credentials: {source: Secret, secretRef: {name: admin, $NS}}}", f.config, f.Config, more)
	f.Must(f.TryCreate(u))
	return u
}

// Resource describes a managed resource whose object is called name, unless forProvider says otherwise.
func (f *Fixture) Resource(kind, name, forProvider string, more ...string) Object {
	f.Helper()
	base := "spec: {providerConfigRef: {kind: ProviderConfig, name: default}}"
	if f.shared != "" {
		base = "spec: {providerConfigRef: {kind: ClusterProviderConfig, name: " + f.shared + "}}"
	}
	if f.ClusterScope {
		base = "{metadata: {annotations: {crossplane.io/external-name: " + name + "}}, spec: {providerConfigRef: {name: $PREFIXdefault}}}"
	}
	return f.Manifest(kind, name, append([]string{base, "spec: {forProvider: {" + forProvider + "}}"}, more...)...)
}

// Create creates what Resource describes, and does not wait.
func (f *Fixture) Create(kind, name, forProvider string, more ...string) Object {
	f.Helper()
	u := f.Resource(kind, name, forProvider, more...)
	f.Must(f.TryCreate(u))
	return u
}

// Apply creates a resource and waits until it is Ready.
func (f *Fixture) Apply(kind, name, forProvider string, more ...string) Object {
	f.Helper()
	return f.Ready(f.Create(kind, name, forProvider, more...))
}

// TryPatch applies a merge patch written in YAML.
func (f *Fixture) TryPatch(u Object, patch string) error {
	f.Helper()
	return Local.Client.Patch(f.Context(), u, client.RawPatch(types.MergePatchType, f.JSON(patch)), Strict)
}

// Patch is TryPatch for a patch that must be accepted.
func (f *Fixture) Patch(u Object, patch string) Object {
	f.Helper()
	f.Must(f.TryPatch(u, patch))
	return u
}

// Edit changes fields of spec.forProvider.
func (f *Fixture) Edit(u Object, fields string) Object {
	f.Helper()
	return f.Patch(u, "spec: {forProvider: {"+fields+"}}")
}

// Annotate sets an annotation.
func (f *Fixture) Annotate(u Object, key, value string) Object {
	f.Helper()
	return f.Patch(u, fmt.Sprintf("metadata: {annotations: {%s: %q}}", key, value))
}

// Get reads a resource again, in place.
func (f *Fixture) Get(u Object) Object {
	f.Helper()
	f.Must(Local.Client.Get(f.Context(), client.ObjectKeyFromObject(u), u))
	return u
}

// Describe gives a resource's name and status, for a failure message.
func Describe(u Object) string {
	status, _ := json.Marshal(u.Object["status"])
	return fmt.Sprintf("%s %s (generation %d): %s", u.GetKind(), u.GetName(), u.GetGeneration(), status)
}

// Await reads a resource again until ok returns true.
func (f *Fixture) Await(u Object, what string, ok func() bool) Object {
	f.Helper()
	f.Eventually(func() string {
		if f.Get(u); !ok() {
			return "not " + what + ": " + Describe(u)
		}
		return ""
	})
	return u
}

// Current returns a condition, or an empty one if it is about an older generation.
func Current(u Object, typ string) metav1.Condition {
	if c := stack.Condition(u, typ); c.ObservedGeneration == u.GetGeneration() {
		return c
	}
	return metav1.Condition{}
}

// Ready waits until a resource is Ready and Synced.
func (f *Fixture) Ready(u Object) Object {
	f.Helper()
	return f.Await(u, "Ready and Synced", func() bool { return stack.Ready(u) && Current(u, "Synced").Status == metav1.ConditionTrue })
}

// Condition waits for a reason, and a message with all the words.
func (f *Fixture) Condition(u Object, typ, reason string, words ...string) Object {
	f.Helper()
	return f.Await(u, fmt.Sprintf("%s with %s and %q", typ, reason, words), func() bool {
		c := Current(u, typ)
		return c.Reason == reason && !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(c.Message, w) })
	})
}

// Failing is Condition for the type Synced.
func (f *Fixture) Failing(u Object, reason string, words ...string) Object {
	f.Helper()
	return f.Condition(u, "Synced", reason, words...)
}

// Reconcile asks for a pass, as a poll would start one, and waits until it is over.
func (f *Fixture) Reconcile(u Object) Object {
	f.Helper()
	token := rand.Text()
	f.Annotate(u, "crossplane.io/reconcile-requested-at", token)
	return f.Await(u, "reconciled", func() bool {
		return Field(u, "status.lastHandledReconcileAt") == token && stack.Condition(u, "AsyncOperation").Reason != "Ongoing"
	})
}

// Settled checks that a pass finds nothing to do.
func (f *Fixture) Settled(resources ...Object) {
	f.Helper()
	check := f.Unwritten()
	for _, u := range resources {
		f.Ready(f.Reconcile(u))
	}
	check()
}

// Field returns the value at a dotted path as text, or "" if there is none.
func Field(u Object, path string) string {
	value, found, _ := unstructured.NestedFieldNoCopy(u.Object, strings.Split(path, ".")...)
	if !found {
		return ""
	}
	return fmt.Sprint(value)
}

// WantField checks a field of the resource as it was last read.
func (f *Fixture) WantField(u Object, path, want string) {
	f.Helper()
	if got := Field(u, path); got != want {
		f.Fatalf("%s is %q, want %q: %s", path, got, want, Describe(u))
	}
}

// StartDelete deletes a resource, and does not wait.
func (f *Fixture) StartDelete(u Object) Object {
	f.Helper()
	f.Must(Local.Client.Delete(f.Context(), u))
	return u
}

// Gone waits until a resource no longer exists.
func (f *Fixture) Gone(u Object) {
	f.Helper()
	f.Eventually(func() string {
		if err := Local.Client.Get(f.Context(), client.ObjectKeyFromObject(u), u); !kerrors.IsNotFound(err) {
			return "not gone: " + Describe(u)
		}
		return ""
	})
}

// Delete deletes a resource, and waits until it is gone.
func (f *Fixture) Delete(u Object) {
	f.Helper()
	f.Gone(f.StartDelete(u))
}

// Vanish removes a resource without giving the provider a say.
func Vanish(ctx context.Context, u Object) error {
	patch := func(metadata string) error {
		return client.IgnoreNotFound(Local.Client.Patch(ctx, u, client.RawPatch(types.MergePatchType, []byte(`{"metadata": `+metadata+`}`))))
	}
	return errors.Join(
		patch(`{"annotations": {"crossplane.io/paused": "true"}}`),
		client.IgnoreNotFound(Local.Client.Delete(ctx, u)),
		patch(`{"finalizers": null}`))
}

// removeAll keeps the provider from retrying against servers that are gone.
func (f *Fixture) removeAll() {
	for _, u := range slices.Backward(f.Created.All) {
		f.Must(Vanish(context.Background(), u))
	}
	// The provider made these, and has had no chance to let go of them.
	for _, kind := range []string{"Role", "ProviderConfigUsage"} {
		left := &unstructured.UnstructuredList{}
		left.SetAPIVersion("postgresql.m.crossplane.io/v1alpha1")
		left.SetKind(kind + "List")
		f.Must(Local.Client.List(context.Background(), left, client.InNamespace(f.NS)))
		for i := range left.Items {
			f.Must(Vanish(context.Background(), &left.Items[i]))
		}
	}
}

// Restore replaces a resource with what a backup has of it: no UID and no status.
func (f *Fixture) Restore(u Object) Object {
	f.Helper()
	backup := f.Get(u).DeepCopy()
	f.Must(Vanish(f.Context(), u))
	f.Gone(u)
	delete(backup.Object, "status")
	backup.SetUID("")
	backup.SetResourceVersion("")
	backup.SetManagedFields(nil)
	f.Must(f.TryCreate(backup))
	return backup
}

// Namespace stands for the fixture's Namespace, for patching or deleting it.
func (f *Fixture) Namespace() Object {
	u := &unstructured.Unstructured{}
	u.SetAPIVersion("v1")
	u.SetKind("Namespace")
	u.SetName(f.NS)
	return u
}
