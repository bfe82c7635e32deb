package concurrency

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

const asPart = "metadata: {labels: {crossplane.io/composite: shop}}"

// updatesUntilReady replays the updates of a resource since it was as in u.
func updatesUntilReady(f *harness.Fixture, u harness.Object) (updates []string) {
	f.Helper()
	f.Ready(u.DeepCopy())
	api, err := client.NewWithWatch(harness.Local.Config, client.Options{})
	f.Must(err)
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(u.GroupVersionKind().GroupVersion().WithKind(u.GetKind() + "List"))
	w, err := api.Watch(f.Context(), list, client.InNamespace(f.NS), client.MatchingFields{"metadata.name": u.GetName()},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: u.GetResourceVersion()}})
	f.Must(err)
	defer w.Stop()
	for e := range w.ResultChan() {
		if e.Type != watch.Modified {
			f.Fatalf("the watch gave %s: %v", e.Type, e.Object)
		}
		now := e.Object.(harness.Object)
		if updates = append(updates, harness.Describe(now)); stack.Ready(now) {
			break
		}
	}
	return updates
}

// Crossplane throttles a composite whose parts are updated too often.
func TestANewPartOfACompositeIsUpdatedTwice(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE DATABASE shop", "CREATE ROLE shop", "REVOKE ALL ON DATABASE shop FROM PUBLIC")
	release := f.Hold("CREATE ROLE slow; CREATE ROLE witness")
	parts := []harness.Object{
		f.Create("Role", "slow", "", asPart),
		f.Create("Grant", "waits", "role: slow, database: shop, objectType: database, privileges: [CONNECT]", asPart),
		f.Create("GrantRole", "waits", "role: shop, grantRole: slow", asPart),
		// Its login is refused until the role shop has joined slow.
		f.NewCredential(asPart),
	}
	stuck := f.Create("Schema", "stuck", "database: absent", asPart)
	f.AwaitLockWaiters(1)
	// What is no part says at once that it takes long.
	f.Failing(f.Create("Role", "witness", ""), "Applying")
	release()

	for _, u := range parts {
		updates := updatesUntilReady(f, u)
		// On a busy machine a part may take so long that it rightly tells of the wait.
		took := stack.Condition(f.Get(u), "Ready").LastTransitionTime.Sub(u.GetCreationTimestamp().Time)
		if len(updates) != 2 && took.Seconds() < 10 {
			t.Errorf("%d updates, want 2:\n%s", len(updates), fmt.Sprint(updates))
		}
	}
	f.WantLogins(true, f.Secret("app-db"))
	f.Failing(stuck, "DependencyNotFound")
}
