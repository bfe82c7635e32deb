// Package options handles those of a foreign server or a user mapping.
package options

import (
	"maps"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// Options are values by name.
type Options map[string]string

// IsSecret reports whether an option must not reach the status.
func IsSecret(name string) bool { return strings.HasSuffix(strings.ToLower(name), "password") }

// Normalize refuses secret options. Options that are left out mean none.
func (o *Options) Normalize() error {
	for name := range *o {
		if IsSecret(name) {
			return kind.Invalid("options", "%q would show in the status; give a UserMapping a passwordSecretRef instead", name)
		}
	}
	if *o == nil {
		*o = Options{}
	}
	return nil
}

// Parse keeps whole values. Terraform cuts one short at a second "=".
func Parse(entries []string) Options {
	o := Options{}
	for _, e := range entries {
		name, value, _ := strings.Cut(e, "=")
		o[name] = value
	}
	return o
}

// Public leaves out the secret options, which are then neither shown nor changed.
func (o Options) Public() Options {
	o = maps.Clone(o)
	maps.DeleteFunc(o, func(name, _ string) bool { return IsSecret(name) })
	return o
}
