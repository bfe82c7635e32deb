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
)

const showCommand = `"terraform show -json" or "tofu show -json"`

// readState returns the managed resources of all modules, by address. The
// decoder's errors quote the input, so none of them is passed on.
func readState(r io.Reader) ([]*tfjson.StateResource, error) {
	// PowerShell redirects into UTF-16, or UTF-8 with a byte order mark.
	text, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("cannot read the input: %w", err)
	}
	if err := checkShape(text); err != nil {
		return nil, err
	}
	var state tfjson.State
	if json.Unmarshal(text, &state) != nil {
		return nil, fmt.Errorf("the input is damaged, or its format_version is not %s; give the output of %s", tfjson.StateFormatVersionConstraints, showCommand)
	}
	if state.Values == nil {
		return nil, nil
	}
	resources := managedIn(state.Values.RootModule)
	slices.SortStableFunc(resources, func(a, b *tfjson.StateResource) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(a.DeposedKey, b.DeposedKey))
	})
	return resources, nil
}

// checkShape recognises the files that are easily mistaken for the right one.
func checkShape(text []byte) error {
	var top map[string]json.RawMessage
	syntax, broken := errors.AsType[*json.SyntaxError](json.Unmarshal(text, &top))
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return errors.New("the input is empty; give the output of " + showCommand)
	case broken:
		return fmt.Errorf("the input is not JSON at byte %d; give the output of %s", syntax.Offset, showCommand)
	case top["planned_values"] != nil, top["resource_changes"] != nil:
		return errors.New("the input is a plan, whose objects may not exist yet; run " + showCommand + " without a plan file")
	case top["format_version"] == nil && top["version"] != nil:
		return errors.New("the input is a raw state file; run " + showCommand + " on it, in its initialised directory")
	case top["format_version"] == nil, top["provider_schemas"] != nil:
		return errors.New("the input is not a state; give the output of " + showCommand)
	}
	return nil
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
