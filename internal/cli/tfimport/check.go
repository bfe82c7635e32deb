package tfimport

import (
	"encoding/json"
	"fmt"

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
