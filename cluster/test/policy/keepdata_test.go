package policy

import (
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestKeepDataEndsAccessAndLeavesData(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{Limited: true})
	f.Annotate(f.Namespace(), harness.PolicyKey, "keep-data")
	owner := f.Apply("Role", "shop", "login: true, skipReassignOwned: false", harness.WithSecret)
	person := f.Apply("Role", "ann", "login: true", "spec: {writeConnectionSecretToRef: {name: ann}}")
	database := f.Condition(f.Apply("Database", "shop", "owner: shop"), "Retained", "ReconcilePolicy", "keep-data")
	schema := f.Apply("Schema", "sales", "database: shop, owner: shop")
	grant := f.Apply("Grant", "g", "role: ann, database: shop, schema: sales, objectType: schema, privileges: [USAGE]")
	credential := f.Credential()
	login := f.Secret("app-db")
	session := f.Session(login)

	// A Role waits a moment for the Grants that go with it.
	f.Failing(f.StartDelete(person), "InUse", "schema sales")
	f.Delete(grant)
	f.Gone(person)
	f.DeleteAll(credential, f.Manifest("Role", "app-a"), f.Manifest("Role", "app-b"), schema, database, owner)
	f.AwaitEvent("shop", "LeftInPlace", "stays without its login, as it owns database shop")

	f.Catalog("postgres", "SELECT rolname, rolcanlogin FROM pg_roles WHERE oid > 16383 AND rolname <> 'admin'", "shop|f")
	f.Catalog("shop", "SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'sales'", "shop")
	f.WantLogins(false, login)
	if session.Ping(t.Context()) == nil {
		t.Error("a session of the deleted Credential can still act as the owner")
	}
	if f.FindSecret("ann") != nil || f.FindSecret("app-db") != nil {
		t.Error("the Secret of a dropped role is left")
	}

	// The Secret of the role that stayed makes it as it was.
	password := f.Secret("conn")["password"]
	f.Apply("Role", "shop", "login: true", harness.WithSecret, harness.Adopt)
	f.AwaitLogin("shop", password)
}
