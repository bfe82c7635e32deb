package draft

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

const (
	// maxName lets a name serve as a label's value too.
	maxName   = validation.LabelValueMaxLength
	hashBytes = 5
)

var (
	// A plain part has no dot and no double dash, so a name reads in only one way.
	plainPart = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)
	notPlain  = regexp.MustCompile(`[^a-z0-9]+`)
)

// name is metadata.name. It follows from the object alone, so that neither a
// moved address nor another resource changes it.
func (d *Draft) name() string {
	parts, details := d.identity()
	return d.ResourceName(d.Kind, parts, details)
}

// ResourceName gives an object with that key and those details a valid name of its own.
// Where the name cannot spell them exactly, it ends in a hash.
func (p Place) ResourceName(k *kind.Kind, parts []string, details [][]string) string {
	if p.ProviderConfig != DefaultConfig {
		// Two servers may have objects of one name.
		parts = append([]string{p.ProviderConfig}, parts...)
	}
	exact := strings.Join(parts, ".")
	if details == nil && len(exact) <= maxName && !slices.ContainsFunc(parts, func(part string) bool { return !plainPart.MatchString(part) }) {
		return exact
	}
	var words []string
	for _, part := range parts {
		if word := strings.Trim(notPlain.ReplaceAllString(strings.ToLower(part), "-"), "-"); word != "" {
			words = append(words, word)
		}
	}
	return withHash(cmp.Or(strings.Join(words, "."), strings.ToLower(k.Name)), kind.Encode(append([][]string{parts}, details...)))
}

func withHash(stem string, of []byte) string {
	sum := sha256.Sum256(of)
	suffix := fmt.Sprintf("--%x", sum[:hashBytes])
	return strings.TrimRight(stem[:min(len(stem), maxName-len(suffix))], ".-") + suffix
}

// identity is the object's key, and the details that tell apart objects with equal keys.
func (d *Draft) identity() (parts []string, details [][]string) {
	texts := func(attribute string) []string { return kind.Texts(d.Normal[attribute]) }
	for _, f := range d.Kind.Fields {
		if f.Has(kind.Key) && f.Name != d.Kind.NameField {
			parts = append(parts, texts(f.Name)...)
		}
	}
	parts = append(parts, texts(d.Kind.NameField)...)
	switch d.Kind {
	case config.Grant:
		parts = append(parts, texts("object_type")...)
		if d.Variant != nil {
			parts = append(parts, d.Variant...)
		} else if columns := texts("columns"); len(columns) > 0 {
			details = [][]string{texts("objects"), columns, texts("privileges")}
		} else if objects := texts("objects"); len(objects) > 0 {
			details = [][]string{objects}
		}
	case config.Function:
		var args []struct{ Mode, Type string }
		_ = json.Unmarshal(d.Normal["arg"], &args) // Validate has read them.
		for _, a := range args {
			details = append(details, []string{a.Mode, a.Type})
		}
	}
	return parts, details
}
