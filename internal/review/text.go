package review

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// String reads "etl loses INSERT, UPDATE on sales.orders".
func (l Loss) String() string { return l.Role + " loses " + l.What + on(l.On) }

// String reads "connectionLimit: 5 -> 20".
func (f Field) String() string {
	if f.Of != "" {
		f.Name += " of " + f.Of
	}
	if f.From == nil && f.To == nil {
		return f.Name + " changes" + on(f.On)
	}
	return f.Name + ": " + show(f.From) + " -> " + show(f.To) + on(f.On)
}

// in leaves out the side that a create or a deletion does not have.
func (f Field) in(action object.Action) string {
	switch {
	case len(f.On) > 0 || f.From == nil && f.To == nil:
	case action == object.Create && f.From == nil:
		return f.Name + ": " + show(f.To)
	case action == object.Delete && f.To == nil:
		return f.Name + ": " + show(f.From)
	}
	return f.String()
}

func on(objects []string) string {
	if len(objects) == 0 {
		return ""
	}
	return " on " + names.Few(objects)
}

// Lines are the details of a change, apart from its losses. A statement may hold line breaks.
func (c Change) Lines() (lines []string) {
	// The steps of a create say all that its fields would.
	if c.Action == object.Update || len(c.Steps) == 0 {
		for _, f := range c.Fields {
			lines = append(lines, f.in(c.Action))
		}
	}
	if len(c.Joins) > 0 {
		lines = append(lines, c.joins())
	}
	for _, s := range c.Steps {
		if s.Terraform == c.Action && c.Action != object.Update {
			for _, name := range slices.Sorted(maps.Keys(s.Attributes)) {
				lines = append(lines, name+": "+show(s.Attributes[name]))
			}
		}
		for _, statement := range s.SQL {
			if s.As != "" {
				statement += " -- as " + s.As
			}
			lines = append(lines, statement)
		}
	}
	return lines
}

func (c Change) joins() string { return "the admin becomes a member of " + strings.Join(c.Joins, ", ") }

// ByTerraform reports whether Terraform takes any of the steps.
func (c Change) ByTerraform() bool {
	return slices.ContainsFunc(c.Steps, func(s Step) bool { return s.Terraform != "" })
}

// Sentence has the losses and the values, on one line.
func (c Change) Sentence() string {
	const longest = 200
	var parts []string
	for _, l := range c.Losses {
		parts = append(parts, Cut(l.String(), longest))
	}
	for _, f := range c.Fields {
		parts = append(parts, Cut(f.in(c.Action), longest))
	}
	if len(c.Joins) > 0 {
		parts = append(parts, c.joins())
	}
	return strings.Join(parts, "; ")
}

// Cut shortens a text to a number of bytes, and says so at its end.
func Cut(text string, most int) string {
	const mark = " [cut]"
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len(mark)], "") + mark
}

// bare matches the strings that need no quotes to be told from other values.
var bare = regexp.MustCompile(`^(` + regexp.QuoteMeta(Hidden) + `|[\pL\pN_][\pL\pN_.@/+-]*)$`)

// show writes a value as in YAML's flow style.
func show(raw json.RawMessage) string {
	var text string
	var items []json.RawMessage
	var members map[string]json.RawMessage
	var parts []string
	switch {
	case kind.Unset(raw):
		return "(none)"
	case json.Unmarshal(raw, &text) == nil && bare.MatchString(text):
		return text
	case raw[0] == '"':
		return strconv.Quote(text)
	case json.Unmarshal(raw, &items) == nil:
		for _, item := range items {
			parts = append(parts, show(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case json.Unmarshal(raw, &members) == nil:
		for _, key := range slices.Sorted(maps.Keys(members)) {
			if !kind.Unset(members[key]) {
				parts = append(parts, fmt.Sprintf("%s: %s", key, show(members[key])))
			}
		}
		return "{" + strings.Join(parts, ", ") + "}"
	default:
		return string(raw)
	}
}
