// Package shared has what several kinds need on a server that namespaces share.
package shared

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// Within lists the database and the schema that an object lies in. Each database
// has the system's schemas, and a grant there could open the server's files.
func Within(others tenancy.Touches, database, schemaField, schema string) tenancy.Touches {
	return others.In("database", tenancy.Database, database).
		PowerIf(names.SystemSchema(schema), schemaField, "use the system's schema "+postgres.Ident(schema))
}

// Mark is the name under which a stale mark counts as drift.
const Mark = "namespace_mark"

// MarkRepairs gives the statements that a role's or a database's mark needs.
func MarkRepairs(ctx context.Context, s *postgres.Session, g object.Given, class tenancy.Class, name string) (sql []string, err error) {
	if g.Adopts {
		sql, err = g.Tenant.Unmark(ctx, s, class, name)
	}
	if err != nil || len(sql) > 0 || class != tenancy.Database {
		return sql, err
	}
	return g.Tenant.Remark(ctx, s, name)
}
