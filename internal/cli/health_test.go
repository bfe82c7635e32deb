package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/selection"
	"github.com/xpg-project/provider-postgresql/internal/cli/verdict"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

const severalObjects = widget + "---\n" + readyRole + "---\n" + failingRole

func decodeOne(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	objects, err := selection.ReadManifest(strings.NewReader(text), "-")
	if err != nil {
		t.Fatal(err)
	}
	return objects[0]
}

func TestHealthOfFilesIsWorstFirst(t *testing.T) {
	xpg(t, severalObjects, "health", "-f", "-").want(exit.Verdict,
		"role.postgresql.crossplane.io/writer", "Degraded", "PermissionDenied: no right",
		"billing", "role/reports", "Healthy",
		"widget.example.org/w", "no health script for Widget.example.org")
	xpg(t, severalObjects, "health", "-f", "-", "-l", "team!=a").want(exit.Fine).lacks("writer")
	xpg(t, "# nothing\n", "health", "-f", "-").want(exit.Input, "no objects")
	xpg(t, strings.Replace(readyRole, "Role", "role", 1), "health", "-f", "-").want(exit.Fine, "Warning:", `no kind "role"`)
}

func TestUntidyFilesReadLikeCleanOnes(t *testing.T) {
	want := xpg(t, severalObjects, "health", "-f", "-").want(exit.Verdict).stdout
	for name, text := range map[string]string{
		"CRLF":           strings.ReplaceAll(severalObjects, "\n", "\r\n"),
		"BOM":            "\ufeff" + severalObjects,
		"Comments":       "# first\n" + strings.ReplaceAll(severalObjects, "---\n", "--- # next\n# more\n"),
		"EmptyDocuments": "---\n---\n" + severalObjects + "---\n# end\n",
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(folderWith(t, map[string]string{"in.yaml": text}), "in.yaml")
			if diff := cmp.Diff(want, xpg(t, "", "health", "-f", path).want(exit.Verdict).stdout); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestHealthAsJSONAndYAML(t *testing.T) {
	want := verdict.Finding{Reference: output.ReferTo(decodeOne(t, readyRole)), Health: lua.Healthy}
	for output, start := range map[string]string{"json": "{\n", "yaml": "health: Healthy\n"} {
		var got verdict.Verdict
		if err := yaml.UnmarshalStrict([]byte(xpg(t, readyRole, "health", "-f", "-", "-o", output).want(exit.Fine, start).stdout), &got); err != nil {
			t.Fatal(err)
		}
		if got.Health != lua.Healthy || len(got.Items) != 1 || got.Items[0] != want {
			t.Errorf("%s gives %+v", output, got)
		}
	}
}

func TestOverridesWinAndDoNotSeeHealthCheck(t *testing.T) {
	const script = `return {status = "Suspended", message = #obj.status.conditions .. " conditions"}`
	dir := folderWith(t, map[string]string{
		"scripts/postgresql.m.crossplane.io/Role/health.lua": script,
		"cm.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {resource.customizations.health.postgresql.m.crossplane.io_Role: '" + script + "'}}",
	})
	xpg(t, readyRole, "health", "-f", "-", "--scripts", filepath.Join(dir, "scripts")).want(exit.Fine, "Suspended", "2 conditions")
	xpg(t, readyRole, "health", "-f", "-", "--config-map", filepath.Join(dir, "cm.yaml")).want(exit.Fine, "Suspended", "2 conditions")
	xpg(t, readyRole, "health", "-f", "-", "--scripts", dir).want(exit.Fine, "Healthy", "Warning:", "no script for Role")
}

func TestAnEndlessScriptIsUnknown(t *testing.T) {
	dir := folderWith(t, map[string]string{"example.org/Widget/health.lua": "while true do end"})
	xpg(t, widget, "health", "-f", "-", "--scripts", dir).want(exit.Verdict, "Unknown")
}
