// Package object is what the packages of all kinds have in common. Each of those
// has a typed object, a Read that does all its I/O, and a pure Plan that says
// which steps would make the server match a spec. A Runner carries steps out.
//
// Nothing here or below knows Kubernetes.
package object

import (
	"context"
	"encoding/json"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// An Object is a struct with a field for each of its kind's, whose JSON tag is
// the field's name in Terraform. See Table for the tag "sql".
type Object interface {
	// ID is the object's ID in Terraform, and in the status.
	ID() string
}

// A Definition says how a kind's objects are read and changed. F holds the facts
// that its plans need beside the object. Read, Covers and Touches are required.
type Definition[T Object, F any] struct {
	// Defaults holds the value of each field that is left out.
	Defaults T
	// Normalize rewrites other spellings, and refuses what is unsafe.
	Normalize func(*T) error
	// Covers lists what a resource with this spec answers for. Classes are all that it can list.
	Covers  func(T) []Cover
	Classes []Class
	// Gifts says which privileges a spec declares at some time. Beside are the classes whose resources may declare the same.
	Gifts  func(context.Context, *postgres.Session, T, time.Time) ([]Gift, error)
	Beside []Class
	// Where defaults to InDatabase of the database field.
	Where func(T) Place
	// System reports whether the object must never be changed. The session may be nil.
	System func(*postgres.Session, T) bool
	// Touches lists where the object lies, and what its kind.Checked fields
	// name. A confined namespace must be entitled to all of it.
	Touches func(T) tenancy.Touches

	// Read fills in got. Its Object starts as a copy of the spec, so a field
	// that the server does not keep needs no care.
	Read func(context.Context, *postgres.Session, Want[T], *Got[T, F]) error
	// Watch tells when to Read again. Without it, drift waits for the poll.
	Watch func(postgres.Info, T) drift.Probe

	// Plan creates or updates the object. Its error refuses a spec that this server
	// cannot take, before the spec is claimed. It defaults to PlanByTerraform.
	Plan func(Want[T], Got[T, F]) (Plan, error)
	// PlanDelete removes the object, or what an interrupted create left of it.
	// Once that is done, it must have no steps. It defaults to DeleteByTerraform.
	PlanDelete func(Want[T], Got[T, F]) (Plan, error)

	// Losses say who loses what by a step that Loses. A kind has them if its objects give access.
	Losses func(got T, step Step) []Loss

	// Reveal gives the text that takes the place of Secret. It defaults to the value itself.
	Reveal func(spec T, server postgres.Info, secret []byte) (string, error)
	// Needs lists what either plan needs of the admin, beside the rights of its Rights and of the database's owner.
	Needs func(Want[T], Got[T, F]) postgres.Needs
	// Explain improves on the error of a step, or on ErrNoEffect. It returns other errors unchanged.
	Explain func(Want[T], Got[T, F], error) error
}

// Want is what a resource asks for.
type Want[T Object] struct {
	Object T
	// Earlier has the claimed fields of earlier specs, whose effects may still be on the server.
	Earlier []T
	// Keep, in a deletion, has the specs that take over from Object. Their access must stay.
	Keep []T
	// Seen has the kind.Kept fields as they were last seen. Anyone who can edit the resource can write it.
	Seen T
	Given
}

// Given is what is known about a resource beside its spec.
type Given struct {
	Clock
	Tenant tenancy.Tenant
	// Adopts is set if the resource may change an object that it did not create.
	Adopts bool
	// Creating is set until the first write to an object of the resource's own making has succeeded.
	Creating bool
	// Observes is set if the resource's management policies only let it look.
	Observes bool
	// Deleting is set if Read is called for PlanDelete.
	Deleting bool
	// KeepsData is set for a deletion under the policy keep-data.
	KeepsData bool
	// JustDeleted is set while other resources that were deleted along with this one may still be at work.
	JustDeleted bool
	// WasBlocked is set if the last attempt gave up on a lock.
	WasBlocked bool
	// Secret is the value of the kind's Secret field. Nil means any.
	Secret  []byte
	Applied Applied
	// Claimed reports whether any resource answers for something. Only Read may call it.
	Claimed func(context.Context, Cover) (bool, error)
	// Declared is Claimed for access that would otherwise be taken back. It believes fewer resources.
	Declared func(context.Context, Cover) (bool, error)
	// Givers, if set, returns the other resources that may declare the same privileges in a database. See GiftsOfOthers.
	Givers func(ctx context.Context, database string) ([]Giver, error)
	// Undecided, if set, names one that might, and waits for a reference. It returns "" if there is none.
	Undecided func(ctx context.Context, database string) (string, error)
	// Coming is set only in a preview. It reports whether another resource is about to make an object that the server lacks.
	Coming func(kindName, name string) bool
}

// Expects reports whether the object of that kind and name can be taken to exist by the time of the write.
func (g Given) Expects(kindName, name string) bool {
	return g.Coming != nil && g.Coming(kindName, name)
}

// Applied is what is known about values that the server does not show.
type Applied int

const (
	// NotRecorded means that nothing says that they were written.
	NotRecorded Applied = iota
	// Superseded means that the status says that the Secret has changed since.
	Superseded
	// Recorded means that the status says that they were.
	Recorded
	// JustWritten means that this operation wrote them.
	JustWritten
)

// Current reports whether the values were written, as far as is known.
func (a Applied) Current() bool { return a >= Recorded }

// Got is what the server has.
type Got[T Object, F any] struct {
	Exists bool
	Object T
	Facts  F
	Server postgres.Info
	// Changes are how Object differs from the spec. Plan finds them complete.
	Changes Changes
	// Usual are kind.Kept fields whose value a new object would get anyway, so that it need not be recorded.
	Usual []string
	// Notes are sentences that a preview should show, whether or not anything is to change.
	Notes []string
	// Due is when to read again, if the mere passing of time will make a difference. The spec's kind.Deadline fields need none.
	Due time.Time

	reported kind.Values
}

// Reports shows a fuller value for a field than the one that the spec is compared with.
func (g *Got[T, F]) Reports(field string, value json.RawMessage) {
	if g.reported == nil {
		g.reported = kind.Values{}
	}
	g.reported[field] = value
}

// Differs records a difference that the object's values cannot show.
func (g *Got[T, F]) Differs(field string) { g.Changes = append(g.Changes, Change{Field: field}) }

// NoFacts is for a kind whose plans need only the object.
type NoFacts struct{}

// A Place is where an object lives.
type Place = kind.Place

// InDatabase is the Place of most objects. Their writes take turns, as two
// transactions that update one catalog row fail instead of waiting.
func InDatabase(name string) Place { return Place{Database: name, Locks: []string{"database/" + name}} }

// OnRole is the Place of a role and of its memberships.
func OnRole(name string) Place { return Place{Locks: []string{"role/" + name}} }
