package converge

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// Remember returns what a claim must record of the object, so that no repair widens it:
// the kind.Kept fields that the spec does not decide, unless a new object would have them so anyway.
func (t Task) Remember(v View) kind.Values {
	if v.Got == nil || v.found == nil {
		return t.Seen
	}
	var seen kind.Values
	for _, f := range t.Kind.Fields {
		got, want := v.Got[f.Name], t.Spec.Want[f.Name]
		usual := kind.Unset(got) || string(got) == "[]" || bytes.Equal(got, want) || slices.Contains(v.found.Usual(), f.Name)
		if f.Has(kind.Kept) && !usual && (t.inherits(f) || kind.Unset(want)) {
			seen = with(seen, f.Name, got)
		}
	}
	return seen
}

// anew is what a new object should be: as the spec has it, and otherwise as it was last seen.
func (t Task) anew() (kind.Values, error) {
	v, recalled := t.Spec.Initial, []string(nil)
	for _, f := range t.Kind.Fields {
		if f.Has(kind.Kept) && t.Seen[f.Name] != nil && slices.Contains(t.Spec.Omitted, f.Name) {
			v, recalled = with(v, f.Name, t.Seen[f.Name]), append(recalled, f.Name)
		}
	}
	if recalled == nil {
		return v, nil
	}
	v, err := t.Kind.Validate(v)
	if err != nil {
		return t.Spec.Initial, fault.InvalidInput.Errorf("this %s cannot be made again as it was last seen, so set %s: %w",
			t.Kind.Name, strings.Join(t.Kind.JSONNames(recalled), ", "), err)
	}
	return v, nil
}

// Leftovers are the Earlier specs that a claim must go on listing. For a kind that holds
// data, one record of what they have left on the server stands for all, however many edits fail.
func (t Task) Leftovers(v View) []kind.Values {
	if t.Kind.Access {
		return t.Earlier
	}
	var left kind.Values
	for _, f := range t.Kind.Fields {
		if items := leftOf(f, t.Earlier, v.Got); additive(t.Kind, f) && items != nil {
			left = with(left, f.Name, items)
		}
	}
	if left == nil {
		return nil
	}
	maps.Copy(left, Identity(t.Kind, t.Spec.Want))
	return []kind.Values{left}
}

// leftOf merges what earlier specs have in a list or map, as far as the server has it too. It is nil for nothing.
func leftOf(f kind.Field, earlier []kind.Values, got kind.Values) json.RawMessage {
	if f.Fields != nil {
		return leftOfItems(f, earlier, got)
	}
	var items []string
	var entries, present map[string]string
	for _, e := range earlier {
		if json.Unmarshal(e[f.Name], &entries) != nil {
			items = append(items, kind.Texts(e[f.Name])...)
		}
	}
	_ = json.Unmarshal(got[f.Name], &present) // A list has no entries.
	maps.DeleteFunc(entries, func(key, _ string) bool {
		_, there := present[key]
		return !there
	})
	if len(entries) > 0 {
		return kind.Encode(entries)
	}
	if items = names.Without(items, names.Without(items, kind.Texts(got[f.Name]))); len(items) > 0 {
		return kind.Encode(names.Set(items))
	}
	return nil
}

// leftOfItems is leftOf for a list of objects, which their Key fields tell apart.
func leftOfItems(f kind.Field, earlier []kind.Values, got kind.Values) json.RawMessage {
	itemKind := kind.Kind{Fields: f.Fields}
	var listed, left []kind.Values
	for _, e := range earlier {
		listed = append(listed, itemsOf(e[f.Name])...)
	}
	for _, present := range itemsOf(got[f.Name]) {
		namesakes := slices.DeleteFunc(slices.Clone(listed), func(item kind.Values) bool { return itemKind.KeyOf(item) != itemKind.KeyOf(present) })
		var item kind.Values
		for _, inner := range f.Fields {
			if rest := leftOf(inner, namesakes, present); rest != nil && !inner.Has(kind.Key) {
				item = with(item, inner.Name, rest)
			}
		}
		if item != nil {
			maps.Copy(item, itemKind.Pick(present, kind.Key))
			left = append(left, item)
		}
	}
	if left == nil {
		return nil
	}
	return kind.Encode(left)
}

func itemsOf(list json.RawMessage) (items []kind.Values) {
	_ = json.Unmarshal(list, &items) // A field that is left out has none.
	return items
}

// with returns a copy in which a field has a value.
func with(v kind.Values, field string, value json.RawMessage) kind.Values {
	out := kind.Values{field: value}
	for name, raw := range v {
		if name != field {
			out[name] = raw
		}
	}
	return out
}
