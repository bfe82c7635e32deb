package imports

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/test/pgtest"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
)

// generated has the role and the password in each connection Secret.
var generated = map[string][2]string{
	"shop-app": {"Shop App", "Zq81hT0xkw"}, "reports": {"reports", "mV3pLa77ce"}, "etl": {"etl", "chosen by hand"}, "readers": {"readers", "unused0000"},
}

// madeByProviderSQL gives the server what testdata/provider-sql.yaml stands for. The controllers of provider-sql do not run here.
func madeByProviderSQL(f *harness.Fixture) {
	for _, login := range generated {
		f.AsAdmin("postgres", fmt.Sprintf(`CREATE ROLE "%s" LOGIN PASSWORD '%s'`, login[0], login[1]))
	}
	f.AsAdmin("postgres", "ALTER ROLE readers NOLOGIN", `ALTER ROLE "Shop App" CREATEDB CONNECTION LIMIT 40`,
		`ALTER ROLE "Shop App" SET statement_timeout = '30s'`, `ALTER ROLE "Shop App" SET search_path = '$user', 'Sales'`,
		"GRANT readers TO reports WITH ADMIN OPTION, INHERIT FALSE",
		"CREATE DATABASE shop", `GRANT CONNECT, TEMP ON DATABASE shop TO "Shop App"`, "REVOKE ALL ON DATABASE shop FROM PUBLIC")
	f.AsAdmin("shop", `CREATE EXTENSION pg_trgm; CREATE SCHEMA "Sales"; REVOKE ALL ON SCHEMA public FROM PUBLIC; SET search_path = "Sales";
		CREATE TABLE orders (id int); CREATE TABLE items (); CREATE TABLE audit ();
		CREATE FUNCTION total(int, text) RETURNS int LANGUAGE sql AS 'SELECT 1'; GRANT ALL ON ROUTINE total TO "Shop App" WITH GRANT OPTION;
		GRANT SELECT ON orders, items, audit TO "Shop App"; GRANT INSERT, UPDATE ON orders, items TO "Shop App"; GRANT DELETE ON items TO "Shop App";
		GRANT SELECT (id), UPDATE (id) ON orders TO etl; GRANT TRUNCATE ON audit TO etl;
		ALTER DEFAULT PRIVILEGES IN SCHEMA "Sales" GRANT SELECT ON TABLES TO readers`)
}

// installProviderSQL adds its kinds, without their schemas, and starts the garbage collector.
func installProviderSQL(f *harness.Fixture) {
	var crds []*apiextensions.CustomResourceDefinition
	add := func(group string, scope apiextensions.ResourceScope, kinds ...string) {
		for _, kind := range kinds {
			plural := strings.TrimSuffix(strings.ToLower(kind), "s") + "s"
			crds = append(crds, &apiextensions.CustomResourceDefinition{
				ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group},
				Spec: apiextensions.CustomResourceDefinitionSpec{
					Group: group, Scope: scope, Names: apiextensions.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
					Versions: []apiextensions.CustomResourceDefinitionVersion{{Name: "v1alpha1", Served: true, Storage: true, Schema: &apiextensions.CustomResourceValidation{
						OpenAPIV3Schema: &apiextensions.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
					}}},
				},
			})
		}
	}
	add("postgresql.sql.crossplane.io", apiextensions.ClusterScoped, "ProviderConfig", "Role", "Database", "Schema", "Extension", "Grant", "DefaultPrivileges")
	add("postgresql.sql.m.crossplane.io", apiextensions.NamespaceScoped, "ProviderConfig", "Role", "Grant")
	add("postgresql.sql.m.crossplane.io", apiextensions.ClusterScoped, "ClusterProviderConfig")
	_, err := envtest.InstallCRDs(harness.Local.Config, envtest.CRDInstallOptions{CRDs: crds, MaxTime: pgtest.Patience})
	f.Must(err)
	collector, err := harness.Local.StartControllerManager("garbagecollector")
	f.Must(err)
	f.Cleanup(collector.Stop)
}

// createOld creates their resources, and each Role's connection Secret with the Role as its owner.
func createOld(f *harness.Fixture) (old []harness.Object) {
	address := map[string]string{"endpoint": f.PG.Host, "port": fmt.Sprint(f.PG.Port)}
	// The keys host and dbname are wrong, and provider-sql does not look at them.
	f.SetSecret("rds", map[string]string{"endpoint": f.PG.Host, "port": address["port"], "master": pgtest.LimitedAdmin, "password": pgtest.LimitedPassword, "host": "no/host", "dbname": "none"})
	f.SetSecret("chosen", map[string]string{"etl": generated["etl"][1]})
	old = f.Read("cluster/test/imports/testdata/provider-sql.yaml", "$NS", f.NS)
	for _, u := range old {
		f.Must(harness.Local.Client.Create(f.Context(), u))
		if name := harness.Field(u, "spec.writeConnectionSecretToRef.name"); name != "" {
			address["username"], address["password"] = generated[name][0], generated[name][1]
			f.SetSecret(name, address)
			secret := f.FindSecret(name)
			secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(u, u.GroupVersionKind())}
			f.Must(harness.Local.Client.Update(f.Context(), secret))
		}
	}
	return old
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// documentedSteps returns a way to run the commands of each step of the page, in dir.
func documentedSteps(f *harness.Fixture, dir string) (run func(step int)) {
	page, err := os.ReadFile(filepath.Join(harness.Local.Root, "docs", "provider-sql.md"))
	f.Must(err)
	jq, err := tools.JQ.Install(f.Context())
	f.Must(err)
	xpg, blocks := f.XPGCommand(), shellBlock.FindAllSubmatch(page, -1)
	if len(blocks) != 8 {
		f.Fatalf("the page has %d steps", len(blocks))
	}
	path := strings.Join([]string{filepath.Dir(xpg.Path), filepath.Dir(harness.Local.Kubectl()), filepath.Dir(jq.Bin("jq")), os.Getenv("PATH")}, ":")
	return func(step int) {
		f.Helper()
		cmd := exec.CommandContext(f.Context(), "bash", "-euo", "pipefail", "-c", string(blocks[step-1][1]))
		cmd.Dir, cmd.Env = dir, slices.Concat(xpg.Env, []string{"PATH=" + path})
		out, err := cmd.CombinedOutput()
		if err != nil {
			f.Fatalf("step %d: %v\n%s", step, err, out)
		}
		f.Logf("step %d:\n%s", step, out)
	}
}

func wantConnectionSecrets(f *harness.Fixture) {
	f.Helper()
	for name, login := range generated {
		s := f.Secret(name)
		if got, want := [4]string{s["username"], s["password"], s["endpoint"], s["port"]}, [4]string{login[0], login[1], f.PG.Host, fmt.Sprint(f.PG.Port)}; got != want {
			f.Fatalf("Secret %s has %q, want %q", name, got, want)
		}
		if name != "readers" && !f.CanLogIn(s["username"], s["password"], "postgres") {
			f.Fatalf("Secret %s does not log in", name)
		}
	}
}

func TestTheDocumentedMoveFromProviderSQLLosesNoPasswordAndNoAccess(t *testing.T) {
	f, dir := harness.Parallel(t, harness.Setting{Limited: true}), t.TempDir()
	installProviderSQL(f)
	madeByProviderSQL(f)
	f.AsAdmin("shop", `GRANT INSERT ON "Sales".audit TO etl`) // by hand
	old, step := createOld(f), documentedSteps(f, dir)
	unchanged, unwritten := f.Unchanged(), f.Unwritten()

	for n := 1; n <= 5; n++ {
		step(n)
		wantConnectionSecrets(f)
	}
	file := filepath.Join(dir, "new.yaml")
	text, err := os.ReadFile(file)
	f.Must(err)
	all, err := stack.Decode(strings.NewReader(string(text)))
	f.Must(err)
	f.Created.All = append(f.Created.All, all...)
	resources := all[3:] // The configs come first.

	// Going back leaves the password.
	f.Delete(f.Ready(harness.Find(resources, "Role", "shop-app")))
	wantConnectionSecrets(f)

	// Step 5 shows what was given by hand, and the page says to add it.
	f.Condition(importedFrom(f, resources, "Grant/"+f.NS+"/etl-audit"), "Drifted", "FieldsDiffer", "privileges")
	f.Must(os.WriteFile(file, []byte(strings.Replace(string(text), "- TRUNCATE", "- TRUNCATE\n    - INSERT", 1)), 0o600)) //nolint:gosec // It is in the test's own folder.
	step(4)
	for _, u := range resources {
		f.Condition(f.Ready(u), "Drifted", "InSync")
	}

	// A composite resource would delete its Role like this, and so the Secret too.
	owned := f.FindSecret("reports").UID
	f.StartDelete(harness.Find(old, "Role", "reports"))
	f.Eventually(func() string {
		if s := f.FindSecret("reports"); s == nil || s.UID == owned {
			return "the Secret has not been collected and written again"
		}
		return ""
	})
	for n := 6; n <= 8; n++ {
		step(n)
		wantConnectionSecrets(f)
	}
	for _, u := range resources {
		f.Await(u, "managed", func() bool { return stack.Condition(u, "Drifted").Reason == "" })
		f.Ready(u)
	}
	for _, u := range old {
		f.Gone(u)
	}
	for name := range generated {
		if owners := f.FindSecret(name).OwnerReferences; owners != nil {
			t.Errorf("Secret %s still has the owners %v", name, owners)
		}
	}
	wantConnectionSecrets(f)
	unwritten()
	unchanged()

	// The objects are ours now.
	f.SQL(`ALTER ROLE "Shop App" NOCREATEDB PASSWORD 'lost'`)
	f.Ready(f.Reconcile(harness.Find(resources, "Role", "shop-app")))
	f.AwaitLogin("Shop App", generated["shop-app"][1])
}

func importedFrom(f *harness.Fixture, resources []harness.Object, source string) harness.Object {
	for _, u := range resources {
		if u.GetAnnotations()[draft.AnnotationAddress] == source {
			return u
		}
	}
	f.Fatalf("nothing was imported from %s", source)
	return nil
}
