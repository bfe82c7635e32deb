package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/policy"
)

const driftingRoot = `
resource postgresql_role groups {
  count = 3
  name  = "group-${count.index}"
}
resource postgresql_role reader {
  name        = "reader"
  roles       = ["group-0", "group-1"]
  search_path = ["public", "other"]
  depends_on  = [postgresql_role.groups]
}
resource postgresql_grant_role admin {
  role              = postgresql_role.groups[2].name
  grant_role        = postgresql_role.groups[1].name
  with_admin_option = true
}
resource postgresql_grant tables {
  role        = postgresql_role.reader.name
  database    = "app"
  schema      = "public"
  object_type = "table"
  privileges  = ["SELECT"]
}
resource postgresql_grant pair {
  for_each    = { followed = 0 }
  role        = postgresql_role.groups[each.value].name
  database    = "app"
  schema      = "public"
  object_type = "table"
  objects     = ["a", "b"]
  privileges  = ["INSERT", "SELECT"]
}
resource postgresql_grant ignored {
  role        = postgresql_role.groups[2].name
  database    = "app"
  schema      = "public"
  object_type = "table"
  objects     = ["b"]
  privileges  = ["INSERT", "SELECT"]
  lifecycle { ignore_changes = [privileges] }
}
resource postgresql_grant columns {
  role        = postgresql_role.groups[1].name
  database    = "app"
  schema      = "public"
  object_type = "column"
  objects     = ["a"]
  columns     = ["id", "note"]
  privileges  = ["UPDATE"]
}
resource postgresql_default_privileges later {
  for_each    = { narrowed = 0, lost = 1 }
  role        = postgresql_role.groups[each.value].name
  owner       = postgresql_role.reader.name
  database    = "app"
  schema      = "public"
  object_type = "table"
  privileges  = ["INSERT", "SELECT"]
}
resource postgresql_publication listed {
  name   = "listed"
  tables = ["public.a", "public.b"]
}
resource postgresql_publication parted {
  name   = "parted"
  tables = ["other.events"]
}
`

const driftingTables = `CREATE TABLE a (id int PRIMARY KEY, note text); CREATE TABLE b (id int PRIMARY KEY); CREATE SCHEMA other;
	CREATE TABLE other.events (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE other.first PARTITION OF other.events DEFAULT`

const drift = `CREATE TABLE migrated (id int); REVOKE INSERT ON b FROM "group-0", "group-2"; REVOKE UPDATE (note) ON a FROM "group-1";
	REVOKE "group-1" FROM reader; ALTER ROLE reader SET search_path = public; REVOKE ADMIN OPTION FOR "group-1" FROM "group-2";
	ALTER DEFAULT PRIVILEGES FOR ROLE reader IN SCHEMA public REVOKE INSERT ON TABLES FROM "group-0";
	ALTER DEFAULT PRIVILEGES FOR ROLE reader IN SCHEMA public REVOKE ALL ON TABLES FROM "group-1";
	ALTER PUBLICATION listed DROP TABLE b`

// imported returns the manifest that was made from a resource, and the warnings that name it.
func imported(f *harness.Fixture, manifests []harness.Object, notes, address string) (u harness.Object, warnings string) {
	f.Helper()
	address = "postgresql_" + address
	i := slices.IndexFunc(manifests, func(u harness.Object) bool { return u.GetAnnotations()[draft.AnnotationAddress] == address })
	if i < 0 {
		f.Fatalf("%s has no manifest:\n%s", address, notes)
	}
	for line := range strings.Lines(notes) {
		if strings.Contains(line, address) {
			warnings += line
		}
	}
	return manifests[i], warnings
}

func specField(u harness.Object, path ...string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(u.Object, append([]string{"spec"}, path...)...)
	return fmt.Sprint(value)
}

func TestImportNeverPassesOffARefreshAsWhatWasMeant(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SQL("CREATE DATABASE app")
	f.SQLIn("app", driftingTables)
	tofu := applyWithOpenTofu(f, "app", driftingRoot, "")
	f.SQLIn("app", drift)
	fromPlan, planNotes := importState(f, planned(tofu), nil, "--plan")
	tofu("apply", "-refresh-only", "-auto-approve")
	fromState, stateNotes := importState(f, tofu("show", "-json"), nil)
	afterRefresh, laterNotes := importState(f, planned(tofu), nil, "--plan")
	if diff := cmp.Diff(fromPlan, afterRefresh); diff != "" {
		t.Errorf("an earlier refresh changes what a plan gives:\n%s", diff)
	}

	for _, c := range []struct{ address, attribute, field, read, meant string }{
		{"grant.tables", "privileges", "privileges", "[]", "[SELECT]"},
		{`grant.pair["followed"]`, "privileges", "privileges", "[SELECT]", "[INSERT SELECT]"},
		{"grant.ignored", "privileges", "privileges", "[SELECT]", "[SELECT]"},
		{"grant.columns", "columns", "columns", "[id]", "[id note]"},
		{`default_privileges.later["narrowed"]`, "privileges", "privileges", "[SELECT]", "[INSERT SELECT]"},
		{"grant_role.admin", "with_admin_option", "withAdminOption", "false", "true"},
		{"role.reader", "roles", "roles", "[group-0]", "[group-0 group-1]"},
		{"role.reader", "search_path", "searchPath", "[public]", "[public other]"},
		{"publication.listed", "tables", "tables", "[public.a]", "[public.a public.b]"},
		{"publication.parted", "tables", "tables", "[other.first]", "[other.events]"},
	} {
		u, warnings := imported(f, fromState, stateNotes, c.address)
		if got := specField(u, "forProvider", c.field); got != c.read || !strings.Contains(warnings, c.attribute) {
			t.Errorf("from the state, %s has %s %s, want %s and a warning: %s", c.address, c.field, got, c.read, warnings)
		}
		u, warnings = imported(f, fromPlan, planNotes, c.address)
		if got := specField(u, "forProvider", c.field); got != c.meant || !strings.Contains(warnings, c.attribute) {
			t.Errorf("from the plan, %s has %s %s, want %s and a warning: %s", c.address, c.field, got, c.meant, warnings)
		}
	}
	wantNotes(f, stateNotes, "lacks what it found missing")
	for _, notes := range []string{planNotes, laterNotes} {
		wantNotes(f, notes, `later["lost"]: left out`, "grant.ignored: the plan keeps what Terraform read")
	}
	if u, _ := imported(f, fromState, stateNotes, "grant.tables"); specField(u, "managementPolicies") != "[Observe]" {
		t.Errorf("the emptied Grant could revoke: %v", u)
	}

	// Under manage, the plan's Grant reaches the new table and keeps the old ones.
	u, _ := imported(f, fromPlan, planNotes, "grant.tables")
	f.Must(f.TryCreate(u))
	f.Annotate(u, policy.Annotation, string(policy.Manage))
	f.AwaitCatalog("app", "SELECT bool_and(has_table_privilege('reader', t, 'SELECT')) FROM unnest('{a,b,migrated}'::text[]) t", "t")
}
