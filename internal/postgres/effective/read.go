package effective

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// entries is the SQL for the rows of an access list. A null list gives the type's defaults.
func entries(list, sort, owner string) string {
	return `SELECT grantee, privilege_type, '', 0 FROM aclexplode(nullif(coalesce(` + list + `, acldefault(` + sort + `, ` + owner + `)), '{}'))`
}

// withGrants joins the three columns of a rawGrants.
func withGrants(entries string) string {
	return `, LATERAL (SELECT array_agg(grantee ORDER BY n), array_agg(privilege ORDER BY n), array_agg(col ORDER BY n)
		FROM (SELECT *, row_number() OVER () FROM (` + entries + `) e) e (grantee, privilege, col, attnum, n)) grants`
}

// related selects the OIDs of the relations that decide access to some others: their
// parents and the views over them, and all that those views select from.
func related(oids string) string {
	return `WITH RECURSIVE above (rel) AS (` + oids + ` UNION SELECT next FROM above, LATERAL (
			SELECT inhparent FROM pg_inherits WHERE inhrelid = rel
			UNION ALL SELECT (SELECT ev_class FROM pg_rewrite WHERE oid = objid AND ev_type = '1') FROM pg_depend
			WHERE refclassid = 'pg_class'::regclass AND refobjid = rel AND classid = 'pg_rewrite'::regclass OFFSET 0) up (next)),
		related (rel) AS (SELECT rel FROM above UNION SELECT next FROM related, LATERAL (
			SELECT refobjid FROM pg_depend WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
			AND objid = (SELECT oid FROM pg_rewrite WHERE ev_class = rel AND rulename = '_RETURN') OFFSET 0) down (next))
		SELECT rel FROM related`
}

// named selects the OIDs of the relations whose schemas and names another query selects.
func named(pairs string) string {
	return `SELECT (SELECT oid FROM pg_class WHERE relname = relation::name AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = schema::name))
		FROM (` + pairs + `) pairs (schema, relation)`
}

const (
	// Only its own session can use a temporary relation.
	lasting     = `relkind IN ('r', 'p', 'f', 'v', 'm', 'S') AND relpersistence <> 't'`
	userSchemas = `SELECT oid FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'`
)

var (
	databaseQuery = `SELECT oid, datname::text, datdba, NOT datallowconn, datconnlimit IN (0, -2), grants.* FROM pg_database` +
		withGrants(entries("datacl", "'d'", "datdba"))
	schemaQuery  = `SELECT oid, 0::oid, nspname::text, '', nspowner, grants.* FROM pg_namespace` + withGrants(entries("nspacl", "'n'", "nspowner"))
	routineQuery = `SELECT oid, pronamespace, proname::text, oidvectortypes(proargtypes), proowner, grants.* FROM pg_proc` +
		withGrants(entries("proacl", "'f'", "proowner"))
	relationQuery = `SELECT c.oid, relnamespace, relname::text, '', relowner, grants.*, relkind::text, relrowsecurity, relforcerowsecurity, relispopulated,
		relhassubclass AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid OFFSET 0), ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno)
		FROM pg_class c` + withGrants(entries("relacl", `CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char"`, "relowner")+`
		UNION ALL SELECT grantee, privilege_type, attname::text, attnum FROM pg_attribute, aclexplode(nullif(attacl, '{}'))
		WHERE attrelid = c.oid AND attacl IS NOT NULL AND NOT attisdropped ORDER BY 4`) + ` WHERE ` + lasting
)

// viewQuery looks into the stored query. pg_depend alone does not say which relation takes the writes,
// and also lists those that are only named in a regclass. pg_relation_is_updatable
// waits for a lock, so it is called only if $2 asks for writes.
const viewQuery = `SELECT c.oid,
		EXISTS (SELECT FROM pg_options_to_table(reloptions) WHERE CASE option_name WHEN 'security_invoker' THEN option_value::bool END),
		ev_action::text !~ ':hasSubLinks true|:cteList \(',
		CASE WHEN $2 AND relkind = 'v' THEN pg_relation_is_updatable(c.oid, true) ELSE 0 END,
		(SELECT coalesce(bit_or(bit), 0) FROM (VALUES (4, '2', 16), (8, '3', 4), (16, '4', 8)) writes (bit, of_rule, of_trigger)
		 WHERE EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND is_instead AND ev_type::text = of_rule OFFSET 0)
		    OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgtype & 64 > 0 AND tgtype & of_trigger > 0 OFFSET 0)),
		(SELECT json_agg(json_build_object('oid', source::int8, 'columns', ARRAY(
			SELECT (SELECT attname FROM pg_attribute WHERE attrelid = source AND attnum = refobjsubid) FROM pg_depend
			WHERE classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass AND refobjid = source AND refobjsubid <> 0)) ORDER BY place)
		 FROM (SELECT m[1]::oid, min(n) FROM regexp_matches(ev_action::text, ' :relid ([0-9]+) ', 'g') WITH ORDINALITY found (m, n) GROUP BY 1) s (source, place)
		 WHERE source <> c.oid)
	FROM pg_class c JOIN pg_rewrite r ON ev_class = c.oid AND rulename = '_RETURN' WHERE c.oid = ANY($1)`

type rawGrants struct {
	grantees            []uint32
	privileges, columns []string
}

// merged has one grant for what several grantors gave, and one for all of a grantee's columns.
func (raw rawGrants) merged() (all []grant) {
	type key struct {
		to        uint32
		privilege string
		whole     bool
	}
	places := map[key]int{}
	for i, column := range raw.columns {
		k := key{raw.grantees[i], raw.privileges[i], column == ""}
		if _, known := places[k]; !known {
			places[k], all = len(all), append(all, grant{to: k.to, privilege: k.privilege})
		}
		if g := &all[places[k]]; !k.whole && !slices.Contains(g.columns, column) {
			g.columns = append(g.columns, column)
		}
	}
	return all
}

// ReadDatabases returns a Catalog without Objects for each database, by name. It enters none of them.
func ReadDatabases(ctx context.Context, s *postgres.Session, roles *Roles) ([]*Catalog, error) {
	return readDatabases(ctx, s, roles, ` ORDER BY datname`)
}

func readDatabases(ctx context.Context, s *postgres.Session, roles *Roles, which string) (all []*Catalog, err error) {
	rows, err := s.Query(ctx, databaseQuery+which)
	if err == nil {
		all, err = pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Catalog, error) {
			var raw rawGrants
			o := &Object{Name: Name{Type: Database}}
			c := &Catalog{Database: o, roles: roles, actors: map[uint32]*actor{}}
			err := row.Scan(&o.oid, &o.Name.Name, &o.owner, &c.Closed, &c.full, &raw.grantees, &raw.privileges, &raw.columns)
			o.grants = raw.merged()
			return c, err
		})
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the databases: %w", err)
	}
	return all, nil
}

// Read reads what decides these privileges on these objects of the session's database. Other objects cost nothing.
func Read(ctx context.Context, s *postgres.Session, roles *Roles, objects []Name, privileges []string) (*Catalog, error) {
	var relations, routines [2][]string
	var schemas []string
	for _, n := range objects {
		switch n.Type {
		case Table, Sequence:
			relations = [2][]string{append(relations[0], n.Schema), append(relations[1], n.Name)}
		case Routine:
			routines = [2][]string{append(routines[0], n.Schema), append(routines[1], n.Name)}
		case Schema:
			schemas = append(schemas, n.Name)
		}
	}
	const pairs = `SELECT * FROM unnest($1::text[], $2::text[])`
	r := reader{session: s, writes: slices.ContainsFunc(privileges, func(p string) bool { return writeBits[p] != 0 })}
	r.relations(ctx, `c.oid = ANY(ARRAY(`+related(named(pairs))+`))`, relations[0], relations[1])
	if routines[0] != nil {
		r.routines(ctx, `proname = ANY($2::text[]::name[]) AND pronamespace IN (SELECT oid FROM pg_namespace WHERE nspname = ANY($1::text[]::name[]))`, routines[0], routines[1])
	}
	r.schemas(ctx, `nspname = ANY($2::text[]::name[])`, schemas)
	return r.catalog(ctx, roles)
}

// ReadAll reads all objects of the session's database, except PostgreSQL's own.
func ReadAll(ctx context.Context, s *postgres.Session, roles *Roles) (*Catalog, error) {
	r := reader{session: s, writes: true}
	r.relations(ctx, `relnamespace IN (`+userSchemas+`)`)
	r.routines(ctx, `pronamespace IN (`+userSchemas+`)`)
	r.schemas(ctx, `oid IN (`+userSchemas+`)`)
	return r.catalog(ctx, roles)
}

// A reader collects objects, and does nothing after its first error.
type reader struct {
	session *postgres.Session
	writes  bool
	rows    []*row
	err     error
}

// A row is an object that still refers to others by OID.
type row struct {
	Object
	schema  uint32
	parents []uint32
}

// each plans the query for its arguments, as a kept plan might scan a whole catalog.
func (r *reader) each(ctx context.Context, query string, args []any, fn func(pgx.Rows) error) {
	if r.err != nil {
		return
	}
	var rows pgx.Rows
	if rows, r.err = r.session.Query(ctx, query, append([]any{pgx.QueryExecModeExec}, args...)...); r.err != nil {
		return
	}
	for r.err == nil && rows.Next() {
		r.err = fn(rows)
	}
	rows.Close()
	r.err = cmp.Or(r.err, rows.Err())
}

func (r *reader) objects(ctx context.Context, t Type, query string, args []any) {
	r.each(ctx, query, args, func(rows pgx.Rows) error {
		var raw rawGrants
		o := &row{Object: Object{Name: Name{Type: t}}}
		targets := []any{&o.oid, &o.schema, &o.Name.Name, &o.Arguments, &o.owner, &raw.grantees, &raw.privileges, &raw.columns}
		if t == Table {
			targets = append(targets, &o.kind, &o.RowSecurity, &o.forced, &o.populated, &o.Children, &o.parents)
		}
		err := rows.Scan(targets...)
		if o.kind == "S" {
			o.Type = Sequence
		}
		o.grants, r.rows = raw.merged(), append(r.rows, o)
		return err
	})
}

func (r *reader) routines(ctx context.Context, condition string, args ...any) {
	r.objects(ctx, Routine, routineQuery+` WHERE `+condition, args)
}

// relations must be read first.
func (r *reader) relations(ctx context.Context, condition string, args ...any) {
	r.objects(ctx, Table, relationQuery+` AND `+condition, args)
	byOID := map[uint32]*Object{}
	var views []uint32
	for _, o := range r.rows {
		if byOID[o.oid] = &o.Object; o.kind == plainView || o.kind == copyingView {
			views = append(views, o.oid)
		}
	}
	for _, o := range r.rows {
		for _, parent := range o.parents {
			if byOID[parent] != nil {
				o.above = append(o.above, byOID[parent])
			}
		}
	}
	r.each(ctx, viewQuery+` ORDER BY relname, c.oid`, []any{views, r.writes}, func(rows pgx.Rows) error {
		var oid uint32
		var v view
		var sources []struct {
			OID     uint32
			Columns []string
		}
		if err := rows.Scan(&oid, &v.invoker, &v.strict, &v.writable, &v.diverted, &sources); err != nil {
			return err
		}
		for i, s := range sources {
			if o := byOID[s.OID]; o != nil {
				v.sources, o.above = append(v.sources, source{o, s.Columns}), append(o.above, byOID[oid])
			} else if i == 0 {
				v.diverted = v.writable // The writes go to one of PostgreSQL's own relations, which was not read.
			}
		}
		byOID[oid].view = v
		return nil
	})
}

// schemas must be read last, as it adds those of the other objects. Its condition's arguments start at $2.
func (r *reader) schemas(ctx context.Context, condition string, args ...any) {
	var needed []uint32
	for _, o := range r.rows {
		needed = append(needed, o.schema)
	}
	slices.Sort(needed)
	r.objects(ctx, Schema, schemaQuery+` WHERE oid = ANY($1) OR `+condition, append([]any{slices.Compact(needed)}, args...))
}

func (r *reader) catalog(ctx context.Context, roles *Roles) (*Catalog, error) {
	if r.err != nil {
		return nil, fmt.Errorf("cannot read the privileges: %w", r.err)
	}
	databases, err := readDatabases(ctx, r.session, roles, ` WHERE datname = current_database()`)
	if err != nil {
		return nil, err
	}
	c, schemas := databases[0], map[uint32]*Object{}
	for _, o := range r.rows {
		if o.Type == Schema {
			schemas[o.oid] = &o.Object
		}
	}
	for _, o := range r.rows {
		if o.Type != Schema {
			// A schema that was dropped meanwhile gives nobody USAGE.
			o.in = cmp.Or(schemas[o.schema], &Object{Name: Name{Type: Schema}})
			o.Schema = o.in.Name.Name
		}
		c.Objects = append(c.Objects, &o.Object)
	}
	slices.SortFunc(c.Objects, func(a, b *Object) int {
		return cmp.Or(slices.Index(Types, a.Type)-slices.Index(Types, b.Type),
			cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name.Name, b.Name.Name), cmp.Compare(a.Arguments, b.Arguments))
	})
	return c, nil
}
