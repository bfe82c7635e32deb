package hooks

import (
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestHookExamples(t *testing.T) {
	f := harness.Alone(t, harness.Setting{})
	f.Patch(f.Namespace(), "metadata: {labels: {example.com/stage: production}}")
	port, err := stack.FreePort(t.Context())
	f.Must(err)
	metricsAddress := fmt.Sprint("127.0.0.1:", port)
	defer func() {
		harness.RestartProvider(t)
		f.AwaitSuperusersDenied(false)
	}()
	webhookFixture{f, append(newWebhookFixture(t).flags, "--metrics-bind-address="+metricsAddress)}.serve(f.ExampleHooks("0 2 * * *", "* * * * * *"))
	f.AwaitSuperusersDenied(true)
	f.Eventually(func() string {
		u := f.Resource("Database", "trial", "")
		if err := harness.Local.Client.Create(t.Context(), u, client.DryRunAll); u.GetAnnotations()[harness.PolicyKey] != "keep-data" {
			return fmt.Sprint("the policy is not set: ", err)
		}
		return ""
	})
	if own := f.Create("Database", "own", "", harness.WithPolicy("skip")); own.GetAnnotations()[harness.PolicyKey] != "skip" {
		t.Errorf("a Database's own policy became %v", own.GetAnnotations())
	}

	f.CreateNamed("shop", "Role $ login: true, connectionDatabase: $", `Role $-brief login: true, validUntil: "2999-01-01"`)
	f.Patch(f.Manifest("Secret", "shop", "apiVersion: v1"), "metadata: {labels: {hooks.example.com/init: shop}}")
	database := f.Create("Database", "shop", "owner: shop")
	f.Await(database, "initialised", func() bool { return database.GetAnnotations()["hooks.example.com/initialised"] == "true" })
	f.Catalog("shop", "SELECT version, tableowner FROM schema_version, pg_tables WHERE tablename = 'schema_version'", "1|shop")

	f.AwaitMetric(f.MetricsAt(metricsAddress+"/metrics/hooks"), `logins_without_expiry\{hook="nightly-report.lua",namespace="`+f.NS+`"`, 1)
}
