package imports

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/policy"
)

// inherit runs testdata/inherited.sql, and points the config at a login. It returns that login's connection string.
func inherit(f *harness.Fixture, user, password string) (dsn string) {
	f.Helper()
	cmd := exec.CommandContext(f.Context(), f.PG.Prefix.Bin("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", "-f", "testdata/inherited.sql", f.PG.URL("postgres"))
	cmd.Env = []string{"PGCLIENTENCODING=UTF8"}
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("%v\n%s", err, out)
	}
	credentials := f.Secret("admin")
	credentials["username"], credentials["password"] = user, password
	f.SetSecret("admin", credentials)
	return fmt.Sprintf("host=%s port=%d dbname=postgres sslmode=disable user=%s password=%s", f.PG.Host, f.PG.Port, user, password)
}

func mustImport(f *harness.Fixture, args ...string) (manifests, notes string) {
	f.Helper()
	manifests, notes, code := f.XPG("", append([]string{"import", "--namespace", f.NS}, args...)...)
	if code != 0 {
		f.Fatalf("exit code %d: %s", code, notes)
	}
	return manifests, notes
}

func decode(f *harness.Fixture, manifests string) []harness.Object {
	f.Helper()
	all, err := stack.Decode(strings.NewReader(manifests))
	f.Must(err)
	return all
}

// outline has a line for each manifest, with its kind and forProvider.
func outline(f *harness.Fixture, manifests string) (lines string) {
	for _, u := range decode(f, manifests) {
		spec, _ := u.Object["spec"].(map[string]any)
		lines += fmt.Sprintf("%s %s\n", u.GetKind(), strings.ReplaceAll(string(kind.Encode(spec["forProvider"])), `"`, ""))
	}
	return lines
}

func wantAll(f *harness.Fixture, text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func wantNone(f *harness.Fixture, text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			f.Errorf("%q is in:\n%s", part, text)
		}
	}
}

// roundTrip shows that the manifests ask for no change, and that managing them makes none. The dump has the passwords.
func roundTrip(f *harness.Fixture, dsn, manifests string) []harness.Object {
	f.Helper()
	unchanged, unwritten := f.Unchanged(), f.Unwritten()
	all := decode(f, manifests)
	for _, args := range [][]string{{"plan", "-f", "-"}, {"plan", "-f", "-", "--dsn", dsn}} {
		if out, errOut, code := f.XPG(manifests, args...); code != 0 || !strings.Contains(out, fmt.Sprintf("0 to change, %d unchanged.", len(all))) {
			f.Fatalf("%v: exit code %d:\n%s%s", args, code, out, errOut)
		}
	}
	for _, u := range all {
		f.Must(f.TryCreate(u))
	}
	for _, u := range all {
		f.Condition(f.Ready(u), "Drifted", "InSync")
	}
	for _, u := range all {
		f.Annotate(u, policy.Annotation, string(policy.Manage))
	}
	for _, u := range all {
		f.Ready(f.Await(u, "managed", func() bool { return stack.Condition(u, "Drifted").Reason == "" }))
	}
	unwritten()
	unchanged()
	return all
}

// inBoth is what either login finds.
var inBoth = []string{
	"Database {connectionLimit:50,icuLocale:de-DE,lcCollate:C,lcCtype:C,localeProvider:icu,name:Lab-2,owner:keeper}",
	"Database {name:clinic,owner:keeper,settings:{timezone:Europe/Berlin}}",
	"Role {name:keeper}",
	"Role {assumeRole:keeper,login:true,name:deployer}",
	"databaseSettings:[{database:Lab-2,settings:{search_path:results, \\Old Stuff\\}},{database:clinic,settings:{work_mem:16MB}}],login:true,name:portal," +
		"searchPath:[$user,care],settings:{idle_in_transaction_session_timeout:0,statement_timeout:2min}}",
	"GrantRole {grantRole:staff,role:Night Shift}",
	"GrantRole {grantRole:keeper,inherit:false,role:scanner}",
	"GrantRole {grantRole:staff,role:dr.o'hara@clinic,set:false,withAdminOption:true}",
	"Grant {database:Lab-2,objectType:database,privileges:[],role:public}",
	"Grant {database:clinic,except:[salaries],objectType:table,privileges:[SELECT],role:staff,schema:care}",
	"Grant {database:clinic,objectType:sequence,privileges:[USAGE],role:portal,schema:care}",
	"Grant {database:clinic,objectType:table,objects:[diagnoses,patients],privileges:[INSERT,UPDATE],role:portal,schema:care}",
	// The role scanner could create a table here that staff would not get.
	"Grant {database:Lab-2,objectType:table,objects:[Samples],privileges:[SELECT],role:staff,schema:results}",
	"Grant {columns:[id,name],database:clinic,objectType:column,objects:[patients],privileges:[SELECT],role:scanner,schema:care}",
	"Grant {database:clinic,objectType:routine,objects:[discharge(integer)],privileges:[],role:public,schema:care}",
	"Grant {database:clinic,objectType:type,objects:[urgency],privileges:[USAGE],role:staff,schema:care}",
	"Grant {objectType:parameter,objects:[log_min_duration_statement],privileges:[SET],role:fax_gateway}",
	"DefaultPrivileges {database:clinic,objectType:function,owner:keeper,privileges:[],role:public}",
	"Extension {database:Lab-2,name:uuid-ossp}",
	"name:ward_7,owner:keeper,publishParam:[insert],tableFilters:[{columns:[id,ward],table:care.patients,where:(ward = 7)}]",
	"PhysicalReplicationSlot {name:standby_1}",
	"RowSecurity {database:clinic,policies:[{command:SELECT,name:not urgent,restrictive:true,roles:[scanner,staff],",
}

func TestTheAdminTakesOverAnInheritedServer(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	dsn := inherit(f, "dba", "dba-pw")
	unwritten := f.Unwritten()
	manifests, notes := mustImport(f, "--dsn", dsn)
	unwritten()
	wantAll(f, outline(f, manifests), inBoth...)
	wantNone(f, outline(f, manifests), "Function ", "name:dba", "role:dba", "role:keeper", "name:postgres", "name:public", "regexp_match")
	wantNone(f, manifests+notes, "-pw", "SCRAM", "md5")
	wantAll(f, notes,
		"privileges of zoë on table care.patients in clinic: left out: a third role granted them", "database vault: its contents are left out, as the login lacks CONNECT",
		"role fax_gateway: the login may not administer it", "role dba: the login's own role", "3 routines in clinic: left to migrations", "the comment on role scanner: no kind")

	throughConfig, sameNotes := mustImport(f, "--from-server")
	if diff := cmp.Diff(manifests+notes, throughConfig+sameNotes); diff != "" {
		t.Errorf("-dsn +config:\n%s", diff)
	}
	all := roundTrip(f, dsn, manifests)

	// The objects are ours now.
	f.SQL("ALTER ROLE portal CONNECTION LIMIT 1")
	f.Ready(f.Reconcile(harness.Find(all, "Role", "portal")))
	f.Catalog("postgres", harness.LimitOf, "25", "portal")
}

func TestASuperuserTakesOverAnInheritedServerWithItsFunctions(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{ClusterScope: true})
	dsn := inherit(f, f.PG.Superuser, f.PG.Password)
	manifests, notes := mustImport(f, "--dsn", dsn, "--functions", "--cluster-scoped", "--provider-config", f.ResourceName("default"))
	wantAll(f, outline(f, manifests), append(inBoth,
		"Role {createDatabase:true,createRole:true,login:true,name:dba}", "GrantRole {grantRole:keeper,role:dba}",
		"name:discharge,returns:void,schema:care,securityDefiner:true,settings:{search_path:care}}", "{mode:OUT,name:done,type:boolean}")...)
	wantAll(f, notes, "routine care.archive() in clinic: left out: there is no kind for a procedure")
	wantNone(f, notes, "vault")
	roundTrip(f, dsn, manifests)
}

func TestImportNarrowsAServerAndRefusesBadUsage(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	dsn := inherit(f, "dba", "dba-pw")
	manifests, _ := mustImport(f, "--dsn", dsn, "--only-database", "Lab-2")
	wantAll(f, outline(f, manifests), "name:Lab-2", "name:results", "name:scanner", "name:Night Shift", "{database:clinic,settings:{work_mem:16MB}}")
	wantNone(f, outline(f, manifests), "name:clinic", "schema:care", "zoë", "fax_gateway", "standby_1")

	manifests, notes := mustImport(f, "--dsn", dsn+" dbname=clinic", "--only-database", "clinic", "-o", "json")
	wantAll(f, manifests, `"kind": "List"`, `"Observe"`)
	wantAll(f, notes, "database clinic: it is only observed")

	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"--dsn", dsn, "--only-database", "lab-2"}, 2, `no database "lab-2"`},
		{[]string{"--dsn", dsn, "state.json"}, 2, "either a file or a server"},
		{[]string{"--dsn", dsn, "--plan"}, 2, "--plan is only for Terraform"},
		{[]string{"--functions"}, 2, "--functions needs --dsn"},
		{[]string{"--dsn", dsn + " password=wrong-pw"}, 3, "dba"},
		{[]string{"--from-server", "--provider-config", "absent"}, 2, `"absent"`},
		{[]string{"testdata/provider-sql.yaml", "--cluster-scoped"}, 2, "--cluster-scoped is not for resources of provider-sql"},
	} {
		out, complaints, code := f.XPG("", append([]string{"import", "--namespace", f.NS}, c.args...)...)
		if code != c.code || out != "" || !strings.Contains(complaints, c.want) || strings.Contains(complaints, "-pw") {
			t.Errorf("%q gives code %d, want %d and %q:\n%s%s", c.args, code, c.code, c.want, out, complaints)
		}
	}
}
