package terraform

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// followPlan puts what the configuration asks for in place of what Terraform read.
func followPlan(objects []*object, plan *tfjson.Plan) {
	changes, drift, blocks := byAddress(plan.ResourceChanges), byAddress(plan.ResourceDrift), map[string]block{}
	if plan.Config != nil {
		addBlocks(blocks, "", plan.Config.RootModule)
	}
	for _, o := range objects {
		switch c := changes[o.Address]; {
		case o.Refusal != nil:
		case c == nil:
			o.Refusal = errors.New("the plan says nothing of it; plan without -refresh-only and -target")
		case c.Change.After == nil:
			o.Refusal = errors.New("the plan destroys or forgets it")
		case c.Change.Before == nil:
			o.Refusal = errors.New("Terraform did not find it on the server; apply the plan first, or write its manifest by hand") //nolint:staticcheck // It starts with a name.
		default:
			if o.Refusal = o.follow(c.Change); o.Refusal == nil {
				o.doubtIgnored(blocks[instanceKey.ReplaceAllString(o.Address, "")], drift[o.Address], c.Change)
			}
			// Until a move is applied, "state rm" knows only the old address.
			o.Address = cmp.Or(c.PreviousAddress, o.Address)
		}
	}
}

func byAddress(all []*tfjson.ResourceChange) map[string]*tfjson.ResourceChange {
	changes := map[string]*tfjson.ResourceChange{}
	for _, c := range all {
		if c != nil && c.Change != nil && c.DeposedKey == "" {
			changes[c.Address] = c
		}
	}
	return changes
}

// A block is a resource's arguments in the configuration.
type block map[string]*tfjson.Expression

// instanceKey is what count and for_each add to the address of a block.
var instanceKey = regexp.MustCompile(`\[(\d+|"(\\.|[^"\\])*")\]`)

func addBlocks(blocks map[string]block, prefix string, m *tfjson.ConfigModule) {
	if m == nil {
		return
	}
	for _, r := range m.Resources {
		if r != nil {
			blocks[prefix+r.Address] = r.Expressions
		}
	}
	for name, call := range m.ModuleCalls {
		if call != nil {
			addBlocks(blocks, prefix+"module."+name+".", call.Module)
		}
	}
}

// constant returns an argument's list of texts, if it is written out in the block.
func (b block) constant(name string) (texts []string, ok bool) {
	if e := b[name]; e != nil && e.ExpressionData != nil {
		if _, ok := e.ConstantValue.([]any); ok {
			return kind.Texts(kind.Encode(e.ConstantValue)), true
		}
	}
	return nil, false
}

func (o *object) follow(c *tfjson.Change) error {
	unknown := valuesOf(c.AfterUnknown)
	for _, f := range o.Kind.Fields {
		// Left out, objects or schema would mean all of them.
		if !f.Has(kind.Secret|kind.Status) && marked(unknown[f.Name]) {
			return fmt.Errorf("%s is not known until the plan is applied", f.Name)
		}
	}
	o.state, o.marks = valuesOf(c.After), kind.Encode(c.AfterSensitive)
	// A blank field is left out of the manifest, and an adopted object keeps its value.
	if fields := slices.DeleteFunc(o.changedBy(c), func(name string) bool { return !o.Kind.Access && blank(o.state[name]) }); len(fields) > 0 {
		o.Doubt("the configuration differs from what Terraform read in %s; the manifest follows the configuration, so manage may change the server", strings.Join(fields, ", "))
	}
	return nil
}

// doubtIgnored finds the values that a plan takes from the server: those
// under ignore_changes, and those that Terraform fills in by itself.
func (o *object) doubtIgnored(b block, drift *tfjson.ResourceChange, c *tfjson.Change) {
	if o.Kind == config.Publication && b != nil && b["tables"] == nil {
		// The read lists partitions in place of their table. Left out, the tables stay as they are.
		delete(o.state, "tables")
	}
	var fields []string
	if drift != nil {
		planned := o.changedBy(c)
		fields = slices.DeleteFunc(o.changedBy(drift.Change), func(name string) bool { return slices.Contains(planned, name) })
	}
	for _, f := range o.Kind.Fields {
		switch written, ok := b.constant(f.Name); {
		case !ok:
		case !slices.Equal(sorted(written), sorted(kind.Texts(o.state[f.Name]))):
			fields = append(fields, f.Name)
		default:
			// It has changed back. While one table differs, each refresh of a grant reads another one.
			fields = slices.DeleteFunc(fields, func(name string) bool { return name == f.Name })
			o.emptyOnPurpose = o.emptyOnPurpose || f.Name == "privileges" && len(written) == 0
		}
	}
	if fields = slices.DeleteFunc(sorted(fields), func(name string) bool { return o.state[name] == nil }); len(fields) > 0 {
		o.Doubt("the plan keeps what Terraform read in %s, and so does the manifest; under ignore_changes that may not be what was meant, so check it against the configuration", strings.Join(fields, ", "))
	}
}

func sorted(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

// changedBy names the fields that a change alters, of those that can reach a manifest.
func (o *object) changedBy(c *tfjson.Change) (fields []string) {
	before, after := valuesOf(c.Before), valuesOf(c.After)
	for _, f := range o.Kind.Fields {
		if !f.Has(kind.Secret|kind.Status|kind.OnDelete) && !o.filledIn(f.Name) && !same(before[f.Name], after[f.Name]) {
			fields = append(fields, f.Name)
		}
	}
	return fields
}

// same takes null for any zero value, as a refresh swaps one for the other.
func same(a, b json.RawMessage) bool {
	zero := func(raw json.RawMessage) bool { return blank(raw) || string(raw) == "false" || string(raw) == "0" }
	return bytes.Equal(a, b) || zero(a) && zero(b)
}
