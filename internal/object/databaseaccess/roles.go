package databaseaccess

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A role is one that the spec lists, or that owns, creates or has granted something.
type role struct {
	Name      string
	Superuser bool
	// Reachable is set if the admin has or can get its rights, and Assumable if it can also SET ROLE to it.
	Reachable, Assumable bool
	// Inherits are the roles whose privileges it has, and itself.
	Inherits []string
	// Owns has the schemas that it owns, or owns something in.
	Owns []string
	// Views has the tables that its views read with its privileges.
	Views []uint32
	// Serves is set for a login of the service's, which must go on reaching the database.
	Serves bool `db:"-"`
	// Foreign is set for one that a confined namespace did not create.
	Foreign bool `db:"-"`
}

func rolesQuery(s *postgres.Session) string {
	assume := "MEMBER"
	if s.Major >= 16 {
		assume = "SET"
	}
	return `
	WITH owned AS (
		SELECT owner, array_agg(DISTINCT nspname::text) AS schemas
		FROM (SELECT oid, nspowner FROM pg_namespace UNION SELECT relnamespace, relowner FROM pg_class UNION SELECT pronamespace, proowner FROM pg_proc) o (schema, owner)
		JOIN pg_namespace n ON n.oid = schema WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' GROUP BY 1),
	viewed AS (
		SELECT relowner AS viewer, array_agg(DISTINCT refobjid ORDER BY refobjid) AS tables
		FROM pg_rewrite w JOIN pg_class v ON v.oid = ev_class JOIN pg_depend ON (classid, objid, refclassid) = (w.tableoid, w.oid, v.tableoid)
		WHERE v.oid > 16383 AND relpersistence <> 't' AND NOT EXISTS (SELECT FROM pg_options_to_table(reloptions) WHERE CASE option_name WHEN 'security_invoker' THEN option_value::bool END) GROUP BY 1)
	SELECT rolname::text, rolsuper, joinable OR pg_has_role(r.oid, 'USAGE'), joinable OR pg_has_role(r.oid, '` + assume + `'),
	       ARRAY(SELECT g.rolname::text FROM pg_roles g WHERE NOT r.rolsuper AND pg_has_role(r.oid, g.oid, 'USAGE')), coalesce(schemas, '{}'), tables
	FROM pg_roles r LEFT JOIN owned ON owner = r.oid LEFT JOIN viewed ON viewer = r.oid,
	     LATERAL (SELECT ` + s.MayJoin() + ` AND NOT pg_has_role(r.oid, current_user, 'MEMBER') AS joinable) j
	WHERE rolname = ANY ($1) OR owner IS NOT NULL`
}

// readRoles returns those of the named roles that exist, the owners of anything in the database, and the service's logins.
func readRoles(ctx context.Context, s *postgres.Session, want Want, named map[string]bool) (map[string]*role, error) {
	var serving []string
	if s.Service.Managed() {
		logins, err := s.Strings(ctx, `SELECT rolname FROM pg_roles WHERE rolcanlogin AND NOT rolsuper`)
		if err != nil {
			return nil, err
		}
		serving = slices.DeleteFunc(logins, func(name string) bool { return name == s.Admin || !s.Service.Reserves(name) })
	}
	rows, err := s.Query(ctx, rolesQuery(s), slices.AppendSeq(append([]string{s.Admin}, serving...), maps.Keys(named)))
	if err != nil {
		return nil, err
	}
	found, err := pgx.CollectRows(rows, pgx.RowToAddrOfStructByPos[role])
	if err != nil {
		return nil, err
	}
	all := map[string]*role{}
	for _, r := range found {
		r.Serves, all[r.Name] = slices.Contains(serving, r.Name), r
	}
	foreign, err := want.Tenant.ForeignRoles(ctx, s, slices.Collect(maps.Keys(all)))
	for _, name := range foreign {
		all[name].Foreign = true
	}
	return all, err
}
