package harness

import (
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// RunJob does what most users do: the README's role and database, grants, a new password,
// a rotation and the deletion. It checks each step with the logins that were published.
func (f *Fixture) RunJob() {
	f.Helper()
	const everything = "SELECT rolname FROM pg_roles UNION ALL SELECT datname FROM pg_database ORDER BY 1"
	before := f.Query("postgres", everything)
	owner := f.CreateNamed("shop", "Role $ login: true, connectionDatabase: $", "Database $ ownerRef: {name: $}")
	f.wantAs("shop", "CREATE TABLE items (id serial); INSERT INTO items DEFAULT VALUES", "INSERT 0 1")

	f.SetSecret("pw", map[string]string{"pw": `it's a \ long pässword`})
	access := f.CreateNamed("shop",
		"Role readers",
		"Role reader login: true, passwordSecretRef: {name: pw, key: pw}, connectionDatabase: $, roles: [readers]",
		"Role writers",
		"GrantRole writers role: $, grantRole: writers",
		"Extension citext database: $",
		"Schema orders database: $, owner: $, dropCascade: true",
		"Grant connect role: reader, database: $, objectType: database, privileges: [CONNECT]",
		"Grant public role: readers, database: $, schema: public, objectType: schema, privileges: [USAGE]",
		"Grant orders role: readers, database: $, schema: orders, objectType: schema, privileges: [USAGE]",
		"Grant tables role: readers, database: $, schema: public, objectType: table, privileges: [SELECT]",
		"Grant sequences role: readers, database: $, schema: public, objectType: sequence, privileges: [SELECT]",
		"DefaultPrivileges later role: readers, owner: $, database: $, schema: orders, objectType: table, privileges: [SELECT]",
	)
	f.wantAs("shop", "CREATE TABLE orders.later (name citext)", "CREATE TABLE")
	f.wantAs("reader", "SELECT id, last_value, (SELECT count(*) FROM orders.later) FROM items, items_id_seq", "1|1|0")
	f.wantAs("reader", "INSERT INTO items VALUES (2)", "permission denied")
	f.Settled(slices.Concat(owner, access)...)

	reader := Find(access, "Role", "reader")
	f.SetSecret("pw", map[string]string{"pw": "another long password"})
	f.Await(reader, "published", func() bool { return f.Secret("reader")["password"] == "another long password" })
	f.Ready(f.Edit(reader, "roles: []"))
	f.wantAs("reader", "SELECT FROM items", "permission denied")
	f.Nowhere("long p", reader)

	credential := f.Credential()
	first := f.Secret("app-db")
	f.wantAs("app-db", "CREATE TABLE first (id int)", "CREATE TABLE")
	f.awaitRotation(credential, first)
	f.WantLogins(false, first)
	f.wantAs("app-db", "DROP TABLE first", "DROP TABLE")

	// There is no garbage collector to delete the Credential's Roles.
	f.DeleteAll(credential)
	f.DeleteAll(append(access, f.Resource("Role", "app-a", ""), f.Resource("Role", "app-b", ""))...)
	if f.Pooler != nil {
		f.EndLookups("shop")
	}
	f.DeleteAll(owner...)
	f.Catalog("postgres", everything, before)
	if f.Front != nil {
		if failed := f.Front.FailedLogins("reader") + f.Front.FailedLogins("shop"); failed > 0 || f.Front.Banned() {
			f.Errorf("%d logins have failed", failed)
		}
	}
	if strings.Contains(f.PG.Log(), "terminated by signal") {
		f.Error("the server has crashed")
	}
}

// awaitRotation rotates. In transaction mode, the session that the test's own login has left
// behind would count as in use for a while, which a test of its own shows.
func (f *Fixture) awaitRotation(credential Object, old map[string]string) {
	f.Helper()
	if f.Pooler != nil && f.BehindPooler.Mode == stack.TransactionPooling {
		f.Query("postgres", "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = $1 AND application_name = 'psql'", f.roleOf(old["username"]))
	}
	f.Rotate(credential)
}

func (f *Fixture) wantAs(secret, sql, words string) {
	f.Helper()
	if out, _ := f.As(f.Secret(secret), sql); !strings.Contains(out, words) {
		f.Fatalf("with the Secret %s, %s gives %q, want %q", secret, sql, out, words)
	}
}

// RunJobThroughBothConfigs is RunJob through the fixture's config, and then for a confined namespace.
func (f *Fixture) RunJobThroughBothConfigs() {
	f.Helper()
	f.RunJob()
	f.NewClusterConfig("")
	f.Tenant().RunJob()
}
