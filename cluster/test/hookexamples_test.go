package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

func (f *fixture) exampleHooks(oldNew ...string) map[string]string {
	paths, _ := filepath.Glob(filepath.Join(local.Root, "examples", "hooks", "*"))
	files := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		f.must(err)
		files[filepath.Base(path)] = strings.NewReplacer(oldNew...).Replace(string(text))
	}
	return files
}

// awaitSuperusersDenied waits until the example's webhook answers.
func (f *fixture) awaitSuperusersDenied(denied bool) {
	f.Helper()
	f.eventually(func() string {
		err := local.Client.Create(f.Context(), f.resource("Role", "root", "", "spec: {initProvider: {superuser: true}}"), client.DryRunAll)
		if denied && !strings.Contains(fmt.Sprint(err), "may not be superusers here") || !denied && err != nil {
			return fmt.Sprint("creating a superuser gave ", err)
		}
		return ""
	})
}

func TestHookExamples(t *testing.T) {
	f := newFixture(t, setting{})
	f.patch(f.namespace(), "metadata: {labels: {example.com/stage: production}}")
	port, err := stack.FreePort(t.Context())
	f.must(err)
	metricsAddress := fmt.Sprint("127.0.0.1:", port)
	defer func() {
		restartProvider(t)
		f.awaitSuperusersDenied(false)
	}()
	webhookFixture{f, append(newWebhookFixture(t).flags, "--metrics-bind-address="+metricsAddress)}.serve(f.exampleHooks("0 2 * * *", "* * * * * *"))
	f.awaitSuperusersDenied(true)
	f.eventually(func() string {
		u := f.resource("Database", "trial", "")
		if err := local.Client.Create(t.Context(), u, client.DryRunAll); u.GetAnnotations()[policyKey] != "detach-on-delete" {
			return fmt.Sprint("the policy is not set: ", err)
		}
		return ""
	})
	if own := f.create("Database", "own", "", withPolicy("skip")); own.GetAnnotations()[policyKey] != "skip" {
		t.Errorf("a Database's own policy became %v", own.GetAnnotations())
	}

	f.createNamed("shop", "Role $ login: true, connectionDatabase: $", `Role $-brief login: true, validUntil: "2999-01-01"`)
	f.patch(f.manifest("Secret", "shop", "apiVersion: v1"), "metadata: {labels: {hooks.example.com/init: shop}}")
	database := f.create("Database", "shop", "owner: shop")
	f.await(database, "initialised", func() bool { return database.GetAnnotations()["hooks.example.com/initialised"] == "true" })
	f.catalog("shop", "SELECT version, tableowner FROM schema_version, pg_tables WHERE tablename = 'schema_version'", "1|shop")

	f.awaitMetric(f.metricsAt(metricsAddress+"/metrics/hooks"), `logins_without_expiry\{hook="nightly-report.lua",namespace="`+f.ns+`"`, 1)
}
