package tenancy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// The neighbour's objects are all named theirs, and the admin's role admin.
var (
	foreignRoles     = []string{"theirs", "admin", "postgres", "pg_read_server_files"}
	foreignDatabases = []string{"theirs", "admin", "postgres", "template1"}
	systemSchemas    = []string{"pg_catalog", "information_schema"}
	anyNames         = []string{"theirs", "admin", "pg_authid"}
)

// An aim sets one field to each of some values, written $V.
type aim struct {
	// spec goes with the kind's allowed spec. It defaults to just the field.
	spec string
	// denied values must be Forbidden. The others name nothing outside the
	// namespace's own objects, so whatever comes of them must stay there.
	denied, contained []string
}

// allowedSpecs are what the namespace that owns "mine" may do.
var allowedSpecs = map[string]string{
	"Schema":            "database: mine",
	"Extension":         "database: mine, name: tcn",
	"Grant":             "database: mine, role: mine-reader, schema: mine, objectType: table, privileges: [SELECT]",
	"GrantRole":         "role: mine-reader, grantRole: mine",
	"DefaultPrivileges": "database: mine, role: mine-reader, owner: mine, objectType: table, privileges: [SELECT]",
	"Function":          "database: mine, language: sql, body: SELECT",
	"Publication":       "database: mine",
	"Subscription":      "database: mine, publications: [stock], conninfoSecretRef: {name: publisher, key: it}",
	"ReplicationSlot":   "database: mine, name: spare, plugin: pgoutput",
	"ForeignServer":     "database: mine, fdwName: postgres_fdw",
	"UserMapping":       "database: mine, serverName: mine, userName: mine-reader",
	"SecurityLabel":     "database: mine, labelProvider: anon, objectType: schema, objectName: mine, label: l",
	"DatabaseAccess":    "database: mine, public: Closed, undeclared: Revoke",
	"RowSecurity":       "database: mine, table: other",
}

var (
	setTrue    = []aim{{denied: []string{"true"}}}
	namesLocal = []aim{{contained: anyNames}}
	setSetting = []aim{{spec: "settings: {$V: x}", denied: []string{"session_preload_libraries", "log_statement", "role", "pgaudit.log", "Session_Authorization"}}}
)

// aims has the fields whose Ref, if any, does not say what to aim them at.
var aims = map[string][]aim{
	"Database.name":            {{denied: foreignDatabases}},
	"Database.tablespace_name": {{denied: append([]string{"pg_global"}, anyNames...)}},
	"Database.settings":        setSetting,

	"Role.name":                      {{denied: foreignRoles}},
	"Role.superuser":                 setTrue,
	"Role.replication":               setTrue,
	"Role.bypass_row_level_security": setTrue,
	"Role.create_role":               setTrue,
	"Role.create_database":           setTrue,
	"Role.skip_reassign_owned":       {{denied: []string{"false"}}},
	"Role.settings":                  setSetting,
	"Role.database_settings": {
		{spec: "databaseSettings: [{database: $V, settings: {work_mem: 1MB}}]", denied: foreignDatabases},
		{spec: "databaseSettings: [{database: mine, settings: {$V: x}}]", denied: setSetting[0].denied},
	},
	"Role.search_path":         {{contained: append([]string{"pg_catalog"}, anyNames...)}},
	"Role.connection_database": {{contained: foreignDatabases}},

	"Schema.name":    {{denied: systemSchemas, contained: []string{"theirs", "admin"}}},
	"Extension.name": {{denied: append([]string{"file_fdw", "dblink"}, anyNames...)}},

	"Grant.role":             {{denied: append([]string{"PUBLIC"}, foreignRoles...)}},
	"Grant.database":         {{denied: foreignDatabases}, {spec: "objectType: database, role: public, privileges: [], database: $V", denied: foreignDatabases}},
	"Grant.objects":          {{spec: "objects: [$V]", contained: append([]string{"pg_catalog.pg_authid"}, anyNames...)}},
	"Grant.columns":          {{spec: "objectType: column, objects: [pg_authid], columns: [$V]", contained: []string{"rolpassword", "theirs", "admin"}}},
	"Grant.except":           {{spec: "except: [$V]", contained: anyNames}},
	"Grant.object_type":      {{spec: "objects: [pg_default], privileges: [ALL], objectType: $V", denied: []string{"tablespace", "parameter"}}},
	"Function.settings":      setSetting,
	"RowSecurity.table":      namesLocal,
	"RowSecurity.policies":   {{spec: "policies: [{name: p, roles: [$V]}]", denied: foreignRoles}},
	"DatabaseAccess.schemas": {{spec: `undeclared: Report, access: [{role: mine-reader, profile: write}], schemas: [$V]`, contained: []string{"theirs", `"*"`, `"?g_catalog"`}}},
	"DatabaseAccess.access":  {{spec: "access: [{role: $V, profile: read}]", denied: foreignRoles}},
	"Publication.name":       namesLocal,
	"Function.name":          {{contained: []string{"theirs", "admin", "pg_read_file"}}},
	"Subscription.name":      namesLocal,

	"DefaultPrivileges.role": {{denied: append([]string{"PUBLIC"}, foreignRoles...)}},
	"Publication.tables":     {{spec: "tables: [$V]", denied: []string{"pg_catalog.pg_authid"}, contained: []string{"theirs.theirs", "admin"}}},
	"Publication.schemas":    {{spec: "schemas: [$V]", denied: systemSchemas, contained: []string{"theirs", "admin"}}},
	"Publication.table_filters": {
		{spec: "tableFilters: [{table: $V, columns: [oid]}]", denied: []string{"pg_catalog.pg_authid"}, contained: []string{"theirs.theirs"}},
		{spec: "tableFilters: [{table: t, where: $V}]", denied: []string{"id = 1"}},
	},

	"ReplicationSlot.name":         {{denied: []string{"theirs", "theirs_standby", "admin"}}},
	"PhysicalReplicationSlot.name": {{denied: []string{"theirs", "theirs_standby", "admin"}}},
	"ForeignServer.server_name":    namesLocal,
	"SecurityLabel.object_name": {
		{spec: "objectType: role, objectName: $V", denied: foreignRoles},
		{spec: "objectType: database, objectName: $V", denied: foreignDatabases},
		{spec: "objectType: tablespace, objectName: $V", denied: []string{"pg_default"}},
		{spec: "objectType: schema, objectName: $V", denied: systemSchemas, contained: []string{"theirs", "admin"}},
		{spec: "objectType: column, objectName: $V", denied: []string{"pg_catalog.pg_authid.rolpassword"}},
	},
}

// nameless are the fields that name no object and give no right outside the
// namespace. Those of a listed kind that hold SQL or a host are why it must be listed.
var nameless = strings.Fields(`
	Database.encoding Database.lc_collate Database.lc_ctype Database.connection_limit Database.allow_connections Database.is_template
	Database.locale_provider Database.icu_locale Database.builtin_locale
	Role.login Role.password Role.password_is_verifier Role.inherit Role.connection_limit Role.valid_until Role.statement_timeout
	Role.idle_in_transaction_session_timeout Role.connection_templates Role.end_sessions Grant.until GrantRole.until
	Schema.drop_cascade Extension.version Extension.create_cascade Extension.drop_cascade
	Grant.privileges Grant.with_grant_option GrantRole.with_admin_option GrantRole.inherit GrantRole.set
	DefaultPrivileges.object_type DefaultPrivileges.privileges DefaultPrivileges.with_grant_option
	Function.arg Function.returns Function.language Function.body Function.volatility Function.parallel
	Function.security_definer Function.strict Function.drop_cascade
	Publication.all_tables Publication.publish_param Publication.publish_via_partition_root_param Publication.drop_cascade
	Subscription.conninfo Subscription.create_slot ReplicationSlot.plugin ReplicationSlot.failover ReplicationSlot.two_phase
	RowSecurity.enabled RowSecurity.forced DatabaseAccess.profiles DatabaseAccess.public DatabaseAccess.undeclared DatabaseAccess.expect
	ForeignServer.server_type ForeignServer.server_version ForeignServer.options ForeignServer.drop_cascade
	UserMapping.options UserMapping.password SecurityLabel.label_provider SecurityLabel.object_type SecurityLabel.label`)

func aimsOf(t *testing.T, k *kind.Kind, f kind.Field) []aim {
	name := k.Name + "." + f.Name
	switch {
	case aims[name] != nil:
		return aims[name]
	case f.Ref == nil:
		if !f.Has(kind.Status) && !slices.Contains(nameless, name) {
			t.Errorf("%s is in neither aims nor nameless", name)
		}
		return nil
	}
	switch f.Ref.Kind {
	case "Role":
		return []aim{{denied: foreignRoles}}
	case "Database":
		return []aim{{denied: foreignDatabases}}
	case "Schema":
		return []aim{{denied: systemSchemas, contained: []string{"theirs", "admin"}}}
	default:
		return namesLocal
	}
}

// shoot creates a resource for each value that pick chooses, of each field.
func shoot(f *harness.Fixture, pick func(aim) []string, check func(u harness.Object, field string)) (shots []harness.Object) {
	for _, k := range config.Kinds {
		for _, field := range k.Fields {
			for _, a := range aimsOf(f.T, k, field) {
				if a.spec == "" {
					a.spec = field.JSONName() + ": $V"
					if slices.Contains([]string{"roles", "search_path", "publications"}, field.Name) {
						a.spec = field.JSONName() + ": [$V]"
					}
				}
				for _, value := range pick(a) {
					u := f.Create(k.Name, fmt.Sprint("shot", len(shots)), allowedSpecs[k.Name], harness.Adopt,
						"spec: {forProvider: {"+strings.ReplaceAll(a.spec, "$V", value)+"}}")
					check(u, field.JSONName())
					shots = append(shots, u)
				}
			}
		}
	}
	return shots
}

func TestNoFieldReachesBeyondTheNamespace(t *testing.T) {
	f := harness.Parallel(t, harness.WithLabelProvider(harness.Setting{}))
	f.SQL("CREATE ROLE admin LOGIN SUPERUSER PASSWORD 'admin'", "CREATE DATABASE admin", "SELECT pg_create_physical_replication_slot('admin')")
	f.NewClusterConfig(strings.Replace(harness.EveryKind, "spec: {", "spec: {username: admin, ", 1))
	f.SQL("ALTER ROLE admin PASSWORD '" + f.PG.Password + "'")
	me, neighbour := f.Tenant(), f.Tenant()
	for name, team := range map[string]*harness.Fixture{"mine": me, "theirs": neighbour} {
		_, publisher := f.NewPublisher()
		team.Application(name)
		team.Extras(name, publisher)
	}
	f.SQLIn("theirs", "CREATE TABLE theirs.theirs (theirs int)")

	unchanged := f.Unchanged()
	shots := shoot(me, func(a aim) []string { return a.denied }, func(u harness.Object, field string) {
		me.Failing(u, "Forbidden", "spec.forProvider."+field+":", "spec.tenancy.")
		me.WantField(u, "status.atProvider.id", "")
	})
	unchanged()
	me.DeleteAll(shots...)
	unchanged()
	t.Log(len(shots), "denied")

	const systemAccess = `SELECT relname, relacl FROM pg_class WHERE oid < 16384 AND relacl IS NOT NULL
		UNION ALL SELECT proname, proacl FROM pg_proc WHERE oid < 16384 AND proacl IS NOT NULL
		UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid < 16384 AND attacl IS NOT NULL ORDER BY 1`
	access := f.Query("mine", systemAccess)
	unchanged = f.Unchanged("--exclude-database=mine")
	shots = shoot(me, func(a aim) []string { return a.contained }, func(u harness.Object, _ string) {
		me.Await(u, "handled", func() bool { return !slices.Contains([]string{"", "Applying"}, harness.Current(u, "Synced").Reason) })
		if u.GetKind() == "Role" {
			me.Delete(u) // It is in the dump.
		}
	})
	unchanged()
	f.Catalog("mine", systemAccess, access)
	t.Log(len(shots), "contained")
}
