package stack

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// TeamSize is how many resources Team returns.
const TeamSize = 100

// Team describes a database and what a team keeps in and around it: 1 Database,
// 2 Extensions, 29 Roles (20 are logins with a generated password), 20 Schemas,
// 30 Grants, 10 GrantRoles and 8 DefaultPrivileges. The database has the given
// name, and all other names start with it. They use the ProviderConfig "default".
func Team(namespace, name string) []*unstructured.Unstructured {
	var text strings.Builder
	add := func(n int, kind, suffix, forProvider, more string) {
		for i := range n {
			doc := fmt.Sprintf("---\n{apiVersion: postgresql.m.crossplane.io/v1alpha1, kind: %s, metadata: {name: $%s, namespace: %s},"+
				" spec: {providerConfigRef: {kind: ProviderConfig, name: default}, forProvider: {%s}, %s}}\n", kind, suffix, namespace, forProvider, more)
			text.WriteString(strings.NewReplacer("$", name, "@", fmt.Sprint(i)).Replace(doc))
		}
	}
	add(9, "Role", "-group@", "", "")
	add(1, "Database", "", "ownerRef: {name: $-group0}", "")
	add(20, "Role", "-user@", "login: true, connectionDatabase: $", "writeConnectionSecretToRef: {name: $-user@}")
	add(10, "GrantRole", "-member@", "role: $-user@, grantRole: $-group1", "")
	add(1, "Extension", "-citext", "name: citext, databaseRef: {name: $}", "")
	add(1, "Extension", "-hstore", "name: hstore, databaseRef: {name: $}", "")
	add(20, "Schema", "-schema@", "database: $, owner: $-group0", "")
	add(20, "Grant", "-usage@", "role: $-user@, database: $, schema: $-schema@, objectType: schema, privileges: [USAGE]", "")
	add(5, "Grant", "-connect@", "role: $-user@, database: $, objectType: database, privileges: [CONNECT]", "")
	add(5, "Grant", "-read@", "role: $-group1, database: $, schema: $-schema@, objectType: table, privileges: [SELECT]", "")
	add(8, "DefaultPrivileges", "-future@", "role: $-group2, owner: $-group0, database: $, schema: $-schema@, objectType: table, privileges: [SELECT]", "")
	objects, err := Decode(strings.NewReader(text.String()))
	if err != nil {
		panic(err) // Only a name that is no YAML scalar can cause it.
	}
	return objects
}

// TeamQuery gives TeamWhole in a team's database, if the catalog has just what Team describes.
const (
	TeamQuery = `WITH roles AS (SELECT * FROM pg_roles WHERE starts_with(rolname, current_database() || '-'))
		SELECT concat_ws(' ', (SELECT count(*) FROM roles), (SELECT count(*) FROM roles WHERE rolcanlogin),
		(SELECT count(*) FROM pg_auth_members WHERE member IN (SELECT oid FROM roles)),
		(SELECT count(*) FROM pg_extension WHERE extname <> 'plpgsql'),
		(SELECT count(*) FROM pg_namespace WHERE nspowner IN (SELECT oid FROM roles)),
		(SELECT count(*) FROM pg_namespace, aclexplode(nspacl) WHERE grantee IN (SELECT oid FROM roles WHERE rolcanlogin)),
		(SELECT count(*) FROM pg_database, aclexplode(datacl) WHERE grantee IN (SELECT oid FROM roles WHERE rolcanlogin)),
		(SELECT count(*) FROM pg_default_acl))`
	TeamWhole = "29 20 10 2 20 20 5 8"
)
