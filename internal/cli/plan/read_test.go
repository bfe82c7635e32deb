package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/connector/login"
)

const aRole = "apiVersion: postgresql.m.crossplane.io/v1alpha1\nkind: Role\nmetadata: {name: a}\nspec: {forProvider: {login: true}}\n"

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestFoldersAreReadAsKubectlDoes(t *testing.T) {
	dir := folder(t, map[string]string{
		"a.yaml":             "\ufeff" + strings.ReplaceAll(aRole, "\n", "\r\n") + "---\r\n{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}}",
		"empty.yml":          "# nothing yet\n",
		"kustomization.yaml": "resources: [a.yaml]",
		"README.md":          "not a manifest",
		"in/b.YAML":          strings.Replace(aRole, "postgresql.m.", "postgresql.", 1) + "status: {unknown: 1}",
	})
	for recursive, want := range map[bool]string{
		false: "role/a in team by ClusterProviderConfig/default;",
		true:  "role/a in team by ClusterProviderConfig/default;role.postgresql.crossplane.io/a by ProviderConfig/default;",
	} {
		m, err := reader{recursive: recursive, namespace: "team"}.read([]string{dir})
		got := ""
		for _, s := range m.resources {
			got += s.Label() + " by " + login.SourceOf(s.resource) + ";"
		}
		if err != nil || got != want || len(m.others) != 1 {
			t.Errorf("recursive %t: got %s, %v and %v", recursive, got, m.others, err)
		}
	}
}

func TestABadManifestIsNamedByFileAndField(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"login", "logn", `b.yaml: Role/b: unknown field "spec.forProvider.logn"`},
		{"login", "Login", `unknown field "spec.forProvider.Login"`},
		{"true", `"yes"`, "b.yaml: Role/b: spec.forProvider.login must be true or false, not a string"},
		{"login: true", "settings: {work_mem: 5}", "spec.forProvider.settings must be a string, in quotes, not a number"},
		{"login: true", "roles: x", "spec.forProvider.roles must be a list, not a string"},
		{"spec: {", "spec: {managementPolicies: x, ", "b: spec.managementPolicies must be a list"},
		{"kind: Role", "kind: Roles", "has no kind Roles"},
		{"v1alpha1", "v1", "postgresql.m.crossplane.io/v1 has no kind Role"},
		{"apiVersion", "apiversion", "apiVersion is missing"},
		{"name: b", "name: 7", "metadata.name is missing"},
		{"name: b", "name: a", "b.yaml: Role/a: it is also in "},
		{"spec:", "other:", "spec is missing"},
		{"}}", "}", "b.yaml: document 1"},
	} {
		bad := strings.Replace(strings.Replace(aRole, "name: a", "name: b", 1), c.old, c.new, 1)
		if _, err := (reader{}).read([]string{folder(t, map[string]string{"a.yaml": aRole, "b.yaml": bad})}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.new, err, c.want)
		}
	}
}
