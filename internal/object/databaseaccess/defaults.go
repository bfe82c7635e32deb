package databaseaccess

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// creators continues within. It has each role that can create in a schema, since default privileges
// belong to the very role that creates, and no membership carries them.
//
// Where PUBLIC may create, that would be every role, and a superuser's defaults would open what extensions
// bring. So those count only where they own something. A login that switches to another role creates as that one.
const creators = `,
	holders (schema, role) AS (
		SELECT nspname, CASE WHEN grantee = 0 OR pg_get_userbyid(grantee) = 'pg_database_owner'
		                     THEN (SELECT datdba FROM pg_database WHERE datname = current_database()) ELSE grantee END
		FROM schemas, aclexplode(nullif(nspacl, '{}')) WHERE privilege_type = 'CREATE'),
	heirs (holder, role) AS (
		SELECT role, role FROM holders
		UNION SELECT holder, member FROM heirs JOIN pg_auth_members m ON roleid = role JOIN pg_roles r ON r.oid = member
		      WHERE coalesce((to_jsonb(m)->>'inherit_option')::bool, rolinherit) AND rolname <> current_user),
	creators (schema, role) AS (
		SELECT schema, heirs.role FROM holders JOIN heirs ON holder = holders.role JOIN pg_roles r ON r.oid = heirs.role
		WHERE NOT rolsuper AND NOT EXISTS (SELECT FROM unnest(rolconfig) setting WHERE setting LIKE 'role=%' AND setting NOT IN ('role=none', 'role=' || rolname))
		UNION SELECT schema, owner FROM (SELECT DISTINCT schema, owner FROM objects WHERE type = 'table' OR type = 'schema' AND name <> 'public') owners
		JOIN schemas ON nspname = schema WHERE has_schema_privilege(owner, schemas.oid, 'CREATE')) `

var (
	creatorsQuery = within("$1::text[]") + creators + `SELECT schema::text, pg_get_userbyid(role)::text FROM creators`
	defaultsQuery = `SELECT defaclobjtype::text, coalesce(nspname, '')::text, pg_get_userbyid(defaclrole)::text, ` + entriesOf("defaclacl", "''") + `
		FROM pg_default_acl LEFT JOIN pg_namespace n ON n.oid = defaclnamespace`
	defaultTypes = map[string]string{"r": syntax.OnTable, "S": syntax.OnSequence, "f": syntax.OnFunction, "n": syntax.OnSchema}
)

// A creator is a role that can create in a schema.
type creator struct{ Schema, Role string }

func readCreators(ctx context.Context, s *postgres.Session, a DatabaseAccess, schemas []string) (map[creator]bool, error) {
	rows, err := s.Query(ctx, creatorsQuery, a.boundary().Like())
	if err != nil {
		return nil, err
	}
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[creator])
	all := map[creator]bool{}
	for _, c := range found {
		all[c] = c.Role == s.Admin || !s.Service.Reserves(c.Role) || c.Role == s.Bootstrap
	}
	// The admin is about to join their owners, if it has not yet.
	for _, schema := range schemas {
		if !s.Superuser {
			all[creator{schema, s.Admin}] = true
		}
	}
	maps.DeleteFunc(all, func(_ creator, counts bool) bool { return !counts })
	return all, err
}

// readDefaults returns the default privileges that bear on the schemas, and an empty list wherever a creator has none.
func readDefaults(ctx context.Context, s *postgres.Session, schemas []string, creators map[creator]bool) ([]*target, error) {
	found := map[object.Securable][]entry{}
	for c := range creators {
		for _, objectType := range []string{syntax.OnTable, syntax.OnSequence, syntax.OnFunction} {
			found[object.Securable{Type: objectType, Schema: c.Schema, Creator: c.Role}] = nil
		}
	}
	rows, err := s.Query(ctx, defaultsQuery)
	if err != nil {
		return nil, err
	}
	var on object.Securable
	var entries []entry
	_, err = pgx.ForEachRow(rows, []any{&on.Type, &on.Schema, &on.Creator, &entries}, func() error {
		_, inside := slices.BinarySearch(schemas, on.Schema)
		if on.Type = defaultTypes[on.Type]; on.Type != "" && (inside || on.Schema == "") {
			found[on] = entries
		}
		entries = nil
		return nil
	})
	var all []*target
	for on, entries := range found {
		all = append(all, &target{Securable: on, owner: on.Creator, entries: entries})
	}
	slices.SortFunc(all, func(a, b *target) int {
		return cmp.Or(cmp.Compare(a.Creator, b.Creator), cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Type, b.Type))
	})
	return all, err
}
