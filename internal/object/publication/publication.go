// Package publication reads and changes a publication for logical replication.
package publication

import (
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/shared"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A Publication is postgresql_publication.
type Publication struct {
	Name        string   `json:"name" sql:"-"`
	Database    string   `json:"database" sql:"-"`
	Owner       string   `json:"owner,omitempty" sql:"pg_get_userbyid(pubowner)"`
	Tables      []string `json:"tables" sql:"tables"`
	AllTables   bool     `json:"all_tables,omitempty" sql:"puballtables"`
	Publish     []string `json:"publish_param" sql:"operations"`
	ViaRoot     bool     `json:"publish_via_partition_root_param" sql:"pubviaroot"`
	DropCascade bool     `json:"drop_cascade" sql:"-"`

	Schemas []string `json:"schemas" sql:"schemas"`
	Filters []Filter `json:"table_filters" sql:"filters"`
	// Unwritable has the first tables on which the publication makes UPDATE or DELETE fail.
	Unwritable []string `json:"tables_without_replica_identity,omitempty" sql:"-"`
}

// A Filter narrows what is published of one table.
type Filter struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns,omitempty"`
	Where   string   `json:"where,omitempty"`
}

// filterOf returns a table's filter, which is empty if it has none.
func filterOf(filters []Filter, table string) Filter {
	if i := slices.IndexFunc(filters, func(f Filter) bool { return f.Table == table }); i >= 0 {
		return filters[i]
	}
	return Filter{Table: table}
}

func (f Filter) narrows() bool { return len(f.Columns) > 0 || f.Where != "" }

func byTable(a, b Filter) int { return strings.Compare(a.Table, b.Table) }

// needsIdentity reports whether the tables must have a replica identity.
func (p Publication) needsIdentity() bool {
	return names.Intersect(p.Publish, []string{"update", "delete"})
}

// ID implements object.Object.
func (p Publication) ID() string { return p.Database + "." + p.Name }

type (
	// Want is what a plan should reach.
	Want = object.Want[Publication]
	// Got is what it starts from.
	Got = object.Got[Publication, Facts]
)

// Definition is that of the kind Publication.
var Definition = object.Definition[Publication, Facts]{
	Normalize:  normalize,
	Classes:    []object.Class{object.Publications},
	Covers:     func(p Publication) []object.Cover { return object.Publications.Whole(p.Database, p.Name) },
	Touches:    touches,
	Read:       Read,
	Watch:      watch,
	Plan:       Plan,
	Needs:      needs,
	PlanDelete: PlanDelete,
}

func touches(p Publication) tenancy.Touches {
	all := tenancy.Touches{}.In("database", tenancy.Database, p.Database)
	for _, table := range p.Tables {
		schema, _, _ := strings.Cut(table, ".")
		field := "tables"
		if filterOf(p.Filters, table).narrows() {
			field = "tableFilters"
		}
		all = shared.Within(all, "", field, schema)
	}
	for _, schema := range p.Schemas {
		all = shared.Within(all, "", "schemas", schema)
	}
	return all.PowerIf(slices.ContainsFunc(p.Filters, func(f Filter) bool { return f.Where != "" }), "tableFilters", rowFilters)
}

// rowFilters is a power, as just reading an expression can run the checks of a domain.
const rowFilters = "have the admin apply a row filter"

func normalize(p *Publication) error {
	if p.AllTables && len(p.Tables)+len(p.Schemas)+len(p.Filters) > 0 {
		return kind.Invalid("tables", "cannot be set along with allTables, nor can schemas or tableFilters")
	}
	tables, err := normalizeFilters(p)
	if err != nil {
		return err
	}
	for _, t := range p.Tables {
		parts, err := names.Qualify(t, 2)
		if err != nil {
			return kind.Invalid("tables", "%s", err)
		}
		tables = append(tables, strings.Join(parts, "."))
	}
	if p.Tables = names.Set(tables); p.AllTables {
		p.Tables = nil // Terraform refuses even an empty list then.
	}
	p.Schemas = names.Set(append([]string{}, p.Schemas...))
	given := p.Publish
	p.Publish = slices.DeleteFunc(slices.Clone(syntax.Operations), func(op string) bool {
		return len(given) > 0 && !slices.ContainsFunc(given, func(g string) bool { return strings.EqualFold(g, op) })
	})
	return nil
}

// normalizeFilters returns the tables that the filters name, which are published too.
func normalizeFilters(p *Publication) (tables []string, err error) {
	tables = []string{}
	for i := range p.Filters {
		f := &p.Filters[i]
		parts, err := names.Qualify(f.Table, 2)
		f.Table, f.Columns, f.Where = strings.Join(parts, "."), names.Set(f.Columns), strings.TrimSpace(f.Where)
		switch {
		case err != nil:
			return nil, kind.Invalid("table_filters", "table of item %d: %s", i, err)
		case slices.Contains(tables, f.Table):
			return nil, kind.Invalid("table_filters", "%q is listed twice", f.Table)
		case slices.ContainsFunc(f.Columns, func(c string) bool { return c == "" || len(c) > names.MaxBytes }):
			return nil, kind.Invalid("table_filters", "columns of item %d must each have 1 to %d bytes", i, names.MaxBytes)
		case !syntax.IsExpression(f.Where):
			return nil, kind.Invalid("table_filters", "where of item %d must %s", i, syntax.ExpressionForms)
		}
		tables = append(tables, f.Table)
	}
	p.Filters = slices.DeleteFunc(p.Filters, func(f Filter) bool { return !f.narrows() })
	slices.SortFunc(p.Filters, byTable)
	return tables, nil
}
