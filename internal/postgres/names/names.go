// Package names reads and compares the names of PostgreSQL's objects, without a server.
package names

import (
	"fmt"
	"slices"
	"strings"
)

// MaxBytes is PostgreSQL's limit. It cuts longer names short without an error.
const MaxBytes = 63

// Set sorts a list and drops repeats. Nil stays nil.
func Set(items []string) []string {
	items = slices.Clone(items)
	slices.Sort(items)
	return slices.Compact(items)
}

// Without returns the items that are not in others.
func Without(items, others []string) []string {
	if !slices.IsSorted(others) {
		others = Set(others)
	}
	return slices.DeleteFunc(slices.Clone(items), func(s string) bool {
		_, found := slices.BinarySearch(others, s)
		return found
	})
}

// Intersect reports whether two lists have an item in common.
func Intersect(a, b []string) bool {
	return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
}

// Fold reads an identifier as SQL does: quoted as it is, or else with its ASCII
// letters in lower case.
func Fold(name string) string {
	if len(name) > 1 && name[0] == '"' && name[len(name)-1] == '"' {
		return name[1 : len(name)-1]
	}
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// Qualify splits a dotted name into n parts, of which the first, the schema,
// defaults to public. A name of one part may itself hold dots.
func Qualify(name string, n int) ([]string, error) {
	parts := []string{name}
	if n > 1 {
		parts = strings.Split(name, ".")
	}
	if len(parts) == n-1 {
		parts = append([]string{"public"}, parts...)
	}
	if len(parts) != n || slices.Contains(parts, "") {
		return nil, fmt.Errorf("%q must have %d or %d parts, with dots only between them", name, n-1, n)
	}
	if slices.ContainsFunc(parts, func(p string) bool { return len(p) > MaxBytes }) {
		return nil, fmt.Errorf("a part of %q is longer than %d bytes", name, MaxBytes)
	}
	return parts, nil
}

// SystemSchema reports whether a schema is PostgreSQL's own.
func SystemSchema(name string) bool {
	return strings.HasPrefix(name, "pg_") || name == "information_schema"
}

// Few joins the first items of a list, for a message.
func Few(items []string) string {
	const most = 5
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
