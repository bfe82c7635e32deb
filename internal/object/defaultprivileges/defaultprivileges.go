// Package defaultprivileges reads and changes what a role gets on the objects
// that an owner creates from now on.
package defaultprivileges

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/acl"
)

// DefaultPrivileges is postgresql_default_privileges.
type DefaultPrivileges struct {
	privileges.Access
	Owner string `json:"owner" sql:"-"`
}

// ID implements object.Object.
func (d DefaultPrivileges) ID() string {
	return strings.Join([]string{d.Role, d.Database, cmp.Or(d.Schema, "noschema"), d.Owner, d.ObjectType}, "_")
}

type (
	// Want is what a plan should reach.
	Want = object.Want[DefaultPrivileges]
	// Got is what it starts from. The facts are what the role gets now.
	Got = object.Got[DefaultPrivileges, acl.Holding]
)

var watched = drift.Query(`defaclobjtype, `+acl.Entries("defaclacl", "a"), `JOIN pg_roles o ON rolname = b JOIN pg_default_acl ON defaclrole = o.oid
	LEFT JOIN pg_namespace n ON n.oid = defaclnamespace WHERE coalesce(nspname, '') = c`)

// Definition is that of the kind DefaultPrivileges.
var Definition = object.Definition[DefaultPrivileges, acl.Holding]{
	Normalize: normalize,
	Classes:   []object.Class{object.DefaultPrivileges},
	Covers: func(d DefaultPrivileges) []object.Cover {
		return object.DefaultPrivileges.Whole(d.Database, d.Schema, d.Role, d.Owner, d.ObjectType)
	},
	Touches: DefaultPrivileges.Touches,
	Read:    Read,
	Watch: func(_ postgres.Info, d DefaultPrivileges) drift.Probe {
		return drift.Probe{Query: watched, Names: drift.Names(d.Role, d.Owner, d.Schema)}
	},
	Plan:       Plan,
	PlanDelete: PlanDelete,
	Losses: func(d DefaultPrivileges, step object.Step) []object.Loss {
		made := d.ObjectType + "s that " + d.Owner + " creates later"
		if d.Schema != "" {
			made += " in " + d.Schema
		}
		return d.Losses(step.Changes, made)
	},
}

// builtIn is what PostgreSQL gives the role on new objects without being told.
func (d DefaultPrivileges) builtIn() []string {
	if d.Role == syntax.Public && (d.ObjectType == syntax.OnFunction || d.ObjectType == syntax.OnType) {
		return syntax.PrivilegesOn[d.ObjectType]
	}
	return nil
}

// owning reports whether the privileges are those that the owner has by owning.
func (d DefaultPrivileges) owning() bool { return d.Role == d.Owner && d.Schema == "" }

func normalize(d *DefaultPrivileges) error {
	if privileges.NormalType(d.ObjectType) == syntax.OnRoutine {
		d.ObjectType = syntax.OnFunction // PostgreSQL keeps one default for both.
	}
	revokes := d.Privileges != nil && len(d.Privileges) == 0
	switch err := d.Normalize(); {
	case err != nil:
		return err
	case d.Schema != "" && d.ObjectType == syntax.OnSchema:
		return kind.Invalid("schema", "cannot be set for objectType schema")
	case d.Schema != "" && revokes && d.builtIn() != nil:
		return kind.Invalid("schema", "PostgreSQL can take its built-in default from public only for a whole database; leave schema out")
	}
	return nil
}

// codes has each type's letter in pg_default_acl, and then the one that acldefault takes.
var codes = map[string][2]string{
	syntax.OnTable: {"r", "r"}, syntax.OnSequence: {"S", "s"}, syntax.OnFunction: {"f", "f"}, syntax.OnType: {"T", "T"}, syntax.OnSchema: {"n", "n"},
}

// Read looks up what the role gets, PostgreSQL's built-in defaults included.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) error {
	d := want.Object
	if ok, err := object.Exists(ctx, s, "Role", d.Role); !ok {
		return err
	}
	err := s.QueryRow(ctx, `
		SELECT held, grantable FROM (
			SELECT o.oid AS owner, coalesce(defaclacl, CASE WHEN $3 = '' THEN acldefault($5::text::"char", o.oid) END) AS acl
			FROM pg_roles o LEFT JOIN pg_namespace n ON nspname = $3
			LEFT JOIN pg_default_acl ON (defaclrole, defaclnamespace, defaclobjtype::text) = (o.oid, coalesce(n.oid, 0), $4)
			WHERE rolname = $2 AND ($3 = '' OR n.oid IS NOT NULL)) t, `+acl.HoldingOf,
		d.Role, d.Owner, d.Schema, codes[d.ObjectType][0], codes[d.ObjectType][1]).Scan(&got.Facts.Held, &got.Facts.Grantable)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	got.Exists = len(got.Facts.Held) > 0 || len(d.Privileges) == 0
	if !d.change(*got).None() {
		got.Differs(got.Object.Show(got.Server, got.Facts))
	}
	return err
}
