package live

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// describe drafts an object as it was read, without its defaults.
func describe(k *kind.Kind, o object.Object) (d *draft.Draft, state kind.Values) {
	_ = json.Unmarshal(kind.Encode(o), &state) // Each is a struct.
	d = &draft.Draft{Kind: k, Values: identity(k, state)}
	defaults, _ := k.Rules.Normal(d.Values) // Check reports what is wrong with them.
	for _, f := range k.Fields {
		raw := state[f.Name]
		usual := kind.Matches(raw, defaults[f.Name]) || slices.Contains([]string{`""`, `[]`, `{}`}, string(raw))
		if !usual && !f.Has(kind.Status|kind.Secret) {
			d.Values[f.Name] = withoutInnerDefaults(f, raw)
		}
	}
	return d, state
}

// identity is what every manifest of the kind must have.
func identity(k *kind.Kind, v kind.Values) kind.Values {
	v = k.Pick(v, kind.Key|kind.Required)
	if f, ok := k.SecretField(); ok {
		delete(v, f.Name)
	}
	return v
}

// innerDefaults are those of a policy and of an argument.
var innerDefaults = map[string]string{"command": `"ALL"`, "roles": `["public"]`, "mode": `"IN"`}

func withoutInnerDefaults(f kind.Field, raw json.RawMessage) json.RawMessage {
	var blocks []kind.Values
	if f.Fields == nil || json.Unmarshal(raw, &blocks) != nil {
		return raw
	}
	for _, b := range blocks {
		maps.DeleteFunc(b, func(name string, value json.RawMessage) bool { return innerDefaults[name] == string(value) })
	}
	return kind.Encode(blocks)
}

// dispensable are the groups of fields that an adopted object keeps, and that its manifest is of use without.
var dispensable = [][]string{{"settings"}, {"database_settings"}, {"valid_until"}, {"tables", "table_filters"}, {"options"}}

// dispense leaves such a group out, if it would be refused.
func dispense(d *draft.Draft) {
	for _, group := range dispensable {
		alone := identity(d.Kind, d.Values)
		for _, field := range group {
			if d.Values[field] != nil {
				alone[field] = d.Values[field]
			}
		}
		if _, err := draft.Admit(d.Kind, alone); err != nil {
			maps.DeleteFunc(d.Values, func(field string, _ json.RawMessage) bool { return slices.Contains(group, field) })
			d.Note("%s is not carried over, and stays as it is on the server: %s", kind.JSONName(group[0]), err)
		}
	}
}

// add exports an object as it was read. Its draft can still take notes.
func (e *export) add(k *kind.Kind, about string, o object.Object) *draft.Draft {
	d, state := describe(k, o)
	if _, err := draft.Admit(k, d.Values); err != nil && !k.Access {
		dispense(d)
	}
	return e.keep(d, about, state)
}

// keep refuses a draft that the provider would take for something else than the server has, such as a role named PUBLIC.
func (e *export) keep(d *draft.Draft, about string, state kind.Values) *draft.Draft {
	d.Place, d.About = e.Place, about
	e.drafts = append(e.drafts, d)
	if d.Check("the server's object"); d.Refusal != nil {
		return d
	}
	for _, f := range d.Kind.Fields {
		if d.Values[f.Name] != nil && !kind.Matches(state[f.Name], d.Normal[f.Name]) {
			d.Refusal = fmt.Errorf("no manifest can spell its %s", f.JSONName())
		}
	}
	d.ReferToSecret()
	d.Normal = d.Kind.Pick(d.Normal, kind.Key) // The rest would double the memory.
	return d
}

// leaveOut names something that has no manifest.
func (e *export) leaveOut(about, why string) {
	e.drafts = append(e.drafts, &draft.Draft{About: about, Refusal: errors.New(why)})
}

// settings parses the entries of pg_db_role_setting or proconfig, and notes those that stay behind.
func (e *export) settings(about string, entries []string) map[string]string {
	all := map[string]string{}
	for _, entry := range entries {
		// A namespace's mark is the provider's own to write.
		if name, value, _ := strings.Cut(entry, "="); !tenancy.IsMark(value) {
			all[strings.ToLower(name)] = value
		}
	}
	var screen draft.Draft
	all = screen.WithoutSecrets(all)
	e.notes.Add(about, screen.Notes...)
	return all
}
