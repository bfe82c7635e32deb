package object

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// ErrMisread marks an error that Terraform gave after its write may have
// succeeded. It ends each write with a read, which cannot parse some valid objects.
var ErrMisread = errors.New("the Terraform provider cannot read what it wrote")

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
	// Failed is the step that gave Err, if one did.
	Failed *Step
	Err    error
	// Misread counts as an error only if the catalog is not as wanted afterwards.
	Misread error
}

// Run executes steps in order, until one fails.
func (r Runner) Run(ctx context.Context, steps []Step) (result Result) {
	for i, step := range steps {
		if r.Before != nil {
			r.Before(step)
		}
		switch err := r.run(ctx, step); {
		case errors.Is(err, ErrMisread):
			result.Misread = err
		case err != nil:
			// Without an answer the step may have worked, and the next pass finds out.
			if postgres.Code(err) != "" {
				r.undo(ctx, steps[:i])
			}
			// If a misread call made nothing, later steps fail for that reason.
			if result.Misread != nil && postgres.Undefined(err) {
				err = result.Misread
			}
			result.Failed, result.Err = &steps[i], err
			return result
		}
	}
	return result
}

func (r Runner) undo(ctx context.Context, done []Step) {
	for i := len(done) - 1; i >= 0; i-- {
		if step := done[i]; len(step.Undo) > 0 {
			_ = r.run(ctx, Step{SQL: step.Undo, Borrow: step.Borrow}) // The failed step's error is the one that matters.
		}
	}
}

func (r Runner) run(ctx context.Context, step Step) error {
	if step.Terraform != nil {
		config, err := r.revealValues(step.Terraform.Config)
		if err != nil {
			return err
		}
		return r.Terraform(ctx, Call{Prior: step.Terraform.Prior, Config: config})
	}
	statements, err := r.revealSQL(step.SQL)
	if err != nil {
		return err
	}
	return r.Session.In(ctx, r.Database, func(s *postgres.Session) error {
		if step.Guard != nil {
			return step.Guard.Run(ctx, s, statements)
		}
		return s.RunAs(ctx, step.Borrow, statements...)
	})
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
