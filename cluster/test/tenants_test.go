package test

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

const everyKind = `spec: {tenancy: {allowedExtensions: [postgres_fdw],
	allowedKinds: [Function, Subscription, ForeignServer, UserMapping, SecurityLabel, ReplicationSlot, PhysicalReplicationSlot]}}`

// tenant is a namespace that has nothing but the fixture's ClusterProviderConfig.
func (f *fixture) tenant() *fixture {
	f.Helper()
	// The longest name that there is, and so the longest mark.
	return f.tenantNamed(fmt.Sprintf("t%d-%s", fixtures.Add(1), strings.Repeat("x", 63))[:63])
}

func (f *fixture) tenantNamed(namespace string) *fixture {
	f.Helper()
	n := &fixture{T: f.T, setting: f.setting, ns: namespace, pg: f.pg, created: &objects{}, shared: f.ns}
	f.must(local.Client.Create(f.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.ns}}))
	f.Cleanup(n.removeAll)
	return n
}

// createNamed creates resources from lines of "Kind name forProvider", with name for each $.
func (f *fixture) createNamed(name string, lines ...string) (all []object) {
	f.Helper()
	for _, line := range lines {
		parts := append(strings.SplitN(strings.ReplaceAll(line, "$", name), " ", 3), "")
		more := ""
		if strings.Contains(line, "login: true") {
			more = "spec: {writeConnectionSecretToRef: {name: " + parts[1] + "}}"
		}
		all = append(all, f.create(parts[0], parts[1], parts[2], more))
	}
	for _, u := range all {
		f.ready(u)
	}
	return all
}

// application builds a database, its owner and a reader, all named after the team.
func (f *fixture) application(team string) []object {
	f.Helper()
	return f.createNamed(team,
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

// extras adds one of each kind that a config must list.
func (f *fixture) extras(team, publisher string) []object {
	f.Helper()
	f.setSecret("publisher", map[string]string{"it": publisher})
	return f.createNamed(team,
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

var dumpNoise = regexp.MustCompile(`^(\\(un)?restrict|--|$)`)

// dump is all that the server holds, as lines.
func (f *fixture) dump(args ...string) []string {
	f.Helper()
	cmd := exec.CommandContext(f.Context(), f.pg.Prefix.Bin("pg_dumpall"), append(args, "--dbname", f.pg.URL(stack.Superuser))...)
	var complaints strings.Builder
	cmd.Env, cmd.Stderr = []string{"PGPASSWORD=" + f.pg.Password}, &complaints
	out, err := cmd.Output()
	if err != nil {
		f.Fatalf("pg_dumpall: %v\n%s", err, &complaints)
	}
	return append(slices.DeleteFunc(strings.Split(string(out), "\n"), dumpNoise.MatchString),
		f.query("postgres", "SELECT slot_name, database FROM pg_replication_slots ORDER BY 1"),
		f.query("postgres", "SELECT datname FROM pg_database ORDER BY 1"))
}

// unchanged checks that the server's dump is the same as now.
func (f *fixture) unchanged(args ...string) (check func()) {
	f.Helper()
	before := f.dump(args...)
	return func() {
		f.Helper()
		if diff := cmp.Diff(before, f.dump(args...)); diff != "" {
			f.Fatalf("the catalog has changed:\n%s", diff)
		}
	}
}

func (f *fixture) deleteAll(resources ...object) {
	f.Helper()
	for _, u := range resources {
		f.startDelete(u)
	}
	for _, u := range resources {
		f.gone(u)
	}
}

func find(resources []object, kind, name string) object {
	return resources[slices.IndexFunc(resources, func(u object) bool { return u.GetKind() == kind && u.GetName() == name })]
}
