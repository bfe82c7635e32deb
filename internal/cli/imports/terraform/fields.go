package terraform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// carry fills values from the state. False and 0 are kept, as Terraform held
// the object to them, while an adopted object keeps any field that is left out.
func (o *object) carry(passwords []string) error {
	if string(o.state["privileges"]) == "null" {
		// The argument is required, so this is how Terraform stored a list that revokes all.
		o.state["privileges"] = kind.Encode([]string{})
	}
	for _, f := range o.Kind.Fields {
		raw := o.state[f.Name]
		switch {
		case f.Has(kind.Status | kind.Secret), kind.Unset(raw), blank(raw) && !f.Has(kind.Required), o.filledIn(f.Name):
		case f.Has(kind.OnDelete):
			o.carryDeletion(f, raw)
		default:
			if err := o.carryUnlessSecret(f, passwords); err != nil {
				return err
			}
		}
	}
	o.noteTheRest()
	return nil
}

// blank is how Terraform stores what was never set.
func blank(raw json.RawMessage) bool {
	return kind.Unset(raw) || slices.Contains([]string{`""`, `[]`, `{}`}, string(raw))
}

func isTrue(raw json.RawMessage) bool { return string(raw) == "true" }

// filledIn reports a value that Terraform's read makes up.
func (o *object) filledIn(attribute string) bool {
	switch o.Kind {
	case config.Publication:
		return attribute == "tables" && isTrue(o.state["all_tables"])
	case config.Database:
		return attribute == "template" && kind.Text(o.state, attribute) == "template0"
	default:
		return false
	}
}

// carryDeletion keeps only an option that makes a deletion drop less than by default.
func (o *object) carryDeletion(f kind.Field, raw json.RawMessage) {
	// Every kind with such an option accepts a spec that has nothing else.
	defaults, _ := o.Kind.Rules.Normal(kind.Values{})
	switch {
	case bytes.Equal(raw, defaults[f.Name]):
	case f.Name == "create_slot":
		o.Values[f.Name] = kind.Encode(false)
	default:
		o.Note("%s = %t is not carried over, as a deletion would do more than by default; set %s if you want that", f.Name, isTrue(raw), f.JSONName())
	}
}

func (o *object) carryUnlessSecret(f kind.Field, passwords []string) error {
	raw, secret := o.screen(f, passwords)
	switch {
	case !secret:
		if !blank(raw) || f.Has(kind.Required) {
			o.Values[f.Name] = raw
		}
	// Access kinds reset a field that is left out, and arguments identify a function.
	case o.Kind.Access, f.Has(kind.Key | kind.Required), f.Has(kind.Remembered) && f.Has(kind.Immutable):
		return fmt.Errorf("%s is sensitive or holds a secret, and the manifest would be wrong without it", f.Name)
	default:
		o.Note("%s is not carried over, as it is sensitive or holds a secret; it stays as it is on the server", f.Name)
	}
	return nil
}

// noteTheRest names the attributes that are set, but are no plain field of ours.
func (o *object) noteTheRest() {
	for _, name := range slices.Sorted(maps.Keys(o.state)) {
		f, known := o.Kind.Field(name)
		if raw := o.state[name]; known && !f.Has(kind.Secret) || blank(raw) || string(raw) == "false" {
			continue
		}
		switch name {
		case "id", "if_not_exists", "encrypted", "encrypted_password":
			// They make no difference to an object that exists.
		case "conninfo":
			// The manifest's note says which Secret to create.
		case "password", "password_wo", "password_wo_version":
			if !slices.Contains(o.Notes, passwordStays) {
				o.Note(passwordStays)
			}
		case "skip_drop_role":
			o.Policies = draft.NeverDeletes
			o.Note("skip_drop_role became managementPolicies without Delete")
		case "policy":
			o.Note("policy is not carried over; its privileges stay on the server, and Grants can manage them")
		default:
			o.Note("%s is not carried over: a %s has no such field", name, o.Kind.Name)
		}
	}
}

const passwordStays = "the password is not carried over; it stays as it is on the server until you add a passwordSecretRef"
