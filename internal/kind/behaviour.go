package kind

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// Behaviour is what a kind's package under internal/object says about values.
// Other programs reach it through config, so no method may go or change.
type Behaviour interface {
	// Normal fills in defaults and returns the one spelling of each value.
	Normal(v Values) (Values, error)
	// Overlap reports whether two values with equal keys would fight.
	Overlap(a, b Values) bool
	// Place says where an object is read and written.
	Place(v Values) Place
	// Reserved reports whether an object belongs to the system or the admin.
	// Without a session, it knows only those that do on every server.
	Reserved(s *postgres.Session, v Values) bool
	// Touched lists what the object names, uses and asks for.
	Touched(v Values) tenancy.Touches
	// Probe is how to notice that the object has changed. Its query is empty if only a poll can.
	Probe(s *postgres.Session, v Values) drift.Probe

	// The provider itself reads and plans through object.Type, and calls none of these.

	// Observe returns the object as it is, or nil if it is absent.
	Observe(ctx context.Context, env *Env, want Values) (Values, error)
	// Refusal says why this server cannot take the object as it is written, if so.
	Refusal(ctx context.Context, s *postgres.Session, want Values) (refusal, err error)
	// Write creates or updates the object.
	Write(ctx context.Context, env *Env, want, got Values) error
	// Remove drops the object, except for access that keep covers.
	Remove(ctx context.Context, env *Env, want, got, keep Values) error
}

// A Place is where an object lives.
type Place struct {
	// Database is the one to connect to, or "" for an object of the server.
	Database string
	// Locks name what only one operation on the server may change at a time.
	Locks []string
}

// Env is what Observe, Write and Remove work with.
type Env struct {
	// Session is connected to the object's Place.
	*postgres.Session
	// Terraform turns prior into config.
	Terraform func(ctx context.Context, prior, config Values) error
	// Secret is the value of the kind's Secret field. Nil means any.
	Secret []byte
}
