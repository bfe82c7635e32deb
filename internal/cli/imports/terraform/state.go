package terraform

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/xpg-project/provider-postgresql/internal/bounded"
)

const (
	showCommand = `"terraform show -json" or "tofu show -json"`
	planCommand = `"tofu plan -out=FILE", then "tofu show -json FILE", or the same with terraform`

	maxValues = 4_000_000
)

// read returns a plan. For a state, only its PriorState is set. The decoder's
// errors quote the input, so none of them is passed on.
func read(text []byte, isPlan bool) (*tfjson.Plan, error) {
	if err := checkLimits(text); err != nil {
		return nil, fmt.Errorf("cannot read the input: %w", err)
	}
	var top map[string]json.RawMessage
	err := json.Unmarshal(text, &top)
	if err := checkShape(text, top, err, isPlan); err != nil {
		return nil, err
	}
	var plan tfjson.Plan
	switch {
	case top["format_version"] == nil:
		plan.PriorState, err = readStateFile(text, top)
		return &plan, err
	case isPlan:
		err = json.Unmarshal(text, &plan)
	default:
		err = json.Unmarshal(text, &plan.PriorState)
	}
	if err != nil {
		return nil, fmt.Errorf("the input is damaged, or its format_version is not %s; give the output of %s", tfjson.StateFormatVersionConstraints, showCommand)
	}
	return &plan, nil
}

func checkLimits(text []byte) error {
	values, err := bounded.JSONValues(text)
	if values > maxValues {
		return fmt.Errorf("it has more than the limit of %d values", maxValues)
	}
	return err
}

// checkShape recognises the files that are easily mistaken for the right one.
func checkShape(text []byte, top map[string]json.RawMessage, parseErr error, wantPlan bool) error {
	syntax, broken := errors.AsType[*json.SyntaxError](parseErr)
	switch isPlan := top["planned_values"] != nil || top["resource_changes"] != nil; {
	case len(bytes.TrimSpace(text)) == 0:
		return errors.New("the input is empty; give the output of " + showCommand)
	case broken:
		return fmt.Errorf("the input is not JSON at byte %d; give the output of %s", syntax.Offset, showCommand)
	case isPlan && !wantPlan:
		return errors.New("the input is a plan; pass --plan to import it")
	case wantPlan && !isPlan:
		return errors.New("the input is not a plan; run " + planCommand)
	case string(top["errored"]) == "true":
		return errors.New("the plan failed, so it is not complete; fix its errors, and plan again")
	case top["encrypted_data"] != nil:
		return errors.New(`the state is encrypted; give the output of "tofu show -json"`)
	case top["format_version"] == nil && (top["version"] == nil || isPlan), top["provider_schemas"] != nil:
		return errors.New("the input is not a state; give the output of " + showCommand)
	}
	return nil
}

// resourcesOf returns the managed resources of all modules, by address. Those
// that the plan would create have no values.
func resourcesOf(plan *tfjson.Plan) (resources []*tfjson.StateResource) {
	if state := plan.PriorState; state != nil && state.Values != nil {
		resources = managedIn(state.Values.RootModule)
	}
	known := map[string]bool{}
	for _, r := range resources {
		known[r.Address] = true
	}
	for _, c := range plan.ResourceChanges {
		if c != nil && c.Mode != tfjson.DataResourceMode && !known[c.Address] {
			resources = append(resources, &tfjson.StateResource{Address: c.Address, Type: c.Type, DeposedKey: c.DeposedKey})
		}
	}
	slices.SortStableFunc(resources, func(a, b *tfjson.StateResource) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.DeposedKey, b.DeposedKey))
	})
	return resources
}

func managedIn(m *tfjson.StateModule) (resources []*tfjson.StateResource) {
	if m == nil {
		return nil
	}
	for _, r := range m.Resources {
		if r != nil && r.Mode != tfjson.DataResourceMode {
			resources = append(resources, r)
		}
	}
	for _, child := range m.ChildModules {
		resources = append(resources, managedIn(child)...)
	}
	return resources
}
