package harness

// A Story is what the lifecycle test does with one kind. Its objects live in
// the database "app", beside the roles "owner" and "reader". In its SQL and JSON,
// $PUBLISHER is a connection string.
type Story struct {
	Kind, Name string
	// Superuser is set where PostgreSQL allows no one else.
	Superuser bool
	// prepare runs in "app" as the admin.
	prepare []string

	// Spec is the first forProvider, and Edit a change to it, if anything can change.
	Spec, Edit string
	// Probe gives Created, then Edited, and "" once the object is gone.
	Probe, Created, Edited string
	// Drift is SQL that disturbs the edited object.
	Drift []string
	// Existing is SQL that makes an object to adopt, which then becomes as in
	// Created. Kept is a query whose result adoption must not change.
	Existing []string
	Kept     string

	// Resource is the Terraform type, and Terraform holds the arguments that match the edited spec, as JSON.
	// A kind that Terraform lacks has neither.
	Resource, Terraform string
}

const readersPrivileges = `SELECT string_agg(privilege_type, ',' ORDER BY privilege_type) FROM `

// Stories has a story for each kind.
var Stories = []Story{{
	Kind: "Role", Name: "clerk",
	Spec:    `login: true, connectionLimit: 5, passwordSecretRef: {name: passwords, key: first, $NS}`,
	Edit:    `connectionLimit: 7, createDatabase: true, searchPath: [a, b], validUntil: "2040-01-01T01:00:00+01:00", roles: [reader]`,
	Probe:   `SELECT rolcanlogin, rolconnlimit, rolcreatedb, rolconfig, pg_has_role(oid, 'reader', 'MEMBER') FROM pg_roles WHERE rolname = 'clerk'`,
	Created: "t|5|f||f", Edited: `t|7|t|{"search_path=a, b"}|t`,
	Drift:    []string{"ALTER ROLE clerk NOLOGIN CONNECTION LIMIT 1", "ALTER ROLE clerk RESET ALL", "REVOKE reader FROM clerk GRANTED BY CURRENT_USER"},
	Existing: []string{"CREATE ROLE clerk"}, Kept: "SELECT oid FROM pg_roles WHERE rolname = 'clerk'",
	Resource: "postgresql_role",
	Terraform: `{"name": "clerk", "login": true, "connection_limit": 7, "create_database": true, "search_path": ["a", "b"],
		"valid_until": "2040-01-01 00:00:00+00", "password": "first password", "roles": ["reader"], "skip_reassign_owned": true}`,
}, {
	Kind: "Database", Name: "ledger",
	Spec: `owner: owner, encoding: utf8`, Edit: `owner: reader, connectionLimit: 3`,
	Probe:   `SELECT datdba::regrole, datconnlimit, pg_encoding_to_char(encoding) FROM pg_database WHERE datname = 'ledger'`,
	Created: "owner|-1|UTF8", Edited: "reader|3|UTF8",
	Drift:    []string{"ALTER DATABASE ledger CONNECTION LIMIT 9", "ALTER DATABASE ledger OWNER TO owner"},
	Existing: []string{"CREATE DATABASE ledger"}, Kept: "SELECT oid FROM pg_database WHERE datname = 'ledger'",
	Resource:  "postgresql_database",
	Terraform: `{"name": "ledger", "owner": "reader", "encoding": "UTF8", "connection_limit": 3, "alter_object_ownership": false}`,
}, {
	Kind: "Schema", Name: "sales",
	Spec: `database: app, owner: owner`, Edit: `owner: reader`,
	Probe:   `SELECT nspowner::regrole FROM pg_namespace WHERE nspname = 'sales'`,
	Created: "owner", Edited: "reader",
	Drift:    []string{"DROP SCHEMA sales"},
	Existing: []string{"CREATE SCHEMA sales"}, Kept: "SELECT oid FROM pg_namespace WHERE nspname = 'sales'",
	Resource:  "postgresql_schema",
	Terraform: `{"name": "sales", "database": "app", "owner": "reader", "if_not_exists": true, "drop_cascade": false}`,
}, {
	Kind: "Extension", Name: "citext",
	Spec: `database: app, schema: public, version: "1.4"`, Edit: `version: "1.6"`,
	Probe:   `SELECT extversion, extnamespace::regnamespace FROM pg_extension WHERE extname = 'citext'`,
	Created: "1.4|public", Edited: "1.6|public",
	Drift:    []string{"DROP EXTENSION citext", "CREATE EXTENSION citext VERSION '1.5'"},
	Existing: []string{"CREATE EXTENSION citext VERSION '1.4'"}, Kept: "SELECT oid FROM pg_extension WHERE extname = 'citext'",
	Resource:  "postgresql_extension",
	Terraform: `{"name": "citext", "database": "app", "schema": "public", "version": "1.6", "create_cascade": false, "drop_cascade": false}`,
}, {
	Kind: "Grant", Name: "read",
	prepare: []string{"CREATE SCHEMA stock", "CREATE TABLE stock.items (id int)"},
	Spec:    `role: reader, database: app, schema: stock, objectType: table, privileges: [SELECT, INSERT]`, Edit: `privileges: [SELECT, UPDATE]`,
	Probe:   readersPrivileges + `pg_class, aclexplode(relacl) WHERE relname = 'items' AND grantee = 'reader'::regrole`,
	Created: "INSERT,SELECT", Edited: "SELECT,UPDATE",
	Drift:    []string{"REVOKE SELECT ON stock.items FROM reader", "GRANT DELETE ON stock.items TO reader"},
	Existing: []string{"GRANT SELECT ON stock.items TO reader"},
	Resource: "postgresql_grant",
	Terraform: `{"role": "reader", "database": "app", "schema": "stock", "object_type": "table", "privileges": ["SELECT", "UPDATE"],
		"with_grant_option": false}`,
}, {
	Kind: "GrantRole", Name: "member",
	prepare: []string{"CREATE ROLE member"},
	Spec:    `role: member, grantRole: reader`, Edit: `withAdminOption: true`,
	Probe:   `SELECT admin_option FROM pg_auth_members WHERE member = 'member'::regrole AND roleid = 'reader'::regrole`,
	Created: "f", Edited: "t",
	Drift:     []string{"REVOKE ADMIN OPTION FOR reader FROM member"},
	Existing:  []string{"GRANT reader TO member WITH ADMIN OPTION"},
	Resource:  "postgresql_grant_role",
	Terraform: `{"role": "member", "grant_role": "reader", "with_admin_option": true}`,
}, {
	Kind: "DefaultPrivileges", Name: "future",
	prepare: []string{"CREATE SCHEMA future"},
	Spec:    `role: reader, owner: owner, database: app, schema: future, objectType: table, privileges: [SELECT]`, Edit: `privileges: [INSERT, DELETE]`,
	Probe:   readersPrivileges + `pg_default_acl, aclexplode(defaclacl) WHERE defaclrole = 'owner'::regrole AND grantee = 'reader'::regrole`,
	Created: "SELECT", Edited: "DELETE,INSERT",
	Drift:    []string{"ALTER DEFAULT PRIVILEGES FOR ROLE owner IN SCHEMA future REVOKE INSERT ON TABLES FROM reader"},
	Existing: []string{"ALTER DEFAULT PRIVILEGES FOR ROLE owner IN SCHEMA future GRANT TRUNCATE ON TABLES TO reader"},
	Resource: "postgresql_default_privileges",
	Terraform: `{"role": "reader", "owner": "owner", "database": "app", "schema": "future", "object_type": "table",
		"privileges": ["INSERT", "DELETE"], "with_grant_option": false}`,
}, {
	Kind: "DatabaseAccess", Name: "desk",
	prepare: []string{"CREATE ROLE helper", "CREATE SCHEMA desk", "CREATE TABLE desk.tickets (id int)"},
	Spec:    `database: app, schemas: [desk], access: [{role: helper, profile: write}]`,
	Edit:    `undeclared: Revoke, access: [{role: helper, profile: own}], profiles: [{name: own, tables: [SELECT, TRUNCATE]}]`,
	Probe:   readersPrivileges + `pg_class, aclexplode(relacl) WHERE relname = 'tickets' AND grantee = 'helper'::regrole`,
	Created: "DELETE,INSERT,SELECT,UPDATE", Edited: "SELECT,TRUNCATE",
	Drift:    []string{"REVOKE SELECT ON desk.tickets FROM helper", "GRANT DELETE ON desk.tickets TO helper"},
	Existing: []string{"GRANT SELECT ON desk.tickets TO helper"},
}, {
	Kind: "Function", Name: "add",
	prepare: []string{"CREATE SCHEMA calc"},
	Spec:    `database: app, schema: calc, language: SQL, returns: int, arg: [{name: a, type: int}], body: SELECT a + 1`,
	Edit:    `body: SELECT a + 2, volatility: immutable`,
	Probe:   `SELECT prosrc, provolatile FROM pg_proc WHERE oid = to_regprocedure('calc.add(int)')`,
	Created: "SELECT a + 1|v", Edited: "SELECT a + 2|i",
	Drift:    []string{"CREATE OR REPLACE FUNCTION calc.add(a int) RETURNS int LANGUAGE sql AS 'SELECT 0'"},
	Existing: []string{"CREATE FUNCTION calc.add(a int) RETURNS int LANGUAGE sql AS 'SELECT 0'"}, Kept: "SELECT 'calc.add'::regproc::oid",
	Resource: "postgresql_function",
	Terraform: `{"name": "add", "database": "app", "schema": "calc", "language": "sql", "returns": "integer", "body": "SELECT a + 2",
		"arg": [{"name": "a", "type": "integer"}], "volatility": "IMMUTABLE", "drop_cascade": false}`,
}, {
	Kind: "Publication", Name: "feed",
	prepare: []string{"CREATE TABLE public.one (id int PRIMARY KEY)", "CREATE TABLE public.two (id int PRIMARY KEY)", "GRANT CREATE ON DATABASE app TO owner"},
	Spec:    `database: app, owner: owner, tables: [one]`, Edit: `tables: [public.two], publishParam: [update, INSERT]`,
	Probe:   `SELECT pubowner::regrole, pubdelete, prrelid::regclass FROM pg_publication p LEFT JOIN pg_publication_rel ON prpubid = p.oid`,
	Created: "owner|t|one", Edited: "owner|f|two",
	Drift:    []string{"ALTER PUBLICATION feed ADD TABLE one", "ALTER PUBLICATION feed SET (publish = 'delete')"},
	Existing: []string{"CREATE PUBLICATION feed FOR TABLE two"}, Kept: "SELECT oid FROM pg_publication",
	Resource: "postgresql_publication",
	Terraform: `{"name": "feed", "database": "app", "owner": "owner", "tables": ["public.two"], "publish_param": ["insert", "update"],
		"drop_cascade": false}`,
}, {
	Kind: "Subscription", Name: "copy", Superuser: true,
	Spec:    `database: app, publications: [stock], conninfoSecretRef: {name: passwords, key: publisher, $NS}`,
	Edit:    `conninfoSecretRef: {key: renamed}`,
	Probe:   `SELECT subpublications, substring(subconninfo, 'application_name=(.*)') FROM pg_subscription`,
	Created: "{stock}|first", Edited: "{stock}|second",
	Drift:    []string{"ALTER SUBSCRIPTION copy CONNECTION '$PUBLISHER application_name=drift'"},
	Existing: []string{"CREATE SUBSCRIPTION copy CONNECTION '$PUBLISHER' PUBLICATION stock"}, Kept: "SELECT oid FROM pg_subscription",
	Resource:  "postgresql_subscription",
	Terraform: `{"name": "copy", "database": "app", "publications": ["stock"], "conninfo": "$PUBLISHER application_name=second", "create_slot": true}`,
}, {
	Kind: "ReplicationSlot", Name: "logical", Superuser: true,
	Spec:    `database: app, plugin: pgoutput`,
	Probe:   `SELECT database, plugin FROM pg_replication_slots WHERE slot_name = 'logical'`,
	Created: "app|pgoutput", Edited: "app|pgoutput",
	Drift:     []string{"SELECT pg_drop_replication_slot('logical')"},
	Existing:  []string{"SELECT pg_create_logical_replication_slot('logical', 'pgoutput')"},
	Kept:      "SELECT restart_lsn FROM pg_replication_slots WHERE slot_name = 'logical'",
	Resource:  "postgresql_replication_slot",
	Terraform: `{"name": "logical", "database": "app", "plugin": "pgoutput"}`,
}, {
	Kind: "PhysicalReplicationSlot", Name: "physical", Superuser: true,
	Probe:   `SELECT slot_type FROM pg_replication_slots WHERE slot_name = 'physical'`,
	Created: "physical", Edited: "physical",
	Drift:     []string{"SELECT pg_drop_replication_slot('physical')"},
	Existing:  []string{"SELECT pg_create_physical_replication_slot('physical', true)"},
	Kept:      "SELECT restart_lsn FROM pg_replication_slots WHERE slot_name = 'physical'",
	Resource:  "postgresql_physical_replication_slot",
	Terraform: `{"name": "physical"}`,
}, {
	Kind: "ForeignServer", Name: "remote",
	Spec: `database: app, fdwName: wrapper, options: {host: a}`, Edit: `serverVersion: "2", serverOwner: owner, options: {host: null, port: "1"}`,
	Probe:   `SELECT srvoptions, srvversion, srvowner = 'owner'::regrole FROM pg_foreign_server WHERE srvname = 'remote'`,
	Created: "{host=a}||f", Edited: "{port=1}|2|t",
	Drift:    []string{"ALTER SERVER remote OPTIONS (SET port '2', ADD extra 'x')"},
	Existing: []string{"CREATE SERVER remote FOREIGN DATA WRAPPER wrapper OPTIONS (host 'b')"},
	Kept:     "SELECT oid FROM pg_foreign_server WHERE srvname = 'remote'",
	Resource: "postgresql_server",
	Terraform: `{"server_name": "remote", "fdw_name": "wrapper", "server_version": "2", "server_owner": "owner", "options": {"port": "1"},
		"drop_cascade": false}`,
}, {
	Kind: "UserMapping", Name: "mapping",
	prepare: []string{"CREATE SERVER far FOREIGN DATA WRAPPER wrapper"},
	Spec:    `database: app, userName: reader, serverName: far, options: {user: a}, passwordSecretRef: {name: passwords, key: first, $NS}`,
	Edit:    `options: {user: b}`,
	Probe:   `SELECT option FROM pg_user_mapping, unnest(umoptions) option ORDER BY 1`,
	Created: "password=first password;user=a", Edited: "password=first password;user=b",
	Drift:     []string{"DROP USER MAPPING FOR reader SERVER far"},
	Existing:  []string{"CREATE USER MAPPING FOR reader SERVER far OPTIONS (user 'old', extra 'x')"},
	Resource:  "postgresql_user_mapping",
	Terraform: `{"user_name": "reader", "server_name": "far", "options": {"user": "b", "password": "first password"}}`,
}, {
	Kind: "SecurityLabel", Name: "label",
	Spec: `labelProvider: anon, objectType: role, objectName: reader, label: one`, Edit: `label: two`,
	Probe:   `SELECT label FROM pg_shseclabel WHERE objoid = 'reader'::regrole`,
	Created: "one", Edited: "two",
	Drift:     []string{"SECURITY LABEL FOR anon ON ROLE reader IS 'drift'"},
	Existing:  []string{"SECURITY LABEL FOR anon ON ROLE reader IS 'old'"},
	Resource:  "postgresql_security_label",
	Terraform: `{"label_provider": "anon", "object_type": "role", "object_name": "reader", "label": "two"}`,
}, {
	Kind: "RowSecurity", Name: "rows",
	prepare: []string{"CREATE SCHEMA vault", "CREATE TABLE vault.notes (id int)"},
	Spec:    `database: app, schema: vault, table: notes, enabled: true, policies: [{name: own, using: id=1}]`,
	Edit:    `forced: true, policies: [{name: own, command: update, roles: [reader], using: id=2, withCheck: id between 1 and 2 and id != 0}]`,
	Probe:   `SELECT relrowsecurity, cmd, roles, qual FROM pg_policies JOIN pg_class ON relname = tablename`,
	Created: "t|ALL|{public}|(id = 1)", Edited: "t|UPDATE|{reader}|(id = 2)",
	Drift:    []string{"ALTER POLICY own ON vault.notes USING (true)", "ALTER TABLE vault.notes DISABLE ROW LEVEL SECURITY"},
	Existing: []string{"CREATE POLICY own ON vault.notes USING (true)"}, Kept: "SELECT oid FROM pg_policy",
}}
