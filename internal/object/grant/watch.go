package grant

import (
	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

// ofPrivileges is for role a on the objects in scope b. It unpacks each distinct
// access list once, as a schema's thousands of tables share a few. Multiplying
// keeps the sum the same when a grant to another role regroups the objects.
func ofPrivileges(scope, list, identity, from string) string {
	return `SELECT i, objects * ` + drift.Hash(acl.Entries("acl", "a")) + ` FROM w JOIN (
		SELECT ` + scope + ` AS scope, ` + list + ` AS acl, sum(` + drift.Hash(identity) + `) AS objects
		FROM ` + from + ` AND ` + scope + ` IN (SELECT b FROM w) GROUP BY 1, 2) lists ON scope = b`
}

// A content is a type of object that lies in a schema. From has it under the name o.
type content struct{ from, condition, schema, name, list, identity string }

// The schema and the role count too, as the schema may be empty.
var ofPlace = " UNION ALL " + drift.Query(`oid, (SELECT oid FROM pg_roles WHERE rolname = a)`, `JOIN pg_namespace ON nspname = b`)

// all is for role a on all such objects in schema b.
func (c content) all() string {
	return ofPrivileges("nspname", c.list, c.identity, c.from+` JOIN pg_namespace n ON n.oid = `+c.schema+` WHERE `+c.condition) + ofPlace
}

// listed is for those that the list d names, so that a change to others wakes nothing.
func (c content) listed() string {
	return drift.Query(c.identity+", "+acl.Entries(c.list, "a"), `JOIN pg_namespace n ON nspname = b CROSS JOIN json_array_elements_text(d::json) listed
		JOIN `+c.from+` ON `+c.name+` = listed::name AND `+c.schema+` = n.oid AND `+c.condition) + ofPlace
}

func relations(condition string) content {
	return content{"pg_class o", condition, "relnamespace", "relname", "relacl", "o.oid, relname, relowner, relispartition, " + outOfReach("pg_class", "o.oid", "relowner")}
}

// outsideSchemas is for role a on the objects in the list d, which lie in no schema.
func outsideSchemas(catalog, name, list, identity string) string {
	return drift.Query(identity+", "+acl.Entries(list, "a"), `CROSS JOIN json_array_elements_text(d::json) listed JOIN `+catalog+` ON `+name+` = listed::name`)
}

var (
	tables    = relations(`relkind IN ('r', 'p', 'v', 'm', 'f')`)
	sequences = relations(`relkind = 'S'`)
	routines  = content{"pg_proc o", "true", "pronamespace", "proname", "proacl", "o.oid, proname, proowner, " + outOfReach("pg_proc", "o.oid", "proowner")}
	types     = content{"pg_type o", typeOfItsOwn, "typnamespace", "typname", "typacl", "o.oid, typname, typowner, " + outOfReach("pg_type", "o.oid", "typowner")}

	probes = map[string]string{
		syntax.OnDatabase: ofPrivileges("datname", "datacl", "oid, datdba", `pg_database WHERE true`),
		syntax.OnSchema:   ofPrivileges("nspname", "nspacl", "oid, nspowner", `pg_namespace WHERE true`),
		syntax.OnTable:    tables.all(), syntax.OnSequence: sequences.all(), syntax.OnType: types.all(),
		syntax.OnFunction: routines.all(), syntax.OnProcedure: routines.all(), syntax.OnRoutine: routines.all(),
	}
	publicProbe  = probes[syntax.OnSchema] + " UNION ALL " + drift.Query(openPrivileges("n.oid", "nspowner", "nspacl"), `JOIN pg_namespace n ON nspname = b`)
	listedProbes = map[string]string{
		syntax.OnTable: tables.listed(), syntax.OnSequence: sequences.listed(), syntax.OnType: types.listed(),
		syntax.OnFunction: routines.listed(), syntax.OnProcedure: routines.listed(), syntax.OnRoutine: routines.listed(),
		syntax.OnColumn: drift.Query(`t.oid, attname, `+acl.Entries("attacl", "a"), `JOIN pg_namespace n ON nspname = b CROSS JOIN json_array_elements_text(d::json) listed
			JOIN pg_class t ON relname = listed::name AND relnamespace = n.oid JOIN pg_attribute ON attrelid = t.oid AND attnum > 0`),
		syntax.OnWrapper:    outsideSchemas("pg_foreign_data_wrapper", "fdwname", "fdwacl", "oid, fdwowner"),
		syntax.OnServer:     outsideSchemas("pg_foreign_server", "srvname", "srvacl", "oid, srvowner"),
		syntax.OnLanguage:   outsideSchemas("pg_language", "lanname", "lanacl", "oid, lanowner"),
		syntax.OnTablespace: outsideSchemas("pg_tablespace", "spcname", "spcacl", "oid, spcowner"),
		// A parameter's row comes and goes with other roles' privileges, so only this role's entries count.
		syntax.OnParameter: drift.Query("parname, entry", `CROSS JOIN json_array_elements_text(d::json) listed JOIN pg_parameter_acl ON parname = listed
			JOIN aclexplode(nullif(paracl, '{}')) entry ON grantee = CASE WHEN a = 'public' THEN 0 ELSE (SELECT oid FROM pg_roles WHERE rolname = a) END`),
	}
)

func watch(server postgres.Info, g Grant) drift.Probe {
	p := drift.Probe{Query: probes[g.ObjectType], Names: drift.Names(g.Role, g.Schema)}
	switch {
	case g.lacksCatalog(server):
	case g.onPublic():
		p.Query = publicProbe
	case g.on(syntax.OnDatabase):
		p.Names[1] = g.Database
	case len(g.Objects) > 0:
		p.Query, p.List = listedProbes[g.ObjectType], string(kind.Encode(g.plainNames(g.Objects)))
	}
	return p
}
