package takeover

import (
	"strings"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

// A story is one resource of each team. In its text, @ stands for the team's name.
//
// Releases have recorded these specs, so add stories and leave these as they are.
type story struct {
	kind, name string
	// only names the one team that has it, if not all do.
	only string
	// spec is the forProvider that a release applies, and more is the rest of the manifest.
	spec, more string
	// prepare is SQL that runs in the team's database first.
	prepare string
	// edit is the change that today's provider applies, if anything can change.
	edit string
	// probe gives stored, then edited, and "" once the object is gone.
	probe, stored, edited string
}

const privileges = `SELECT string_agg(privilege_type, ',' ORDER BY privilege_type) FROM `

// A story depends only on those of earlier waves. The probes of the first two
// waves run in the database postgres, and the others in the team's.
var waves = [][]story{{{
	kind: "Role", name: "@",
	spec: "login: true, connectionLimit: 5, connectionDatabase: @, searchPath: [a]", more: "spec: {writeConnectionSecretToRef: {name: generated, $NS}}",
	edit:   "connectionLimit: 7, searchPath: [b]",
	probe:  "SELECT rolconnlimit, rolconfig FROM pg_roles WHERE rolname = '@'",
	stored: "5|{search_path=a}", edited: "7|{search_path=b}",
}, {
	kind: "Role", name: "@-reader",
	spec: "login: true, passwordSecretRef: {name: passwords, key: reader, $NS}", more: "spec: {writeConnectionSecretToRef: {name: given, $NS}}",
	edit:   "statementTimeout: 5000",
	probe:  "SELECT rolcanlogin, rolconfig FROM pg_roles WHERE rolname = '@-reader'",
	stored: "t|", edited: "t|{statement_timeout=5000}",
}, {
	// The limit is not in the spec, so it stays only while the role is known to be adopted.
	kind: "Role", name: "@-adopted",
	spec: "login: true", more: harness.Adopt, edit: "inherit: false",
	probe:  "SELECT rolconnlimit, rolinherit FROM pg_roles WHERE rolname = '@-adopted'",
	stored: "9|t", edited: "9|f",
}, {
	// This admin cannot read the password, nor try it on a role that may not log in.
	// Only the stored status says that it is applied.
	kind: "Role", name: "@-limited", only: own, spec: "passwordSecretRef: {name: passwords, key: mapping}", edit: "connectionLimit: 2",
	more:   "spec: {providerConfigRef: {name: limited}}",
	probe:  "SELECT rolconnlimit FROM pg_roles WHERE rolname = '@-limited'",
	stored: "-1", edited: "2",
}, {
	kind: "PhysicalReplicationSlot", name: "standby", spec: "name: @_standby",
	probe:  "SELECT slot_type FROM pg_replication_slots WHERE slot_name = '@_standby'",
	stored: "physical", edited: "physical",
}}, {{
	kind: "Database", name: "@",
	spec: "ownerRef: {name: $PREFIX@}, settings: {work_mem: 8MB}", edit: "connectionLimit: 50, settings: {work_mem: 9MB}",
	probe: `SELECT datdba::regrole, datconnlimit, setconfig FROM pg_database d
		LEFT JOIN pg_db_role_setting ON setdatabase = d.oid AND setrole = 0 WHERE datname = '@'`,
	stored: "@|-1|{work_mem=8MB}", edited: "@|50|{work_mem=9MB}",
}, {
	kind: "Database", name: "@-template", spec: "owner: @", edit: "connectionLimit: 3",
	probe:  "SELECT datconnlimit FROM pg_database WHERE datname = '@-template'",
	stored: "-1", edited: "3",
}, {
	// Only the claim says which membership the edit must take back.
	kind: "GrantRole", name: "member", spec: "role: @-reader, grantRole: @-adopted", edit: "grantRole: @, withAdminOption: true",
	probe:  `SELECT pg_get_userbyid(roleid), admin_option FROM pg_auth_members WHERE pg_get_userbyid(member) = '@-reader'`,
	stored: "@-adopted|f", edited: "@|t",
}, {
	kind: "SecurityLabel", name: "label", spec: "labelProvider: anon, objectType: role, objectName: @, label: one", edit: "label: two",
	probe:  "SELECT label FROM pg_shseclabel WHERE pg_get_userbyid(objoid) = '@'",
	stored: "one", edited: "two",
}}, {{
	kind: "Schema", name: "sales", spec: "databaseRef: {name: $PREFIX@}, owner: @", edit: "owner: @-adopted",
	probe:  "SELECT pg_get_userbyid(nspowner) FROM pg_namespace WHERE nspname = 'sales'",
	stored: "@", edited: "@-adopted",
}, {
	kind: "Extension", name: "fdw", spec: "name: postgres_fdw, database: @",
	probe:  "SELECT extname FROM pg_extension WHERE extname = 'postgres_fdw'",
	stored: "postgres_fdw", edited: "postgres_fdw",
}, {
	kind: "Publication", name: "feed", spec: "database: @, owner: @", edit: "publishParam: [insert]",
	probe:  "SELECT pubinsert, pubdelete FROM pg_publication",
	stored: "t|t", edited: "t|f",
}, {
	kind: "Subscription", name: "@",
	spec: "database: @, publications: [stock], conninfoSecretRef: {name: passwords, key: publisher, $NS}", edit: "conninfoSecretRef: {key: renamed}",
	probe:  "SELECT subenabled, substring(subconninfo, 'application_name=(.*)') FROM pg_subscription WHERE subname = '@'",
	stored: "t|first", edited: "t|second",
}, {
	kind: "ReplicationSlot", name: "@", spec: "database: @, plugin: pgoutput",
	probe:  "SELECT database, plugin FROM pg_replication_slots WHERE slot_name = '@'",
	stored: "@|pgoutput", edited: "@|pgoutput",
}}, {{
	kind: "Extension", name: "citext", spec: "database: @, schema: public", edit: "schema: sales",
	probe:  "SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'citext'",
	stored: "public", edited: "sales",
}, {
	kind: "Grant", name: "usage", spec: "role: @-reader, database: @, schema: sales, objectType: schema, privileges: [USAGE]", edit: "schema: public, privileges: [CREATE]",
	probe:  "SELECT nspname, privilege_type FROM pg_namespace, aclexplode(nspacl) WHERE pg_get_userbyid(grantee) = '@-reader'",
	stored: "sales|USAGE", edited: "public|CREATE",
}, {
	kind: "DefaultPrivileges", name: "future",
	spec: "role: @-reader, owner: @, database: @, schema: sales, objectType: table, privileges: [SELECT]", edit: "privileges: [INSERT, DELETE]",
	probe:  privileges + "pg_default_acl, aclexplode(defaclacl) WHERE pg_get_userbyid(grantee) = '@-reader'",
	stored: "SELECT", edited: "DELETE,INSERT",
}, {
	kind: "Function", name: "add",
	spec: "database: @, schema: sales, language: SQL, returns: int, arg: [{name: a, type: int}], body: SELECT a + 1", edit: "body: SELECT a + 2",
	probe:  "SELECT prosrc FROM pg_proc WHERE proname = 'add'",
	stored: "SELECT a + 1", edited: "SELECT a + 2",
}, {
	kind: "ForeignServer", name: "remote", spec: "database: @, fdwName: postgres_fdw, options: {dbname: a}", edit: "options: {dbname: b}",
	probe:  "SELECT srvoptions FROM pg_foreign_server",
	stored: "{dbname=a}", edited: "{dbname=b}",
}}, {{
	kind: "UserMapping", name: "mapping",
	spec: "database: @, userName: @, serverName: remote, options: {user: a}, passwordSecretRef: {name: passwords, key: mapping, $NS}", edit: "options: {user: b}",
	probe:  "SELECT option FROM pg_user_mapping, unnest(umoptions) option ORDER BY 1",
	stored: "password=mapped;user=a", edited: "password=mapped;user=b",
}, {
	kind: "RowSecurity", name: "rows", prepare: "CREATE TABLE public.secured (x int)",
	spec: "database: @, table: secured, policies: [{name: own, using: x BETWEEN 1 AND 9}]", edit: "policies: [{name: own, using: x = 1}]",
	probe:  "SELECT qual FROM pg_policies",
	stored: "((x >= 1) AND (x <= 9))", edited: "(x = 1)",
}, {
	kind: "DatabaseAccess", name: "desk", prepare: "CREATE SCHEMA desk; CREATE TABLE desk.tickets ()",
	spec: "database: @, schemas: [desk], access: [{role: @, profile: write}]", edit: "access: [{role: @, profile: read}]",
	probe:  privileges + "pg_class, aclexplode(relacl) WHERE relname = 'tickets' AND grantee <> relowner",
	stored: "DELETE,INSERT,SELECT,UPDATE", edited: "SELECT",
}}}

// firstInDatabase is the first wave whose probes run in the team's database.
const firstInDatabase = 2

// halfMade is the Database in whose CREATE the release is killed. Only a
// provider adds the settings, so they show whether one has finished it.
var halfMade = story{
	kind: "Database", name: "@-half", spec: "owner: @, template: @-template, settings: {work_mem: 8MB}",
	probe: `SELECT setconfig FROM pg_database d
		LEFT JOIN pg_db_role_setting ON setdatabase = d.oid AND setrole = 0 WHERE datname = '@-half'`,
	edited: "{work_mem=8MB}",
}

// A team is one way to reach the server that all teams share. Its name is that of its namespace.
type team struct{ *harness.Fixture }

const (
	// own has namespaced resources and a ProviderConfig.
	own = "own"
	// wide has cluster-scoped resources.
	wide = "wide"
	// tenant is confined: it has only a ClusterProviderConfig.
	tenant = "tenant"
)

func (t team) text(s string) string { return strings.ReplaceAll(s, "@", t.NS) }

func (t team) resource(s story) harness.Object { return t.Manifest(s.kind, t.text(s.name)) }

func (t team) create(s story) harness.Object {
	t.Helper()
	if s.prepare != "" {
		t.SQLIn(t.NS, s.prepare)
	}
	return t.Create(s.kind, t.text(s.name), t.text(s.spec), s.more)
}

// probe checks the catalog for a story of the numbered wave.
func (t team) probe(wave int, s story, want string) {
	t.Helper()
	database := "postgres"
	if wave >= firstInDatabase {
		database = t.NS
	}
	t.Catalog(database, t.text(s.probe), t.text(want))
}
