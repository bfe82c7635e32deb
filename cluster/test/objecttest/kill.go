package objecttest

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/object"
)

// BeforeEachStep has fn called as each step of a later write starts.
func (r *Resource) BeforeEachStep(fn func(object.Step)) *Resource {
	r.before = fn
	return r
}

// PassKilledAfter runs a pass that is cut short after some steps, and reports whether it had more.
func (r *Resource) PassKilledAfter(steps int) bool {
	r.f.Helper()
	return r.killAfter(steps, r.pass)
}

// DeleteKilledAfter is PassKilledAfter for a deletion.
func (r *Resource) DeleteKilledAfter(steps int) bool {
	r.f.Helper()
	return r.killAfter(steps, r.destroy)
}

func (r *Resource) killAfter(steps int, run func(context.Context) error) (killed bool) {
	r.f.Helper()
	life, kill := context.WithCancel(r.f.Context())
	defer kill()
	r.before = func(object.Step) {
		if steps--; steps < 0 {
			kill()
		}
	}
	err := run(life)
	if r.before = nil; steps >= 0 {
		r.f.Must(err)
	}
	return steps < 0
}
