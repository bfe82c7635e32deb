package customizations

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/xpg-project/provider-postgresql/internal/kube/manifest"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

func read(t testing.TB, path string) *unstructured.Unstructured {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	objects, err := manifest.Decode(f)
	if err != nil {
		t.Fatal(err)
	}
	return objects[0]
}

// The fixtures run in the tests of kubectl-xpg.
func TestEveryCRDHasAHealthCheck(t *testing.T) {
	crds, _ := filepath.Glob("../package/crds/*.yaml")
	if len(crds) != len(Kinds()) {
		t.Errorf("there are %d CRDs and %d kinds", len(crds), len(Kinds()))
	}
	for _, path := range crds {
		crd, u := read(t, path).Object, &unstructured.Unstructured{}
		group, _, _ := unstructured.NestedString(crd, "spec", "group")
		kind, _, _ := unstructured.NestedString(crd, "spec", "names", "kind")
		u.SetGroupVersionKind(schema.GroupVersionKind{Group: group, Version: "v1alpha1", Kind: kind})
		health, found := lua.Engine{Bundled: Scripts()}.Health(t.Context(), u)
		if !found || health.Status == lua.Unknown || !slices.Contains(Kinds(), u.GroupVersionKind().GroupKind()) {
			t.Errorf("%s.%s is not covered: %v", kind, group, health)
		}
	}
}

func BenchmarkRoleHealth(b *testing.B) {
	role, engine := read(b, "testdata/role.yaml"), lua.Engine{Bundled: Scripts()}
	for b.Loop() {
		if health, _ := engine.Health(b.Context(), role); health.Status != lua.Healthy {
			b.Fatal(health)
		}
	}
}
