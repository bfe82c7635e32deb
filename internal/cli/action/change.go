package action

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/scripts"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

// An Outcome is what a Change does to its object.
type Outcome string

// The outcomes.
const (
	Created   Outcome = "created"
	Patched   Outcome = "patched"
	Unchanged Outcome = "unchanged"
)

// A Change is one write that an action asks for.
type Change struct {
	output.Reference
	Outcome Outcome `json:"outcome"`
	// Patch is a JSON merge patch, by top-level field.
	Patch map[string]json.RawMessage `json:"patch,omitempty"`
	Diff  string                     `json:"diff,omitempty"`

	object *unstructured.Unstructured
}

func newChanges(live *unstructured.Unstructured, results []lua.Result) ([]Change, error) {
	if len(results) == 0 {
		return []Change{{Reference: output.ReferTo(live), Outcome: Unchanged}}, nil
	}
	var changes []Change
	for _, result := range results {
		build := newPatch
		if result.Operation == lua.Create {
			build = newCreation
		}
		c, err := build(live, result.Object)
		if err != nil {
			return nil, err
		}
		changes = append(changes, c)
	}
	return changes, nil
}

func newCreation(source, obj *unstructured.Unstructured) (Change, error) {
	// The server ignores it for a cluster-scoped kind.
	if obj.GetNamespace() == "" {
		obj.SetNamespace(source.GetNamespace())
	}
	c := Change{Reference: output.ReferTo(obj), Outcome: Created, object: obj}
	if c.Name == "" {
		c.Name = obj.GetGenerateName()
	}
	after, err := yamlLines(obj)
	if err != nil {
		return c, err
	}
	c.Diff, err = difflib.GetUnifiedDiffString(difflib.UnifiedDiff{FromFile: "/dev/null", ToFile: "b/" + c.TypeName(), B: after})
	return c, err
}

func newPatch(live, result *unstructured.Unstructured) (Change, error) {
	scripts.RestoreHealthCheck(result, live)
	c := Change{Reference: output.ReferTo(live), Outcome: Unchanged, object: live}
	var documents [2][]byte
	var lines [2][]string
	for i, obj := range []*unstructured.Unstructured{live, result} {
		// They are the server's to keep, and may not survive the way through Lua.
		obj = obj.DeepCopy()
		obj.SetManagedFields(nil)
		// Lua has no null, so its loss is not the action's doing.
		dropNulls(obj.Object)
		var err error
		if documents[i], err = obj.MarshalJSON(); err != nil {
			return c, err
		}
		if lines[i], err = yamlLines(obj); err != nil {
			return c, err
		}
	}
	patch, err := jsonpatch.CreateMergePatch(documents[0], documents[1])
	if err != nil {
		return c, fmt.Errorf("cannot make a patch: %w", err)
	}
	if err := json.Unmarshal(patch, &c.Patch); err != nil || len(c.Patch) == 0 {
		return c, err
	}
	c.Outcome = Patched
	c.Diff, err = difflib.GetUnifiedDiffString(difflib.UnifiedDiff{
		FromFile: "a/" + c.TypeName(), ToFile: "b/" + c.TypeName(), A: lines[0], B: lines[1], Context: 3,
	})
	return c, err
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if field == nil {
				delete(value, key)
			}
			dropNulls(field)
		}
	case []any:
		for _, element := range value {
			dropNulls(element)
		}
	}
}

func yamlLines(obj *unstructured.Unstructured) ([]string, error) {
	text, err := yaml.Marshal(obj.Object)
	return slices.Collect(strings.Lines(string(text))), err
}
