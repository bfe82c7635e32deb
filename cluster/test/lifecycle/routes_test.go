package lifecycle

import (
	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

// A route takes a value through one field. In its texts $V is the value as
// JSON, and $I as an identifier. Stored returns a row if $1 is stored exactly.
type route struct{ spec, before, stored string }

const (
	mkRole     = "CREATE ROLE $I"
	mkDatabase = "CREATE DATABASE $I"
	mkSchema   = "CREATE SCHEMA $I"
	ofRole     = "(SELECT oid FROM pg_roles WHERE rolname = $1)"
	ofSchema   = "(SELECT oid FROM pg_namespace WHERE nspname = $1)"
	roleConfig = "SELECT FROM pg_db_role_setting, unnest(setconfig) c WHERE c = "
	aGrant     = "role: reader, database: postgres, schema: public, objectType: table, privileges: [SELECT], "
	aDefault   = aGrant + "owner: owner, "
	aFunction  = "language: sql, body: SELECT, "
	aLabel     = "labelProvider: anon, objectType: schema, objectName: public, label: l, "
	aFilter    = "publishParam: [insert], tableFilters: [{"
	aMapping   = "userName: reader, serverName: far, "
	aPolicy    = "table: victim, policies: [{"
	anAccess   = "database: postgres, access: [{role: reader, profile: read"
	aProfile   = "database: postgres, access: [{role: reader, profile: p}], profiles: [{name: p, "
	readsIt    = "SELECT WHERE has_table_privilege('reader', 'victim', 'SELECT')"
	// ofIt picks the function that the resource makes.
	ofIt = "SELECT FROM pg_proc WHERE proname = 'it' AND "
	// inDatabase runs in the database that the value names.
	inDatabase = "SELECT WHERE current_database() = $1 AND EXISTS "
)

var routes = map[string]route{
	"Database.name":            {"name: $V", "", "SELECT FROM pg_database WHERE datname = $1"},
	"Database.owner":           {"owner: $V", mkRole, "SELECT FROM pg_database WHERE datdba = " + ofRole},
	"Database.template":        {"template: $V", mkDatabase + " ENCODING 'UTF8'", "SELECT FROM pg_database WHERE datname = 'it' AND $1 <> ''"},
	"Database.encoding":        {"encoding: $V", "", "SELECT FROM pg_database WHERE datname = 'it' AND encoding = pg_char_to_encoding($1)"},
	"Database.lc_collate":      {"lcCollate: $V", "", "SELECT FROM pg_database WHERE datname = 'it' AND datcollate = $1"},
	"Database.lc_ctype":        {"lcCtype: $V", "", "SELECT FROM pg_database WHERE datname = 'it' AND datctype = $1"},
	"Database.tablespace_name": {"tablespaceName: $V", "CREATE TABLESPACE $I LOCATION ''", "SELECT FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace WHERE spcname = $1"},
	"Database.locale_provider": {"localeProvider: $V", "", "SELECT FROM pg_database WHERE datname = 'it' AND $1 ILIKE 'libc' AND datlocprovider = 'c'"},
	"Database.icu_locale":      {"icuLocale: $V", "", "SELECT FROM pg_database WHERE datlocale = replace($1, '_', '-')"},
	"Database.builtin_locale":  {"builtinLocale: $V", "", "SELECT FROM pg_database WHERE datlocale = $1"},
	"Database.settings":        {"settings: {a.b: $V}", "", roleConfig + "'a.b=' || $1"},

	"Role.name":                 {"name: $V", "", "SELECT FROM pg_roles WHERE rolname = $1"},
	"Role.valid_until":          {"validUntil: $V", "", "SELECT FROM pg_roles WHERE rolvaliduntil = $1::text::timestamptz"},
	"Role.roles":                {"roles: [$V]", mkRole, "SELECT FROM pg_auth_members WHERE roleid = " + ofRole},
	"Role.search_path":          {"searchPath: [$V]", "", roleConfig + "'search_path=' || quote_ident($1)"},
	"Role.assume_role":          {"assumeRole: $V", mkRole, roleConfig + "'role=' || $1"},
	"Role.reassign_owned_to":    {"reassignOwnedTo: $V", mkRole, "SELECT FROM pg_roles WHERE rolname = 'it' AND $1 <> ''"},
	"Role.settings":             {"settings: {a.b: $V}", "", roleConfig + "'a.b=' || $1"},
	"Role.connection_database":  {"connectionDatabase: $V", "", ""},
	"Role.connection_templates": {"connectionTemplates: {database: $V}", "", ""},
	"Role.database_settings.database": {"databaseSettings: [{database: $V, settings: {a.b: c}}]", mkDatabase,
		"SELECT FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase WHERE datname = $1"},
	"Role.database_settings.settings": {"databaseSettings: [{database: postgres, settings: {a.b: $V}}]", "", roleConfig + "'a.b=' || $1"},

	"Schema.name":     {"name: $V", "", "SELECT FROM pg_namespace WHERE nspname = $1"},
	"Schema.database": {"database: $V", mkDatabase, inDatabase + "(SELECT FROM pg_namespace WHERE nspname = 'it')"},
	"Schema.owner":    {"owner: $V", mkRole, "SELECT FROM pg_namespace WHERE nspowner = " + ofRole},

	"Extension.name":     {"name: $V", "", "SELECT FROM pg_extension WHERE extname = $1"},
	"Extension.database": {"name: tcn, database: $V", mkDatabase, inDatabase + "(SELECT FROM pg_extension WHERE extname = 'tcn')"},
	"Extension.schema":   {"name: tcn, schema: $V", mkSchema, "SELECT FROM pg_extension WHERE extnamespace = " + ofSchema},
	"Extension.version":  {"name: citext, version: $V", "", "SELECT FROM pg_extension WHERE extname = 'citext' AND extversion = $1"},

	"Grant.role":        {aGrant + "role: $V", mkRole, "SELECT WHERE has_table_privilege(" + ofRole + ", 'victim', 'SELECT')"},
	"Grant.database":    {aGrant + "objectType: database, privileges: [CREATE], database: $V", mkDatabase, "SELECT WHERE has_database_privilege('reader', $1, 'CREATE')"},
	"Grant.schema":      {aGrant + "objectType: schema, privileges: [USAGE], schema: $V", mkSchema, "SELECT WHERE has_schema_privilege('reader', $1, 'USAGE')"},
	"Grant.object_type": {aGrant + "objectType: $V", "", "SELECT WHERE $1 ILIKE 'tables' AND has_table_privilege('reader', 'victim', 'SELECT')"},
	"Grant.objects":     {aGrant + "objects: [$V]", "CREATE TABLE $I ()", "SELECT WHERE has_table_privilege('reader', quote_ident($1), 'SELECT')"},
	"Grant.columns": {aGrant + "objectType: column, objects: [wide], columns: [$V]", "ALTER TABLE wide ADD $I int",
		"SELECT WHERE has_column_privilege('reader', 'wide', $1, 'SELECT')"},
	"Grant.except": {aGrant + "except: [$V]", "CREATE TABLE $I ()",
		"SELECT WHERE has_table_privilege('reader', 'victim', 'SELECT') AND NOT has_table_privilege('reader', quote_ident($1), 'SELECT')"},
	"Grant.until":      {aGrant + "until: $V", "", "SELECT WHERE $1::text::timestamptz > now() AND has_table_privilege('reader', 'victim', 'SELECT')"},
	"Grant.privileges": {aGrant + "privileges: [$V]", "", "SELECT WHERE has_table_privilege('reader', 'victim', $1)"},

	"GrantRole.role":       {"grantRole: reader, role: $V", mkRole, "SELECT FROM pg_auth_members WHERE member = " + ofRole},
	"GrantRole.until":      {"role: reader, grantRole: owner, until: $V", "", "SELECT WHERE $1::text::timestamptz > now() AND pg_has_role('reader', 'owner', 'MEMBER')"},
	"GrantRole.grant_role": {"role: reader, grantRole: $V", mkRole, "SELECT FROM pg_auth_members WHERE roleid = " + ofRole},

	"DefaultPrivileges.role":        {aDefault + "role: $V", mkRole, "SELECT FROM pg_default_acl, aclexplode(defaclacl) WHERE grantee = " + ofRole},
	"DefaultPrivileges.owner":       {aDefault + "owner: $V", mkRole, "SELECT FROM pg_default_acl WHERE defaclrole = " + ofRole},
	"DefaultPrivileges.database":    {aDefault + "database: $V", mkDatabase, inDatabase + "(SELECT FROM pg_default_acl)"},
	"DefaultPrivileges.schema":      {aDefault + "schema: $V", mkSchema, "SELECT FROM pg_default_acl WHERE defaclnamespace = " + ofSchema},
	"DefaultPrivileges.object_type": {aDefault + "objectType: $V", "", "SELECT FROM pg_default_acl WHERE $1 ILIKE 'sequences' AND defaclobjtype = 'S'"},
	"DefaultPrivileges.privileges":  {aDefault + "privileges: [$V]", "", "SELECT FROM pg_default_acl, aclexplode(defaclacl) WHERE privilege_type = upper($1)"},

	"Function.name":        {aFunction + "name: $V", "", "SELECT FROM pg_proc WHERE proname = $1"},
	"Function.database":    {aFunction + "database: $V", mkDatabase, inDatabase + "(SELECT FROM pg_proc WHERE proname = 'it')"},
	"Function.schema":      {aFunction + "schema: $V", mkSchema, "SELECT FROM pg_proc WHERE pronamespace = " + ofSchema},
	"Function.arg.name":    {aFunction + "arg: [{type: int, name: $V}]", "", "SELECT FROM pg_proc WHERE proargnames[1] = replace($1, 'U', 'u')"},
	"Function.arg.type":    {aFunction + "arg: [{type: $V}]", "", ofIt + "proargtypes[0] = to_regtype($1)"},
	"Function.arg.mode":    {aFunction + "arg: [{type: int, mode: $V}]", "", ofIt + "$1 ILIKE 'inout' AND proargmodes = '{b}'"},
	"Function.arg.default": {aFunction + "arg: [{type: text, default: $V}]", "", ofIt + "pg_get_expr(proargdefaults, 0) = $1"},
	"Function.returns":     {aFunction + "returns: $V", "", ofIt + "pg_get_function_result(oid) = $1"},
	"Function.language":    {aFunction + "language: $V", "", ofIt + "prolang = (SELECT oid FROM pg_language WHERE lanname = lower($1))"},
	"Function.body":        {aFunction + "body: $V", "", "SELECT FROM pg_proc WHERE prosrc = $1"},
	"Function.volatility":  {aFunction + "volatility: $V", "", ofIt + "provolatile::text = lower(left($1, 1))"},
	"Function.parallel":    {aFunction + "parallel: $V", "", ofIt + "proparallel::text = lower(left($1, 1))"},
	"Function.settings":    {aFunction + "settings: {a.b: $V}", "", ofIt + "proconfig[1] = 'a.b=' || $1"},

	"Publication.name":                {"name: $V", "", "SELECT FROM pg_publication WHERE pubname = $1"},
	"Publication.database":            {"database: $V", mkDatabase, inDatabase + "(SELECT FROM pg_publication)"},
	"Publication.owner":               {"owner: $V", mkRole, "SELECT FROM pg_publication WHERE pubowner = " + ofRole},
	"Publication.tables":              {"tables: [$V]", "CREATE TABLE $I (id int PRIMARY KEY)", "SELECT FROM pg_publication_tables WHERE tablename = $1"},
	"Publication.schemas":             {"schemas: [$V]", mkSchema, "SELECT FROM pg_publication_namespace WHERE pnnspid = " + ofSchema},
	"Publication.table_filters.table": {aFilter + "table: $V, where: id = 1}]", "CREATE TABLE $I (id int)", "SELECT FROM pg_publication_tables WHERE tablename = $1"},
	"Publication.table_filters.columns": {aFilter + "table: wide, columns: [$V]}]", "ALTER TABLE wide ADD $I int",
		"SELECT FROM pg_publication_tables WHERE attnames = ARRAY[$1::text::name]"},
	"Publication.table_filters.where": {aFilter + "table: wide, where: $V}]", "", "SELECT FROM pg_publication_tables WHERE rowfilter = $1"},
	"Publication.publish_param":       {"publishParam: [$V]", "", "SELECT FROM pg_publication WHERE $1 ILIKE 'truncate' AND pubtruncate AND NOT pubinsert"},

	"Subscription.name":         {harness.ASubscriber + "name: $V", "", "SELECT FROM pg_subscription WHERE subname = $1"},
	"Subscription.database":     {harness.ASubscriber + "database: $V", mkDatabase, "SELECT FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = $1"},
	"Subscription.publications": {harness.ASubscriber + "publications: [$V]", "", "SELECT FROM pg_subscription WHERE subpublications[1] = $1"},
	"Subscription.slot_name":    {harness.ASubscriber + "slotName: $V", "", "SELECT FROM pg_subscription WHERE subslotname = $1"},

	"ReplicationSlot.name":         {"plugin: pgoutput, name: $V", "", "SELECT FROM pg_replication_slots WHERE slot_name = $1"},
	"ReplicationSlot.database":     {"plugin: pgoutput, database: $V", mkDatabase, "SELECT FROM pg_replication_slots WHERE database = $1"},
	"ReplicationSlot.plugin":       {"plugin: $V", "", "SELECT FROM pg_replication_slots WHERE plugin = $1"},
	"PhysicalReplicationSlot.name": {"name: $V", "", "SELECT FROM pg_replication_slots WHERE slot_name = $1"},

	"ForeignServer.server_name":    {"fdwName: wrapper, serverName: $V", "", "SELECT FROM pg_foreign_server WHERE srvname = $1"},
	"ForeignServer.database":       {"fdwName: wrapper, database: $V", mkDatabase, inDatabase + "(SELECT FROM pg_foreign_server WHERE srvname = 'it')"},
	"ForeignServer.fdw_name":       {"fdwName: $V", "CREATE FOREIGN DATA WRAPPER $I", "SELECT FROM pg_foreign_server JOIN pg_foreign_data_wrapper w ON w.oid = srvfdw WHERE fdwname = $1"},
	"ForeignServer.server_owner":   {"fdwName: wrapper, serverOwner: $V", mkRole, "SELECT FROM pg_foreign_server WHERE srvowner = " + ofRole},
	"ForeignServer.server_type":    {"fdwName: wrapper, serverType: $V", "", "SELECT FROM pg_foreign_server WHERE srvtype = $1"},
	"ForeignServer.server_version": {"fdwName: wrapper, serverVersion: $V", "", "SELECT FROM pg_foreign_server WHERE srvversion = $1"},
	"ForeignServer.options":        {"fdwName: wrapper, options: {a.b: $V}", "", "SELECT FROM pg_foreign_server WHERE srvoptions[1] = 'a.b=' || $1"},

	"UserMapping.user_name":   {aMapping + "userName: $V", mkRole, "SELECT FROM pg_user_mappings WHERE usename = $1"},
	"UserMapping.server_name": {aMapping + "serverName: $V", "CREATE SERVER $I FOREIGN DATA WRAPPER wrapper", "SELECT FROM pg_user_mappings WHERE srvname = $1"},
	"UserMapping.database":    {aMapping + "database: $V", mkDatabase, inDatabase + "(SELECT FROM pg_user_mappings)"},
	"UserMapping.options":     {aMapping + "options: {a: $V}", "", "SELECT FROM pg_user_mappings WHERE umoptions[1] = 'a=' || $1"},

	"SecurityLabel.label_provider": {aLabel + "labelProvider: $V", "", "SELECT FROM pg_seclabel WHERE provider = $1"},
	"SecurityLabel.object_type":    {aLabel + "objectType: $V", "", "SELECT FROM pg_seclabels WHERE objtype = lower($1)"},
	"SecurityLabel.object_name":    {aLabel + "objectName: $V", mkSchema, "SELECT FROM pg_seclabel WHERE objoid = " + ofSchema},
	"SecurityLabel.database":       {aLabel + "database: $V", mkDatabase, inDatabase + "(SELECT FROM pg_seclabel)"},
	"SecurityLabel.label":          {aLabel + "label: $V", "", "SELECT FROM pg_seclabel WHERE label = $1"},

	"DatabaseAccess.database":           {anAccess + "}], database: $V", mkDatabase, inDatabase + "(SELECT WHERE has_table_privilege('reader', 'inherited', 'SELECT'))"},
	"DatabaseAccess.schemas":            {anAccess + "}], schemas: [$V]", mkSchema, "SELECT WHERE has_schema_privilege('reader', $1, 'USAGE')"},
	"DatabaseAccess.access.role":        {anAccess + ", role: $V}]", mkRole, "SELECT WHERE has_table_privilege($1::name, 'victim', 'SELECT')"},
	"DatabaseAccess.access.profile":     {anAccess + ", profile: $V}]", "", readsIt + " AND $1 <> ''"},
	"DatabaseAccess.access.schemas":     {anAccess + ", schemas: [$V]}]", mkSchema, "SELECT WHERE has_schema_privilege('reader', $1, 'USAGE')"},
	"DatabaseAccess.access.except":      {anAccess + ", except: [$V]}]", "CREATE TABLE $I ()", readsIt + " AND NOT has_table_privilege('reader', quote_ident($1), 'SELECT')"},
	"DatabaseAccess.access.until":       {anAccess + ", until: $V}]", "", readsIt + " AND $1::text::timestamptz > now()"},
	"DatabaseAccess.profiles.name":      {anAccess + ", profile: $V}], profiles: [{name: $V, tables: [SELECT]}]", "", readsIt + " AND $1 <> ''"},
	"DatabaseAccess.profiles.tables":    {aProfile + "tables: [$V]}]", "", "SELECT WHERE has_table_privilege('reader', 'victim', $1)"},
	"DatabaseAccess.profiles.sequences": {aProfile + "sequences: [$V]}]", "CREATE SEQUENCE $I", "SELECT WHERE has_sequence_privilege('reader', quote_ident($1), $1)"},
	"DatabaseAccess.profiles.routines": {aProfile + "routines: [$V]}]", "CREATE FUNCTION $I() RETURNS int RETURN 1; REVOKE ALL ON FUNCTION $I FROM PUBLIC",
		"SELECT WHERE has_function_privilege('reader', quote_ident($1) || '()', $1)"},
	"DatabaseAccess.public":           {anAccess + "}], public: $V", "", "SELECT WHERE has_database_privilege('owner', 'postgres', 'CONNECT') AND $1 <> ''"},
	"DatabaseAccess.undeclared":       {anAccess + "}], undeclared: $V", "", readsIt + " AND $1 <> ''"},
	"DatabaseAccess.expect.table":     {anAccess + "}], expect: [{table: $V}]", "", readsIt + " AND $1 <> ''"},
	"DatabaseAccess.expect.privilege": {anAccess + "}], expect: [{table: victim, privilege: $V}]", "", readsIt + " AND $1 <> ''"},
	"DatabaseAccess.expect.only":      {anAccess + "}], expect: [{table: victim, only: [$V]}]", "", readsIt + " AND $1 <> ''"},

	"RowSecurity.database":            {aPolicy + "name: p}], table: inherited, database: $V", mkDatabase, inDatabase + "(SELECT FROM pg_policy)"},
	"RowSecurity.schema":              {aPolicy + "name: p}], schema: $V", mkSchema + " CREATE TABLE victim ()", "SELECT FROM pg_policies WHERE schemaname = $1"},
	"RowSecurity.table":               {aPolicy + "name: p}], table: $V", "CREATE TABLE $I ()", "SELECT FROM pg_policies WHERE tablename = $1"},
	"RowSecurity.policies.name":       {aPolicy + "name: $V}]", "", "SELECT FROM pg_policies WHERE policyname = $1"},
	"RowSecurity.policies.command":    {aPolicy + "name: p, command: $V}]", "", "SELECT FROM pg_policies WHERE cmd = upper($1)"},
	"RowSecurity.policies.roles":      {aPolicy + "name: p, roles: [$V]}]", mkRole, "SELECT FROM pg_policies WHERE roles[1] = $1"},
	"RowSecurity.policies.using":      {aPolicy + "name: p, using: $V}]", "", "SELECT FROM pg_policies WHERE qual = $1"},
	"RowSecurity.policies.with_check": {aPolicy + "name: p, withCheck: $V}]", "", "SELECT FROM pg_policies WHERE with_check = $1"},
}
