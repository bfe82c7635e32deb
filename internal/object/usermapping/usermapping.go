// Package usermapping reads and changes how a role logs in to a foreign server.
package usermapping

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/options"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A UserMapping is postgresql_user_mapping.
type UserMapping struct {
	User     string          `json:"user_name" sql:"-"`
	Server   string          `json:"server_name" sql:"-"`
	Database string          `json:"database" sql:"-"`
	Options  options.Options `json:"options" sql:"-"`
}

// ID implements object.Object.
func (m UserMapping) ID() string { return m.User + "." + m.Server }

// Facts are what a plan needs beside the mapping.
type Facts struct {
	// Options are nil where the server hides them from the admin. Read clears them, as they hold the password.
	Options []string `sql:"umoptions"`
	// OptionNames can be seen by a member of ServerOwner even then.
	OptionNames []string
	ServerOwner []string
}

type (
	// Want is what a plan should reach.
	Want = object.Want[UserMapping]
	// Got is what it starts from.
	Got = object.Got[UserMapping, Facts]
)

var table = object.NewTable[UserMapping, Facts](`JOIN pg_user_mappings ON usename = a AND srvname = b`, "umid")

// Definition is that of the kind UserMapping.
var Definition = object.Definition[UserMapping, Facts]{
	Normalize: func(m *UserMapping) error {
		m.User = privileges.NormalGrantee(m.User)
		return m.Options.Normalize()
	},
	Classes: []object.Class{object.UserMappings},
	Covers:  func(m UserMapping) []object.Cover { return object.UserMappings.Whole(m.Database, m.Server, m.User) },
	Touches: func(m UserMapping) tenancy.Touches {
		return tenancy.Listed("UserMapping").In("database", tenancy.Database, m.Database)
	},
	Read:  Read,
	Watch: func(_ postgres.Info, m UserMapping) drift.Probe { return table.Probe(m.User, m.Server) },
	Plan:  Plan,
	Losses: func(m UserMapping, _ object.Step) []object.Loss {
		return []object.Loss{{Role: m.User, What: "its user mapping", On: "server " + m.Server}}
	},
	PlanDelete: func(want Want, got Got) (object.Plan, error) {
		plan, err := object.DeleteByTerraform(want, got)
		return plan.WithRights(got.Facts.ServerOwner...), err
	},
}

// Read looks the mapping up. Options that the admin cannot see are taken to be as they were last applied.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) error {
	m, facts := want.Object, &got.Facts
	if err := table.Read(ctx, s, got, m.User, m.Server); err != nil {
		return err
	}
	switch stored := options.Parse(facts.Options); {
	case facts.Options != nil || s.Superuser:
		if got.Object.Options = stored.Public(); want.Secret != nil && stored["password"] != string(want.Secret) {
			got.Differs("password")
		}
	case !want.Applied.Current():
		got.Differs("options")
	}
	facts.Options = nil
	return s.QueryRow(ctx, `
		SELECT ARRAY(SELECT pg_get_userbyid(srvowner)::text FROM pg_foreign_server WHERE srvname = $2::text),
		       ARRAY(SELECT option_name::text FROM information_schema.user_mapping_options
		             WHERE authorization_identifier = CASE WHEN $1 = 'public' THEN 'PUBLIC' ELSE $1 END AND foreign_server_name = $2::text)`,
		m.User, m.Server).Scan(&facts.ServerOwner, &facts.OptionNames)
}

// Plan updates the mapping by SQL. Terraform must know the old values to change
// them, and its replacement would lose a password that the admin cannot see.
func Plan(want Want, got Got) (object.Plan, error) {
	m := want.Object
	if m.Options = maps.Clone(m.Options); want.Secret != nil {
		m.Options["password"] = object.Secret
	}
	step := object.TerraformCreate(m)
	if got.Exists {
		step = update(m, got)
	}
	return object.Steps(step).WithRights(got.Facts.ServerOwner...), nil
}

func update(m UserMapping, got Got) object.Step {
	var clauses []string
	for _, name := range got.Facts.OptionNames {
		if _, replaced := m.Options[name]; replaced || !options.IsSecret(name) {
			clauses = append(clauses, "DROP "+postgres.Ident(name))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.Options)) {
		value := m.Options[name]
		if value != object.Secret {
			value = postgres.Literal(value)
		}
		clauses = append(clauses, "ADD "+postgres.Ident(name)+" "+value)
	}
	if len(clauses) == 0 {
		return object.Step{}
	}
	statement := "ALTER USER MAPPING FOR " + postgres.Ident(m.User) + " SERVER " + postgres.Ident(m.Server) + " OPTIONS (" + strings.Join(clauses, ", ") + ")"
	return object.SQL(object.Update, statement).Making(got.Changes)
}
