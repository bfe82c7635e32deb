package tfimport

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// check refuses what admission or the provider would.
func (o *object) check() (err error) {
	for _, f := range o.kind.Fields {
		raw := o.values[f.Name]
		// Without its name, the object would be named after the manifest.
		needed := f.Has(kind.Required) && !f.Has(kind.Secret) || f.Name == o.kind.NameField
		if needed && (raw == nil || string(raw) == `""`) {
			return fmt.Errorf("the state has no %s", f.Name)
		}
		var items []json.RawMessage
		_ = json.Unmarshal(raw, &items) // Anything else has no items.
		if max(len(items), len(optionsOf(raw))) > kind.MaxItems {
			return kind.Invalid(f.Name, "has more than %d items", kind.MaxItems)
		}
	}
	if o.normal, err = o.kind.Validate(o.values); err != nil {
		return err
	}
	if o.kind.Rules.Reserved(nil, o.normal) {
		o.policies = []string{"Observe"}
		o.note("belongs to the system, so it is only observed")
	}
	return nil
}

// refuseRivals keeps the first of the resources that would report Conflict.
func refuseRivals(objects []*object) {
	kept := map[string][]*object{}
	for _, o := range objects {
		if o.refusal != nil {
			continue
		}
		key := o.kind.KeyOf(o.normal)
		i := slices.IndexFunc(kept[key], func(first *object) bool { return o.kind.Rules.Overlap(first.normal, o.normal) })
		switch {
		case i < 0:
			kept[key] = append(kept[key], o)
		case o.kind.Access:
			o.refusal = fmt.Errorf("it overlaps %s, and one %s must hold all of that access; merge them before you switch to manage", kept[key][i].address, o.kind.Name)
		default:
			o.refusal = fmt.Errorf("it has the same name as %s; if they are on different servers, import each server on its own", kept[key][i].address)
		}
	}
}
