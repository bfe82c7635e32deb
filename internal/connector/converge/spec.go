package converge

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// A Spec is a resource's wishes, checked and in normal form.
type Spec struct {
	// Want is what an existing object should be, and Initial what a new one should.
	Want, Initial kind.Values
	// Omitted fields are in neither forProvider nor initProvider, and InitOnly
	// ones are just in the latter.
	Omitted, InitOnly []string
	// UsesInit is set if initProvider has any say.
	UsesInit bool
}

// NewSpec merges and checks the two blocks of a spec. A resource that never
// writes needs only the fields that identify its object.
func NewSpec(k *kind.Kind, forProvider, initProvider kind.Values, defaultDatabase string, writes bool) (s Spec, err error) {
	want, initial := maps.Clone(forProvider), maps.Clone(forProvider)
	for _, f := range k.Fields {
		switch {
		case f.Has(kind.Status | kind.Secret):
		case initProvider[f.Name] != nil:
			s.addInit(k, f, want, initial, initProvider[f.Name])
		case want[f.Name] != nil, f.Has(kind.Assumed):
		case f.Needed(forProvider, initProvider) && (writes || f.Has(kind.Key|kind.Remembered)):
			return s, kind.Invalid(f.Name, "is required")
		case f.Name == "database":
			want[f.Name], initial[f.Name] = kind.Encode(defaultDatabase), kind.Encode(defaultDatabase)
		default:
			s.Omitted = append(s.Omitted, f.Name)
		}
	}
	if s.Want, err = k.Validate(want); err != nil {
		return s, err
	}
	if s.Initial = s.Want; s.UsesInit {
		s.Initial, err = k.Validate(initial)
	}
	return s, err
}

func (s *Spec) addInit(k *kind.Kind, f kind.Field, want, initial kind.Values, value json.RawMessage) {
	s.UsesInit = true
	if want[f.Name] != nil {
		// forProvider wins, key by key in a map.
		var entries map[string]string
		if json.Unmarshal(value, &entries) == nil && json.Unmarshal(want[f.Name], &entries) == nil {
			initial[f.Name] = kind.Encode(entries)
		}
		return
	}
	initial[f.Name], s.InitOnly = value, append(s.InitOnly, f.Name)
	if !additive(k, f) {
		want[f.Name] = value
	}
}

// additive fields, like a Role's settings, list what to add to an object. Leaving
// one out asks for nothing, and claims remember it only to undo what it listed.
func additive(k *kind.Kind, f kind.Field) bool {
	return !k.Access && f.Has(kind.Remembered) && !f.Has(kind.Immutable)
}

// Identity leaves out the fields that have no bearing on a deletion.
func Identity(k *kind.Kind, v kind.Values) kind.Values {
	v = maps.Clone(v)
	for _, f := range k.Fields {
		if additive(k, f) {
			delete(v, f.Name)
		}
	}
	return v
}

// target is what an existing object should become. Fields that are not the
// resource's to decide take their value from got, and are returned as kept.
func (t Task) target(got kind.Values) (want kind.Values, kept []string) {
	if t.Creating {
		want, _ = t.anew() // If that fails, it is just the spec.
		return want, nil
	}
	want = maps.Clone(t.Spec.Want)
	for _, f := range t.Kind.Fields {
		if f.Has(kind.Key) || additive(t.Kind, f) || !t.inherits(f) && !slices.Contains(t.Spec.InitOnly, f.Name) {
			continue
		}
		kept = append(kept, f.Name)
		if delete(want, f.Name); got[f.Name] != nil {
			want[f.Name] = got[f.Name]
		}
	}
	return want, kept
}

// inherits reports whether the spec leaves a field out, and so leaves it as it is.
func (t Task) inherits(f kind.Field) bool {
	return slices.Contains(t.Spec.Omitted, f.Name) && (!t.Created && !t.Kind.Access || f.Has(kind.Kept) && t.Seen[f.Name] != nil)
}
