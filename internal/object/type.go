package object

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A Type is a Definition joined with its Kind. It takes and gives kind.Values,
// for the code that serves every kind.
type Type interface {
	kind.Behaviour
	// Classes and Covers say what a claim on the object answers for.
	Classes() []Class
	Covers(kind.Values) []Cover
	// Beside and Gifts are as in Definition. A spec that has expired has no gifts.
	Beside() []Class
	Gifts(context.Context, *postgres.Session, kind.Values, time.Time) ([]Gift, error)
	// Watched reports whether a scan can see the object change.
	Watched() bool
	// Read looks at the object. The session must be in the database of its Place.
	Read(context.Context, *postgres.Session, Request) (Reading, error)
	// Absent is what Read would find in a database that is not there yet.
	Absent(postgres.Info, Request) Reading
	// ID is that of the object that a spec describes.
	ID(kind.Values) string
	// GivesAccess reports whether someone can do more for as long as the object exists.
	GivesAccess() bool
	// Reveal gives the text that the server is sent for a secret.
	Reveal(spec kind.Values, server postgres.Info, secret []byte) (string, error)
	// Zero is an empty object, whose fields can be compared with the kind's.
	Zero() Object
}

// A Request is a Want whose objects are values in normal form.
type Request struct {
	Object, Seen  kind.Values
	Earlier, Keep []kind.Values
	Given
}

// A Reading is what Read found, ready to plan from. Its methods do no I/O.
type Reading interface {
	// State is the object with its ID, or nil if it is absent.
	State() kind.Values
	// Usual, Notes and Due are as in Got.
	Usual() []string
	Notes() []string
	Due() time.Time
	// Changes lists how the object differs from want, apart from the kept fields.
	Changes(want kind.Values, kept []string) Changes
	// Plan makes the object as want has it, by the changes.
	Plan(want kind.Values, changes Changes) (Plan, error)
	PlanDelete() (Plan, error)
	// Needs lists what a plan for want, or for a deletion if that is nil, needs of the admin.
	Needs(want kind.Values, changes Changes) postgres.Needs
	// Explain improves on an error that came of either plan.
	Explain(error) error
}

// Bind makes a definition the Rules of its kind, and returns the kind.
func Bind[T Object, F any](k *kind.Kind, d Definition[T, F]) *kind.Kind {
	if d.Plan == nil {
		d.Plan = PlanByTerraform
	}
	if d.PlanDelete == nil {
		d.PlanDelete = DeleteByTerraform
	}
	t := &bound[T, F]{kind: k, def: d, defaults: values(d.Defaults)}
	t.released, k.Rules = release(k, t), t
	return k
}

// Of returns the Type that a kind was bound to.
func Of(k *kind.Kind) Type { return k.Rules.(Type) }

type bound[T Object, F any] struct {
	released
	kind     *kind.Kind
	def      Definition[T, F]
	defaults kind.Values
}

func (b *bound[T, F]) decode(v kind.Values) (T, error) {
	t := b.def.Defaults
	if err := json.Unmarshal(kind.Encode(v), &t); err != nil {
		return t, fault.InvalidInput.Errorf("cannot read spec.forProvider: %w", err)
	}
	return t, nil
}

// typed is decode for values that Normal has accepted or produced.
func (b *bound[T, F]) typed(v kind.Values) T {
	t, _ := b.decode(v)
	return t
}

func (b *bound[T, F]) Zero() Object      { return *new(T) }
func (b *bound[T, F]) Watched() bool     { return b.def.Watch != nil }
func (b *bound[T, F]) GivesAccess() bool { return b.def.Losses != nil }
func (b *bound[T, F]) Classes() []Class  { return b.def.Classes }

func (b *bound[T, F]) Beside() []Class { return b.def.Beside }

func (b *bound[T, F]) Gifts(ctx context.Context, s *postgres.Session, v kind.Values, now time.Time) ([]Gift, error) {
	if b.kind.Over(v, now) {
		return nil, nil
	}
	return b.def.Gifts(ctx, s, b.typed(v), now)
}

func (b *bound[T, F]) ID(v kind.Values) string { return b.typed(v).ID() }

func (b *bound[T, F]) Covers(v kind.Values) []Cover {
	return b.def.Covers(b.typed(b.kind.Pick(v, kind.Key|kind.Remembered)))
}

func (b *bound[T, F]) Normal(v kind.Values) (kind.Values, error) {
	t, err := b.decode(v)
	if err == nil && b.def.Normalize != nil {
		err = b.def.Normalize(&t)
	}
	if err != nil {
		return nil, err
	}
	return values(t), nil
}

func (b *bound[T, F]) Overlap(x, y kind.Values) bool {
	return anyPair(b.Covers(x), b.Covers(y), Cover.sharesParts)
}

func (b *bound[T, F]) Place(v kind.Values) Place {
	if b.def.Where == nil {
		return InDatabase(kind.Text(v, "database"))
	}
	return b.def.Where(b.typed(v))
}

func (b *bound[T, F]) Reserved(s *postgres.Session, v kind.Values) bool {
	return b.def.System != nil && b.def.System(s, b.typed(v))
}

func (b *bound[T, F]) Touched(v kind.Values) tenancy.Touches {
	if b.def.Touches == nil {
		return tenancy.Touches{{Class: tenancy.Undeclared}}
	}
	return append(b.def.Touches(b.typed(v)), b.kind.Reached(v, b.defaults)...)
}

func (b *bound[T, F]) Probe(s *postgres.Session, v kind.Values) drift.Probe {
	if b.def.Watch == nil {
		return drift.Probe{}
	}
	var server postgres.Info
	if s != nil {
		server = s.Info
	}
	return b.def.Watch(server, b.typed(v))
}

func (b *bound[T, F]) Reveal(spec kind.Values, server postgres.Info, secret []byte) (string, error) {
	if b.def.Reveal == nil {
		return string(secret), nil
	}
	return b.def.Reveal(b.typed(spec), server, secret)
}

func (b *bound[T, F]) Absent(server postgres.Info, q Request) Reading { return b.start(server, q) }

func (b *bound[T, F]) start(server postgres.Info, q Request) *reading[T, F] {
	r := &reading[T, F]{bound: b, want: Want[T]{Object: b.typed(q.Object), Given: q.Given}}
	for _, v := range q.Earlier {
		r.want.Earlier = append(r.want.Earlier, b.typed(v))
	}
	for _, v := range q.Keep {
		r.want.Keep = append(r.want.Keep, b.typed(v))
	}
	if q.Seen != nil {
		r.want.Seen = b.typed(q.Seen)
	}
	r.got = Got[T, F]{Object: b.typed(q.Object), Server: server}
	return r
}

func (b *bound[T, F]) Read(ctx context.Context, s *postgres.Session, q Request) (Reading, error) {
	r := b.start(s.Info, q)
	if err := b.def.Read(ctx, s, r.want, &r.got); err != nil {
		return nil, err
	}
	if r.got.Exists {
		r.state = state(r.got.Object)
	}
	return r, nil
}

type reading[T Object, F any] struct {
	*bound[T, F]
	want  Want[T]
	got   Got[T, F]
	state kind.Values
}

func (r *reading[T, F]) State() kind.Values {
	state := maps.Clone(r.state)
	if state != nil {
		maps.Copy(state, r.got.reported)
	}
	return state
}

func (r *reading[T, F]) Usual() []string { return r.got.Usual }
func (r *reading[T, F]) Notes() []string { return r.got.Notes }
func (r *reading[T, F]) Due() time.Time  { return r.got.Due }

func (r *reading[T, F]) Changes(want kind.Values, kept []string) Changes {
	changes := slices.Concat(diff(want, r.state), r.got.Changes).Except(kept...)
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Field, b.Field) })
	return slices.CompactFunc(changes, func(a, b Change) bool { return a.Field == b.Field })
}

func (r *reading[T, F]) Plan(to kind.Values, changes Changes) (Plan, error) {
	if r.got.Exists && len(changes) == 0 {
		return Plan{}, nil
	}
	want, got := r.want, r.got
	want.Object, got.Changes = r.typed(to), changes
	plan, err := r.def.Plan(want, got)
	return r.complete(plan, to), err
}

func (r *reading[T, F]) PlanDelete() (Plan, error) {
	plan, err := r.def.PlanDelete(r.want, r.got)
	return r.complete(plan, nil), err
}

// complete adds to a plan what follows from the kind's fields.
func (r *reading[T, F]) complete(plan Plan, want kind.Values) Plan {
	var owners []string
	for _, f := range r.kind.Fields {
		if f.Has(kind.Owner) {
			owners = append(owners, f.Name)
			plan = plan.WithRights(kind.Texts(want[f.Name])...).WithRights(kind.Texts(r.state[f.Name])...)
		}
	}
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if step.Action == Create && step.Changes == nil {
			step.Changes = diff(want, nil)
		} else if step.Action == Delete && step.Changes == nil {
			step.Changes = r.gone()
		}
		step.Loses = step.Loses || step.Action == Delete || r.got.Exists && step.Changes.Has(owners...)
		step.Losses = append(step.Losses, r.losses(*step, owners)...)
	}
	return plan
}

// gone takes each field from what it is to nothing.
func (r *reading[T, F]) gone() (changes Changes) {
	for _, c := range diff(r.state, nil) {
		if f, ok := r.kind.Field(c.Field); ok && !f.Has(kind.Status|kind.OnDelete) {
			changes = append(changes, Change{Field: c.Field, From: c.To})
		}
	}
	return changes
}

func (r *reading[T, F]) Needs(to kind.Values, changes Changes) postgres.Needs {
	if r.def.Needs == nil {
		return nil
	}
	want, got := r.want, r.got
	if got.Changes = changes; to != nil {
		want.Object = r.typed(to)
	}
	return r.def.Needs(want, got)
}

func (r *reading[T, F]) Explain(err error) error {
	if err == nil || r.def.Explain == nil {
		return err
	}
	return r.def.Explain(r.want, r.got, err)
}
