package databaseaccess

import (
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

// A target is one access list: that of an object, or the default for one creator's objects.
type target struct {
	object.Securable
	// sql is the object's name in a statement.
	sql, owner string
	// entries may be shared with other targets.
	entries           []entry
	lockable, definer bool
	// extensions is set for a schema that holds some.
	extensions bool
	// typesOwner owns a schema with the type of one of a routine's arguments, if the admin needs its rights to name the routine.
	typesOwner string
}

// An entry is what one grantor has given one role, on the object or on a column of it.
type entry struct {
	Grantee, Grantor, Column string
	Held, Grantable          acl.Set
}

// asDefault is the default privilege that a later object like the target would get, for its schema or for all.
func (t *target) asDefault(schema string) object.Securable {
	on := object.Securable{Type: t.Type, Schema: schema, Creator: t.owner}
	if t.Type == syntax.OnProcedure {
		on.Type = syntax.OnFunction
	}
	return on
}

// keyword is the target's type in a statement.
func (t *target) keyword() string {
	if t.Type == syntax.OnFunction || t.Type == syntax.OnProcedure {
		return "ROUTINE"
	}
	return strings.ToUpper(t.Type)
}

// gate reports whether a role needs a privilege on the target to reach others.
func (t *target) gate() bool {
	return t.Creator == "" && (t.Type == syntax.OnDatabase || t.Type == syntax.OnSchema)
}

// key tells the target from all others in its database.
func (t *target) key() string {
	if t.Creator == "" {
		return t.keyword() + " " + t.sql
	}
	later := strings.ToLower(t.keyword()) + "s that " + t.Creator + " creates later"
	if t.Schema != "" {
		later += " in " + t.Schema
	}
	return later
}

// String names the target in a sentence.
func (t *target) String() string { return object.Change{On: t.key()}.Target() }

// plainly reports whether an entry is of the sort that a DatabaseAccess gives: the owner's, on the whole object.
func (t *target) plainly(e entry) bool { return e.Grantor == t.owner && e.Column == "" }

// held is what the owner has given a role on the whole object.
func (t *target) held(role string) acl.Set {
	for _, e := range t.entries {
		if e.Grantee == role && t.plainly(e) {
			return e.Held
		}
	}
	return 0
}

// heldBy is what anyone has given any of the roles on the whole object.
func (t *target) heldBy(roles ...string) (all acl.Set) {
	for _, e := range t.entries {
		if e.Column == "" && slices.Contains(roles, e.Grantee) {
			all |= e.Held
		}
	}
	return all
}
