// Package draft is what the sources of an import share: the way from an object's values to a
// manifest that adopts it, and the notes on what was left behind.
package draft

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// A Place says where a manifest is to live.
type Place struct {
	// Namespace may be empty. With ClusterScoped, it is that of the Secrets.
	Namespace     string
	ClusterScoped bool
	// ProviderConfig and ProviderConfigKind name the config. The cluster scope has only one kind.
	ProviderConfig, ProviderConfigKind string
}

// The kinds of config.
const (
	OwnConfigKind    = "ProviderConfig"
	SharedConfigKind = "ClusterProviderConfig"
)

// The managementPolicies that allow less than the default.
var (
	OnlyObserves = []string{"Observe"}
	NeverDeletes = []string{"Observe", "Create", "Update"}
)

// A Draft is one object on its way to a manifest.
type Draft struct {
	Place
	// Address names the object in its source, and is kept in an annotation. About does so only in notes.
	Address, About string
	Kind           *kind.Kind
	// Values become forProvider, and Normal is how the provider will read them.
	Values, Normal kind.Values
	// Name is metadata.name. Check makes one up if there is none.
	Name   string
	Labels map[string]string
	// Variant tells a Grant from its role's others, so that its name need not change with its objects.
	Variant []string
	// Policies are the managementPolicies, if they are not the default.
	Policies         []string
	ConnectionSecret *Reference
	Notes, Doubts    []string
	// Refusal says why there is no manifest.
	Refusal error

	references map[string]json.RawMessage
}

func (d *Draft) about() string { return cmp.Or(d.About, d.Address) }

// Note says what was not carried over, or what is left to do.
func (d *Draft) Note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// Doubt names a value that may not be what was meant, or what the server has.
func (d *Draft) Doubt(format string, args ...any) {
	d.Doubts = append(d.Doubts, fmt.Sprintf(format, args...))
}

// Refer adds a reference to forProvider, under its name in the manifest.
func (d *Draft) Refer(field string, to json.RawMessage) {
	if d.references == nil {
		d.references = map[string]json.RawMessage{}
	}
	d.references[field] = to
}

// Check refuses what admission or the provider would, and names the rest. Source is where the values are from.
func (d *Draft) Check(source string) {
	if d.Refusal != nil {
		return
	}
	for _, f := range d.Kind.Fields {
		// Without its name, the object would be named after the manifest.
		needed := f.Needed(d.Values) && !f.Has(kind.Secret) || f.Name == d.Kind.NameField
		if raw := d.Values[f.Name]; needed && (raw == nil || string(raw) == `""`) {
			d.Refusal = fmt.Errorf("%s has no %s", source, f.Name)
			return
		}
	}
	if d.Normal, d.Refusal = Admit(d.Kind, d.Values); d.Refusal != nil {
		return
	}
	if d.Kind.Rules.Reserved(nil, d.Normal) {
		d.Policies = OnlyObserves
		d.Note("belongs to the system, so it is only observed")
	}
	d.Name = cmp.Or(d.Name, d.name())
}

// maxBlocks bounds a list of objects at admission.
const maxBlocks = 100

// Admit is the kind's Validate, with the limits that only admission has.
func Admit(k *kind.Kind, v kind.Values) (normal kind.Values, err error) {
	for _, f := range k.Fields {
		var items []json.RawMessage
		var entries kind.Values
		if raw := v[f.Name]; raw == nil || json.Unmarshal(raw, &items) != nil && json.Unmarshal(raw, &entries) != nil {
			continue
		}
		most := kind.MaxItems
		if f.Fields != nil {
			most = maxBlocks
		}
		if max(len(items), len(entries)) > most {
			return nil, kind.Invalid(f.Name, "has more than %d items", most)
		}
	}
	return k.Validate(v)
}
