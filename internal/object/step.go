package object

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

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
	// Independent is set if a step is worth running even after the server has refused an earlier one.
	Independent bool
	// Slow says what the steps may wait a long time for, if anything. Such plans take none of the others' turns.
	Slow string
	// Resumes is set for a create that an ordinary update would not finish, were it interrupted.
	Resumes bool
	// Stays says why a deletion is done although it leaves the object, if it does.
	Stays string
	// Cutoff, if set in a removal, is the server's time before the steps. It is stored before they
	// run, and comes back in the Clock until they have all succeeded.
	Cutoff time.Time
}

// Changes are those of all steps.
func (p Plan) Changes() (all Changes) {
	for _, s := range p.Steps {
		all = append(all, s.Changes...)
	}
	return all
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
	// Changes default, for a create, to every field of the spec, and for a delete, to every field of the object.
	Changes Changes
	// Loses is set if someone has less access afterwards. A delete and a change of owner need not say so.
	Loses bool
	// Waits matters in an Independent plan. A step that Loses then runs only if all earlier
	// ones that give have worked, and one that gives only if all that take have.
	Waits bool
	// Losses say who loses what, where that can be told. Those of the Definition are added.
	Losses []Loss

	Terraform *Call
	SQL       []string
	// AtLeast is the part of the SQL that takes access away. It runs alone if the server refuses the whole.
	AtLeast []string
	// Lock is taken before the SQL.
	Lock Lock
	// In names the database to run the SQL in, if that is not the object's Place.
	In string
	// As names a grantor whose grants the SQL takes back, and so must run as.
	As string
	// OnStandby is set if a standby can run the step.
	OnStandby bool
	// Borrow names roles that the SQL needs the rights of, even if the admin
	// must not stay their member. See postgres.Session.Borrowing.
	Borrow []string
	// Guard, if set, runs the SQL in the runner's place.
	Guard Guard
	// Undo is SQL that takes the step back, if the server refuses a later one.
	Undo []string
	// Temporary is set if the Changes must not outlast a plan that fails, however it fails.
	Temporary bool
}

// A Lock keeps migrations off some tables while a step changes their rows in the
// catalog. Without it, the migration would fail with "tuple concurrently updated".
// It holds up no query, insert, update or delete.
type Lock struct {
	// Tables are SQL.
	Tables []string
	// BesideMaintenance asks for a weaker lock, which a vacuum or an index build that is running allows.
	BesideMaintenance bool
}

// waits is false for several tables, as waiting for one while holding another could deadlock.
func (l Lock) waits() bool { return len(l.Tables) <= 1 }

func (l Lock) statements() []string {
	if len(l.Tables) == 0 {
		return nil
	}
	mode := "SHARE UPDATE EXCLUSIVE MODE"
	if l.BesideMaintenance {
		mode = "ACCESS SHARE MODE"
	}
	if !l.waits() {
		mode += " NOWAIT"
	}
	return []string{"LOCK TABLE ONLY " + strings.Join(l.Tables, ", ONLY ") + " IN " + mode}
}

// Secret stands in a step for the value of the kind's Secret field: as a literal
// in SQL, and as a whole string in a Call. So a plan holds no secret. No other
// text can be mistaken for it, as specs and catalogs hold no NUL.
const Secret = "\x00"

// A Call has Terraform turn Prior into Config. Nil stands for no object.
type Call struct {
	Prior, Config kind.Values
	// UsersPath is set if the call must look for names as a plain login to the database would.
	UsersPath bool
}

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

func values(o Object) (v kind.Values) {
	_ = json.Unmarshal(kind.Encode(o), &v) // An Object is a struct.
	return v
}

func state(o Object) kind.Values {
	v := values(o)
	v["id"] = kind.Encode(o.ID())
	return v
}
