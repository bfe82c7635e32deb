package grant

import (
	"github.com/xpg-project/provider-postgresql/internal/drift"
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

// ofContents is ofPrivileges in schema b. The schema and the role count too, as it may be empty.
func ofContents(list, identity, from string) string {
	return ofPrivileges("nspname", list, identity, from) + " UNION ALL " +
		drift.Query(`oid, (SELECT oid FROM pg_roles WHERE rolname = a)`, `JOIN pg_namespace ON nspname = b`)
}

var (
	relationIdentity = "c.oid, relname, relowner, " + outOfReach("pg_class", "c.oid", "relowner")

	ofRoutines = ofContents("proacl", "p.oid, proname, proowner, "+outOfReach("pg_proc", "p.oid", "proowner"), `pg_proc p JOIN pg_namespace n ON n.oid = pronamespace`)
	probes     = map[string]string{
		syntax.OnDatabase: ofPrivileges("datname", "datacl", "oid, datdba", `pg_database WHERE true`),
		syntax.OnSchema:   ofPrivileges("nspname", "nspacl", "oid, nspowner", `pg_namespace WHERE true`),
		syntax.OnTable: ofContents("relacl", relationIdentity,
			`pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f')`),
		syntax.OnSequence: ofContents("relacl", relationIdentity, `pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'S'`),
		syntax.OnColumn: drift.Query(`t.oid, attname, `+acl.Entries("attacl", "a"),
			`JOIN pg_namespace n ON nspname = b JOIN pg_class t ON relname = w.c AND relnamespace = n.oid JOIN pg_attribute ON attrelid = t.oid AND attnum > 0`),
		syntax.OnFunction: ofRoutines, syntax.OnProcedure: ofRoutines, syntax.OnRoutine: ofRoutines,
		syntax.OnWrapper: ofPrivileges("fdwname", "fdwacl", "oid, fdwowner", `pg_foreign_data_wrapper WHERE true`),
		syntax.OnServer:  ofPrivileges("srvname", "srvacl", "oid, srvowner", `pg_foreign_server WHERE true`),
	}
)

func watch(_ postgres.Info, g Grant) drift.Probe {
	p := drift.Probe{Query: probes[g.ObjectType], Names: drift.Names(g.Role, g.Schema)}
	switch {
	case g.on(syntax.OnDatabase):
		p.Names[1] = g.Database
	case g.on(syntax.OnWrapper, syntax.OnServer):
		p.Names[1] = g.Objects[0]
	case g.on(syntax.OnColumn):
		p.Names[2] = g.Objects[0]
	}
	return p
}
