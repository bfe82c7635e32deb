package connection

import (
	"context"
	"fmt"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestConnectionFaultsAreNamedAndLoseNothing(t *testing.T) {
	change := func(key, value string) func(*harness.Fixture) func() {
		return func(f *harness.Fixture) func() {
			good := f.Secret("admin")
			bad := maps.Clone(good)
			if bad[key] = value; value == "" {
				delete(bad, key)
			}
			f.SetSecret("admin", bad)
			return func() { f.SetSecret("admin", good) }
		}
	}
	cases := map[string]struct {
		harm   func(*harness.Fixture) (mend func())
		reason string
		words  []string
	}{
		"WrongPassword": {change("password", "password"), "AuthenticationFailed", []string{"password authentication failed", `"postgres"`}},
		"MissingKey":    {change("password", ""), "SecretNotFound", []string{`/admin" has no key "password"`}},
		"BadPort":       {change("port", "fifty"), "InvalidProviderConfig", []string{"port"}},
		"MissingSecret": {func(f *harness.Fixture) func() {
			good := f.Secret("admin")
			f.DeleteSecret("admin")
			return func() { f.SetSecret("admin", good) }
		}, "SecretNotFound", []string{`/admin" does not exist`, "spec.credentials.secretRef"}},
		"Unreachable": {func(f *harness.Fixture) func() {
			f.PG.Stop()
			return func() { f.Must(f.PG.Start(f.Context())) }
		}, "ServerUnreachable", []string{"connection refused", "127.0.0.1"}},
		"MissingConfig": {func(f *harness.Fixture) func() {
			f.Must(harness.Vanish(f.Context(), f.DefaultConfig()))
			f.Gone(f.Manifest("ProviderConfig", "default"))
			return func() { f.NewConfig("default", "") }
		}, "ProviderConfigNotFound", []string{`default" does not exist`}},
	}
	t.Parallel()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			f := harness.Parallel(t, harness.Setting{})
			settled, doomed := f.Apply("Role", "settled", ""), f.Apply("Role", "doomed", "")

			mend := tc.harm(f)
			f.Eventually(func() string {
				if stack.Condition(f.Reconcile(settled), "Synced").Reason != tc.reason {
					return harness.Describe(settled)
				}
				return ""
			})
			fresh := f.Create("Role", "fresh", "")
			for _, u := range []harness.Object{settled, fresh, f.StartDelete(doomed)} {
				f.Failing(u, tc.reason, tc.words...)
			}
			if stack.Ready(fresh) || !stack.Ready(settled) || strings.Contains(f.PG.Log(), "fresh") {
				t.Fatalf("%s\n%s", harness.Describe(fresh), harness.Describe(settled))
			}

			mend()
			f.Ready(settled)
			f.Ready(fresh)
			f.Gone(doomed)
			f.Catalog("postgres", "SELECT rolname FROM pg_roles WHERE oid > 16383 ORDER BY 1", "fresh;settled")
		})
	}
}

func TestConfigIsKeptWhileInUse(t *testing.T) {
	harness.BothScopes(t, func(f *harness.Fixture) {
		u, config := f.Apply("Role", "r", ""), f.DefaultConfig()
		f.Await(config, "used once", func() bool { return harness.Field(config, "status.users") == "1" })
		f.Await(f.StartDelete(config), "blocked", func() bool { return stack.Condition(config, "Terminating").Reason == "InUse" })

		f.Delete(u)
		f.Catalog("postgres", harness.LimitOf, "", "r")
		f.Gone(config)
	})
}

func TestClusterProviderConfigServesOtherNamespaces(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	config, team := f.NewClusterConfig(""), f.Neighbour(false, map[string]string{"password": "unused"})
	team.Apply("Role", "r", "", "spec: {providerConfigRef: {kind: ClusterProviderConfig, name: "+f.NS+"}}")
	f.Catalog("postgres", harness.LimitOf, "-1", "r")
	f.Await(config, "used once", func() bool { return harness.Field(config, "status.users") == "1" })
}

func TestNamespacedKindsReadOnlyTheirOwnSecrets(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	other := f.Neighbour(false, nil)
	other.SetSecret("theirs", other.Secret("admin"))

	for _, u := range []harness.Object{
		f.Resource("Role", "r", "passwordSecretRef: {name: theirs, key: password, namespace: "+other.NS+"}"),
		f.Manifest("ProviderConfig", "c", "spec: {credentials: {secretRef: {name: theirs, namespace: "+other.NS+"}}}"),
	} {
		if err := f.TryCreate(u.DeepCopy()); err == nil || !strings.Contains(err.Error(), "unknown field") {
			t.Errorf("a %s with a namespace in its reference gave %v", u.GetKind(), err)
		}
		// A lenient client gets the field dropped.
		f.Must(harness.Local.Client.Create(t.Context(), u))
		t.Cleanup(func() { f.Must(harness.Vanish(context.Background(), u)) })
		f.Condition(u, map[string]string{"Role": "Synced", "ProviderConfig": "Ready"}[u.GetKind()], "SecretNotFound", f.NS+"/theirs")
	}
}

func TestEachConfigReachesItsOwnServer(t *testing.T) {
	a := harness.Parallel(t, harness.Setting{})
	b := harness.NewFixture(t, harness.Setting{})
	var all []harness.Object
	for _, name := range []string{"1", "2", "3", "4", "5"} {
		all = append(all, a.Create("Role", "a"+name, ""), b.Create("Role", "b"+name, ""))
	}
	for _, u := range append(all, a.Create("Role", "both", ""), b.Create("Role", "both", "")) {
		a.Ready(u)
	}
	const roles = "SELECT rolname FROM pg_roles WHERE oid > 16383 ORDER BY 1"
	a.Catalog("postgres", roles, "a1;a2;a3;a4;a5;both")
	b.Catalog("postgres", roles, "b1;b2;b3;b4;b5;both")
}

func TestConfigStatusShowsTheServer(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true, Version: tools.PostgreSQL14})
	config := f.Condition(f.DefaultConfig(), "Ready", "Available")
	f.WantField(config, "status.serverVersion", "14.23")
	f.WantField(config, "status.superuser", "false")

	f.SetSecret("admin", f.PG.Credentials())
	f.Await(config, "a superuser", func() bool { return harness.Field(config, "status.superuser") == "true" })
	f.Apply("Role", "boss", "superuser: true")

	f.SetSecret("admin", map[string]string{"endpoint": f.PG.Host + ":1\n", "login": "postgres\n", "password": f.PG.Password})
	f.Condition(f.Patch(config, "spec: {credentials: {keys: {username: login}}}"), "Ready", "ServerUnreachable", "127.0.0.1:1")
	f.Condition(f.Patch(config, fmt.Sprintf("spec: {port: %d}", f.PG.Port)), "Ready", "Available")
}

func TestTLSIsVerified(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{TLS: true})
	config, u := f.DefaultConfig(), f.Apply("Role", "r", "login: true", harness.WithSecret)
	if s := f.Secret("conn"); s["sslmode"] != "verify-full" || s["ca.crt"] != f.Secret("admin")["ca.crt"] {
		t.Errorf("the connection Secret has sslmode %q, or not the CA", s["sslmode"])
	}
	f.Patch(config, "spec: {host: localhost}")
	f.Failing(u, "ServerUnreachable", "certificate", "localhost")
	f.Patch(config, "spec: {sslMode: verify-ca}")
	f.Apply("Role", "weaker", "")
	f.Patch(config, "spec: {caSecretRef: null}")
	f.Failing(u, "ServerUnreachable", "unknown authority")
}

func TestASilentServerTimesOutAndBlocksNoOther(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	f.Must(err)
	defer silent.Close()
	f.NewConfig("silent", fmt.Sprintf("spec: {port: %d}", silent.Addr().(*net.TCPAddr).Port))
	stuck := f.Create("Role", "stuck", "", "spec: {providerConfigRef: {name: silent}}")
	f.Apply("Role", "r", "")
	f.Failing(stuck, "ServerUnreachable", "timeout")
}
