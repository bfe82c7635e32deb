// Package review puts a write to a server into words and values, the same way
// before it runs and after: for a plan, a status, an event and the log.
package review

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// A Change is what one write does to one resource's object. It holds no secret.
type Change struct {
	// Action is empty if there is nothing to do.
	Action object.Action `json:"action,omitempty"`
	Fields []Field       `json:"fields,omitempty"`
	Losses []Loss        `json:"losses,omitempty"`
	// Joins are the roles that the admin becomes a member of, to be allowed the steps.
	Joins []string `json:"adminJoins,omitempty"`
	Steps []Step   `json:"steps,omitempty"`
}

// A Field is one value's way from what it was to what it becomes.
type Field struct {
	// Name is as in a manifest. An entry of a map has its key after a dot.
	Name string `json:"name"`
	// Of names the roles whose value it is, if the resource concerns several.
	Of string `json:"of,omitempty"`
	// On lists the objects, if the field applies to several.
	On []string `json:"on,omitempty"`
	// From and To are nil for nothing. Both are where the value is secret, or the server does not show it.
	From json.RawMessage `json:"from,omitempty"`
	To   json.RawMessage `json:"to,omitempty"`
}

// A Loss is what a role no longer has.
type Loss struct {
	Role string   `json:"role"`
	What string   `json:"what"`
	On   []string `json:"on,omitempty"`
}

// A Step is one transaction of SQL, or one call to Terraform.
type Step struct {
	SQL []string `json:"sql,omitempty"`
	// As names the role that the SQL runs as, if that is not the admin.
	As        string        `json:"as,omitempty"`
	Terraform object.Action `json:"terraform,omitempty"`
	// Attributes are those that Terraform sets, or the options of its deletion, under their names in a manifest.
	Attributes map[string]json.RawMessage `json:"attributes,omitempty"`
}

// Of describes some steps. Without any, it is the empty Change.
func Of(k *kind.Kind, action object.Action, joins []string, steps []object.Step) Change {
	if len(joins)+len(steps) == 0 {
		return Change{}
	}
	c := Change{Action: action, Joins: joins}
	var changes object.Changes
	var losses []object.Loss
	for _, s := range steps {
		c.Steps, losses = append(c.Steps, step(k, s)), append(losses, s.Losses...)
		if !s.Temporary && s.Action != object.Assist {
			changes = append(changes, s.Changes...)
		}
	}
	c.Fields, c.Losses = fields(k, changes), merge(losses)
	return c
}

// Wished describes a create whose steps cannot be told yet.
func Wished(k *kind.Kind, want kind.Values) Change {
	var changes object.Changes
	for _, name := range slices.Sorted(maps.Keys(want)) {
		if !kind.Matches(want[name], nil) {
			changes = append(changes, object.Change{Field: name, To: want[name]})
		}
	}
	return Change{Action: object.Create, Fields: fields(k, changes)}
}

func step(k *kind.Kind, s object.Step) Step {
	if s.Terraform == nil {
		out := Step{As: s.As}
		for _, statement := range s.SQL {
			out.SQL = append(out.SQL, maskSQL(statement))
		}
		return out
	}
	call := s.Terraform
	out := Step{Terraform: object.Update, Attributes: map[string]json.RawMessage{}}
	if call.Config == nil {
		out.Terraform = object.Delete
		for name, value := range call.Prior {
			if f, _ := k.Field(name); f.Has(kind.OnDelete) {
				out.Attributes[kind.JSONName(name)] = value
			}
		}
	} else if call.Prior == nil {
		out.Terraform = object.Create
	}
	for name, value := range call.Config {
		if f, _ := k.Field(name); !kind.Matches(value, call.Prior[name]) && !f.Has(kind.OnDelete) {
			out.Attributes[kind.JSONName(name)] = mask("", value)
		}
	}
	return out
}

// net joins the changes that several steps make to one field of one object.
func net(changes object.Changes) (all object.Changes) {
	at := map[[3]string]int{}
	for _, c := range changes {
		key := [3]string{c.Field, c.Of, c.On}
		i, again := at[key]
		switch {
		case !again:
			at[key], all = len(all), append(all, c)
		case c.On == "": // A later step may only finish what a create began.
		case c.Field == "privileges":
			// Each step gives or takes its share, and describes that from the same start.
			given := names.Without(kind.Texts(c.To), kind.Texts(c.From))
			all[i].To = kind.Encode(append([]string{}, names.Set(append(names.Without(kind.Texts(all[i].To), c.Taken()), given...))...))
		default:
			all[i].To = c.To
		}
	}
	return all
}

// fields has one item for all the objects that change alike.
func fields(k *kind.Kind, changes object.Changes) (all []Field) {
	type key struct{ name, of, from, to string }
	at := map[key]int{}
	for _, c := range net(changes) {
		if f, _ := k.Field(c.Field); f.Has(kind.OnDelete | kind.Status) {
			continue
		} else if f.Has(kind.Secret) {
			c.From, c.To = nil, nil
		}
		for _, f := range entries(k, c) {
			f.Of = c.Of
			alike := key{f.Name, f.Of, string(f.From), string(f.To)}
			i, ok := at[alike]
			if !ok {
				i, at[alike], all = len(all), len(all), append(all, f)
			}
			if c.On != "" {
				all[i].On = append(all[i].On, c.Target())
			}
		}
	}
	return all
}

// entries takes a change to a map apart, and leaves out the entries that stay.
func entries(k *kind.Kind, c object.Change) (all []Field) {
	name := kind.JSONName(c.Field)
	var from, to map[string]json.RawMessage
	if _, ok := k.Field(c.Field); !ok || json.Unmarshal(or(c.From), &from) != nil || json.Unmarshal(or(c.To), &to) != nil || len(from)+len(to) == 0 {
		return []Field{{Name: name, From: mask("", c.From), To: mask("", c.To)}}
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if !bytes.Equal(from[key], to[key]) {
			all = append(all, Field{Name: name + "." + key, From: mask(key, from[key]), To: mask(key, to[key])})
		}
	}
	if all == nil {
		return []Field{{Name: name}}
	}
	return all
}

func or(raw json.RawMessage) json.RawMessage {
	return json.RawMessage(cmp.Or(string(raw), "null"))
}

// merge has one item for all the objects on which a role loses the same.
func merge(losses []object.Loss) (all []Loss) {
	at, seen := map[object.Loss]int{}, map[object.Loss]bool{}
	for _, l := range losses {
		alike := object.Loss{Role: l.Role, What: l.What}
		i, ok := at[alike]
		if !ok {
			i, at[alike], all = len(all), len(all), append(all, Loss{Role: l.Role, What: l.What})
		}
		if l.On != "" && !seen[l] {
			seen[l], all[i].On = true, append(all[i].On, l.On)
		}
	}
	return all
}
