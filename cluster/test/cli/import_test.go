package cli

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/policy"
)

var importedLogins = map[string]string{"Shop_Owner": "owner's p@ss word", "clerk-a": "first-clerk-secret", "clerk-b": "second-clerk-secret"}

const importedRoot = `
resource postgresql_role groups {
  count          = 2
  name           = "group-${count.index}"
  skip_drop_role = count.index == 1
}
resource postgresql_role owner {
  name              = "Shop_Owner"
  login             = true
  password          = "owner's p@ss word"
  roles             = [postgresql_role.groups[1].name]
  search_path       = ["$user", "orders"]
  statement_timeout = 2000000000
  valid_until       = "2040-01-01 00:00:00+00"
}
resource postgresql_role clerks {
  for_each = { a = "first-clerk-secret", b = "second-clerk-secret" }
  name     = "clerk-${each.key}"
  login    = true
  password = each.value
  roles    = [postgresql_role.groups[1].name]
  lifecycle { ignore_changes = [roles] }
}
resource postgresql_grant_role reads {
  role              = postgresql_role.clerks["a"].name
  grant_role        = postgresql_role.groups[0].name
  with_admin_option = true
}
resource postgresql_database shop {
  name  = "shop"
  owner = postgresql_role.owner.name
}
resource terraform_data other {}
module contents {
  source   = "./contents"
  database = postgresql_database.shop.name
  owner    = postgresql_role.owner.name
  reader   = postgresql_role.groups[0].name
}
`

const importedModule = `
variable database {}
variable owner {}
variable reader {}
resource postgresql_schema orders {
  name         = "orders"
  database     = var.database
  owner        = var.owner
  drop_cascade = true
}
resource postgresql_extension trigrams {
  name     = "pg_trgm"
  database = var.database
}
resource postgresql_grant connect {
  role        = var.reader
  database    = var.database
  object_type = "database"
  privileges  = ["CONNECT"]
}
resource postgresql_grant usage {
  role        = var.reader
  database    = var.database
  schema      = postgresql_schema.orders.name
  object_type = "schema"
  privileges  = ["ALL"]
  depends_on  = [postgresql_grant.connect]
}
resource postgresql_grant closed {
  role        = "public"
  database    = var.database
  schema      = "public"
  object_type = "schema"
  privileges  = []
  depends_on  = [postgresql_grant.usage]
}
resource postgresql_default_privileges tables {
  role        = var.reader
  owner       = var.owner
  database    = var.database
  schema      = postgresql_schema.orders.name
  object_type = "table"
  privileges  = ["SELECT"]
}
`

// importedRest has the other kinds, in the database that Terraform connects to.
const importedRest = `
resource postgresql_role remote { name = "remote-user" }
resource postgresql_extension fdw { name = "postgres_fdw" }
resource postgresql_server billing {
  server_name = "billing"
  fdw_name    = postgresql_extension.fdw.name
  options     = { host = "127.0.0.1", dbname = "billing" }
}
resource postgresql_user_mapping billing {
  server_name = postgresql_server.billing.server_name
  user_name   = postgresql_role.remote.name
  options     = { user = "shop", password = sensitive("mapping-secret") }
}
resource postgresql_security_label masked {
  label_provider = "anon"
  object_type    = "role"
  object_name    = postgresql_role.remote.name
  label          = "first"
}
resource postgresql_grant columns {
  role        = postgresql_role.remote.name
  database    = "app"
  schema      = "public"
  object_type = "column"
  objects     = ["items"]
  columns     = ["id"]
  privileges  = ["SELECT"]
}
resource postgresql_function add {
  name     = "add"
  returns  = "integer"
  language = "plpgsql"
  arg {
    name = "a"
    type = "integer"
  }
  arg {
    name    = "b"
    type    = "integer"
    default = "1"
  }
  body = <<-SQL
    BEGIN
      RETURN a + b;
    END;
  SQL
}
resource postgresql_publication everything {
  name       = "everything"
  all_tables = true
}
resource postgresql_publication some {
  name          = "chosen"
  tables        = ["public.items"]
  publish_param = ["insert"]
}
resource postgresql_replication_slot changes {
  name   = "changes"
  plugin = "pgoutput"
}
resource postgresql_physical_replication_slot standby { name = "standby_1" }
resource postgresql_subscription stock {
  name         = "stock"
  conninfo     = %q
  publications = ["stock"]
}
`

// applyWithOpenTofu applies a root module and a child, and returns a way to run further commands.
func applyWithOpenTofu(f *harness.Fixture, database, root, child string) (run func(args ...string) string) {
	f.Helper()
	dir := f.TempDir()
	tofu, err := tools.OpenTofu.Install(f.Context())
	f.Must(err)
	plugins, err := tools.Provider.Install(f.Context())
	f.Must(err)
	login := fmt.Sprintf("provider postgresql {\nhost = %q\nport = %d\npassword = %q\ndatabase = %q\nsslmode = \"disable\"\n}\n",
		f.PG.Host, f.PG.Port, f.PG.Password, database)
	f.Must(os.Mkdir(filepath.Join(dir, "contents"), 0o700))
	f.Must(os.WriteFile(filepath.Join(dir, "main.tf"), []byte(tools.RequireProvider+login+root), 0o600))
	f.Must(os.WriteFile(filepath.Join(dir, "contents", "main.tf"), []byte(tools.RequireProvider+child), 0o600))
	run = func(args ...string) string {
		f.Helper()
		var complaints strings.Builder
		cmd := exec.CommandContext(f.Context(), tofu.Bin("tofu"), args...)
		cmd.Dir, cmd.Stderr = dir, &complaints
		out, err := cmd.Output()
		if err != nil {
			f.Fatalf("tofu %s: %v\n%s", args[0], err, &complaints)
		}
		return string(out)
	}
	run("init", "-no-color", "-plugin-dir", plugins.Mirror())
	// Parallel grants can fail with "tuple concurrently updated".
	run("apply", "-no-color", "-auto-approve", "-parallelism=1")
	return run
}

// planned takes the documented steps.
func planned(tofu func(args ...string) string) string {
	tofu("plan", "-no-color", "-out=import.tfplan")
	return tofu("show", "-json", "import.tfplan")
}

// importState runs the command, and checks that it prints none of the secrets.
func importState(f *harness.Fixture, state string, secrets []string, args ...string) (manifests []harness.Object, notes string) {
	f.Helper()
	out, notes, code := f.XPG(state, append([]string{"import", "--namespace", f.NS}, args...)...)
	if code != 0 {
		f.Fatalf("exit code %d: %s", code, notes)
	}
	for _, secret := range secrets {
		if !strings.Contains(state, secret) {
			f.Fatalf("the state lacks %q, so its absence proves nothing", secret)
		}
		if strings.Contains(out+notes, secret) {
			f.Fatalf("the output holds %q", secret)
		}
	}
	manifests, err := stack.Decode(strings.NewReader(out))
	f.Must(err)
	return manifests, notes
}

// takeOver applies the manifests, and switches them to manage once none has drifted.
func takeOver(f *harness.Fixture, manifests []harness.Object) {
	f.Helper()
	for _, u := range manifests {
		f.Must(f.TryCreate(u))
	}
	for _, u := range manifests {
		f.Condition(f.Ready(u), "Drifted", "InSync")
	}
	// One at a time, so that each Role is managed before its GrantRoles are.
	for _, u := range manifests {
		f.Annotate(u, policy.Annotation, string(policy.Manage))
		f.Await(u, "managed", func() bool { return stack.Condition(u, "Drifted").Reason == "" })
	}
	for _, u := range manifests {
		f.Ready(f.Reconcile(u))
	}
}

func wantNotes(f *harness.Fixture, notes string, want ...string) {
	f.Helper()
	for _, w := range want {
		if !strings.Contains(notes, w) {
			f.Errorf("the notes lack %q:\n%s", w, notes)
		}
	}
}

func TestImportTakesOverFromOpenTofuWithoutAWrite(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	tofu := applyWithOpenTofu(f, "postgres", importedRoot, importedModule)
	// The state was written before the GrantRole's membership existed. The plan's refresh adds it to roles.
	stale := tofu("show", "-json")
	passwords := slices.Collect(maps.Values(importedLogins))
	unchanged := f.Unchanged()
	unwritten := f.Unwritten()

	manifests, notes := importState(f, planned(tofu), passwords, "--plan")
	wantNotes(f, notes, "terraform_data: 1 left out", "module.contents.postgresql_schema.orders: drop_cascade", "14 manifests printed, 0 PostgreSQL")
	if before, _ := importState(f, stale, passwords); !slices.EqualFunc(before, manifests, func(a, b harness.Object) bool { return fmt.Sprint(a) == fmt.Sprint(b) }) {
		t.Errorf("the state gives\n%v\nand the plan\n%v", before, manifests)
	}
	if raw, _ := importState(f, tofu("state", "pull"), passwords); !cmp.Equal(raw, manifests) {
		t.Errorf("-raw state +plan:\n%s", cmp.Diff(raw, manifests))
	}
	takeOver(f, manifests)
	var addresses []string
	for _, u := range manifests {
		addresses = append(addresses, u.GetAnnotations()[draft.AnnotationAddress])
	}
	tofu(append([]string{"state", "rm"}, slices.Compact(slices.Sorted(slices.Values(addresses)))...)...)
	if left := tofu("state", "list"); left != "terraform_data.other\n" {
		t.Errorf("the state still holds:\n%s", left)
	}

	unwritten()
	unchanged()
	for role, password := range importedLogins {
		if !f.CanLogIn(role, password, "shop") {
			t.Errorf("%s can no longer log in", role)
		}
	}

	// The objects are ours now.
	f.SQL(`ALTER ROLE "clerk-b" CREATEDB`)
	f.Ready(f.Reconcile(harness.Find(manifests, "Role", "clerk-b")))
	f.AwaitCatalog("postgres", "SELECT rolcreatedb FROM pg_roles WHERE rolname = 'clerk-b'", "f")
	// And skip_drop_role still holds.
	f.Delete(harness.Find(manifests, "Role", "group-1"))
	f.Catalog("postgres", "SELECT count(*) FROM pg_roles WHERE rolname = 'group-1'", "1")
}

func TestImportCarriesTheOtherKindsIntoTheClusterScope(t *testing.T) {
	f := harness.Parallel(t, harness.WithLabelProvider(harness.Setting{ClusterScope: true}))
	publisher, conninfo := f.NewPublisher()
	f.SQL("CREATE DATABASE app")
	f.SQLIn("app", "CREATE TABLE items (id int)")
	tofu := applyWithOpenTofu(f, "app", fmt.Sprintf(importedRest, conninfo), "")
	unchanged := f.Unchanged()
	unwritten := f.Unwritten()

	secrets, args := []string{publisher.PG.Password, "mapping-secret"}, []string{"--cluster-scoped", "--provider-config", f.ResourceName("default")}
	manifests, notes := importState(f, tofu("show", "-json"), secrets, args...)
	fromPlan, planNotes := importState(f, planned(tofu), secrets, append(args, "--plan")...)
	if diff := cmp.Diff(manifests, fromPlan); diff != "" {
		t.Errorf("-state +plan:\n%s\n%s", diff, planNotes)
	}
	if raw, _ := importState(f, tofu("state", "pull"), secrets, args...); !cmp.Equal(raw, manifests) {
		t.Errorf("-raw state +state:\n%s", cmp.Diff(raw, manifests))
	}
	secret := f.ResourceName("default") + ".app.stock-conninfo"
	wantNotes(f, notes, "create the Secret "+secret+" in namespace "+f.NS, "12 manifests printed, 0 PostgreSQL")
	f.SetSecret(secret, map[string]string{"conninfo": conninfo})
	takeOver(f, manifests)

	unwritten()
	unchanged()
	for _, k := range config.Kinds {
		if all := importedRoot + importedModule + importedRest; k.Resource != "" && !strings.Contains(all, "resource "+k.Resource+" ") {
			t.Errorf("no test imports a %s", k.Name)
		}
	}
}

func TestImportReadsFilesAndRefusesBadUsage(t *testing.T) {
	t.Parallel()
	f := &harness.Fixture{Server: pgtest.Server{T: t}}
	const state = `{"format_version": "1.0", "values": {"root_module": {"resources": [
		{"address": "postgresql_role.a", "mode": "managed", "type": "postgresql_role", "values": {"name": "a"}}]}}}`
	file := filepath.Join(t.TempDir(), "state.json")
	f.Must(os.WriteFile(file, []byte(state), 0o600))
	for _, c := range []struct {
		stdin string
		args  []string
		code  int
		want  string
	}{
		{args: []string{file}, want: "kind: Role"},
		{args: []string{"-f", file, "-o", "json"}, want: `"kind": "List"`},
		{stdin: state, args: []string{"-", "--provider-config-kind", "ClusterProviderConfig"}, want: "kind: ClusterProviderConfig"},
		{stdin: `{"format_version": "1.0"}`, args: []string{"-o", "json"}, want: `"items": []`},
		{stdin: `{"version": 4}`, code: 2, want: "raw state file"},
		{args: []string{file + ".missing"}, code: 2, want: "no such file"},
		{args: []string{file, "-f", file}, code: 2, want: "only one file"},
		{args: []string{file, "--provider-config-kind", "Other"}, code: 2, want: "--provider-config-kind must be"},
		{args: []string{file, "--cluster-scoped", "--provider-config-kind", "ClusterProviderConfig"}, code: 2, want: "--cluster-scoped"},
		{args: []string{file, "--provider-config", ""}, code: 2, want: "not a valid name"},
		{args: []string{file, "-n", "Shop"}, code: 2, want: "not a valid name"},
	} {
		// The kubeconfig does not exist, as none is needed.
		out, complaints, code := f.XPG(c.stdin, append([]string{"import", "--kubeconfig", file + ".none"}, c.args...)...)
		if code != c.code || !strings.Contains(out+complaints, c.want) {
			t.Errorf("%q gives code %d, want %d and %q:\n%s%s", c.args, code, c.code, c.want, out, complaints)
		}
	}
}
