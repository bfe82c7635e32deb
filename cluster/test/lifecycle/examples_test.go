package lifecycle

import (
	"testing"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/config"
)

func TestExamplesApplyAndCleanUpInAnyOrder(t *testing.T) {
	harness.Parallel(t, harness.WithLabelProvider(harness.Setting{})).RunExamples()
}

type props = extv1.JSONSchemaProps

func readCRDs(t *testing.T) []*extv1.CustomResourceDefinition {
	t.Helper()
	o := envtest.CRDInstallOptions{Paths: []string{harness.Local.Root + "/package/crds"}}
	if err := envtest.ReadCRDFiles(&o); err != nil || len(o.CRDs) < 2*len(config.Kinds) {
		t.Fatalf("read %d CRDs: %v", len(o.CRDs), err)
	}
	return o.CRDs
}

func TestExplainDescribesEveryField(t *testing.T) {
	t.Parallel()
	var walk func(string, props)
	walk = func(path string, p props) {
		if p.Items != nil {
			p = *p.Items.Schema
		}
		for name, child := range p.Properties {
			if child.Description == "" && name != "metadata" {
				t.Errorf("%s.%s has no description", path, name)
			}
			walk(path+"."+name, child)
		}
	}
	for _, crd := range readCRDs(t) {
		walk(crd.Name, *crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
	}
}
