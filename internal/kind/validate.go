package kind

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/xpg-project/provider-postgresql/internal/fault"
)

// A Format constrains text, both at admission and at run time.
type Format struct {
	MaxBytes int
	// Pattern is optional, and Must says what it demands.
	Pattern *regexp.Regexp
	Must    string
	// Time is set if text that matches the Pattern must also be a moment that exists, in RFC 3339.
	Time bool
}

// Invalid refuses a field's value.
func Invalid(attribute, format string, args ...any) error {
	return fault.InvalidInput.Errorf("spec.forProvider.%s: %s", JSONName(attribute), fmt.Sprintf(format, args...))
}

// Validate checks each value on its own, and returns them in normal form.
func (k *Kind) Validate(v Values) (Values, error) {
	if err := onlyFields(v, k.Fields); err != nil {
		return nil, fault.InvalidInput.Errorf("spec.forProvider: %w", err)
	}
	for _, f := range k.Fields {
		if err := f.validate(v[f.Name]); err != nil {
			return nil, Invalid(f.Name, "%s", err)
		}
	}
	return k.Rules.Normal(v)
}

// onlyFields refuses other keys. JSON is decoded without regard to case, so
// "Database" would pass for a field whose Format it has not met.
func onlyFields(v Values, fields []Field) error {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if !slices.ContainsFunc(fields, func(f Field) bool { return f.Name == name }) {
			return fmt.Errorf("there is no field %q", name)
		}
	}
	return nil
}

func (f Field) validate(raw json.RawMessage) error {
	if Unset(raw) {
		return nil
	}
	if f.Fields != nil {
		return f.validateBlocks(raw)
	}
	var entries map[string]string
	texts := Texts(raw)
	if json.Unmarshal(raw, &entries) == nil {
		texts = slices.Sorted(maps.Keys(entries))
	}
	for _, s := range texts {
		if err := f.Format.check(s); err != nil {
			return err
		}
		if err := CheckText(entries[s]); err != nil {
			return fmt.Errorf("the value of %q %w", s, err)
		}
	}
	return nil
}

func (f Field) validateBlocks(raw json.RawMessage) error {
	var blocks []Values
	if err := json.Unmarshal(raw, &blocks); err != nil {
		return err
	}
	for i, b := range blocks {
		if err := onlyFields(b, f.Fields); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
		for _, inner := range f.Fields {
			if err := inner.validate(b[inner.Name]); err != nil {
				return fmt.Errorf("%s of item %d: %w", inner.JSONName(), i, err)
			}
		}
	}
	return nil
}

// Texts is the items of a list of strings, or a string that is not empty.
func Texts(raw json.RawMessage) (texts []string) {
	var s string
	if json.Unmarshal(raw, &s) == nil && s != "" {
		return []string{s}
	}
	_ = json.Unmarshal(raw, &texts) // Other types hold no text.
	return texts
}

func (f *Format) check(s string) error {
	switch err := CheckText(s); {
	case err != nil:
		return fmt.Errorf("the text %w", err)
	case f == nil:
		return nil
	case s == "":
		return errors.New("an item is empty")
	case len(s) > f.MaxBytes:
		return fmt.Errorf("%q is longer than %d bytes", s, f.MaxBytes)
	case f.Pattern != nil && !f.Pattern.MatchString(s):
		return fmt.Errorf("%q must %s", s, f.Must)
	case f.Time:
		if _, err := time.Parse(time.RFC3339, s); err != nil {
			return fmt.Errorf("%q must %s", s, f.Must)
		}
	}
	return nil
}

// CheckText refuses text that would not reach the server as it is. Its errors
// continue a sentence, and never repeat the text.
func CheckText(s string) error {
	switch {
	case strings.ContainsRune(s, 0) || !utf8.ValidString(s):
		return errors.New("holds a NUL byte or invalid UTF-8, which PostgreSQL cannot store")
	case !norm.NFC.IsNormalString(s):
		return errors.New("is not in Unicode normal form C, so Terraform would rewrite it")
	}
	return nil
}
