package kinds

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

func TestAnObjectIsNeverRenamed(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	const names = "SELECT rolname FROM pg_roles WHERE oid > 16383 UNION ALL SELECT pubname FROM pg_publication"
	for _, kind := range []string{"Role", "Publication"} {
		u := f.Failing(f.Annotate(f.Apply(kind, "first", ""), "crossplane.io/external-name", "renamed"), "Immutable", "name")
		f.Catalog("postgres", names, "first")
		f.Delete(u)
		f.Catalog("postgres", names, "")
	}
}

func TestTwoSpellingsOfOneFunctionConflict(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	const body = "name: f, language: sql, returns: int, body: SELECT 1, "
	f.Apply("Function", "f", body+"arg: [{type: int}]")
	f.Apply("Function", "overload", body+"arg: [{type: text}]")
	f.Failing(f.Create("Function", "again", body+"arg: [{type: integer}]"), "Conflict")
}

func TestAnEmptyListStaysInTheSpec(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	u := f.Apply("Grant", "closed", "role: PUBLIC, database: postgres, objectType: database, privileges: []")
	f.Catalog("postgres", "SELECT has_database_privilege('public', 'postgres', 'CONNECT')", "f")
	f.Settled(u)
	f.WantField(u, "spec.forProvider.privileges", "[]")
}

func TestAMappingsPasswordComesFromItsSecret(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	const options = "SELECT o FROM pg_user_mapping, unnest(umoptions) o WHERE umuser = %s ORDER BY 1"
	f.SQL("CREATE ROLE r")
	f.SetSecret("pw", map[string]string{"pw": "first password"})
	f.Create("Extension", "fdw", "name: postgres_fdw")
	f.Create("ForeignServer", "far", "fdwNameRef: {name: fdw}")
	const ref = "passwordSecretRef: {name: pw, key: pw}"
	follows := f.Apply("UserMapping", "follows", "userName: PUBLIC, serverNameRef: {name: far}, "+ref)
	once := f.Apply("UserMapping", "once", "userName: r, serverName: far, options: {user: a}", "spec: {initProvider: {"+ref+"}}")
	f.Nowhere("first password", follows)

	f.SetSecret("pw", map[string]string{"pw": "second password"})
	f.AwaitCatalog("postgres", fmt.Sprintf(options, "0"), "password=second password")
	f.Ready(f.Edit(once, "options: {user: b}"))
	f.Catalog("postgres", fmt.Sprintf(options, "'r'::regrole"), "password=first password;user=b")
}

// Without the field, a deletion would drop a slot that the Subscription did not create.
func TestCreateSlotCannotBeRemoved(t *testing.T) {
	f := harness.Parallel(t, harness.Setting{})
	u := f.Create("Subscription", "s", harness.ASubscriber+"createSlot: false, slotName: theirs")
	if err := f.TryPatch(u, "spec: {forProvider: {createSlot: null}}"); err == nil || !strings.Contains(err.Error(), "createSlot") {
		t.Errorf("removing createSlot gave %v", err)
	}
}
