package object

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// A Change is one field's way from what it is to what it should be. From and To
// are nil where the server does not show them, as for a password.
type Change struct {
	Field string
	// Of names the roles whose value it is, if the object concerns several.
	Of string
	// On names the object, if the field applies to several. OID tells it from a later one of that name.
	On       string
	OID      uint32
	From, To json.RawMessage
}

// Changes of one object are sorted by field.
type Changes []Change

// Diff lists how got differs from want.
func Diff[T Object](want, got T) Changes { return diff(values(want), values(got)) }

func diff(want, got kind.Values) (changes Changes) {
	for _, field := range slices.Sorted(maps.Keys(want)) {
		if !kind.Matches(want[field], got[field]) {
			changes = append(changes, Change{Field: field, From: got[field], To: want[field]})
		}
	}
	return changes
}

// Has reports whether any of the fields changes.
func (cs Changes) Has(fields ...string) bool { return len(cs.Only(fields...)) > 0 }

// Only returns the changes to some fields.
func (cs Changes) Only(fields ...string) Changes {
	return slices.DeleteFunc(slices.Clone(cs), func(c Change) bool { return !slices.Contains(fields, c.Field) })
}

// Except returns the changes to all other fields.
func (cs Changes) Except(fields ...string) Changes {
	return slices.DeleteFunc(slices.Clone(cs), func(c Change) bool { return slices.Contains(fields, c.Field) })
}

// Fields names the fields that change.
func (cs Changes) Fields() (fields []string) {
	for _, c := range cs {
		fields = append(fields, c.Field)
	}
	return slices.Compact(fields)
}

// Objects names the first few objects that change, for a message.
func (cs Changes) Objects() string {
	var all []string
	for _, c := range cs {
		all = append(all, c.On)
	}
	return names.Few(names.Set(all))
}

// Clauses gives a statement for each changed field that has a clause.
func (cs Changes) Clauses(prefix string, clauses map[string]string) (statements []string) {
	for _, field := range cs.Fields() {
		if clause, ok := clauses[field]; ok {
			statements = append(statements, prefix+" "+clause)
		}
	}
	return statements
}
