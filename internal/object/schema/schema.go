// Package schema reads and changes a PostgreSQL schema.
package schema

import (
	"context"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/shared"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A Schema is postgresql_schema.
type Schema struct {
	Name        string `json:"name" sql:"-"`
	Database    string `json:"database" sql:"-"`
	Owner       string `json:"owner,omitempty" sql:"pg_get_userbyid(nspowner)"`
	DropCascade bool   `json:"drop_cascade" sql:"-"`
}

// ID implements object.Object.
func (s Schema) ID() string { return s.Database + "." + s.Name }

type (
	// Want is what a plan should reach.
	Want = object.Want[Schema]
	// Got is what it starts from.
	Got = object.Got[Schema, object.NoFacts]
)

var table = object.NewTable[Schema, object.NoFacts](`JOIN pg_namespace ON nspname = a`, "oid")

// Definition is that of the kind Schema.
var Definition = object.Definition[Schema, object.NoFacts]{
	Classes:    []object.Class{object.Schemas},
	Covers:     func(s Schema) []object.Cover { return object.Schemas.Whole(s.Database, s.Name) },
	System:     func(_ *postgres.Session, s Schema) bool { return names.SystemSchema(s.Name) },
	Touches:    func(s Schema) tenancy.Touches { return shared.Within(nil, s.Database, "name", s.Name) },
	Read:       Read,
	Watch:      func(_ postgres.Info, s Schema) drift.Probe { return table.Probe(s.Name) },
	Plan:       Plan,
	PlanDelete: PlanDelete,
	Needs:      needs,
}

// Read looks the schema up.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) error {
	return table.Read(ctx, s, got, want.Object.Name)
}

// Plan uses SQL where pg_database_owner is involved, which owns public from
// PostgreSQL 15. Terraform would try to make the admin its member, which nobody can be.
func Plan(want Want, got Got) (object.Plan, error) {
	s, owners := want.Object, []string{got.Object.Owner, want.Object.Owner}
	if !slices.Contains(owners, postgres.DatabaseOwner) {
		return object.PlanByTerraform(want, got)
	}
	step := object.SQL(object.Create, "CREATE SCHEMA "+postgres.Ident(s.Name)+" AUTHORIZATION "+postgres.Ident(s.Owner))
	if got.Exists {
		step = object.SQL(object.Update, "ALTER SCHEMA "+postgres.Ident(s.Name)+" OWNER TO "+postgres.Ident(s.Owner)).Making(got.Changes)
	}
	step.Borrow = owners
	return object.Steps(step), nil
}

// PlanDelete uses SQL for the same reason.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	if !got.Exists || got.Object.Owner != postgres.DatabaseOwner {
		return object.DeleteByTerraform(want, got)
	}
	drop := "DROP SCHEMA " + postgres.Ident(want.Object.Name)
	if want.Object.DropCascade {
		drop += " CASCADE"
	}
	return object.Steps(object.Step{Action: object.Delete, SQL: []string{drop}, Borrow: []string{postgres.DatabaseOwner}}), nil
}

func needs(want Want, got Got) postgres.Needs {
	if !want.Deleting {
		return got.Server.NeedsPrivilege("CREATE", "DATABASE", want.Object.Database)
	}
	return postgres.Needs{{
		Met: `NOT EXISTS (SELECT FROM pg_depend JOIN pg_namespace n ON n.oid = refobjid
			WHERE refclassid = 'pg_namespace'::regclass AND deptype = 'n' AND nspname = ` + postgres.Literal(want.Object.Name) + `)`,
		Otherwise: "the schema is not empty; drop what it holds, or set dropCascade", Reason: fault.InUse,
	}}.If(!want.Object.DropCascade)
}
