// Package effective works out what a login can really do, as PostgreSQL would decide it.
//
// The Read functions fill a Catalog with a fixed number of queries, which need no privilege
// and work on a standby. All answers are then computed from the Catalog alone. Where it
// does not tell for certain, as for some views, they err towards "can".
package effective

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A Type is a sort of object, as GRANT names it.
type Type string

// The types. Table includes views, materialized views and foreign tables.
const (
	Database Type = "database"
	Schema   Type = "schema"
	Table    Type = "table"
	Sequence Type = "sequence"
	Routine  Type = "routine"
)

// Types lists them from the outside in.
var Types = []Type{Database, Schema, Table, Sequence, Routine}

var privileges = map[Type][]string{
	Database: {"CONNECT", "CREATE", "TEMPORARY"},
	Schema:   {"USAGE", "CREATE"},
	Table:    {"SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "MAINTAIN"},
	Sequence: {"USAGE", "SELECT", "UPDATE"},
	Routine:  {"EXECUTE"},
}

// Privileges are those that the type has in a major version of PostgreSQL.
func (t Type) Privileges(major int) []string {
	return slices.DeleteFunc(slices.Clone(privileges[t]), func(p string) bool { return p == "MAINTAIN" && major < 17 })
}

// Check returns an error unless the type has the privilege in that version.
func (t Type) Check(privilege string, major int) error {
	switch known := t.Privileges(major); {
	case slices.Contains(known, privilege):
		return nil
	case slices.Contains(privileges[t], privilege):
		return fmt.Errorf("PostgreSQL %d has no privilege %s", major, privilege)
	default:
		return fmt.Errorf("a %s has no privilege %q; use one of %s", t, privilege, strings.Join(known, ", "))
	}
}

// A Name identifies an object within its database.
type Name struct {
	Type Type
	// Schema is "" for a database and a schema.
	Schema, Name string
	// Arguments are a routine's types, like "bigint, numeric".
	Arguments string
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_$]*$`)

func quoted(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return postgres.Ident(name)
}

// String quotes only the parts that need it.
func (n Name) String() string {
	text := quoted(n.Name)
	if n.Schema != "" {
		text = quoted(n.Schema) + "." + text
	}
	if n.Type == Routine {
		text += "(" + n.Arguments + ")"
	}
	return text
}

// An Object is something that has privileges.
type Object struct {
	Name
	// RowSecurity is set for a table that has it enabled, and Children for one with partitions or heirs.
	RowSecurity, Children bool

	oid, owner uint32
	grants     []grant
	// in is its schema, if it lies in one.
	in *Object
	// kind is a relation's relkind.
	kind string
	// forced row security binds the owner too. A materialized view that is not populated cannot be read.
	forced, populated bool
	// above are its parents, and the views that select from it.
	above []*Object
	view  view
}

// The values of relkind that have rules of their own.
const (
	plainView   = "v"
	copyingView = "m"
	partitioned = "p"
)

// A grant gives a privilege on some columns, or on the whole object if there are none.
type grant struct {
	to        uint32
	privilege string
	columns   []string
	// everywhere is set if it comes with a role, and not from the object's access list.
	everywhere bool
}

// A Catalog is what decides access to some objects of one database. It is not for concurrent use.
type Catalog struct {
	Database *Object
	// Closed is set if the database takes no connections.
	Closed bool
	// Objects are the schemas, relations and routines that were read.
	Objects []*Object

	roles *Roles
	// full is set if the database's connection limit is 0, which leaves only superusers.
	full bool
	// actors holds what each role inherits, which differs between databases because of pg_database_owner.
	actors map[uint32]*actor
}

// Object returns nil if no object of that name was read.
func (c *Catalog) Object(name Name) *Object {
	if name == c.Database.Name {
		return c.Database
	}
	if i := slices.IndexFunc(c.Objects, func(o *Object) bool { return o.Name == name }); i >= 0 {
		return c.Objects[i]
	}
	return nil
}
