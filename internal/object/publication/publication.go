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
}

// ID implements object.Object.
func (p Publication) ID() string { return p.Database + "." + p.Name }

// The arguments of a plan.
type (
	Want = object.Want[Publication]
	Got  = object.Got[Publication, Facts]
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
	PlanDelete: PlanDelete,
}

func touches(p Publication) tenancy.Touches {
	all := tenancy.Touches{}.In("database", tenancy.Database, p.Database)
	for _, table := range p.Tables {
		schema, _, _ := strings.Cut(table, ".")
		all = shared.Within(all, "", "tables", schema)
	}
	return all
}

func normalize(p *Publication) error {
	if p.AllTables && len(p.Tables) > 0 {
		return kind.Invalid("tables", "cannot be set along with allTables")
	}
	tables := []string{}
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
	given := p.Publish
	p.Publish = slices.DeleteFunc(slices.Clone(syntax.Operations), func(op string) bool {
		return len(given) > 0 && !slices.ContainsFunc(given, func(g string) bool { return strings.EqualFold(g, op) })
	})
	return nil
}
