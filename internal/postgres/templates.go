package postgres

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Templates look like Go's, but only insert keys. A full template language
// would let whoever writes a Role spend the provider's time and memory.
var placeholder = regexp.MustCompile(`\{\{\s*\.([\w.-]+)\s*(\|\s*urlquery\s*)?\}\}`)

// CheckTemplates refuses templates that AddTemplates could not fill in.
func CheckTemplates(templates map[string]string) error {
	if len(templates) == 0 {
		return nil
	}
	defaults := Settings{Username: "any", Password: []byte("any"), SSLMode: "verify-full"}.Details()
	defaults[caKey] = nil
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		if key == PasswordKey {
			return fmt.Errorf("%q cannot be replaced, as it is where the password is kept", key)
		}
		for _, m := range placeholder.FindAllStringSubmatch(templates[key], -1) {
			if _, ok := defaults[m[1]]; !ok {
				return fmt.Errorf("%q uses .%s, which is none of %s", key, m[1], strings.Join(slices.Sorted(maps.Keys(defaults)), ", "))
			}
		}
		if strings.Contains(placeholder.ReplaceAllString(templates[key], ""), "{{") {
			return fmt.Errorf("%q may have only {{ .key }} and {{ .key | urlquery }} between braces", key)
		}
	}
	return nil
}

// AddTemplates adds a key to details for each template. One that needs a key
// that details lack, such as the password of an adopted role, is left out.
func AddTemplates(details map[string][]byte, templates map[string]string) {
	defaults := maps.Clone(details)
	for key, template := range templates {
		complete := true
		text := placeholder.ReplaceAllStringFunc(template, func(s string) string {
			m := placeholder.FindStringSubmatch(s)
			value, ok := defaults[m[1]]
			complete = complete && ok
			if m[2] != "" {
				return escape(string(value))
			}
			return string(value)
		})
		if complete {
			details[key] = []byte(text)
		}
	}
}
