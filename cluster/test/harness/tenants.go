package harness

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// EveryKind is the part of a ClusterProviderConfig that lets tenants use all kinds.
const EveryKind = `spec: {tenancy: {allowedExtensions: [postgres_fdw],
	allowedKinds: [Function, Subscription, ForeignServer, UserMapping, SecurityLabel, ReplicationSlot, PhysicalReplicationSlot, RowSecurity]}}`

// Tenant is a namespace that has nothing but the fixture's ClusterProviderConfig.
func (f *Fixture) Tenant() *Fixture {
	f.Helper()
	// The longest name that there is, and so the longest mark.
	return f.TenantNamed(fmt.Sprintf("t%d-%s", fixtures.Add(1), strings.Repeat("x", 63))[:63])
}

// TenantNamed is Tenant with a chosen name.
func (f *Fixture) TenantNamed(namespace string) *Fixture {
	f.Helper()
	n := &Fixture{Server: f.Server, Setting: f.Setting, Front: f.Front, Pooler: f.Pooler, NS: namespace, Created: &Objects{}, shared: f.NS}
	f.Must(Local.Client.Create(f.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.NS}}))
	f.Cleanup(n.removeAll)
	return n
}

// CreateNamed creates resources from lines of "Kind name forProvider", with name for each $.
func (f *Fixture) CreateNamed(name string, lines ...string) (all []Object) {
	f.Helper()
	for _, line := range lines {
		parts := append(strings.SplitN(strings.ReplaceAll(line, "$", name), " ", 3), "")
		more := ""
		if strings.Contains(line, "login: true") {
			more = "spec: {writeConnectionSecretToRef: {name: " + parts[1] + "}}"
		}
		all = append(all, f.Create(parts[0], parts[1], parts[2], more))
	}
	for _, u := range all {
		f.Ready(u)
	}
	return all
}

// Application builds a database, its owner and a reader, all named after the team.
func (f *Fixture) Application(team string) []Object {
	f.Helper()
	return f.CreateNamed(team,
		"Grant $-connect role: $-reader, database: $, objectType: database, privileges: [CONNECT]",
		"Grant $-usage role: $-group, database: $, schema: $, objectType: schema, privileges: [USAGE]",
		"Grant $-closed role: PUBLIC, database: $, objectType: database, privileges: []",
		"DefaultPrivileges $ role: $-group, owner: $, database: $, schema: $, objectType: table, privileges: [SELECT]",
		"GrantRole $ role: $-reader, grantRoleRef: {name: $-group}",
		"Extension citext database: $",
		"Publication $ database: $, owner: $",
		"Schema $ databaseRef: {name: $}, owner: $, dropCascade: true",
		"Database $ ownerRef: {name: $}, settings: {work_mem: 8MB}",
		"Role $ login: true, connectionDatabase: $, searchPath: [$], settings: {TimeZone: UTC}",
		"Role $-reader login: true, connectionDatabase: $, statementTimeout: 5000",
		"Role $-group",
	)
}

// Extras adds one of each kind that a config must list.
func (f *Fixture) Extras(team, publisher string) []Object {
	f.Helper()
	f.SetSecret("publisher", map[string]string{"it": publisher})
	f.SQLIn(team, "CREATE TABLE secured (x int)")
	return f.CreateNamed(team,
		"RowSecurity $ database: $, table: secured, policies: [{name: p, roles: [$-reader], using: x = 1}]",
		"Function $ database: $, language: sql, body: SELECT",
		"Extension fdw name: postgres_fdw, database: $",
		"ForeignServer $ database: $, fdwName: postgres_fdw",
		"UserMapping $ database: $, serverName: $, userName: $",
		"SecurityLabel $ labelProvider: anon, objectType: role, objectName: $, label: first",
		"Subscription $ database: $, publications: [stock], conninfoSecretRef: {name: publisher, key: it}",
		"ReplicationSlot $ database: $, plugin: pgoutput",
		"PhysicalReplicationSlot $-standby name: $_standby",
	)
}

// DeleteAll deletes resources all at once, and waits until they are gone.
func (f *Fixture) DeleteAll(resources ...Object) {
	f.Helper()
	for _, u := range resources {
		f.StartDelete(u)
	}
	for _, u := range resources {
		f.Gone(u)
	}
}

// Find picks a resource by kind and name.
func Find(resources []Object, kind, name string) Object {
	return resources[slices.IndexFunc(resources, func(u Object) bool { return u.GetKind() == kind && u.GetName() == name })]
}
