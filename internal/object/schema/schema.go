// Package schema reads a PostgreSQL schema. Terraform makes all its changes.
package schema

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/drift"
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

var table = object.NewTable[Schema, object.NoFacts](`JOIN pg_namespace ON nspname = a`, "oid")

// Definition is that of the kind Schema.
var Definition = object.Definition[Schema, object.NoFacts]{
	Classes: []object.Class{object.Schemas},
	Covers:  func(s Schema) []object.Cover { return object.Schemas.Whole(s.Database, s.Name) },
	System:  func(_ *postgres.Session, s Schema) bool { return names.SystemSchema(s.Name) },
	Touches: func(s Schema) tenancy.Touches { return shared.Within(nil, s.Database, "name", s.Name) },
	Read:    Read,
	Watch:   func(_ postgres.Info, s Schema) drift.Probe { return table.Probe(s.Name) },
}

// Read looks the schema up.
func Read(ctx context.Context, s *postgres.Session, want object.Want[Schema], got *object.Got[Schema, object.NoFacts]) error {
	return table.Read(ctx, s, got, want.Object.Name)
}
