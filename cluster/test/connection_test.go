package test

import (
	"context"
	"fmt"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

func (f *fixture) defaultConfig() object { return f.get(f.manifest("ProviderConfig", "default")) }

func TestConnectionFaultsAreNamedAndLoseNothing(t *testing.T) {
	change := func(key, value string) func(*fixture) func() {
		return func(f *fixture) func() {
			good := f.secret("admin")
			bad := maps.Clone(good)
			if bad[key] = value; value == "" {
				delete(bad, key)
			}
			f.setSecret("admin", bad)
			return func() { f.setSecret("admin", good) }
		}
	}
	cases := map[string]struct {
		harm   func(*fixture) (mend func())
		reason string
		words  []string
	}{
		"WrongPassword": {change("password", "password"), "AuthenticationFailed", []string{"password authentication failed", `"postgres"`}},
		"MissingKey":    {change("password", ""), "SecretNotFound", []string{`/admin" has no key "password"`}},
		"BadPort":       {change("port", "fifty"), "InvalidProviderConfig", []string{"port"}},
		"MissingSecret": {func(f *fixture) func() {
			good := f.secret("admin")
			f.deleteSecret("admin")
			return func() { f.setSecret("admin", good) }
		}, "SecretNotFound", []string{`/admin" does not exist`, "spec.credentials.secretRef"}},
		"Unreachable": {func(f *fixture) func() {
			f.pg.Stop()
			return func() { f.must(f.pg.Start(f.Context())) }
		}, "ServerUnreachable", []string{"connection refused", "127.0.0.1"}},
		"MissingConfig": {func(f *fixture) func() {
			f.must(vanish(f.Context(), f.defaultConfig()))
			f.gone(f.manifest("ProviderConfig", "default"))
			return func() { f.newConfig("default", "") }
		}, "ProviderConfigNotFound", []string{`default" does not exist`}},
	}
	t.Parallel()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			f := parallel(t, setting{})
			settled, doomed := f.apply("Role", "settled", ""), f.apply("Role", "doomed", "")

			mend := tc.harm(f)
			f.eventually(func() string {
				if stack.Condition(f.reconcile(settled), "Synced").Reason != tc.reason {
					return describe(settled)
				}
				return ""
			})
			fresh := f.create("Role", "fresh", "")
			for _, u := range []object{settled, fresh, f.startDelete(doomed)} {
				f.failing(u, tc.reason, tc.words...)
			}
			if stack.Ready(fresh) || !stack.Ready(settled) || strings.Contains(f.pg.Log(), "fresh") {
				t.Fatalf("%s\n%s", describe(fresh), describe(settled))
			}

			mend()
			f.ready(settled)
			f.ready(fresh)
			f.gone(doomed)
			f.catalog("postgres", "SELECT rolname FROM pg_roles WHERE oid > 16383 ORDER BY 1", "fresh;settled")
		})
	}
}

func TestConfigIsKeptWhileInUse(t *testing.T) {
	bothScopes(t, func(f *fixture) {
		u, config := f.apply("Role", "r", ""), f.defaultConfig()
		f.await(config, "used once", func() bool { return field(config, "status.users") == "1" })
		f.await(f.startDelete(config), "blocked", func() bool { return stack.Condition(config, "Terminating").Reason == "InUse" })

		f.delete(u)
		f.catalog("postgres", limitOf, "", "r")
		f.gone(config)
	})
}

func (f *fixture) newClusterConfig(more string) object {
	f.Helper()
	u := f.manifest("ClusterProviderConfig", f.ns, "metadata: {namespace: null}",
		"spec: {sslMode: disable, credentials: {source: Secret, secretRef: {name: admin, namespace: "+f.ns+"}}}", more)
	f.must(f.tryCreate(u))
	return u
}

func TestClusterProviderConfigServesOtherNamespaces(t *testing.T) {
	f := parallel(t, setting{})
	config, team := f.newClusterConfig(""), f.neighbour(false, map[string]string{"password": "unused"})
	team.apply("Role", "r", "", "spec: {providerConfigRef: {kind: ClusterProviderConfig, name: "+f.ns+"}}")
	f.catalog("postgres", limitOf, "-1", "r")
	f.await(config, "used once", func() bool { return field(config, "status.users") == "1" })
}

func TestNamespacedKindsReadOnlyTheirOwnSecrets(t *testing.T) {
	f := parallel(t, setting{})
	other := f.neighbour(false, nil)
	other.setSecret("theirs", other.secret("admin"))

	for _, u := range []object{
		f.resource("Role", "r", "passwordSecretRef: {name: theirs, key: password, namespace: "+other.ns+"}"),
		f.manifest("ProviderConfig", "c", "spec: {credentials: {secretRef: {name: theirs, namespace: "+other.ns+"}}}"),
	} {
		if err := f.tryCreate(u.DeepCopy()); err == nil || !strings.Contains(err.Error(), "unknown field") {
			t.Errorf("a %s with a namespace in its reference gave %v", u.GetKind(), err)
		}
		// A lenient client gets the field dropped.
		f.must(local.Client.Create(t.Context(), u))
		t.Cleanup(func() { f.must(vanish(context.Background(), u)) })
		f.condition(u, map[string]string{"Role": "Synced", "ProviderConfig": "Ready"}[u.GetKind()], "SecretNotFound", f.ns+"/theirs")
	}
}

func TestEachConfigReachesItsOwnServer(t *testing.T) {
	a := parallel(t, setting{})
	b := newFixture(t, setting{})
	var all []object
	for _, name := range []string{"1", "2", "3", "4", "5"} {
		all = append(all, a.create("Role", "a"+name, ""), b.create("Role", "b"+name, ""))
	}
	for _, u := range append(all, a.create("Role", "both", ""), b.create("Role", "both", "")) {
		a.ready(u)
	}
	const roles = "SELECT rolname FROM pg_roles WHERE oid > 16383 ORDER BY 1"
	a.catalog("postgres", roles, "a1;a2;a3;a4;a5;both")
	b.catalog("postgres", roles, "b1;b2;b3;b4;b5;both")
}

func TestConfigStatusShowsTheServer(t *testing.T) {
	f := parallel(t, setting{limited: true, version: tools.PostgreSQL14})
	config := f.condition(f.defaultConfig(), "Ready", "Available")
	f.wantField(config, "status.serverVersion", "14.23")
	f.wantField(config, "status.superuser", "false")

	f.setSecret("admin", f.pg.Credentials())
	f.await(config, "a superuser", func() bool { return field(config, "status.superuser") == "true" })
	f.apply("Role", "boss", "superuser: true")

	f.setSecret("admin", map[string]string{"endpoint": f.pg.Host + ":1\n", "login": "postgres\n", "password": f.pg.Password})
	f.condition(f.patch(config, "spec: {credentials: {keys: {username: login}}}"), "Ready", "ServerUnreachable", "127.0.0.1:1")
	f.condition(f.patch(config, fmt.Sprintf("spec: {port: %d}", f.pg.Port)), "Ready", "Available")
}

func TestTLSIsVerified(t *testing.T) {
	f := parallel(t, setting{tls: true})
	config, u := f.defaultConfig(), f.apply("Role", "r", "login: true", withSecret)
	if s := f.secret("conn"); s["sslmode"] != "verify-full" || s["ca.crt"] != f.secret("admin")["ca.crt"] {
		t.Errorf("the connection Secret has sslmode %q, or not the CA", s["sslmode"])
	}
	f.patch(config, "spec: {host: localhost}")
	f.failing(u, "ServerUnreachable", "certificate", "localhost")
	f.patch(config, "spec: {sslMode: verify-ca}")
	f.apply("Role", "weaker", "")
	f.patch(config, "spec: {caSecretRef: null}")
	f.failing(u, "ServerUnreachable", "unknown authority")
	if err := f.tryPatch(config, "spec: {sslMode: prefer}"); err == nil {
		t.Error("prefer was admitted")
	}
}

func TestASilentServerTimesOutAndBlocksNoOther(t *testing.T) {
	f := parallel(t, setting{})
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	f.must(err)
	defer silent.Close()
	f.newConfig("silent", fmt.Sprintf("spec: {port: %d}", silent.Addr().(*net.TCPAddr).Port))
	stuck := f.create("Role", "stuck", "", "spec: {providerConfigRef: {name: silent}}")
	f.apply("Role", "r", "")
	f.failing(stuck, "ServerUnreachable", "timeout")
}
