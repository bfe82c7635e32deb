package object

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A Plan is all that a write would do, as a value.
type Plan struct {
	// Rights are the roles that the admin must be a member of. The owners of
	// the object itself need not be listed.
	Rights []string
	Steps  []Step
	// Unmet is why the object will still differ from the spec after the steps, if it will.
	Unmet error
}

// Steps is the plan of those steps that have something to do.
func Steps(steps ...Step) Plan {
	plan := Plan{}
	for _, s := range steps {
		if s.Terraform != nil || len(s.SQL) > 0 {
			plan.Steps = append(plan.Steps, s)
		}
	}
	return plan
}

// WithRights adds to the plan's Rights.
func (p Plan) WithRights(roles ...string) Plan {
	p.Rights = slices.Concat(p.Rights, roles)
	return p
}

// An Action is what a step does to the object.
type Action string

// The actions.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	// Assist prepares for another step, or tidies up after one.
	Assist Action = "assist"
)

// A Step is one call to Terraform, or one transaction of SQL.
type Step struct {
	Action Action
	// Changes default, for a create, to every field of the spec.
	Changes Changes
	// Loses is set if someone has less access afterwards. A delete and a change of owner need not say so.
	Loses bool

	Terraform *Call
	SQL       []string
	// Borrow names roles that the SQL needs the rights of, even if the admin
	// must not stay their member. See postgres.Session.RunAs.
	Borrow []string
	// Guard, if set, runs the SQL in the runner's place.
	Guard Guard
	// Undo is SQL that takes the step back, if the server refuses a later one.
	Undo []string
}

// Secret stands in a step for the value of the kind's Secret field: as a literal
// in SQL, and as a whole string in a Call. So a plan holds no secret. No other
// text can be mistaken for it, as specs and catalogs hold no NUL.
const Secret = "\x00"

// A Call has Terraform turn Prior into Config. Nil stands for no object.
type Call struct{ Prior, Config kind.Values }

// A Guard runs statements in a transaction, and commits only if their effect is
// acceptable. It is for what cannot be known until they have run.
type Guard interface {
	Run(ctx context.Context, s *postgres.Session, statements []string) error
}

// ErrNoEffect says that a deletion's steps all succeeded, and that it is still not done.
var ErrNoEffect = errors.New("the object is still there")

// SQL is a step of statements.
func SQL(action Action, statements ...string) Step { return Step{Action: action, SQL: statements} }

// TerraformCreate is the step that has Terraform create an object.
func TerraformCreate(config Object) Step {
	return Step{Action: Create, Terraform: &Call{Config: values(config)}}
}

// TerraformUpdate is the step that has Terraform change an object.
func TerraformUpdate(prior, config Object) Step {
	return Step{Action: Update, Terraform: &Call{Prior: state(prior), Config: values(config)}}
}

// TerraformDestroy is the step that has Terraform drop an object.
func TerraformDestroy(prior Object) Step {
	return Step{Action: Delete, Terraform: &Call{Prior: state(prior)}}
}

// Making says which changes the step makes to an object that exists.
func (s Step) Making(changes Changes) Step {
	s.Action, s.Changes = Update, changes
	return s
}

// Losing marks the step as one that takes access away, if it does.
func (s Step) Losing(loses bool) Step {
	s.Loses = loses
	return s
}

// PlanByTerraform is the Plan of a kind that Terraform writes correctly.
func PlanByTerraform[T Object, F any](want Want[T], got Got[T, F]) (Plan, error) {
	if !got.Exists {
		return Steps(TerraformCreate(want.Object)), nil
	}
	return Steps(TerraformUpdate(got.Object, want.Object).Making(got.Changes)), nil
}

// DeleteByTerraform is the PlanDelete of a kind that Terraform drops correctly.
func DeleteByTerraform[T Object, F any](_ Want[T], got Got[T, F]) (Plan, error) {
	if !got.Exists {
		return Plan{}, nil
	}
	return Steps(TerraformDestroy(got.Object)), nil
}

// A Change is one field's way from what it is to what it should be. From and To
// are nil where the server does not show them, as for a password.
type Change struct {
	Field string
	// On names the object, if the field applies to several.
	On       string
	From, To json.RawMessage
}

// Changes are sorted by field.
type Changes []Change

// Diff lists how got differs from want.
func Diff[T Object](want, got T) Changes { return diff(values(want), values(got)) }

func diff(want, got kind.Values) (changes Changes) {
	for _, field := range slices.Sorted(maps.Keys(want)) {
		if !kind.Matches(want[field], got[field]) {
			changes = append(changes, Change{Field: field, From: got[field], To: want[field]})
		}
	}
	return changes
}

// Has reports whether any of the fields changes.
func (cs Changes) Has(fields ...string) bool { return len(cs.Only(fields...)) > 0 }

// Only returns the changes to some fields.
func (cs Changes) Only(fields ...string) Changes {
	return slices.DeleteFunc(slices.Clone(cs), func(c Change) bool { return !slices.Contains(fields, c.Field) })
}

// Except returns the changes to all other fields.
func (cs Changes) Except(fields ...string) Changes {
	return slices.DeleteFunc(slices.Clone(cs), func(c Change) bool { return slices.Contains(fields, c.Field) })
}

// Fields names the fields that change.
func (cs Changes) Fields() (fields []string) {
	for _, c := range cs {
		fields = append(fields, c.Field)
	}
	return slices.Compact(fields)
}

// Clauses gives a statement for each changed field that has a clause.
func (cs Changes) Clauses(prefix string, clauses map[string]string) (statements []string) {
	for _, field := range cs.Fields() {
		if clause, ok := clauses[field]; ok {
			statements = append(statements, prefix+" "+clause)
		}
	}
	return statements
}

func values(o Object) (v kind.Values) {
	_ = json.Unmarshal(kind.Encode(o), &v) // An Object is a struct.
	return v
}

func state(o Object) kind.Values {
	v := values(o)
	v["id"] = kind.Encode(o.ID())
	return v
}
