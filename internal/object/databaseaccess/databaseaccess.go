// Package databaseaccess reads and changes who may do what in one database.
//
// Read takes the catalog's access lists apart into targets. A judge compares each with what this
// and other resources declare, and gives edits and findings. Plan puts the edits in a safe order.
package databaseaccess

import (
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A DatabaseAccess is the access to some schemas of a database.
type DatabaseAccess struct {
	Database string `json:"database" sql:"-"`
	// Schemas are its boundary, as patterns.
	Schemas    []string      `json:"schemas" sql:"-"`
	Access     []Entry       `json:"access" sql:"-"`
	Profiles   []Profile     `json:"profiles" sql:"-"`
	Public     string        `json:"public" sql:"-"`
	Undeclared string        `json:"undeclared" sql:"-"`
	Expect     []Expectation `json:"expect" sql:"-"`
	Report
}

// An Entry gives one role a profile.
type Entry struct {
	Role    string   `json:"role"`
	Profile string   `json:"profile"`
	Schemas []string `json:"schemas,omitempty"`
	Except  []string `json:"except,omitempty"`
	Until   string   `json:"until,omitempty"`
}

// A Profile has privileges for each type of object.
type Profile struct {
	Name      string   `json:"name"`
	Tables    []string `json:"tables,omitempty"`
	Sequences []string `json:"sequences,omitempty"`
	Routines  []string `json:"routines,omitempty"`
}

// An Expectation says who alone should be able to use a table.
type Expectation struct {
	Table     string   `json:"table"`
	Privilege string   `json:"privilege"`
	Only      []string `json:"only,omitempty"`
}

// ID implements object.Object.
func (a DatabaseAccess) ID() string { return a.Database }

type (
	// Want is what a plan should reach.
	Want = object.Want[DatabaseAccess]
	// Got is what it starts from.
	Got = object.Got[DatabaseAccess, Facts]
)

// Definition is that of the kind DatabaseAccess.
var Definition = object.Definition[DatabaseAccess, Facts]{
	Normalize: normalize,
	Classes:   []object.Class{object.Boundaries},
	Covers: func(a DatabaseAccess) []object.Cover {
		return []object.Cover{{Class: object.Boundaries, Path: []string{a.Database}, Patterns: a.Schemas}}
	},
	Gifts:  gifts,
	Beside: []object.Class{object.Boundaries, object.Privileges, object.DefaultPrivileges},
	Touches: func(a DatabaseAccess) tenancy.Touches {
		return tenancy.Touches{}.In("database", tenancy.Database, a.Database).Between(tenancy.Touches{}.Names("access", tenancy.Role, a.roles()...))
	},
	Read:       Read,
	Watch:      watch,
	Plan:       Plan,
	PlanDelete: PlanDelete,
	// Each step has its own, as it concerns several roles.
	Losses: func(DatabaseAccess, object.Step) []object.Loss { return nil },
}

func (a DatabaseAccess) roles() (all []string) {
	for _, e := range a.Access {
		all = append(all, e.Role)
	}
	return names.Set(all)
}

// whole reports whether the boundary is the database itself, with the privileges on it.
func (a DatabaseAccess) whole() bool { return len(a.Schemas) == 0 || slices.Contains(a.Schemas, "*") }

// boundary is Schemas, also where they are left out.
func (a DatabaseAccess) boundary() names.Patterns {
	if a.whole() {
		return names.Patterns{"*"}
	}
	return a.Schemas
}
