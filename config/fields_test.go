package config

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/schema"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// members are the fields of a struct, by their JSON names.
func members(t reflect.Type) map[string]reflect.StructField {
	all := map[string]reflect.StructField{}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); !f.Anonymous {
			all[name] = f
		}
	}
	return all
}

func structOf(k *kind.Kind) reflect.Type { return reflect.TypeOf(object.Of(k).Zero()) }

func TestFieldsAndStructsMatch(t *testing.T) {
	// Several kinds may share a struct.
	listed := map[reflect.Type][]string{}
	var match func(path string, fields []kind.Field, in reflect.Type)
	match = func(path string, fields []kind.Field, in reflect.Type) {
		for _, f := range fields {
			listed[in] = append(listed[in], f.Name)
			switch member, ok := members(in)[f.Name]; {
			case !ok && !f.Has(kind.Secret):
				t.Errorf("%s has the field %s, but %s has none with that JSON tag", path, f.Name, in)
			case f.Fields != nil:
				match(path+"."+f.Name, f.Fields, member.Type.Elem())
			}
		}
	}
	for _, k := range Kinds {
		match(k.Name, k.Fields, structOf(k))
	}
	for in, names := range listed {
		for name, member := range members(in) {
			if !slices.Contains(names, name) {
				t.Errorf("%s.%s has the JSON tag %q, but config lists no such field", in, member.Name, name)
			}
		}
	}
}

func TestEachFieldSaysWhereItIsRead(t *testing.T) {
	for _, k := range Kinds {
		for _, member := range members(structOf(k)) {
			if member.Tag.Get("sql") == "" {
				t.Errorf(`%s.%s has no sql tag; give its column, or "-" if it has none`, structOf(k), member.Name)
			}
		}
	}
}

// eachSettable calls fn for every field that a spec can set.
func eachSettable(fn func(k *kind.Kind, f *kind.Field)) {
	for _, k := range Kinds {
		for i := range k.Fields {
			if !k.Fields[i].Has(kind.Status) {
				fn(k, &k.Fields[i])
			}
		}
	}
}

func TestEachFieldSaysWhatItReaches(t *testing.T) {
	eachSettable(func(k *kind.Kind, f *kind.Field) {
		if f.Reach == (kind.Reach{}) {
			t.Errorf("%s.%s has no Reach, so no confined namespace can set it", k.Name, f.Name)
		}
	})
}

// valuesFor gives values of a field's type, among them some that no confined namespace may use.
func valuesFor(k *kind.Kind, f *kind.Field) (values []json.RawMessage) {
	member, ok := members(structOf(k))[f.Name]
	if !ok {
		return []json.RawMessage{kind.Encode("x")}
	}
	for _, text := range []string{`true`, `false`, `7`, `"pg_catalog"`, `"foreign_server"`, `"tablespace"`, `["pg_catalog.t"]`, `{"a": "b"}`, `[{"type": "int", "where": "true", "database": "d", "role": "r", "roles": ["r"]}]`} {
		if json.Unmarshal([]byte(text), reflect.New(member.Type).Interface()) == nil {
			values = append(values, json.RawMessage(text))
		}
	}
	return values
}

// touchedBy lists what some value of a field touches, and the object does not without it.
func touchedBy(k *kind.Kind, f *kind.Field) (added tenancy.Touches) {
	without := kind.Values{}
	if k == SecurityLabel {
		without["object_type"] = kind.Encode("schema") // It says what the name is of.
	}
	before := k.Rules.Touched(without)
	for _, value := range valuesFor(k, f) {
		with := maps.Clone(without)
		with[f.Name] = value
		added = append(added, slices.DeleteFunc(k.Rules.Touched(with), func(t tenancy.Touch) bool { return slices.Contains(before, t) })...)
	}
	return added
}

// denied reports whether a confined namespace is refused the field, whatever the server has.
func denied(t *testing.T, k *kind.Kind, f *kind.Field) bool {
	powers := slices.DeleteFunc(touchedBy(k, f), func(t tenancy.Touch) bool { return t.Class != tenancy.Power })
	// Powers are judged without a session.
	err := tenancy.Tenant{Namespace: "team", Shared: true, Confined: true}.Check(t.Context(), nil, powers)
	return fault.ReasonOf(err) == fault.Forbidden && strings.HasPrefix(err.Error(), "spec.forProvider."+f.JSONName()+":")
}

func TestEachReachIsEnforced(t *testing.T) {
	eachSettable(func(k *kind.Kind, f *kind.Field) {
		switch f.Reach {
		case kind.Harmless, kind.Reach{}:
		case kind.Checked:
			// This field is defined along with Grant's, but has none of the types that reach further.
			exempt := k == DefaultPrivileges && f.Name == "object_type"
			if len(touchedBy(k, f)) == 0 && !exempt {
				t.Errorf("%s.%s is Checked, but the kind's Touches does not look at it", k.Name, f.Name)
			}
		case kind.OwnRole:
			if !slices.ContainsFunc(touchedBy(k, f), func(t tenancy.Touch) bool { return t.Class == tenancy.Role && t.Name == "pg_catalog" }) {
				t.Errorf("%s.%s may name any role", k.Name, f.Name)
			}
		default:
			if !denied(t, k, f) {
				t.Errorf("%s.%s is a Power, but a confined namespace may set it", k.Name, f.Name)
			}
		}
	})
}

func TestAFieldIsDeniedUntilItSaysWhatItReaches(t *testing.T) {
	eachSettable(func(k *kind.Kind, f *kind.Field) {
		// The value of a Secret is not among those that are judged.
		if f.Reach != kind.Harmless || f.Has(kind.Secret) {
			return
		}
		f.Reach = kind.Reach{}
		defer func() { f.Reach = kind.Harmless }()
		if !denied(t, k, f) {
			t.Errorf("a confined namespace could set %s.%s if it had no Reach", k.Name, f.Name)
		}
	})
}

func TestAKindIsDeniedUntilItSaysWhatItTouches(t *testing.T) {
	undeclared := func(k *kind.Kind) bool {
		return slices.ContainsFunc(k.Rules.Touched(nil), func(t tenancy.Touch) bool { return t.Class == tenancy.Undeclared })
	}
	if !undeclared(object.Bind(&kind.Kind{}, object.Definition[schema.Schema, object.NoFacts]{})) {
		t.Error("a kind without Touches is not marked as such")
	}
	for _, k := range Kinds {
		if undeclared(k) {
			t.Errorf("%s does not say what it touches, so no confined namespace can use it", k.Name)
		}
	}
}

func TestEachKeyCoversSomethingOfItsOwn(t *testing.T) {
	for _, k := range Kinds {
		of, key := object.Of(k), kind.Values{}
		for _, f := range k.Fields {
			if f.Has(kind.Key) {
				key[f.Name] = kind.Encode("a")
			}
		}
		covers := of.Covers(key)
		if !object.Overlap(covers, covers) {
			t.Errorf("two %s resources for one object do not overlap", k.Name)
		}
		for _, c := range covers {
			if !slices.Contains(of.Classes(), c.Class) {
				t.Errorf("%s covers a %s, which is not among its Classes", k.Name, c.Class)
			}
		}
		for name := range key {
			other := maps.Clone(key)
			if other[name] = kind.Encode("b"); object.Overlap(covers, of.Covers(other)) {
				t.Errorf("two %s resources overlap, though they differ in %s", k.Name, name)
			}
		}
	}
}
