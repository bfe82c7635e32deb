package object

import (
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// A Class is a sort of thing on a server that a resource can answer for. Several
// kinds may cover one class, and then their claims are compared with each other.
type Class string

// The classes, each with what the Path of its covers holds.
const (
	Roles             Class = "role"               // name
	Memberships       Class = "membership"         // member, role
	ListedMemberships Class = "listed membership"  // member, role; in a Role's list, which a GrantRole may manage too
	Databases         Class = "database"           // name
	Schemas           Class = "schema"             // database, name
	Extensions        Class = "extension"          // database, name
	Functions         Class = "function"           // database, schema, name
	Privileges        Class = "privileges"         // database, schema, grantee
	DefaultPrivileges Class = "default privileges" // database, schema, grantee, owner, object type
	Boundaries        Class = "boundary"           // database; a DatabaseAccess's, with its schemas as Patterns
	Publications      Class = "publication"        // database, name
	Subscriptions     Class = "subscription"       // database, name
	LogicalSlots      Class = "logical slot"       // name
	PhysicalSlots     Class = "physical slot"      // name
	ForeignServers    Class = "foreign server"     // database, name
	UserMappings      Class = "user mapping"       // database, server, role
	Labels            Class = "label"              // database, provider, object type, object
)

// A Cover is a part of a server that one resource answers for.
type Cover struct {
	Class Class
	Path  []string
	// Parts narrow the cover down, as to some tables and some of their columns.
	// Covers of one class have the same number of lists. An empty list means all.
	Parts [][]string
	// Names is the one of those lists that tells most covers of a path apart.
	Names []string
	// Patterns narrow it down as Parts do.
	Patterns names.Patterns
}

// Whole covers all that lies at a path.
func (c Class) Whole(path ...string) []Cover { return []Cover{{Class: c, Path: path}} }

// Key is equal for all covers that may overlap.
func (c Cover) Key() string { return string(c.Class) + string(kind.Encode(c.Path)) }

// Overlap reports whether anything lies under both a and b.
func Overlap(a, b []Cover) bool {
	return anyPair(a, b, func(x, y Cover) bool { return x.Class == y.Class && slices.Equal(x.Path, y.Path) && x.sharesParts(y) })
}

func (c Cover) sharesParts(other Cover) bool {
	for i := range min(len(c.Parts), len(other.Parts)) {
		if a, b := c.Parts[i], other.Parts[i]; len(a) > 0 && len(b) > 0 && !names.Intersect(a, b) {
			return false
		}
	}
	return len(c.Patterns) == 0 || len(other.Patterns) == 0 || c.Patterns.Overlap(other.Patterns)
}

func anyPair(a, b []Cover, match func(x, y Cover) bool) bool {
	return slices.ContainsFunc(a, func(x Cover) bool {
		return slices.ContainsFunc(b, func(y Cover) bool { return match(x, y) })
	})
}

// Keys returns the covers' keys, sorted and without repeats.
func Keys(covers []Cover) (keys []string) {
	for _, c := range covers {
		keys = append(keys, c.Key())
	}
	return names.Set(keys)
}

// mostNames is how many names are looked up one by one, before it is cheaper to look at the whole path.
const mostNames = 16

// FiledUnder returns the keys by which an index must know the cover.
func (c Cover) FiledUnder() []string {
	if len(c.Names) == 0 {
		return []string{c.Key(), c.Key() + "*"}
	}
	return append(c.namedKeys(), c.Key())
}

// LookUnder returns keys of such an index that lead to all covers that may overlap this one.
func (c Cover) LookUnder() []string {
	if len(c.Names) == 0 || len(c.Names) > mostNames {
		return []string{c.Key()}
	}
	return append(c.namedKeys(), c.Key()+"*")
}

func (c Cover) namedKeys() (keys []string) {
	for _, name := range c.Names {
		keys = append(keys, c.Key()+"/"+name)
	}
	return keys
}
