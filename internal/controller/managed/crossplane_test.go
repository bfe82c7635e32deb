package managed

import (
	"strings"
	"testing"

	"github.com/crossplane/crossplane-runtime/v2/pkg/reconciler/managed"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cluster "github.com/xpg-project/provider-postgresql/apis/cluster/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
)

func TestTheManagedReconcilerIsRefusedWhatItShouldNotAsk(t *testing.T) {
	ctx, secret := t.Context(), &corev1.Secret{}
	c := passClient{pass: &pass{reconciler: &reconciler{empty: &v1alpha1.Role{}}}}
	for call, err := range map[string]error{
		"Get":    c.Get(ctx, client.ObjectKey{}, secret),
		"List":   c.List(ctx, &corev1.SecretList{}),
		"Create": c.Create(ctx, secret),
		"Update": c.Update(ctx, &namespacedView{&v1alpha1.Role{}}),
		"Patch":  c.Patch(ctx, secret, client.Merge),
		"Delete": c.Delete(ctx, secret),
	} {
		if err == nil || !strings.Contains(err.Error(), call+" of ") {
			t.Errorf("%s gives %v", call, err)
		}
	}
}

// The client refuses Secrets, so any attempt to publish would be an error.
func TestCrossplanePublishesNoSecretForAView(t *testing.T) {
	c := passClient{pass: &pass{reconciler: &reconciler{empty: &v1alpha1.Role{}}}}
	local, global := &v1alpha1.Role{}, &cluster.Role{}
	local.SetWriteConnectionSecretToReference(&xpv2.LocalSecretReference{Name: "db"})
	global.SetWriteConnectionSecretToReference(&xpv2.SecretReference{Namespace: "shop", Name: "db"})
	if done, err := managed.NewAPILocalSecretPublisher(c, views).PublishConnection(t.Context(), &namespacedView{local}, nil); done || err != nil {
		t.Errorf("namespaced: published %t, %v", done, err)
	}
	if done, err := managed.NewAPISecretPublisher(c, views).PublishConnection(t.Context(), &clusterView{global}, nil); done || err != nil {
		t.Errorf("cluster-scoped: published %t, %v", done, err)
	}
}

// BenchmarkCrossplane measures what each pass pays for a reconciler of its own.
func BenchmarkCrossplane(b *testing.B) {
	p := &pass{reconciler: &reconciler{empty: &v1alpha1.Role{}}}
	b.ReportAllocs()
	for b.Loop() {
		p.crossplane()
	}
}
