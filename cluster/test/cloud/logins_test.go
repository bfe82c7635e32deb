package cloud

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/xpg-project/provider-postgresql/cluster/test/cloudtest"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestTokensAreRenewedUnderLoadWithNoFailedReconcile(t *testing.T) {
	cloud := startProvider(t, 4*time.Second)
	for name, c := range map[string]struct{ credentials, who string }{
		"AWS": {fmt.Sprintf("source: AWS, aws: {roleARN: %q, externalID: %s}", cloudtest.OtherRole, cloudtest.ExternalID), cloudtest.OtherRole},
		// That Secret has a password, which is of no use here.
		"Google": {"source: Google, secretRef: {name: admin, $NS}", cloudtest.Pod},
		"Azure":  {"source: Azure", cloudtest.Pod},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, cloud, harness.Setting{ClusterScope: true}, "crossplane@example.iam")
			config := f.newConfig(c.credentials)
			f.awaitAvailable(config)
			all := []harness.Object{config, f.Apply("Role", "shop", "login: true", harness.WithSecret), f.Apply("Database", "shop", "owner: shop")}

			// Connections to that database are short-lived, so these keep logging in.
			schemas := 0
			f.Eventually(func() string {
				schemas++
				all = append(all, f.Apply("Schema", fmt.Sprint("s", schemas), "database: shop, owner: shop"))
				if n := f.front.Accepted(c.who); n < 4 {
					return fmt.Sprintf("only %d tokens were used", n)
				}
				return ""
			})
			f.Catalog("shop", "SELECT count(*) FROM pg_namespace WHERE nspowner = 'shop'::regrole", fmt.Sprint(schemas))
			f.AwaitLogin("shop", f.Secret("conn")["password"])
			f.neverFailed(all)
			f.nothingLeaked(all...)
		})
	}
}

func TestARefusedTokenIsReplacedAndFailuresAreExplained(t *testing.T) {
	f := newFixture(t, startProvider(t, time.Hour), harness.Setting{ClusterScope: true}, "crossplane")
	config := f.newConfig("source: Azure")
	f.awaitAvailable(config)
	database := f.Apply("Database", "shop", "")

	f.cloud.Revoke()
	f.cloud.ReplaceProof()
	schema := f.Apply("Schema", "orders", "database: shop")
	if f.front.Refused() == 0 || f.front.Accepted(cloudtest.Pod) != 2 {
		t.Errorf("%d logins were refused and %d tokens accepted; want a refusal, and then one new token", f.front.Refused(), f.front.Accepted(cloudtest.Pod))
	}
	f.neverFailed([]harness.Object{database, schema})

	f.cloud.Fail(http.StatusServiceUnavailable)
	f.Patch(config, "spec: {credentials: {source: Google}}")
	f.Condition(config, "Ready", "ServerUnreachable", "cannot get a token from Google", "answered 503")
	f.cloud.Fail(0)
	f.awaitAvailable(config)

	// The server repeats the token that it refuses.
	f.Patch(config, "spec: {credentials: {source: AWS, aws: {region: us-east-1}}}")
	f.Condition(config, "Ready", "AuthenticationFailed", "(hidden)", "the signature is wrong")
	f.Failing(f.Reconcile(database), "AuthenticationFailed")
	f.nothingLeaked(config, database, schema)

	f.Patch(config, "spec: {credentials: {aws: {region: "+cloudtest.Region+"}}}")
	f.Ready(database)
}

func TestNoTokenIsMintedForANamespaceOrAnUnverifiedServer(t *testing.T) {
	cloud := startProvider(t, time.Hour)
	local := newFixture(t, cloud, harness.Setting{}, "crossplane")
	config, role := local.newConfig("source: AWS"), local.Create("Role", "shop", "")
	for _, source := range []string{"AWS", "Google", "Azure"} {
		local.Patch(config, "spec: {credentials: {source: "+source+"}}")
		local.Condition(config, "Ready", "InvalidProviderConfig", source, "--allow-namespaced-cloud-logins")
		local.Failing(role, "InvalidProviderConfig", source, "--allow-namespaced-cloud-logins")
	}

	f := newFixture(t, cloud, harness.Setting{ClusterScope: true}, "crossplane")
	config = f.newConfig("source: Google", "spec: {sslMode: verify-ca, caSecretRef: null}")
	f.Condition(config, "Ready", "InvalidProviderConfig", "set spec.caSecretRef")
	for _, mode := range []string{"disable", "allow", "prefer", "require"} {
		f.Patch(config, "spec: {sslMode: "+mode+"}")
		f.Condition(config, "Ready", "InvalidProviderConfig", "set spec.sslMode to verify-full")
	}
	if n := cloud.Requests(); n != 0 {
		t.Errorf("the cloud got %d requests", n)
	}

	// Here a token is minted, but a server with another CA's certificate never sees it.
	f.SetSecret("ca", map[string]string{"ca.crt": string(f.Issue("other", nil).CertPEM)})
	f.Patch(config, "spec: {sslMode: verify-full, caSecretRef: {name: ca, key: ca.crt, $NS}}")
	f.Condition(config, "Ready", "ServerUnreachable", "certificate")
	if n := f.front.Accepted(cloudtest.Pod) + f.front.Refused(); n != 0 {
		t.Errorf("the server got %d tokens", n)
	}
}

func TestTheFlagLetsANamespaceUseThePodsIdentity(t *testing.T) {
	f := newFixture(t, startProvider(t, time.Hour, "--allow-namespaced-cloud-logins"), harness.Setting{}, "crossplane")
	// This time the Secret says where the server is, and has no password.
	f.SetSecret("server", map[string]string{"endpoint": "127.0.0.1", "port": fmt.Sprint(f.front.Port), "username": f.admin})
	config := f.newConfig("source: AWS, secretRef: {name: server}", "spec: {host: null, port: null, username: null}")
	role := f.Apply("Role", "shop", "login: true", harness.WithSecret)
	f.AwaitLogin("shop", f.Secret("conn")["password"])
	if n := f.front.Accepted(cloudtest.Pod); n != 1 || f.cloud.Requests() != 1 {
		t.Errorf("%d tokens after %d requests, want one for all reconciles", n, f.cloud.Requests())
	}
	f.nothingLeaked(config, role)
}
