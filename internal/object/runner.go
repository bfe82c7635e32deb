package object

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// ErrMisread marks an error that Terraform gave after its write may have
// succeeded. It ends each write with a read, which cannot parse some valid objects.
var ErrMisread = errors.New("the Terraform provider cannot read what it wrote")

// mostWaits is how many locks a plan may wait for in vain, as it holds up other writes meanwhile.
const mostWaits = 2

// A Runner carries out the steps for one object. All writes to a managed object go through it.
type Runner struct {
	// Session is in the config's database, and Database is where SQL runs, or "" for that one.
	Session  *postgres.Session
	Database string
	// Terraform makes a call. Its error may wrap ErrMisread.
	Terraform func(context.Context, Call) error
	// Secret gives the text that takes the place of the constant Secret.
	Secret func() (string, error)
	// Before, if set, is told of each step as it starts.
	Before func(Step)
}

// A Result says how far a plan got.
type Result struct {
	// Done are the steps that succeeded, and were not taken back.
	Done []Step
	// Failed is the step that gave Err, if one did.
	Failed *Step
	Err    error
	// Misread counts as an error only if the catalog is not as wanted afterwards.
	Misread error
}

// Run executes a plan's steps in order, until one fails. If they are independent, it goes on after a refusal.
func (r Runner) Run(ctx context.Context, plan Plan) (result Result) {
	var waits int
	// missed says whether a step that Loses, or one that does not, has not been made.
	missed := map[bool]bool{}
	for i, step := range plan.Steps {
		if step.Waits && missed[!step.Loses] {
			missed[step.Loses] = true
			continue
		}
		if r.Before != nil {
			r.Before(step)
		}
		refused, err := r.run(ctx, step)
		if errors.Is(err, ErrMisread) {
			result.Misread, err = err, nil
		}
		if err == nil {
			result.Done = append(result.Done, step)
			continue
		}
		missed[step.Loses] = true
		result.fail(&plan.Steps[i], err)
		if refused && len(step.AtLeast) > 0 {
			// The whole step's error is the one that matters.
			part := Step{Action: step.Action, SQL: step.AtLeast, Guard: step.Guard, Loses: true}
			if _, err := r.run(ctx, part); err == nil {
				result.Done = append(result.Done, part)
			}
		}
		if postgres.LockTimeout(err) && step.Lock.waits() {
			waits++
		}
		if !refused || !plan.Independent || waits == mostWaits {
			result.Done = r.undo(ctx, result.Done, refused)
			break
		}
	}
	return result
}

// fail records the first failure.
func (r *Result) fail(step *Step, err error) {
	// If a misread call made nothing, later steps fail for that reason.
	if r.Misread != nil && postgres.Undefined(err) {
		err = r.Misread
	}
	if r.Err == nil {
		r.Failed, r.Err = step, err
	}
}

// undo takes steps back, and returns those that stay. Without a refusal the failed step may
// have worked, so then only what is temporary goes, and the next pass finds out about the rest.
func (r Runner) undo(ctx context.Context, done []Step, refused bool) []Step {
	// The end of ctx may be why the step failed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), postgres.Patience)
	defer cancel()
	for i, step := range slices.Backward(done) {
		if len(step.Undo) == 0 || !refused && !step.Temporary {
			continue
		}
		// The failed step's error is the one that matters.
		if _, err := r.run(ctx, Step{SQL: step.Undo, Borrow: step.Borrow}); err == nil {
			done = slices.Delete(done, i, i+1)
		}
	}
	return done
}

// run reports a refusal if the server or a guard said no, so that the step surely had no effect.
func (r Runner) run(ctx context.Context, step Step) (refused bool, err error) {
	if step.Terraform != nil {
		call := *step.Terraform
		if call.Config, err = r.revealValues(call.Config); err == nil {
			err = r.Terraform(ctx, call)
		}
		return postgres.Code(err) != "", err
	}
	statements, err := r.revealSQL(step.SQL)
	if err != nil {
		return false, err
	}
	if step.As != "" {
		statements = append([]string{"SET LOCAL ROLE " + postgres.Ident(step.As)}, statements...)
	}
	statements = append(step.Lock.statements(), statements...)
	err = r.Session.In(ctx, cmp.Or(step.In, r.Database), func(s *postgres.Session) error {
		statements, err := s.Borrowing(ctx, step.Borrow, statements)
		if err != nil {
			return err
		} else if step.Guard == nil {
			return s.Run(ctx, statements...)
		}
		err = step.Guard.Run(ctx, s, statements)
		_, refused = errors.AsType[*fault.Error](err)
		return err
	})
	if step.As != "" && postgres.Denied(err) {
		return true, fault.PermissionDenied.Errorf("only its grantor %s can take back the privileges on %s, and the admin could not act as that role: %w; "+
			"make the admin a member of it, or revoke them as that role", postgres.Ident(step.As), step.Changes.Objects(), err)
	}
	return refused || postgres.Code(err) != "", err
}

func (r Runner) revealSQL(statements []string) (revealed []string, failure error) {
	for _, statement := range statements {
		if strings.Contains(statement, Secret) {
			text, err := r.Secret()
			statement, failure = strings.ReplaceAll(statement, Secret, postgres.Literal(text)), cmp.Or(failure, err)
		}
		revealed = append(revealed, statement)
	}
	return revealed, failure
}

var secretJSON = kind.Encode(Secret)

func (r Runner) revealValues(config kind.Values) (revealed kind.Values, failure error) {
	if config == nil {
		return nil, nil
	}
	revealed = kind.Values{}
	for name, raw := range config {
		if bytes.Contains(raw, secretJSON) {
			text, err := r.Secret()
			raw, failure = bytes.ReplaceAll(raw, secretJSON, kind.Encode(text)), cmp.Or(failure, err)
		}
		revealed[name] = raw
	}
	return revealed, failure
}
