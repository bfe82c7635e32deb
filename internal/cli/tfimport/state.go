package tfimport

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/xpg-project/provider-postgresql/internal/bounded"
)

const (
	showCommand = `"terraform show -json" or "tofu show -json"`
	planCommand = `"tofu plan -out=FILE", then "tofu show -json FILE", or the same with terraform`

	maxSize   = 128 << 20
	maxValues = 4_000_000
)

// read returns a plan. For a state, only its PriorState is set. The decoder's
// errors quote the input, so none of them is passed on.
func read(r io.Reader, isPlan bool) (*tfjson.Plan, error) {
	// PowerShell redirects into UTF-16, or UTF-8 with a byte order mark.
	text, err := bounded.Read(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxSize)
	if err == nil {
		err = checkLimits(text)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the input: %w", err)
	}
	if err := checkShape(text, isPlan); err != nil {
		return nil, err
	}
	var plan tfjson.Plan
	if isPlan {
		err = json.Unmarshal(text, &plan)
	} else {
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
func checkShape(text []byte, wantPlan bool) error {
	var top map[string]json.RawMessage
	syntax, broken := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &top))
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
	case top["format_version"] == nil && top["version"] != nil:
		return errors.New("the input is a raw state file; run " + showCommand + " on it, in its initialised directory")
	case top["format_version"] == nil, top["provider_schemas"] != nil:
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
