package publication

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// Plan updates the publication by SQL. Terraform pastes the owner unquoted, and
// takes an empty list of tables for no change. So an update also sets a new one's owner.
func Plan(want Want, got Got) (object.Plan, error) {
	p := want.Object
	if p.Filters == nil && got.Exists {
		p.Filters = got.Object.Filters
	}
	for _, f := range p.Filters {
		// An adopted publication may set tableFilters, and leave tables out.
		if got.Changes.Has("table_filters") && !slices.Contains(p.Tables, f.Table) {
			p.Tables = append(slices.Clone(p.Tables), f.Table)
		}
	}
	if err := p.checkVersion(got.Server); err != nil {
		return object.Plan{}, err
	}
	p, unsafe := p.withoutUnsafe(want.Tenant, got)
	p, unfit := p.withoutUnfit(got)
	unmet := cmp.Or(unsafe, unfit)
	var first object.Step
	if !got.Exists {
		if unmet != nil {
			return object.Plan{}, unmet
		}
		made := p
		made.Owner = ""
		first = create(made, got.Facts)
		made.Owner = got.Server.Admin
		got.Object, got.Changes = made, object.Diff(p, made)
	}
	plan := object.Steps(first, update(p, got)).WithRights(got.Facts.TableOwners...)
	plan.Unmet = unmet
	return plan, nil
}

func (p Publication) checkVersion(server postgres.Info) error {
	field := "schemas"
	if len(p.Filters) > 0 {
		field = "table_filters"
	}
	if server.Major < 15 && len(p.Schemas)+len(p.Filters) > 0 {
		return kind.Invalid(field, "needs PostgreSQL 15, and the server is %s", server.Version)
	}
	return nil
}

// withoutUnsafe leaves out the tables whose row filter cannot be put back as it was last seen, and says so.
// Only the spec's own filters have been checked before.
func (p Publication) withoutUnsafe(tenant tenancy.Tenant, got Got) (_ Publication, refusal error) {
	for _, f := range p.Filters {
		switch {
		case f.Where == "", got.Exists && slices.Contains(got.Object.Tables, f.Table) && f.sql() == filterOf(got.Object.Filters, f.Table).sql():
			continue
		case tenant.Confined:
			refusal = fmt.Errorf("%s had a row filter, and is not published again without it; publish it in SQL, or set the field to [] for no filter: %w",
				f.Table, tenant.Deny("spec.forProvider.tableFilters", rowFilters))
		case !syntax.IsExpression(f.Where):
			refusal = kind.Invalid("table_filters", "%s had a row filter that cannot be put back; set the field, or publish the table in SQL", f.Table)
		default:
			continue
		}
		p.Tables = names.Without(p.Tables, []string{f.Table})
	}
	return p, refusal
}

// withoutUnfit leaves out what would stop the application's updates and deletes, and says so.
func (p Publication) withoutUnfit(got Got) (Publication, error) {
	var entries, tables []string
	published := names.Set(got.Facts.Unfit)
	for _, u := range got.Facts.UnfitToAdd {
		// One that is published already gets no worse by moving between tables and schemas.
		if _, already := slices.BinarySearch(published, u.Table); !already || !got.Object.needsIdentity() {
			entries, tables = append(entries, u.Entry), append(tables, u.Table)
		}
	}
	if entries = names.Set(entries); len(tables) == 0 || !p.needsIdentity() {
		return p, nil
	}
	p.Tables, p.Schemas = names.Without(p.Tables, entries), names.Without(p.Schemas, entries)
	for _, t := range got.Object.Tables {
		// It was to be published through its schema from now on.
		if schema, _, _ := strings.Cut(t, "."); got.Exists && slices.Contains(entries, schema) && !slices.Contains(p.Tables, t) {
			p.Tables = append(p.Tables, t)
		}
	}
	return p, wouldBreak(tables)
}

// suitsTerraform is false in a database that it cannot reach, and for a name that needs quotes.
// It pastes that as it is, so it would fail on my-pub and turn Upper into upper.
func (p Publication) suitsTerraform(facts Facts) bool {
	return facts.PlainName && syntax.Connectable.MatchString(p.Database)
}

// create also uses SQL for what Terraform lacks.
func create(p Publication, facts Facts) object.Step {
	if p.suitsTerraform(facts) && len(p.Schemas)+len(p.Filters) == 0 {
		return object.TerraformCreate(p)
	}
	scope := ""
	if p.AllTables {
		scope = " FOR ALL TABLES"
	} else if list := p.list(p.Tables, p.Schemas); list != "" {
		scope = " FOR " + list
	}
	step := object.SQL(object.Create, "CREATE PUBLICATION "+ident(p.Name)+scope+" WITH "+p.parameters())
	if len(p.Filters) > 0 {
		step.Guard = KeepWritable{Name: p.Name}
	}
	return step
}

// list names some of the tables, each with its filter, and some of the schemas.
func (p Publication) list(tables, schemas []string) string {
	var parts []string
	if len(tables) > 0 {
		parts = append(parts, "TABLE "+postgres.List(tables, func(t string) string { return filterOf(p.Filters, t).sql() }))
	}
	if len(schemas) > 0 {
		parts = append(parts, "TABLES IN SCHEMA "+postgres.List(schemas, ident))
	}
	return strings.Join(parts, ", ")
}

func (f Filter) sql() string {
	text := tableName(f.Table)
	if len(f.Columns) > 0 {
		text += " (" + postgres.List(f.Columns, ident) + ")"
	}
	if f.Where != "" {
		text += " WHERE (" + f.Where + ")"
	}
	return text
}

// update is one transaction, so that a subscriber misses no change of a table that stays published.
func update(want Publication, got Got) object.Step {
	alter, have := "ALTER PUBLICATION "+ident(want.Name), got.Object
	drop := func(tables, schemas []string) (sql []string) {
		if len(schemas) > 0 {
			sql = append(sql, alter+" DROP TABLES IN SCHEMA "+postgres.List(schemas, ident))
		}
		for _, t := range tables {
			sql = append(sql, alter+" DROP TABLE ONLY "+tableName(t))
		}
		return sql
	}
	changed, heirs := refiltered(want, got)
	lost, lostSchemas := names.Without(have.Tables, want.Tables), names.Without(have.Schemas, want.Schemas)
	sql := drop(slices.Concat(lost, changed, heirs), lostSchemas)
	loses := len(sql)+len(names.Without(have.Publish, want.Publish)) > 0
	if got.Changes.Has("publish_param", "publish_via_partition_root_param") {
		sql = append(sql, alter+" SET "+want.parameters())
	}
	added, addedSchemas := append(names.Without(want.Tables, have.Tables), changed...), names.Without(want.Schemas, have.Schemas)
	if list := want.list(added, addedSchemas); list != "" {
		sql = append(sql, alter+" ADD "+list)
	}
	if got.Changes.Has("owner") {
		sql = append(sql, alter+" OWNER TO "+ident(want.Owner))
	}

	step := object.SQL(object.Update, sql...).Making(got.Changes).Losing(loses)
	if len(want.Filters) > 0 || len(names.Without(want.Publish, have.Publish)) > 0 && len(got.Facts.Unfit) > 0 {
		step.Guard = KeepWritable{Name: want.Name}
	}
	// A table that moves between tables and schemas must not go before it has come.
	moves := len(addedSchemas) > 0 || len(lostSchemas) > 0 && len(added) > 0
	if taken := drop(lost, lostSchemas); len(taken) < len(sql) && !moves {
		step.AtLeast = taken
	}
	return step
}

// refiltered lists the published tables whose filter changes, and their heirs, which come back with them.
func refiltered(want Publication, got Got) (tables, heirs []string) {
	for _, t := range got.Object.Tables {
		if slices.Contains(want.Tables, t) && filterOf(want.Filters, t).sql() != filterOf(got.Object.Filters, t).sql() {
			tables = append(tables, t)
		}
	}
	for _, h := range got.Facts.Heirs {
		if slices.Contains(tables, h.Parent) {
			heirs = append(heirs, h.Table)
		}
	}
	return tables, names.Set(heirs)
}

// PlanDelete drops the publication, by SQL where it would be created so.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	if !got.Exists || want.Object.suitsTerraform(got.Facts) {
		return object.DeleteByTerraform(want, got)
	}
	return object.Steps(object.SQL(object.Delete, "DROP PUBLICATION "+ident(want.Object.Name))), nil
}

func (p Publication) parameters() string {
	return "(publish = " + postgres.Literal(strings.Join(p.Publish, ", ")) + ", publish_via_partition_root = " + strconv.FormatBool(p.ViaRoot) + ")"
}

func tableName(qualified string) string { return postgres.Ident(strings.SplitN(qualified, ".", 2)...) }

func ident(name string) string { return postgres.Ident(name) }

func needs(want Want, got Got) postgres.Needs {
	p := want.Object
	whole := !got.Exists && (p.AllTables || len(p.Schemas) > 0) || got.Changes.Has("schemas") && len(p.Schemas) > 0
	var tables postgres.Needs
	for _, table := range p.Tables {
		if schema, name, _ := strings.Cut(table, "."); !got.Exists || !slices.Contains(got.Object.Tables, table) {
			tables = append(tables, postgres.Need{
				Met:       "EXISTS (SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = " + postgres.Literal(schema) + " AND relname = " + postgres.Literal(name) + ")",
				Otherwise: "spec.forProvider.tables: the server has no table " + tableName(table), Reason: fault.DependencyNotFound,
			})
		}
	}
	return slices.Concat(got.Server.NeedsSuperuser("publish all tables, or those of a schema").If(whole),
		got.Server.NeedsPrivilege("CREATE", "DATABASE", p.Database).If(!got.Exists), tables)
}
