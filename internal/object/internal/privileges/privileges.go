// Package privileges is the part that Grant, DefaultPrivileges and DatabaseAccess share.
package privileges

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/shared"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// Access is what one role should have on one type of object.
type Access struct {
	Role            string   `json:"role" sql:"-"`
	Database        string   `json:"database" sql:"-"`
	Schema          string   `json:"schema,omitempty" sql:"-"`
	ObjectType      string   `json:"object_type" sql:"-"`
	Privileges      []string `json:"privileges" sql:"-"`
	WithGrantOption bool     `json:"with_grant_option" sql:"-"`
}

// NormalType takes an object type in any case, in the plural, and with spaces.
func NormalType(s string) string {
	return strings.TrimSuffix(strings.ReplaceAll(strings.ToLower(s), " ", "_"), "s")
}

// NormalGrantee takes public in any case.
func NormalGrantee(name string) string {
	if strings.EqualFold(name, syntax.Public) {
		return syntax.Public
	}
	return name
}

// Normalize gives each value its one spelling, and refuses privileges that the type lacks.
func (a *Access) Normalize() (err error) {
	a.Role, a.ObjectType = NormalGrantee(a.Role), NormalType(a.ObjectType)
	if a.WithGrantOption && a.Role == syntax.Public {
		return kind.Invalid("with_grant_option", "cannot be given to public")
	}
	if syntax.PrivilegesOn[a.ObjectType] == nil {
		return kind.Invalid("object_type", "%q is no type of object", a.ObjectType)
	}
	if a.Privileges, err = NormalList(a.ObjectType, a.Privileges); err != nil {
		return kind.Invalid("privileges", "%s", err)
	}
	return nil
}

// NormalList gives a list of privileges its one spelling, and refuses those that the type lacks.
func NormalList(objectType string, list []string) ([]string, error) {
	known, given := syntax.PrivilegesOn[objectType], []string{}
	for _, p := range list {
		if p = strings.TrimSuffix(strings.ToUpper(p), " PRIVILEGES"); p == "TEMP" {
			p = "TEMPORARY"
		}
		if p != syntax.All && !slices.Contains(known, p) {
			return nil, fmt.Errorf("a %s has no %s privilege; it has %s", objectType, p, strings.Join(known, ", "))
		}
		given = append(given, p)
	}
	if slices.Contains(given, syntax.All) {
		return []string{syntax.All}, nil
	}
	return names.Set(given), nil
}

// Lists reports whether the spec has this very privilege.
func (a Access) Lists(privilege string) bool { return slices.Contains(a.Privileges, privilege) }

// Touches lists where the objects lie, and who gets the access.
func (a Access) Touches() tenancy.Touches {
	grantee := tenancy.Touches{}.Names("role", tenancy.Role, a.Role).
		PowerIf(a.Role == syntax.Public && len(a.Privileges) > 0, "role", "grant to public, which includes other namespaces' roles")
	return shared.Within(nil, a.Database, "schema", a.Schema).Between(grantee)
}

// SpelledOut is the privileges as the server lists them.
func (a Access) SpelledOut(server postgres.Info) []string {
	switch {
	case !a.Lists(syntax.All):
		return a.Privileges
	case server.Major < 17:
		return names.Without(syntax.PrivilegesOn[a.ObjectType], []string{syntax.Maintain})
	default:
		return syntax.PrivilegesOn[a.ObjectType]
	}
}

// CheckVersion refuses a privilege that the server is too old for.
func (a Access) CheckVersion(server postgres.Info) error {
	if server.Major < 17 && a.Lists(syntax.Maintain) {
		return kind.Invalid("privileges", "MAINTAIN needs PostgreSQL 17, and the server is %s", server.Version)
	}
	return nil
}

// Show turns a copy of the spec into a picture of a holding that is not as the
// spec wants it, and returns the field that differs.
func (a *Access) Show(server postgres.Info, h acl.Holding) (field string) {
	if held := names.Set(h.Held); !slices.Equal(held, a.SpelledOut(server)) {
		a.Privileges = held
		return "privileges"
	}
	a.WithGrantOption = !a.WithGrantOption
	return "with_grant_option"
}

// Target is the object that on names, for statements that give this access.
func (a Access) Target(prefix, column, on string) acl.Target {
	return acl.Target{Prefix: prefix, Column: column, On: on, Roles: []string{a.Role}, WithGrantOption: a.WithGrantOption}
}

// Describe says what a change does to the holding on one object.
func Describe(on string, h acl.Holding, c acl.Change) (changes object.Changes) {
	if after := names.Set(append(names.Without(h.Held, c.Revoke), c.Grant...)); !slices.Equal(after, names.Set(h.Held)) {
		changes = append(changes, object.Change{Field: "privileges", On: on, From: kind.Encode(h.Held), To: kind.Encode(after)})
	}
	if gains := names.Intersect(c.Grant, h.Held); gains || len(c.RevokeOption) > 0 {
		changes = append(changes, object.Change{Field: "with_grant_option", On: on, From: kind.Encode(!gains), To: kind.Encode(gains)})
	}
	return changes
}

// Losses are those of changes that Describe gave. Where a change names no object, it is on otherwise.
func (a Access) Losses(changes object.Changes, otherwise string) (losses []object.Loss) {
	for _, c := range changes {
		loss := object.Loss{Role: a.Role, On: cmp.Or(c.Target(), otherwise)}
		if c.Field == "privileges" {
			loss.What = strings.Join(c.Taken(), ", ")
		} else if c.Field == "with_grant_option" && c.TurnsOff() {
			loss.What = "the grant option"
		}
		if loss.What != "" {
			losses = append(losses, loss)
		}
	}
	return losses
}
