package cloud

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/xpg-project/provider-postgresql/cluster/test/cloudtest"
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

// memberships leaves out the row that PostgreSQL gives to a role's creator.
const memberships = `SELECT pg_get_userbyid(member) || ' in ' || pg_get_userbyid(roleid) FROM pg_auth_members
	WHERE member > 16383 AND (inherit_option OR set_option) ORDER BY 1`

// applyRecipe creates a file of examples/iam, with its config aimed at the fixture's server.
func (f fixture) applyRecipe(name string) (resources []harness.Object) {
	f.Helper()
	all := f.Read("examples/iam/"+name+".yaml", "[default]", "["+f.NS+"]")
	for field, value := range map[string]any{
		"host": "127.0.0.1", "port": int64(f.front.Port), "caSecretRef": map[string]any{"namespace": f.NS, "name": "ca", "key": "ca.crt"},
	} {
		f.Must(unstructured.SetNestedField(all[0].Object, value, "spec", field))
	}
	f.Must(f.TryCreate(all[0]))
	for _, u := range all[1:] {
		u.SetNamespace(f.NS)
		f.Must(f.TryCreate(u))
	}
	return all[1:]
}

func (f fixture) awaitSettled(resources []harness.Object) {
	f.Helper()
	for _, u := range resources {
		f.Ready(u)
	}
	f.Settled(resources...)
}

func (f fixture) deleteRecipe(resources []harness.Object) {
	f.Helper()
	for _, u := range slices.Backward(resources) {
		f.Delete(u)
	}
	f.Catalog("postgres", "SELECT count(*) FROM pg_roles WHERE rolname = 'orders'", "0")
	if f.front.Accepted(cloudtest.Pod) == 0 {
		f.Error("the admin used no token")
	}
}

func TestTheRecipesForApplicationRoles(t *testing.T) {
	cloud := startProvider(t, time.Hour)
	const loginWithoutPassword = "SELECT rolcanlogin AND rolpassword IS NULL FROM pg_authid WHERE rolname = 'orders'"

	t.Run("AWS", func(t *testing.T) {
		t.Parallel()
		f := newFixture(t, cloud, harness.Setting{}, "crossplane")
		f.SQL("CREATE ROLE rds_iam", "GRANT rds_iam TO crossplane WITH ADMIN OPTION")
		resources := f.applyRecipe("aws")
		f.awaitSettled(resources)
		f.Catalog("postgres", loginWithoutPassword, "t")
		f.Catalog("postgres", memberships, "crossplane in rds_iam;orders in rds_iam")
		f.deleteRecipe(resources)
		f.Catalog("postgres", memberships, "crossplane in rds_iam") // Without it, RDS would refuse the admin's tokens.
	})

	t.Run("Google", func(t *testing.T) {
		t.Parallel()
		const user, marker = "orders@my-project.iam", "cloudsqliamserviceaccount"
		f := newFixture(t, cloud, harness.Setting{}, "crossplane@my-project.iam")
		resources := f.applyRecipe("google")
		f.Failing(resources[1], "DependencyNotFound", user)
		f.SQL("CREATE ROLE "+marker, fmt.Sprintf("CREATE ROLE %q LOGIN IN ROLE %s", user, marker))
		f.awaitSettled(resources)
		f.Catalog("postgres", memberships, user+" in "+marker+";"+user+" in orders")
		f.deleteRecipe(resources)
		f.Catalog("postgres", memberships, user+" in "+marker)
	})

	t.Run("Azure", func(t *testing.T) {
		t.Parallel()
		const labels = "SELECT objoid::regrole, provider, label FROM pg_shseclabel"
		f := newFixture(t, cloud, harness.WithLabelProvider(harness.Setting{}), "crossplane")
		resources := f.applyRecipe("azure")
		f.awaitSettled(resources)
		f.Catalog("postgres", loginWithoutPassword, "t")
		f.Catalog("postgres", labels, "orders|pgaadauth|aadauth,oid=00000000-0000-0000-0000-000000000000,type=service")
		f.deleteRecipe(resources)
		f.Catalog("postgres", labels, "")
	})
}
