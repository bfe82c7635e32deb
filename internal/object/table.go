package object

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A Table is where the catalog keeps a kind's objects. Both the read of one object
// and the probe for drift are made from it, so a field that is read is also watched.
//
// Each field of T and F gives its column in a tag, like `sql:"rolcanlogin"`. The
// tag `sql:"-"` marks one that the server does not keep, or that Read fills in by other means.
type Table[T Object, F any] struct {
	// Watched is the query of the probe.
	Watched string

	query string
	// everyOf is the query for the objects whose names another one selects.
	everyOf       func(names string) string
	object, facts [][]int
}

// NewTable takes the joins that lead from w to the object. That is one row with
// the object's names in the columns a, b and c, as in a drift.Probe. Also lists
// further columns to watch, at least the OID.
func NewTable[T Object, F any](joins, also string) *Table[T, F] {
	t := &Table[T, F]{}
	var objectColumns, factColumns []string
	t.object, objectColumns = tagged(reflect.TypeFor[T]())
	t.facts, factColumns = tagged(reflect.TypeFor[F]())
	columns := strings.Join(slices.Concat(objectColumns, factColumns), ", ")
	t.query = "SELECT " + columns + " FROM (SELECT $1::text::name, $2::text::name, $3::text::name) w (a, b, c) " + joins
	t.everyOf = func(names string) string {
		return "SELECT " + columns + ", w.* FROM (" + names + ") w (a, b, c) " + joins
	}
	t.Watched = drift.Query(columns+", "+also, joins)
	return t
}

func tagged(t reflect.Type) (fields [][]int, columns []string) {
	for _, f := range reflect.VisibleFields(t) {
		if column := f.Tag.Get("sql"); column != "" && column != "-" {
			fields, columns = append(fields, f.Index), append(columns, column)
		}
	}
	return fields, columns
}

// Read fills in got's tagged fields, and whether the object exists.
func (t *Table[T, F]) Read(ctx context.Context, s *postgres.Session, got *Got[T, F], names ...string) error {
	n := drift.Names(names...)
	return t.scan(s.QueryRow(ctx, t.query, n[0], n[1], n[2]), got)
}

// ReadByOID is Read for objects that share their names. Column holds the OID.
func (t *Table[T, F]) ReadByOID(ctx context.Context, s *postgres.Session, got *Got[T, F], column string, oid uint32, names ...string) error {
	n := drift.Names(names...)
	return t.scan(s.QueryRow(ctx, t.query+" WHERE "+column+" = $4", n[0], n[1], n[2], oid), got)
}

// ReadEach is Read, in one query, for all the objects whose three names another query selects.
func (t *Table[T, F]) ReadEach(ctx context.Context, s *postgres.Session, query string, fn func(names [3]string, got Got[T, F])) error {
	rows, err := s.Query(ctx, t.everyOf(query))
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var n [3]string
		got := Got[T, F]{Server: s.Info}
		if err := t.scan(rows, &got, &n[0], &n[1], &n[2]); err != nil {
			return err
		}
		fn(n, got)
	}
	return rows.Err()
}

func (t *Table[T, F]) scan(row pgx.Row, got *Got[T, F], more ...any) error {
	var targets []any
	for _, index := range t.object {
		targets = append(targets, reflect.ValueOf(&got.Object).Elem().FieldByIndex(index).Addr().Interface())
	}
	for _, index := range t.facts {
		targets = append(targets, reflect.ValueOf(&got.Facts).Elem().FieldByIndex(index).Addr().Interface())
	}
	err := row.Scan(append(targets, more...)...)
	if got.Exists = err == nil; errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	return err
}

// Probe watches the object with these names.
func (t *Table[T, F]) Probe(names ...string) drift.Probe {
	return drift.Probe{Query: t.Watched, Names: drift.Names(names...)}
}
