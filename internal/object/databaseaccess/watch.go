package databaseaccess

import (
	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/effective"
)

// watched follows every access list within the boundary, the roles that can create there, and whether the listed roles exist.
var watched = `SELECT i, part FROM w, LATERAL (` + within(`ARRAY(SELECT json_array_elements_text(d::json->'schemas'))`) + creators + `
	SELECT ` + drift.Hash("type, schema, owner, acl, definer, sum(hashtextextended(name::text, oid::bigint))") + `::numeric FROM objects GROUP BY type, schema, owner, acl, definer
	UNION ALL SELECT ` + drift.Hash("schema, role") + ` FROM creators
	UNION ALL SELECT ` + drift.Hash("attrelid, attname, attacl") + ` FROM pg_attribute WHERE attacl IS NOT NULL AND NOT attisdropped
	UNION ALL SELECT ` + drift.Hash("defaclrole, defaclnamespace, defaclobjtype, defaclacl") + ` FROM pg_default_acl
	UNION ALL SELECT sum(` + drift.Hash("inhrelid, inhparent") + `) FROM pg_inherits
	UNION ALL SELECT ` + drift.Hash("oid") + ` FROM pg_roles WHERE rolname IN (SELECT json_array_elements_text(d::json->'roles'))) parts (part)`

var withExpectations = watched + " UNION ALL " + effective.Watched(`SELECT e->>0, e->>1 FROM json_array_elements(w.d::json->'expect') e`)

func watch(_ postgres.Info, a DatabaseAccess) drift.Probe {
	list := struct {
		Schemas []string    `json:"schemas"`
		Roles   []string    `json:"roles"`
		Expect  [][2]string `json:"expect,omitempty"`
	}{Schemas: a.boundary().Like(), Roles: append([]string{}, a.roles()...)}
	query := watched
	for _, x := range a.Expect {
		schema, table := x.place()
		query, list.Expect = withExpectations, append(list.Expect, [2]string{schema, table})
	}
	return drift.Probe{Query: query, List: string(kind.Encode(list))}
}
