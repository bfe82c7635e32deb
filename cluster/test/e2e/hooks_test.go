//go:build e2e

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

// luaHook mounts the examples as their manifest says. The shell one cannot run
// in this image, and must not keep the others from it.
func luaHook(t *testing.T) {
	p := platform(t)
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: p.NS, Name: "provider-postgresql-hooks"}, Data: p.ExampleHooks()}
	p.Must(harness.Local.Client.Create(t.Context(), cm))
	for _, u := range append(p.Read("examples/hooks/rights.yaml"), p.Read("examples/hooks/mount.yaml")...) {
		p.Must(harness.Local.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("hooks")))
	}
	providerPod(p, "provider-postgresql-hooks")
	f := harness.NewFixture(t, harness.Setting{})
	f.AwaitSuperusersDenied(true)
	f.Delete(f.Apply("Role", "plain", ""))

	// With the hook goes its webhook.
	delete(cm.Data, "deny-superusers.lua")
	p.Must(harness.Local.Client.Update(t.Context(), cm))
	p.Must(harness.Local.Client.Delete(t.Context(), new(providerPod(p, ""))))
	f.AwaitSuperusersDenied(false)
}
