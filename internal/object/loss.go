package object

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// A Loss is what one role no longer has after a step. It reads "Role loses What on On".
type Loss struct{ Role, What, On string }

// Taken lists the items that a change takes out of a list.
func (c Change) Taken() []string { return names.Without(kind.Texts(c.From), kind.Texts(c.To)) }

// TurnsOff reports whether a flag that was set no longer is.
func (c Change) TurnsOff() bool { return string(c.From) == "true" && string(c.To) != "true" }

// losses are the kind's own, and those that follow from a new owner.
func (r *reading[T, F]) losses(step Step, owners []string) (all []Loss) {
	if r.def.Losses != nil && step.Loses {
		all = r.def.Losses(r.got.Object, step)
	}
	for _, c := range step.Changes.Only(owners...) {
		var former string
		if step.Action == Update && json.Unmarshal(c.From, &former) == nil && former != "" {
			all = append(all, Loss{Role: former, What: "ownership of " + strings.ToLower(r.kind.Name) + " " + kind.Text(r.state, r.kind.NameField)})
		}
	}
	return all
}

// keywords start an object in SQL. A name that follows them is in lower case, or in quotes.
var keywords = regexp.MustCompile(`^[A-Z ]+ `)

// Target is On for a sentence, where a table needs no type.
func (c Change) Target() string {
	return keywords.ReplaceAllStringFunc(strings.TrimPrefix(c.On, "TABLE "), strings.ToLower)
}
