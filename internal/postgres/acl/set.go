package acl

import (
	"encoding/json"
	"slices"
	"strings"
)

// A Set holds privileges, for comparisons that are made for each of thousands of objects.
type Set uint32

// Everything holds every privilege.
const Everything = ^Set(0)

var known = []string{
	"ALTER SYSTEM", "CONNECT", "CREATE", "DELETE", "EXECUTE", "INSERT", "MAINTAIN", "REFERENCES", "SELECT", "SET", "TEMPORARY", "TRIGGER", "TRUNCATE", "UPDATE", "USAGE",
}

// SetOf takes privileges as the server spells them.
func SetOf(privileges ...string) (s Set) {
	for _, p := range privileges {
		if i, ok := slices.BinarySearch(known, p); ok {
			s |= 1 << i
		}
	}
	return s
}

// Names lists the privileges in order.
func (s Set) Names() []string {
	all := []string{}
	for i, p := range known {
		if s&(1<<i) != 0 {
			all = append(all, p)
		}
	}
	return all
}

func (s Set) String() string { return strings.Join(s.Names(), ", ") }

// UnmarshalJSON takes a list of privileges.
func (s *Set) UnmarshalJSON(raw []byte) error {
	var privileges []string
	err := json.Unmarshal(raw, &privileges)
	*s = SetOf(privileges...)
	return err
}
