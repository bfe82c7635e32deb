package providersql

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// targets has the kind that each field with twins names.
var targets = map[string]string{"role": "Role", "memberOf": "Role", "targetRole": "Role", "owner": "Role", "database": "Database", "schema": "Schema"}

var twinSuffixes = []string{"Ref", "Selector"}

// resolve gives each field the value that its twins lead to. A live resource has them already.
func (in input) resolve(r *resource) error {
	v := r.Spec.ForProvider
	maps.DeleteFunc(v, func(_ string, raw json.RawMessage) bool { return kind.Unset(raw) })
	r.twins = kind.Values{}
	for _, field := range slices.Sorted(maps.Keys(targets)) {
		for _, suffix := range twinSuffixes {
			raw := v[field+suffix]
			if raw == nil {
				continue
			}
			r.twins[field+suffix] = raw
			if delete(v, field+suffix); v[field] != nil {
				continue
			}
			found := in.find(r, targets[field], raw)
			if len(found) != 1 {
				return fmt.Errorf("%s%s does not lead to one %s of the input; import the live resources, which have it resolved", field, suffix, targets[field])
			}
			v[field] = kind.Encode(found[0].externalName())
		}
	}
	return nil
}

// find takes a reference or a selector.
func (in input) find(from *resource, kindName string, raw json.RawMessage) (found []*resource) {
	var twin struct {
		Name, Namespace string
		MatchLabels     labels.Set
	}
	if json.Unmarshal(raw, &twin) != nil {
		return nil
	}
	wanted := id{from.id().group, kindName, cmp.Or(twin.Namespace, from.Metadata.Namespace), twin.Name}
	if r := in.byID[wanted]; r != nil {
		return []*resource{r}
	}
	for _, r := range in.resources {
		if wanted.name = r.Metadata.Name; twin.Name == "" && r.id() == wanted && twin.MatchLabels.AsSelector().Matches(labels.Set(r.Metadata.Labels)) {
			found = append(found, r)
		}
	}
	return found
}

// carryTwins has a field's twins follow it, if the draft has kept its value.
func (r *resource) carryTwins(d *draft.Draft, theirs, ours string) {
	for _, suffix := range twinSuffixes {
		if raw := r.twins[theirs+suffix]; raw != nil && d.Values[ours] != nil && kind.Text(d.Values, ours) == kind.Text(r.Spec.ForProvider, theirs) {
			d.Refer(kind.JSONName(ours)+suffix, raw)
		}
	}
}
