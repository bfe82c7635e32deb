package grant

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

// Surroundings are what a change must take care of.
type Surroundings struct {
	// Held says who is working on a table now, by its OID.
	Held map[uint32]privileges.Holder
	// Columns are what other Grants have given the role on a table's columns.
	// PostgreSQL revokes those along with the table's own privilege.
	Columns map[uint32][]ColumnGrant
	// Strangers is set if the admin is no member of the owner of the schema, or of one of its tables.
	// Terraform joins them all for a Grant on anything in the schema, and fails if it may not.
	Strangers bool
}

const strangers = `
	SELECT FROM pg_namespace n, LATERAL (SELECT nspowner UNION SELECT relowner FROM pg_class WHERE relnamespace = n.oid AND relkind IN ('r', 'p')) owners (owner)
	WHERE nspname = $1 AND owner NOT IN (SELECT oid FROM pg_roles WHERE rolsuper OR rolname IN (current_user, 'pg_database_owner'))
	AND owner NOT IN (SELECT roleid FROM pg_auth_members m WHERE pg_get_userbyid(member) = current_user AND to_jsonb(m)->>'set_option' IS DISTINCT FROM 'false')`

// A ColumnGrant is one privilege on one column.
type ColumnGrant struct {
	OID                      uint32
	Table, Column, Privilege string
	Grantable                bool
}

const columnGrants = `
	SELECT t.oid, relname::text, attname::text, privilege, privilege = ANY (grantable)
	FROM (SELECT oid, relname, relowner AS owner FROM pg_class WHERE oid = ANY ($2)) t
	JOIN (SELECT attrelid, attname, attacl AS acl FROM pg_attribute WHERE attacl IS NOT NULL AND NOT attisdropped) columns ON attrelid = t.oid,
	` + acl.HoldingOf + `, unnest(held) privilege ORDER BY 1, 3, 4`

func readSurroundings(ctx context.Context, s *postgres.Session, want Want, found Survey) (out Surroundings, err error) {
	if out.Held, err = privileges.Holders(ctx, s); err == nil {
		out.Columns, err = readColumns(ctx, s, want, found)
	}
	return out, err
}

func readColumns(ctx context.Context, s *postgres.Session, want Want, found Survey) (map[uint32][]ColumnGrant, error) {
	var tables []uint32
	for _, t := range found.Targets {
		if t.Fragile && len(t.Held) > 0 {
			tables = append(tables, t.OID)
		}
	}
	if len(tables) == 0 {
		return nil, nil
	}
	rows, err := s.Query(ctx, columnGrants, want.Object.Role, tables)
	if err != nil {
		return nil, err
	}
	all, err := pgx.CollectRows(rows, pgx.RowToStructByPos[ColumnGrant])
	declared := map[uint32][]ColumnGrant{}
	for _, c := range all {
		g := want.Object
		g.ObjectType, g.Objects, g.Columns, g.Privileges = syntax.OnColumn, []string{c.Table}, []string{c.Column}, []string{c.Privilege}
		if claimed, err := want.Declared(ctx, covers(g)[0]); err != nil {
			return nil, err
		} else if claimed {
			declared[c.OID] = append(declared[c.OID], c)
		}
	}
	return declared, err
}
