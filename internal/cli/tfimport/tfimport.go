// Package tfimport turns a Terraform or OpenTofu state into manifests that adopt
// its PostgreSQL objects. It needs neither a cluster nor a server.
package tfimport

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// Options say where the manifests are to live.
type Options struct {
	// Namespace may be empty. With ClusterScoped, it is that of the Secrets.
	Namespace     string
	ClusterScoped bool
	// ProviderConfig and ProviderConfigKind name the config. The cluster scope has only one kind.
	ProviderConfig, ProviderConfigKind string
	// Database is the one that the Terraform provider connected to, if it is known.
	Database string
}

// A Result holds no secret.
type Result struct {
	// Manifests are in the order of config.Kinds, then by name.
	Manifests []Manifest
	Notes     []Note
	// LeftOut counts the PostgreSQL resources that have no manifest.
	LeftOut int
}

// A Note says what was not carried over, or what is left to do.
type Note struct {
	// About holds resource addresses, or a resource type.
	About []string
	Text  string
}

func (n Note) String() string { return strings.Join(n.About, ", ") + ": " + n.Text }

// An object is one resource of the state, on its way to a manifest.
type object struct {
	address string
	kind    *kind.Kind
	// state may hold secrets, and marks says where Terraform knows of them.
	state kind.Values
	marks json.RawMessage
	// values become forProvider, and normal is how the provider will read them.
	values, normal kind.Values
	// policies are the managementPolicies, if they are not the default.
	policies []string
	notes    []string
	// refusal says why there is no manifest.
	refusal error
}

func (o *object) note(format string, args ...any) {
	o.notes = append(o.notes, fmt.Sprintf(format, args...))
}

// Convert reads the output of "terraform show -json" or "tofu show -json".
func Convert(input io.Reader, opts Options) (Result, error) {
	resources, err := readState(input)
	if err != nil {
		return Result{}, err
	}
	objects, foreign := sortOut(resources)
	passwords := passwordsOf(objects)
	for _, o := range objects {
		o.refusal = cmp.Or(o.refusal, o.carry(passwords))
	}
	objects = splitMemberships(objects)
	placeInDatabases(objects, opts.Database)
	for _, o := range objects {
		if o.refusal == nil {
			o.refusal = o.check()
		}
	}
	refuseRivals(objects)

	result := collect(objects, opts)
	for _, typ := range slices.Sorted(maps.Keys(foreign)) {
		result.Notes = append(result.Notes, Note{[]string{typ}, fmt.Sprintf("%d left out: this provider has no such kind", foreign[typ])})
	}
	return result, nil
}

// sortOut returns the resources that have a kind, and counts the others by type.
func sortOut(resources []*tfjson.StateResource) (objects []*object, foreign map[string]int) {
	foreign = map[string]int{}
	for _, r := range resources {
		i := slices.IndexFunc(config.Kinds, func(k *kind.Kind) bool { return k.Resource == r.Type })
		if i < 0 {
			foreign[r.Type]++
			continue
		}
		o := &object{address: r.Address, kind: config.Kinds[i], state: kind.Values{}, marks: r.SensitiveValues, values: kind.Values{}}
		for name, value := range r.AttributeValues {
			o.state[name] = kind.Encode(value)
		}
		if r.DeposedKey != "" {
			o.refusal = fmt.Errorf("its deposed object %s only waits to be destroyed", r.DeposedKey)
		} else if r.Tainted {
			o.note("tainted, so it may be only half made")
		}
		objects = append(objects, o)
	}
	return objects, foreign
}

func collect(objects []*object, opts Options) Result {
	var result Result
	byKind, noted := map[*kind.Kind][]Manifest{}, map[string]int{}
	for _, o := range objects {
		if o.refusal == nil {
			byKind[o.kind] = append(byKind[o.kind], o.manifest(opts))
		} else {
			result.LeftOut++
			o.notes = []string{"left out: " + strings.ReplaceAll(o.refusal.Error(), "\n", "; ")}
		}
		// What holds for every role is said once.
		for _, text := range o.notes {
			if _, ok := noted[text]; !ok {
				noted[text] = len(result.Notes)
				result.Notes = append(result.Notes, Note{Text: text})
			}
			n := &result.Notes[noted[text]]
			n.About = append(n.About, o.address)
		}
	}
	for _, k := range config.Kinds {
		slices.SortFunc(byKind[k], func(a, b Manifest) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
		result.Manifests = append(result.Manifests, byKind[k]...)
	}
	return result
}
