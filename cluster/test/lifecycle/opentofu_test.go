package lifecycle

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

// matchOpenTofu has OpenTofu read what we applied, and plan the same arguments.
func matchOpenTofu(t *testing.T, st *harness.Stage) {
	f, dir := st.In(t), t.TempDir()
	tofu, err := tools.OpenTofu.Install(t.Context())
	f.Must(err)
	plugins, err := tools.Provider.Install(t.Context())
	f.Must(err)
	run := func(args ...string) (string, error) {
		out, err := exec.CommandContext(t.Context(), tofu.Bin("tofu"), append(append([]string{"-chdir=" + dir}, args...), "-no-color")...).CombinedOutput()
		return string(out), err
	}

	stories := slices.DeleteFunc(slices.Clone(st.Stories), func(s harness.Story) bool { return s.Resource == "" })
	var blocks, instances []string
	for _, s := range stories {
		id, err := json.Marshal(harness.Field(st.Resources[s.Kind], "status.atProvider.id"))
		f.Must(err)
		arguments := expand(st, s.Terraform)
		blocks = append(blocks, fmt.Sprintf(`%q: {"it": %s}`, s.Resource, arguments))
		instances = append(instances, fmt.Sprintf(`{"mode": "managed", "type": %q, "name": "it",
			"provider": "provider[\"registry.terraform.io/hashicorp/postgresql\"]", "instances": [{"attributes": {"id": %s, %s}]}`,
			s.Resource, id, strings.TrimPrefix(arguments, "{")))
	}
	for name, content := range map[string]string{
		"provider.tf": tools.RequireProvider + fmt.Sprintf("provider postgresql {\nhost = %q\nport = %d\npassword = %q\n"+
			"database = \"app\"\nsslmode = \"disable\"\n}\n", f.PG.Host, f.PG.Port, f.PG.Password),
		"main.tf.json":      `{"resource": {` + strings.Join(blocks, ",") + `}}`,
		"terraform.tfstate": `{"version": 4, "serial": 1, "resources": [` + strings.Join(instances, ",") + `]}`,
	} {
		f.Must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	if out, err := run("init", "-plugin-dir", plugins.Mirror()); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	if out, err := run("plan", "-detailed-exitcode"); err != nil {
		t.Fatalf("the plan is not empty: %v\n%s", err, out)
	}

	// The state above only echoes the arguments. This shows that the plan reads the server.
	for _, s := range stories {
		runSQL(st, f, s.Drift)
	}
	out, _ := run("plan")
	for _, s := range stories {
		if !strings.Contains(out, "# "+s.Resource+".it ") {
			t.Errorf("OpenTofu does not see the drift of %s:\n%s", s.Kind, out)
		}
		f.Ready(f.Reconcile(agree(f, st.Resources[s.Kind])))
	}
}
