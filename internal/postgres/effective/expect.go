package effective

import (
	"context"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// An Expectation is that only some roles have a privilege on a table. The privilege is in capitals.
type Expectation struct {
	Schema, Table, Privilege string
	Only                     []string
}

// A Breach is a login that has the privilege too. How is its first Path in words.
type Breach struct{ Login, How string }

// A Finding is how one Expectation fares. Missing is set if there is no such table.
type Finding struct {
	Missing  bool
	Breaches []Breach
}

// Breaches returns a Finding for each expectation about the session's database, in order. No breach are the listed
// roles, the table's owner, the members of either, superusers, the session's own user and a managed service's roles.
func Breaches(ctx context.Context, s *postgres.Session, wanted []Expectation) ([]Finding, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	var tables []Name
	var privileges []string
	for _, e := range wanted {
		if err := Table.Check(e.Privilege, s.Major); err != nil {
			return nil, err
		}
		tables, privileges = append(tables, Name{Type: Table, Schema: e.Schema, Name: e.Table}), append(privileges, e.Privilege)
	}
	roles, err := ReadRoles(ctx, s)
	if err != nil {
		return nil, err
	}
	c, err := Read(ctx, s, roles, tables, privileges)
	if err != nil {
		return nil, err
	}
	findings, objects := make([]Finding, len(wanted)), make([]*Object, len(wanted))
	for i, name := range tables {
		objects[i] = c.Object(name)
		findings[i].Missing = objects[i] == nil
	}
	for _, login := range roles.All {
		if !login.Login || login.Superuser || login.Name == s.Admin || s.Service.Reserves(login.Name) {
			continue
		}
		reach, groups := c.Reach(login), c.follow(login, whatever)
		for i, e := range wanted {
			allowed := func(g *chain) bool { return g.role.OID == objects[i].owner || slices.Contains(e.Only, g.role.Name) }
			if objects[i] == nil || slices.ContainsFunc(groups, allowed) {
				continue
			}
			if paths := reach.usable(Question{Object: objects[i], Privilege: e.Privilege}); paths != nil {
				findings[i].Breaches = append(findings[i].Breaches, Breach{login.Name, paths[0].String()})
			}
		}
	}
	return findings, nil
}

// Watched is the query of a drift.Probe whose version changes whenever the result of Breaches may have. It follows the
// roles and memberships, the database, and the tables with their schemas, columns, parents and views.
//
// The argument is SQL that selects the schema and the name of each expectation's table, from the
// probe's row w. A kind adds the result to its own query:
//
//	own + " UNION ALL " + effective.Watched(`SELECT e->>0, e->>1 FROM json_array_elements(w.d::json->'expect') e`)
//
// A row for which it selects no table that exists has no version here. The roles are hashed once for all rows.
func Watched(tables string) string {
	everyRole := `(SELECT sum(` + drift.Hash("oid, rolname, rolsuper, rolinherit, rolcanlogin, rolconnlimit = 0") + `) FROM pg_roles),
		(SELECT sum(` + drift.Hash("m") + `) FROM pg_auth_members m),
		(SELECT ` + drift.Hash("datdba, datacl, datallowconn, datconnlimit = 0") + ` FROM pg_database WHERE datname = current_database())`
	// A rule's xmin changes with its query, which is too long to hash.
	relation := `c.oid, relname, relowner, relacl, relispopulated, CASE relkind WHEN 'v' THEN reloptions END,
		(SELECT ROW(nspname, nspowner, nspacl) FROM pg_namespace WHERE oid = relnamespace),
		ARRAY(SELECT ROW(attname, attacl) FROM pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL AND NOT attisdropped ORDER BY attnum),
		ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid ORDER BY 1),
		ARRAY(SELECT xmin::text FROM pg_rewrite WHERE ev_class = c.oid ORDER BY 1),
		ARRAY(SELECT tgtype FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & 64 > 0 ORDER BY 1)`
	return drift.Query("relations.version, "+everyRole, `, LATERAL (SELECT sum(`+drift.Hash(relation)+`) FROM pg_class c
		WHERE c.oid = ANY(ARRAY(`+related(named(tables))+`)) AND `+lasting+`) relations (version) WHERE relations.version IS NOT NULL`)
}
