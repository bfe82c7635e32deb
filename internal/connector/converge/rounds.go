package converge

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// mostRounds bounds how often one operation reads and writes. Another round
// follows if a migration got in the way, or has made further objects meanwhile.
const mostRounds = 4

func (w *writer) settle(ctx context.Context, v View) (View, error) {
	for round := 1; !v.Settled(); round++ {
		done, result := w.write(ctx, v)
		if result.Err != nil && (round == mostRounds || !w.overtaken(result.Err)) {
			return v, result.Err
		}
		var err error
		if v, err = w.read(ctx); err != nil || v.Settled() {
			return v, err
		} else if result.Err != nil {
			continue
		}
		if err := w.checkProgress(done, v); err != nil {
			next, _ := v.Plan() // Its error is in err.
			w.Journal.retract(next)
			return v, err
		}
		if round == mostRounds {
			return v.outrun(), nil
		}
	}
	return v, nil
}

// overtaken reports whether a step failed only because the server has changed since it was planned.
func (w *writer) overtaken(err error) bool {
	return fault.ReasonOf(err) != fault.Blocked && (postgres.Collided(err) || w.Kind.Spans && postgres.Undefined(err))
}

// checkProgress fails unless all that is left to do is on other objects than those that were just written.
func (w *writer) checkProgress(done object.Plan, v View) error {
	next, err := v.Plan()
	switch stuck := repeated(done, next); {
	case advanced(done, next):
		return nil
	case w.misread != nil, err != nil, next.Unmet != nil:
		return cmp.Or(w.misread, err, next.Unmet)
	case len(stuck) > 0 && stuck[0].On != "":
		return notApplied("nothing changed on " + stuck.Objects())
	case v.Got == nil:
		return notApplied("nothing changed")
	default:
		return notApplied(strings.Join(w.Kind.JSONNames(v.Changes.Fields()), ", ") + " did not change")
	}
}

// advanced reports whether the next plan is only about objects that the one before it did not know.
func advanced(done, next object.Plan) bool {
	return len(next.Changes()) > 0 && len(repeated(done, next)) == 0
}

// repeated are the changes of the next plan that are not on such objects.
func repeated(done, next object.Plan) object.Changes {
	type target struct {
		on  string
		oid uint32
	}
	written := map[target]bool{}
	for _, c := range done.Changes() {
		written[target{c.On, c.OID}] = true
	}
	return slices.DeleteFunc(next.Changes(), func(c object.Change) bool { return c.On != "" && !written[target{c.On, c.OID}] })
}
