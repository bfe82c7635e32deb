package role

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// An Estate is all that keeps a role from being dropped.
type Estate struct {
	// Blockers say what the role owns or has privileges on.
	Blockers []string
	// Owns is set if any of them is an object of its own.
	Owns bool
	// Subscriptions are those among its objects, as SQL. Their workers log in as their owner.
	Subscriptions []string
	// Clearing removes the default privileges that would block the drop, and are no Blockers.
	Clearing []object.Step
	// The rest is read only if the role has an heir.
	Handover
}

// A site is a database in which something depends on the role. The one without a name stands for the server's own objects.
type site struct {
	Name, Quoted string
	// Owner is set if the admin may join the database's owner.
	Owner string
	// Owns and Holds say whether the role has objects there, and whether it has rights.
	Owns, Holds, OwnsSchema bool
	// OnlyDefaults is set if it has nothing there but default privileges for what it would create.
	OnlyDefaults bool
	// Ours is false for what a confined namespace may not touch.
	Ours bool
	// Open is set if the database takes connections, and Connects if the admin may make one.
	Open, Connects bool
	// Shut is read only for a handover.
	Shut []shutSchema `db:"-"`
}

// dependents is the rows of pg_shdepend for the role $1.
const dependents = `pg_shdepend dep WHERE refclassid = 'pg_authid'::regclass AND refobjid = (SELECT oid FROM pg_roles WHERE rolname = $1)`

// owning picks the dependents that are objects of the role's own.
const owning = `(deptype = 'o' AND classid <> 'pg_default_acl'::regclass)`

// here narrows dependents down to the session's database or, if $2 is false, to the server's own objects.
const here = ` AND dbid = CASE WHEN $2 THEN (SELECT oid FROM pg_database WHERE datname = current_database()) ELSE 0 END`

func sitesQuery(t tenancy.Tenant, server postgres.Info) string {
	ours := "true"
	if t.Confined {
		ownRoles := `(SELECT oid FROM pg_roles r WHERE ` + t.MayTouchRole() + `)`
		ours = `CASE WHEN dbid = 0 AND classid = 'pg_auth_members'::regclass
			THEN EXISTS (SELECT FROM pg_auth_members m WHERE (to_jsonb(m)->>'oid')::oid = objid AND roleid IN ` + ownRoles + ` AND member IN ` + ownRoles + `)
			ELSE EXISTS (SELECT FROM pg_database d WHERE d.oid = CASE WHEN classid = 'pg_database'::regclass THEN objid ELSE dbid END AND ` + t.MayTouchDatabase() + `) END`
	}
	return `SELECT coalesce(datname::text, ''), coalesce(quote_ident(datname), ''),
			coalesce((SELECT rolname::text FROM pg_roles r WHERE r.oid = datdba AND ` + server.MayJoin() + `), ''), owns, holds, schemas, defaults, ours,
			coalesce(datallowconn, true), coalesce(has_database_privilege(db.oid, 'CONNECT'), true)
		FROM (SELECT dbid, bool_or(` + owning + `) AS owns, bool_or(NOT ` + owning + `) AS holds, bool_and(deptype = 'o' AND NOT ` + owning + `) AS defaults,
			bool_or(deptype = 'o' AND classid = 'pg_namespace'::regclass) AS schemas, bool_and(` + ours + `) AS ours FROM ` + dependents + ` GROUP BY dbid) sites
		LEFT JOIN pg_database db ON db.oid = dbid WHERE dbid = 0 OR db.oid IS NOT NULL ORDER BY 1`
}

// mostSites is how many databases a message names.
const mostSites = 5

func readEstate(ctx context.Context, s *postgres.Session, want Want) (e Estate, err error) {
	sites, err := collect[site](ctx, s, sitesQuery(want.Tenant, s.Info), want.Object.Name)
	var blocking int
	for _, at := range sites {
		if step, err := at.clearing(ctx, s, want); err != nil {
			return e, err
		} else if len(step.SQL) > 0 {
			e.Clearing = append(e.Clearing, step)
			continue
		}
		if blocking++; blocking <= mostSites {
			e.Blockers = append(e.Blockers, at.describe(ctx, s, want.Object.Name)...)
		}
		e.Owns = e.Owns || at.Owns
	}
	if blocking > mostSites {
		e.Blockers = append(e.Blockers, fmt.Sprintf("has objects or privileges in %d more databases", blocking-mostSites))
	}
	if err == nil && e.Owns {
		e.Subscriptions, err = s.Strings(ctx, `SELECT quote_ident(subname) FROM pg_subscription WHERE pg_get_userbyid(subowner) = $1 ORDER BY 1`, want.Object.Name)
	}
	if err == nil && blocking > 0 && want.Object.ReassignOwnedTo != "" {
		e.Handover, err = readHandover(ctx, s, want, sites, e.Subscriptions)
	}
	return e, err
}

// describe names the first few objects. Where they cannot be read, the database must do.
// So it must behind a pooler, where each retry's login would leave a session that keeps the database from being dropped.
func (at site) describe(ctx context.Context, s *postgres.Session, role string) (blockers []string) {
	var owned, held []string
	if at.Name == "" || at.Ours && at.Open && at.Connects && !s.Pooled {
		_ = s.In(ctx, at.Name, func(s *postgres.Session) error {
			return s.QueryRow(ctx, `SELECT array_agg(what ORDER BY what) FILTER (WHERE owned), array_agg(what ORDER BY what) FILTER (WHERE NOT owned)
				FROM (SELECT DISTINCT `+owning+` AS owned, pg_describe_object(classid, objid, 0) AS what FROM `+dependents+here+`) named WHERE what IS NOT NULL`,
				role, at.Name != "").Scan(&owned, &held)
		})
	}
	add := func(some bool, verb string, objects []string) {
		switch where := "objects in database " + at.Quoted; {
		case !some:
		case at.Name == "":
			blockers = append(blockers, verb+cmp.Or(names.Few(objects), "objects of the server"))
		case len(objects) == 0:
			blockers = append(blockers, verb+where)
		default:
			blockers = append(blockers, verb+where+" ("+names.Few(objects)+")")
		}
	}
	add(at.Owns, "owns ", owned)
	add(at.Holds, "has privileges on ", held)
	return blockers
}

func collect[T any](ctx context.Context, s *postgres.Session, query string, args ...any) ([]T, error) {
	rows, err := s.Query(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}
