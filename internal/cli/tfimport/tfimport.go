// Package tfimport turns a Terraform or OpenTofu plan or state into manifests that
// adopt its PostgreSQL objects. It needs neither a cluster nor a server.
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
	// Plan says that the input is a plan, and not a state.
	Plan bool
}

// A Result holds no secret.
type Result struct {
	// Manifests are in the order of config.Kinds, then by name.
	Manifests []Manifest
	Notes     []Note
	// Doubts name the values that may not be what was meant, or what the server has.
	Doubts []Note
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
	policies      []string
	notes, doubts []string
	// emptyOnPurpose is set if the configuration itself has privileges = [].
	emptyOnPurpose bool
	// refusal says why there is no manifest.
	refusal error
}

func (o *object) note(format string, args ...any) {
	o.notes = append(o.notes, fmt.Sprintf(format, args...))
}

// Convert reads the output of "terraform show -json" or "tofu show -json".
func Convert(input io.Reader, opts Options) (Result, error) {
	plan, err := read(input, opts.Plan)
	if err != nil {
		return Result{}, err
	}
	objects, foreign := sortOut(resourcesOf(plan))
	passwords := passwordsOf(objects)
	if opts.Plan {
		followPlan(objects, plan)
		passwords = append(passwords, passwordsOf(objects)...)
	}
	for _, o := range objects {
		o.refusal = cmp.Or(o.refusal, o.carry(passwords))
	}
	objects = splitMemberships(objects)
	placeInDatabases(objects, opts.Database)
	for _, o := range objects {
		if o.refusal == nil {
			o.refusal = o.check()
		}
		if o.refusal == nil {
			o.doubtReading(opts.Plan)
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
		o := &object{address: r.Address, kind: config.Kinds[i], state: valuesOf(r.AttributeValues), marks: r.SensitiveValues, values: kind.Values{}}
		if r.DeposedKey != "" {
			o.refusal = fmt.Errorf("its deposed object %s only waits to be destroyed", r.DeposedKey)
		} else if r.Tainted {
			o.note("tainted, so it may be only half made")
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

// A notebook says once what holds for many resources.
type notebook struct {
	notes []Note
	index map[string]int
}

func (b *notebook) add(address string, texts ...string) {
	for _, text := range texts {
		if _, ok := b.index[text]; !ok {
			b.index[text] = len(b.notes)
			b.notes = append(b.notes, Note{Text: text})
		}
		n := &b.notes[b.index[text]]
		n.About = append(n.About, address)
	}
}

func collect(objects []*object, opts Options) Result {
	var result Result
	byKind := map[*kind.Kind][]Manifest{}
	notes, doubts := notebook{index: map[string]int{}}, notebook{index: map[string]int{}}
	for _, o := range objects {
		if o.refusal != nil {
			result.LeftOut++
			notes.add(o.address, "left out: "+strings.ReplaceAll(o.refusal.Error(), "\n", "; "))
			continue
		}
		byKind[o.kind] = append(byKind[o.kind], o.manifest(opts))
		notes.add(o.address, o.notes...)
		doubts.add(o.address, o.doubts...)
	}
	result.Notes, result.Doubts = notes.notes, doubts.notes
	for _, k := range config.Kinds {
		slices.SortFunc(byKind[k], func(a, b Manifest) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
		result.Manifests = append(result.Manifests, byKind[k]...)
	}
	return result
}
