// Package extension reads an installed extension. Terraform makes all its changes.
package extension

import (
	"context"
	"fmt"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/shared"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// An Extension is postgresql_extension.
type Extension struct {
	Name          string `json:"name" sql:"-"`
	Database      string `json:"database" sql:"-"`
	Schema        string `json:"schema,omitempty" sql:"nspname"`
	Version       string `json:"version,omitempty" sql:"extversion"`
	CreateCascade bool   `json:"create_cascade" sql:"-"`
	DropCascade   bool   `json:"drop_cascade" sql:"-"`
}

// ID implements object.Object.
func (e Extension) ID() string { return e.Database + "." + e.Name }

// Facts are what a plan needs beside the extension.
type Facts struct {
	Owner string `sql:"pg_get_userbyid(extowner)"`
	// FixedSchema is set if the extension chooses its own schema. It is read only when needed.
	FixedSchema bool
}

type (
	// Want is what a plan should reach.
	Want = object.Want[Extension]
	// Got is what it starts from.
	Got = object.Got[Extension, Facts]
)

var table = object.NewTable[Extension, Facts](`JOIN pg_extension e ON extname = a JOIN pg_namespace n ON n.oid = extnamespace`, "e.oid")

// Definition is that of the kind Extension.
var Definition = object.Definition[Extension, Facts]{
	Classes: []object.Class{object.Extensions},
	Covers:  func(e Extension) []object.Cover { return object.Extensions.Whole(e.Database, e.Name) },
	Touches: func(e Extension) tenancy.Touches {
		return shared.Within(nil, e.Database, "schema", e.Schema).Installs(e.Name, e.CreateCascade)
	},
	Read:  Read,
	Watch: func(_ postgres.Info, e Extension) drift.Probe { return table.Probe(e.Name) },
	Plan:  Plan,
	Needs: needs,
	Explain: func(_ Want, _ Got, err error) error {
		// A managed service refuses an extension this way until it is on the service's list.
		if postgres.Code(err) == "0A000" && fault.ReasonOf(postgres.Classify(err)) == fault.InvalidInput {
			return fault.Failed.Errorf("%w", err)
		}
		return err
	},
}

// Read looks the extension up.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) error {
	err := table.Read(ctx, s, got, want.Object.Name)
	if err == nil && needsSchema(want, *got) {
		got.Facts.FixedSchema, err = s.Exists(ctx, `SELECT FROM pg_available_extension_versions WHERE name = $1 AND schema IS NOT NULL`, want.Object.Name)
	}
	return err
}

// needsSchema reports whether the default schema must be spelled out. On a shared
// server, the search path of Terraform's sessions would make it pg_catalog.
func needsSchema(want Want, got Got) bool {
	return !got.Exists && !want.Deleting && want.Tenant.Shared && want.Object.Schema == ""
}

// Plan installs or updates the extension.
func Plan(want Want, got Got) (object.Plan, error) {
	// With CASCADE, PostgreSQL ignores the schema for an extension that has its own.
	if needsSchema(want, got) && (!got.Facts.FixedSchema || want.Object.CreateCascade) {
		want.Object.Schema = syntax.Public
	}
	plan, err := object.PlanByTerraform(want, got)
	plan.Steps[0].Terraform.UsersPath = !want.Tenant.Shared // It says which schema is the default.
	return plan, err
}

func needs(want Want, got Got) postgres.Needs {
	trusted := postgres.Need{
		Met:       "SELECT bool_or(trusted OR NOT superuser) FROM pg_available_extension_versions WHERE name = " + postgres.Literal(want.Object.Name),
		Otherwise: "only a superuser may install this extension; use a config whose admin is one",
	}
	if s := got.Server.Service; s.Managed() {
		trusted.Otherwise = fmt.Sprintf("%s lets only members of %s install this extension, and only if it is on the service's list", s.Name, s.Admins)
	}
	e := want.Object
	available := postgres.Need{
		Met:       "EXISTS (SELECT FROM pg_available_extension_versions WHERE name = " + postgres.Literal(e.Name) + " AND " + postgres.Literal(e.Version) + " IN ('', version))",
		Otherwise: "the server does not offer the extension " + strings.TrimSpace(e.Name+" "+e.Version) + "; see pg_available_extension_versions", Reason: fault.DependencyNotFound,
	}
	toWrite := append(postgres.Needs{available, trusted}, got.Server.NeedsPrivilege("CREATE", "DATABASE", want.Object.Database).If(!got.Exists)...)
	return append(toWrite.If(!want.Deleting), got.Server.NeedsRightsOf(got.Facts.Owner)...)
}
