// Package rowsecurity reads and changes a table's row-level security and its policies.
package rowsecurity

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/shared"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A RowSecurity is that of one table.
type RowSecurity struct {
	Database string   `json:"database" sql:"-"`
	Schema   string   `json:"schema" sql:"-"`
	Table    string   `json:"table" sql:"-"`
	Enabled  bool     `json:"enabled" sql:"relrowsecurity"`
	Forced   bool     `json:"forced" sql:"relforcerowsecurity"`
	Policies []Policy `json:"policies" sql:"policies"`
	// Recorded has a digest for each expression that is known to be as wanted only because it was written so.
	Recorded []string `json:"recorded_expressions,omitempty" sql:"-"`
}

// A Policy is one of a table's.
type Policy struct {
	Name        string   `json:"name"`
	Command     string   `json:"command"`
	Roles       []string `json:"roles"`
	Restrictive bool     `json:"restrictive,omitempty"`
	Using       string   `json:"using,omitempty"`
	WithCheck   string   `json:"with_check,omitempty"`
}

// ID implements object.Object.
func (r RowSecurity) ID() string { return r.Database + "." + r.Schema + "." + r.Table }

type (
	// Want is what a plan should reach.
	Want = object.Want[RowSecurity]
	// Got is what it starts from.
	Got = object.Got[RowSecurity, Facts]
)

// Class is what a RowSecurity answers for. Its path is the database, the schema and the table.
const Class object.Class = "row security"

// Definition is that of the kind RowSecurity.
var Definition = object.Definition[RowSecurity, Facts]{
	Defaults:   RowSecurity{Schema: syntax.Public, Enabled: true},
	Normalize:  normalize,
	Classes:    []object.Class{Class},
	Covers:     func(r RowSecurity) []object.Cover { return Class.Whole(r.Database, r.Schema, r.Table) },
	System:     func(_ *postgres.Session, r RowSecurity) bool { return names.SystemSchema(r.Schema) },
	Touches:    touches,
	Read:       Read,
	Watch:      watch,
	Plan:       Plan,
	PlanDelete: PlanDelete,
}

// touches has the config list the kind, as just parsing an expression can run the checks of a domain, as the admin.
func touches(r RowSecurity) tenancy.Touches {
	return shared.Within(tenancy.Listed("RowSecurity"), r.Database, "schema", r.Schema).
		Between(tenancy.Touches{}.Names("policies", tenancy.Role, r.roles()...))
}

// roles are all that the policies name.
func (r RowSecurity) roles() (all []string) {
	for _, p := range r.Policies {
		all = append(all, p.Roles...)
	}
	return names.Without(names.Set(all), []string{syntax.Public})
}

func (r RowSecurity) policy(name string) (Policy, bool) {
	if i := slices.IndexFunc(r.Policies, func(p Policy) bool { return p.Name == name }); i >= 0 {
		return r.Policies[i], true
	}
	return Policy{}, false
}

// name is the table's, as SQL.
func (r RowSecurity) name() string { return postgres.Ident(r.Schema, r.Table) }

// searchPath is the statement that gives bare names in an expression their meaning.
func (r RowSecurity) searchPath() string {
	return "SET LOCAL search_path = pg_catalog, " + postgres.Ident(r.Schema) + ", public"
}

func byName(a, b Policy) int { return strings.Compare(a.Name, b.Name) }

func normalize(r *RowSecurity) error {
	r.Policies = append([]Policy{}, r.Policies...)
	for i := range r.Policies {
		p := &r.Policies[i]
		switch {
		case p.Name == "":
			return kind.Invalid("policies", "name of item %d is required", i)
		case slices.ContainsFunc(r.Policies[:i], func(other Policy) bool { return other.Name == p.Name }):
			return kind.Invalid("policies", "%q is listed twice", p.Name)
		}
		if err := p.normalize(); err != nil {
			return kind.Invalid("policies", "policy %q: %s", p.Name, err)
		}
	}
	slices.SortFunc(r.Policies, byName)
	return nil
}

func (p *Policy) normalize() error {
	p.Command, p.Using, p.WithCheck = cmp.Or(strings.ToUpper(p.Command), syntax.All), strings.TrimSpace(p.Using), strings.TrimSpace(p.WithCheck)
	// Beside public, PostgreSQL stores no other role.
	everyone := slices.ContainsFunc(p.Roles, func(role string) bool { return privileges.NormalGrantee(role) == syntax.Public })
	if p.Roles = names.Set(p.Roles); everyone || len(p.Roles) == 0 {
		p.Roles = []string{syntax.Public}
	}
	switch {
	case !syntax.IsExpression(p.Using):
		return fmt.Errorf("using must %s", syntax.ExpressionForms)
	case !syntax.IsExpression(p.WithCheck):
		return fmt.Errorf("withCheck must %s", syntax.ExpressionForms)
	case p.Using != "" && p.Command == "INSERT":
		return fmt.Errorf("%s reads no rows, so it takes withCheck and not using", p.Command)
	case p.WithCheck != "" && (p.Command == "SELECT" || p.Command == "DELETE"):
		return fmt.Errorf("%s writes no rows, so it takes using and not withCheck", p.Command)
	}
	return nil
}
