// Package terraform turns a Terraform or OpenTofu plan or state into manifests that
// adopt its PostgreSQL objects. It needs neither a cluster nor a server.
package terraform

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// Options say how to read the input, and where the manifests are to live.
type Options struct {
	draft.Place
	// Database is the one that the Terraform provider connected to, if it is known.
	Database string
	// Plan says that the input is a plan, and not a state.
	Plan bool
}

// An object is one resource of the state, on its way to a manifest.
type object struct {
	draft.Draft
	// state may hold secrets, and marks says where Terraform knows of them.
	state kind.Values
	marks json.RawMessage
	// emptyOnPurpose is set if the configuration itself has privileges = [].
	emptyOnPurpose bool
}

// Convert reads a state file, or the output of "terraform show -json" or "tofu show -json".
func Convert(text []byte, opts Options) (draft.Result, error) {
	plan, err := read(text, opts.Plan)
	if err != nil {
		return draft.Result{}, err
	}
	objects, foreign := sortOut(resourcesOf(plan))
	passwords := passwordsOf(objects)
	if opts.Plan {
		followPlan(objects, plan)
		passwords = append(passwords, passwordsOf(objects)...)
	}
	for _, o := range objects {
		o.Refusal = cmp.Or(o.Refusal, o.carry(passwords))
	}
	objects = splitMemberships(objects)
	placeInDatabases(objects, opts.Database)
	var drafts []*draft.Draft
	for _, o := range objects {
		o.Place = opts.Place
		if o.Check("the state"); o.Refusal == nil {
			o.doubtReading(opts.Plan)
			o.ReferToSecret()
		}
		drafts = append(drafts, &o.Draft)
	}
	draft.RefuseRivals(drafts)

	result := draft.Collect(drafts)
	for _, typ := range slices.Sorted(maps.Keys(foreign)) {
		result.Notes = append(result.Notes, draft.Note{About: []string{typ}, Text: fmt.Sprintf("%d left out: this provider has no such kind", foreign[typ])})
	}
	if len(drafts) == 0 {
		result.Caveat = "the state has no PostgreSQL resource; is it from the right directory and workspace?"
	} else if !opts.Plan {
		result.Caveat = stateIsAReading
	}
	return result, nil
}

// sortOut returns the resources that have a kind, and counts the others by type.
func sortOut(resources []*tfjson.StateResource) (objects []*object, foreign map[string]int) {
	foreign = map[string]int{}
	for _, r := range resources {
		i := slices.IndexFunc(config.Kinds, func(k *kind.Kind) bool { return k.Resource != "" && k.Resource == r.Type })
		if i < 0 {
			foreign[r.Type]++
			continue
		}
		o := &object{Draft: draft.Draft{Address: r.Address, Kind: config.Kinds[i], Values: kind.Values{}}, state: valuesOf(r.AttributeValues), marks: r.SensitiveValues}
		if r.DeposedKey != "" {
			o.Refusal = fmt.Errorf("its deposed object %s only waits to be destroyed", r.DeposedKey)
		} else if r.Tainted {
			o.Note("tainted, so it may be only half made")
		}
		objects = append(objects, o)
	}
	return objects, foreign
}

// valuesOf takes a resource's attributes, as tfjson has decoded them.
func valuesOf(decoded any) kind.Values {
	attributes, _ := decoded.(map[string]any)
	v := kind.Values{}
	for name, value := range attributes {
		v[name] = kind.Encode(value)
	}
	return v
}
