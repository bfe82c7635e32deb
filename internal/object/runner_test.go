package object_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

const journal = "SELECT entry FROM journal ORDER BY id"

func withJournal(t *testing.T) *objecttest.Fixture {
	objecttest.About(t)
	f := objecttest.Parallel(t, objecttest.Setting{})
	f.SQL("CREATE TABLE journal (id serial, entry text)")
	return f
}

func enter(literal string) string {
	return "INSERT INTO public.journal (entry) VALUES (" + literal + ")"
}

func run(f *objecttest.Fixture, r object.Runner, steps ...object.Step) object.Result {
	return runPlan(f, r, object.Plan{Steps: steps})
}

func runPlan(f *objecttest.Fixture, r object.Runner, plan object.Plan) (result object.Result) {
	f.Must(f.Use(func(s *postgres.Session) error {
		r.Session = s
		result = r.Run(f.Context(), plan)
		return nil
	}))
	return result
}

// guard is a function as an object.Guard.
type guard func(context.Context, *postgres.Session, []string) error

func (g guard) Run(ctx context.Context, s *postgres.Session, sql []string) error {
	return g(ctx, s, sql)
}

func TestTheRunnerStopsAndUndoes(t *testing.T) {
	f := withJournal(t)
	note := func(name string) object.Step {
		return object.Step{SQL: []string{enter("'" + name + "'")}, Undo: []string{enter("'undo " + name + "'")}}
	}
	a, b, call := note("a"), note("b"), object.Step{Terraform: &object.Call{}}
	refused, needsObject, badUndo, guarded := note("c"), object.SQL(object.Update, "DROP ROLE absent"), note("d"), note("e")
	refused.SQL, badUndo.Undo = append(refused.SQL, "SELECT 1/0"), needsObject.SQL
	guarded.Guard = guard(func(ctx context.Context, s *postgres.Session, sql []string) error {
		return s.Run(ctx, append(sql, enter("'guard'"))...)
	})
	partly, temporary := refused, note("t")
	partly.AtLeast, temporary.Temporary = a.SQL, true
	lost, misread := errors.New("no answer"), fmt.Errorf("odd ID: %w", object.ErrMisread)

	for name, tc := range map[string]struct {
		steps     []object.Step
		terraform error
		// failed counts from 1, and code is the SQLSTATE of its error, unless that is Terraform's.
		failed        int
		code, journal string
	}{
		"AllSucceed":               {steps: []object.Step{a, call, b}, journal: "a;b"},
		"AGuardRunsTheSQL":         {steps: []object.Step{guarded}, journal: "e;guard"},
		"ARefusalUndoesInReverse":  {steps: []object.Step{a, b, refused, a}, failed: 3, code: "22012", journal: "a;b;undo b;undo a"},
		"AFailedUndoHidesNothing":  {steps: []object.Step{a, badUndo, refused}, failed: 3, code: "22012", journal: "a;d;undo a"},
		"TerraformIsRefused":       {steps: []object.Step{a, call, b}, terraform: &pgconn.PgError{Code: "42501"}, failed: 2, journal: "a;undo a"},
		"NoAnswerUndoesNothing":    {steps: []object.Step{a, call, b}, terraform: lost, failed: 2, journal: "a"},
		"ExceptWhatIsTemporary":    {steps: []object.Step{a, temporary, call}, terraform: lost, failed: 3, journal: "a;t;undo t"},
		"AtLeastSomethingIsTaken":  {steps: []object.Step{partly, b}, failed: 1, code: "22012", journal: "a"},
		"AMisreadGoesOn":           {steps: []object.Step{a, call, b}, terraform: misread, journal: "a;b"},
		"AMisreadThatMadeNothing":  {steps: []object.Step{a, call, needsObject}, terraform: misread, failed: 3, journal: "a;undo a"},
		"AMisreadAndAnotherReason": {steps: []object.Step{call, refused}, terraform: misread, failed: 2, code: "22012"},
	} {
		t.Run(name, func(t *testing.T) {
			f, started := f.In(t), 0
			f.SQL("TRUNCATE journal")
			result := run(f, object.Runner{
				Terraform: func(context.Context, object.Call) error { return tc.terraform },
				Before:    func(object.Step) { started++ },
			}, tc.steps...)

			f.Catalog("postgres", journal, tc.journal)
			if (result.Misread != nil) != errors.Is(tc.terraform, object.ErrMisread) {
				t.Errorf("Misread is %v", result.Misread)
			}
			switch {
			case tc.failed == 0:
				if result.Err != nil || result.Failed != nil || started != len(tc.steps) {
					t.Errorf("started %d steps, and got %+v", started, result)
				}
			case result.Failed != &tc.steps[tc.failed-1] || started != tc.failed:
				t.Errorf("started %d steps, and %+v failed", started, result.Failed)
			case tc.code == "" && !errors.Is(result.Err, tc.terraform), tc.code != "" && postgres.Code(result.Err) != tc.code:
				t.Errorf("got the error %v", result.Err)
			}
		})
	}
}

func TestIndependentStepsGoOnButWaitOnlySoOften(t *testing.T) {
	f := withJournal(t)
	f.SQL("CREATE TABLE busy ()")
	f.Hold("ALTER TABLE busy ADD x int")
	locking := func(tables ...string) object.Step {
		return object.Step{SQL: []string{enter("'locked'")}, Lock: object.Lock{Tables: tables}}
	}
	note := func(name string) object.Step { return object.SQL(object.Update, enter("'"+name+"'")) }
	plan := object.Plan{Independent: true, Steps: []object.Step{
		object.SQL(object.Update, "SELECT 1/0"), note("a"), locking("public.journal", "public.busy"), note("b"),
		locking("public.busy"), note("c"), locking("public.busy"), note("d"),
	}}
	if result := runPlan(f, object.Runner{}, plan); postgres.Code(result.Err) != "22012" || result.Failed != &plan.Steps[0] {
		t.Errorf("got %+v, want the first failure", result)
	}
	f.Catalog("postgres", journal, "a;b;c")
}

func TestASecretIsRevealedAsText(t *testing.T) {
	f := withJournal(t)
	config := kind.Values{"password": kind.Encode(object.Secret), "options": kind.Encode(map[string]string{"password": object.Secret, "user": `\u0000`})}
	steps := []object.Step{object.SQL(object.Update, enter(object.Secret)), {Terraform: &object.Call{Config: config}}}
	planned := string(kind.Encode(steps))
	for _, secret := range []string{"plain", "it's", `ends with \`, `'); SELECT 1/0; --`, `", "user": "other`, "$1 $$ %s", `"\u0000"`, "two\nlines é"} {
		f.SQL("TRUNCATE journal")
		var sent struct {
			Password string
			Options  map[string]string
		}
		f.Must(run(f, object.Runner{
			Secret:    func() (string, error) { return secret, nil },
			Terraform: func(_ context.Context, c object.Call) error { return json.Unmarshal(kind.Encode(c.Config), &sent) },
		}, steps...).Err)
		f.Catalog("postgres", journal, secret)
		if sent.Password != secret || sent.Options["password"] != secret || sent.Options["user"] != `\u0000` {
			t.Errorf("for %q, Terraform got %+v", secret, sent)
		}
	}
	if now := string(kind.Encode(steps)); now != planned {
		t.Errorf("running the plan changed it to %s", now)
	}

	f.SQL("TRUNCATE journal")
	unusable := errors.New("unusable")
	for _, step := range steps {
		result := run(f, object.Runner{
			Secret:    func() (string, error) { return "", unusable },
			Terraform: func(context.Context, object.Call) error { return errors.New("called without the secret") },
		}, step)
		if !errors.Is(result.Err, unusable) {
			t.Errorf("got %v", result.Err)
		}
	}
	f.Catalog("postgres", "SELECT count(*) FROM journal", "0")
}
