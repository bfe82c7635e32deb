package generate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// The API server prices a rule by the most times that it could run, and refuses
// a CRD that costs too much. So lists of objects, and what is in them, are bounded.
const (
	// maxObjects is also PostgreSQL's limit on a function's arguments.
	maxObjects = 100
	// maxInnerItems bounds a list or map inside each of those objects.
	maxInnerItems = 64
)

func addAdmission(root *props, k *kind.Kind) {
	for _, f := range k.Fields {
		if f.Has(kind.Status) {
			continue
		}
		for _, block := range []string{"spec.forProvider.", "spec.initProvider."} {
			edit(root, block+f.JSONName(), func(p *props) { constrain(p, f, kind.MaxItems) })
		}
		if f.Has(kind.Required) {
			edit(root, "spec", func(spec *props) { require(spec, f) })
		}
		if f.Has(kind.Immutable) {
			freeze(root, f)
		}
	}
	edit(root, "spec.forProvider", func(p *props) {
		for _, c := range k.Checks {
			rule(p, c.Rule, c.Message)
		}
	})
}

func rule(p *props, rule, message string) {
	p.XValidations = append(p.XValidations, extv1.ValidationRule{Rule: rule, Message: message})
}

func constrain(p *props, f kind.Field, maxItems int64) {
	switch {
	case f.Fields != nil:
		p.MaxItems = new(int64(maxObjects))
		for _, inner := range f.Fields {
			edit(p.Items.Schema, inner.JSONName(), func(p *props) { constrain(p, inner, maxInnerItems) })
			if inner.Has(kind.Required) {
				requireInItem(p.Items.Schema, inner)
			}
		}
	case f.Format == nil:
	case p.Type == "array":
		p.MaxItems, p.Items.Schema.MinLength = new(maxItems), new(int64(1))
		constrainText(p.Items.Schema, f.Format)
	case p.Type == "object":
		p.MaxProperties = new(maxItems)
		if f.Format.Pattern != nil {
			rule(p, "self.all(k, k.matches("+strconv.Quote(f.Format.Pattern.String())+"))", "each key must "+f.Format.Must)
		}
	default:
		constrainText(p, f.Format)
	}
}

func constrainText(p *props, f *kind.Format) {
	p.MaxLength = new(int64(f.MaxBytes))
	rule(p, fmt.Sprintf("size(bytes(self)) <= %d", f.MaxBytes), fmt.Sprintf("must be at most %d bytes long", f.MaxBytes))
	if f.Pattern == nil {
		return
	}
	matches := "self == '' || self.matches(" + strconv.Quote(f.Pattern.String()) + ")"
	if f.Time {
		matches += " && timestamp(self) == timestamp(self)" // It fails on a day that does not exist.
	}
	rule(p, matches, "must "+f.Must)
}

func require(spec *props, f kind.Field) {
	name := f.JSONName()
	var ways []string
	if !f.Has(kind.Key | kind.Remembered) {
		// Observing needs only what identifies the object.
		ways = append(ways, "!('*' in self.managementPolicies || 'Create' in self.managementPolicies || 'Update' in self.managementPolicies)")
	}
	for _, block := range []string{"forProvider", "initProvider"} {
		for _, field := range spellings(spec.Properties[block], name) {
			ways = append(ways, fmt.Sprintf("self.?%s.?%s.hasValue()", block, field))
		}
		if c := f.Unless; c != nil {
			// After orValue, the API server would price the match for text of any length.
			ways = append(ways, fmt.Sprintf("self.?%[1]s.?%[2]s.hasValue() && self.%[1]s.%[2]s.matches(%[3]q)", block, kind.JSONName(c.Field), c.Pattern))
		}
	}
	rule(spec, strings.Join(ways, " || "), "spec.forProvider."+isRequired(f))
}

func requireInItem(item *props, f kind.Field) {
	var ways []string
	for _, field := range spellings(*item, f.JSONName()) {
		ways = append(ways, "has(self."+field+")")
	}
	// Upjet leaves a field that is called like the kind's NameField out of initProvider.
	if len(ways) > 0 {
		rule(item, strings.Join(ways, " || "), isRequired(f))
	}
}

// spellings returns the properties of parent that can give a field its value.
func spellings(parent props, name string) []string {
	return slices.DeleteFunc([]string{name, name + "Ref", name + "Refs", name + "Selector"}, func(field string) bool {
		_, ok := parent.Properties[field]
		return !ok
	})
}

func isRequired(f kind.Field) string {
	if f.Ref != nil {
		return f.JSONName() + " is required, or a reference or selector for it"
	}
	return f.JSONName() + " is required"
}

// freeze refuses to change a field, unless the provider has looked and found no
// object, so that a typo can be mended. A reference may still fill the field
// in; what gets past this rule is refused at run time.
func freeze(root *props, f kind.Field) {
	name := f.JSONName()
	now, was := "self.spec.forProvider."+name, "oldSelf.spec.forProvider."+name
	same := now + " == " + was
	if f.Fields != nil {
		// Only the items' own immutable fields count.
		same = fmt.Sprintf("size(%s) == size(%s)", now, was)
		for _, inner := range f.Fields {
			if inner.Has(kind.Immutable) {
				same += fmt.Sprintf(" && %s.all(i, item, %s)", now, sameInItem(was+"[i]", inner))
			}
		}
	}
	added := "true"
	if f.Has(kind.Key) {
		added = fmt.Sprintf("!oldSelf.?status.?atProvider.?%[1]s.hasValue() || oldSelf.status.atProvider.%[1]s == %[2]s", name, now)
	}
	removed := "true"
	if f.Has(kind.OnDelete) {
		removed = "!has(" + was + ")" // The server cannot tell what it was.
	}
	root.XValidations = append(root.XValidations, extv1.ValidationRule{
		Rule: fmt.Sprintf("(!has(%s) ? %s : has(%s) ? %s : %s) || (oldSelf.?status.?conditions.hasValue() && !oldSelf.?status.?atProvider.?id.hasValue())",
			now, removed, was, same, added),
		Message:   "is immutable: changing it would replace the object",
		FieldPath: ".spec.forProvider." + name,
	})
}

// sameInItem compares a field of the CEL variable item with that of the item it was.
func sameInItem(was string, f kind.Field) string {
	format := "item.%[2]s == %[1]s.%[2]s"
	switch {
	case f.Ref != nil:
		format = "!has(%[1]s.%[2]s) || !has(item.%[2]s) || " + format // A reference may fill it in.
	case f.Type != 0:
		format = "has(item.%[2]s) == has(%[1]s.%[2]s) && (!has(item.%[2]s) || " + format + ")"
	}
	return fmt.Sprintf(format, was, f.JSONName())
}
