package cli

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/internal/cli/action"
	"github.com/xpg-project/provider-postgresql/internal/cli/argocd"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/verdict"
	"github.com/xpg-project/provider-postgresql/internal/lua"
	customizations "github.com/xpg-project/provider-postgresql/resource_customizations"
)

func TestArgoCDConfigWorksInRestrictedMode(t *testing.T) {
	var patch argocd.Patch
	if err := yaml.UnmarshalStrict([]byte(xpg(t, "", "argocd-config").want(exit.Fine, "data:\n").stdout), &patch); err != nil {
		t.Fatal(err)
	}
	scripts, err := lua.FromConfigMap(patch.Data)
	if err != nil {
		t.Fatal(err)
	}
	engine := lua.Engine{Overrides: scripts, Worker: lua.NewWorker(), Restricted: true}
	defer engine.Worker.Close()
	for _, gk := range customizations.Kinds() {
		obj := decodeOne(t, readyRole)
		obj.SetGroupVersionKind(gk.WithVersion("v1alpha1"))
		if got := verdict.Examine(t.Context(), engine, obj); got.Health != lua.Healthy {
			t.Errorf("%s is %q: %s", gk, got.Health, got.Message)
		}
	}
	for name, params := range map[string]map[string]string{"pause": nil, "reconcile": nil, "set-policy": {"policy": "skip"}} {
		for _, text := range []string{readyRole, failingRole} {
			var warnings strings.Builder
			changes, err := action.Plan(t.Context(), engine, decodeOne(t, text), name, params, &warnings)
			if err != nil || warnings.Len() > 0 || len(changes) != 1 || changes[0].Outcome != action.Patched {
				t.Errorf("%s gives %+v, %v %s", name, changes, err, &warnings)
			}
		}
	}
}
