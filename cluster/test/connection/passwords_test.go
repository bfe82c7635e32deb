package connection

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestAnyPasswordLogsInAsStored(t *testing.T) {
	passwords := []string{
		`a${1+1}b\c'd"e`, "%{x}", "NULL", "md5abc", "md5" + strings.Repeat("a", 32), "SCRAM-SHA-256$4096:x$y:z",
		" spaces ", "newline\n", "pässwörd", "e\u0301", "\u2168\u00a0\u00adx", "\u00ad", "\U0001F418", "\u0627a\u2168", "\xff\xfe", strings.Repeat("long", 200),
	}
	harness.BothAdmins(t, func(f *harness.Fixture) {
		keys := map[string]string{}
		for i, password := range passwords {
			keys[fmt.Sprint("p", i)] = password
		}
		f.SetSecret("all", keys)
		var roles []harness.Object
		for name := range keys {
			roles = append(roles, f.Create("Role", name, "login: true, passwordSecretRef: {name: all, key: "+name+"}"))
		}
		for _, u := range roles {
			if password := keys[f.Ready(u).GetName()]; !f.CanLogIn(u.GetName(), password, "postgres") {
				f.Errorf("%q does not log in", password)
			}
		}
		f.Settled(roles...)
		f.Nowhere(passwords[0], roles...)

		sent := regexp.MustCompile(`CREATE ROLE "p.*PASSWORD E?'(.{0,19})`).FindAllStringSubmatch(f.PG.Log(), -1)
		for _, m := range sent {
			if m[1] != "SCRAM-SHA-256$4096:" {
				f.Errorf("the server's log has %s", m[0])
			}
		}
		if len(sent) != len(passwords) || strings.Contains(f.PG.Log(), "{1+1}") {
			f.Errorf("the server logged %d passwords, or one in the clear", len(sent))
		}
	})
}

func TestPasswordFollowsItsSecretAndResistsDrift(t *testing.T) {
	harness.BothAdmins(t, func(f *harness.Fixture) {
		u := f.Failing(f.Create("Role", "r", harness.WithPassword, harness.WithSecret), "SecretNotFound", "passwordSecretRef")
		f.SetSecret("pw", map[string]string{"pw": ""})
		f.Failing(u, "SecretNotFound", "empty")
		f.Catalog("postgres", harness.LimitOf, "", "r")

		for _, password := range []string{"first secret", "second secret"} {
			f.SetSecret("pw", map[string]string{"pw": password})
			f.AwaitLogin("r", password)
			f.Await(u, "published", func() bool { return f.FindSecret("conn") != nil && f.Secret("conn")["password"] == password })
		}
		if f.CanLogIn("r", "first secret", "postgres") || strings.Contains(f.PG.Log(), "second secret") {
			f.Error("the old password works, or the new one was logged")
		}

		f.SQL("ALTER ROLE r PASSWORD 'drift'")
		if f.Ready(f.Reconcile(u)); !f.CanLogIn("r", "second secret", "postgres") {
			f.Error("the password was not restored")
		}
		f.DeleteSecret("pw")
		f.Delete(u)
		f.Catalog("postgres", harness.LimitOf, "", "r")
	})
}

// The second role may not log in, so only the record of what was applied can tell.
func TestPasswordsAcrossARestart(t *testing.T) {
	admins := []*harness.Fixture{harness.NewFixture(t, harness.Setting{}), harness.NewFixture(t, harness.Setting{Limited: true})}
	var generated []harness.Object
	for _, f := range admins {
		f.SetSecret("pw", map[string]string{"pw": "old"})
		f.Apply("Role", "r", harness.WithPassword)
		f.Apply("Role", "barred", "passwordSecretRef: {name: pw, key: pw}")
		generated = append(generated, f.Apply("Role", "generated", "login: true", harness.WithSecret))
	}
	harness.StopProvider(t)
	var versions []string
	for _, f := range admins {
		f.SetSecret("pw", map[string]string{"pw": "new"})
		versions = append(versions, f.FindSecret("conn").ResourceVersion)
	}
	harness.RestartProvider(t)

	for i, f := range admins {
		f.AwaitLogin("r", "new")
		barred := f.Ready(f.Reconcile(f.Get(f.Resource("Role", "barred", ""))))
		f.Settled(generated[i], barred)
		f.Ready(f.Edit(barred, "login: true"))
		f.AwaitLogin("barred", "new")

		check := f.Unwritten()
		f.Ready(f.Restore(generated[i]))
		check()
		if f.FindSecret("conn").ResourceVersion != versions[i] || !f.CanLogIn("generated", f.Secret("conn")["password"], "postgres") {
			t.Error("the generated password's Secret changed, or does not log in")
		}
	}
}

func TestGeneratedPassword(t *testing.T) {
	const hasPassword = "SELECT rolpassword IS NOT NULL FROM pg_authid WHERE rolname = $1"
	harness.BothAdmins(t, func(f *harness.Fixture) {
		f.Apply("Role", "nowhere", "login: true")
		f.Catalog("postgres", hasPassword, "f", "nowhere")

		// The Secret is there while the create still waits.
		release := f.Hold("CREATE ROLE r")
		u := f.Create("Role", "r", "login: true", harness.WithSecret)
		f.AwaitLockWaiters(1)
		first := f.Secret("conn")["password"]
		release()
		f.Ready(u)
		f.AwaitLogin("r", first)
		f.Nowhere(first, u)

		f.Ready(f.Patch(u, "spec: {writeConnectionSecretToRef: {name: moved}}"))
		if f.Secret("moved")["password"] != first || f.FindSecret("conn") != nil {
			f.Fatal("the password did not move to the new Secret")
		}

		f.DeleteSecret("moved")
		f.Await(u, "regenerated", func() bool { return f.FindSecret("moved") != nil })
		f.AwaitLogin("r", f.Secret("moved")["password"])

		f.Delete(f.Patch(u, "spec: {managementPolicies: [Observe, Create, Update]}"))
		if s := f.FindSecret("moved"); s == nil || len(s.OwnerReferences) > 0 || !f.CanLogIn("r", string(s.Data["password"]), "postgres") {
			f.Fatalf("the Secret of a role that was left behind is %v", s)
		}

		f.Delete(f.Apply("Role", "dropped", "login: true", harness.WithSecret))
		if f.FindSecret("conn") != nil {
			f.Error("the Secret outlived its role")
		}
	})
}

func TestConnectionTemplates(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	f.SetSecret("pw", map[string]string{"pw": "a b@c"})
	u := f.Apply("Role", "r", harness.WithPassword+`, connectionTemplates: {DSN: "{{.user}}:{{ .password | urlquery }}@{{ .host }}", OLD: x}`, harness.WithSecret)
	if got := f.Secret("conn")["DSN"]; got != "r:a%20b%40c@127.0.0.1" {
		t.Errorf("DSN is %q", got)
	}
	f.Ready(f.Edit(u, "connectionTemplates: {OLD: null}"))
	before := f.FindSecret("conn")
	if f.Settled(u); before.Data["OLD"] != nil || f.FindSecret("conn").ResourceVersion != before.ResourceVersion {
		t.Error("a removed key stayed, or the Secret is rewritten on each pass")
	}
	f.Failing(f.Edit(u, `connectionTemplates: {DSN: "{{ .hots }}"}`), "InvalidInput", "connectionTemplates", ".hots")
}
