// Package defaultprivileges reads and changes what a role gets on the objects
// that an owner creates from now on.
package defaultprivileges

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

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
	// Got is what it starts from.
	Got = object.Got[DefaultPrivileges, Facts]
)

// Facts are what the role gets now, apart from what must stay for a DatabaseAccess.
type Facts struct {
	acl.Holding
	// Shared is set if anything must.
	Shared bool
}

var watched = drift.Query(`defaclobjtype, `+acl.Entries("defaclacl", "a"), `JOIN pg_roles o ON rolname = b JOIN pg_default_acl ON defaclrole = o.oid
	LEFT JOIN pg_namespace n ON n.oid = defaclnamespace WHERE coalesce(nspname, '') = c`)

// Definition is that of the kind DefaultPrivileges.
var Definition = object.Definition[DefaultPrivileges, Facts]{
	Normalize: normalize,
	Classes:   []object.Class{object.DefaultPrivileges},
	Covers: func(d DefaultPrivileges) []object.Cover {
		return object.DefaultPrivileges.Whole(d.Database, d.Schema, d.Role, d.Owner, d.ObjectType)
	},
	Gifts:   gifts,
	Beside:  []object.Class{object.Boundaries},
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
	} else if err == nil {
		err = leaveShared(ctx, s, want, &got.Facts)
	}
	got.Exists = len(got.Facts.Held) > 0 || len(d.Privileges) == 0
	if !d.change(*got).None() {
		got.Differs(got.Object.Show(got.Server, got.Facts.Holding))
	}
	return err
}

func (d DefaultPrivileges) securable() object.Securable {
	return object.Securable{Type: d.ObjectType, Schema: d.Schema, Creator: d.Owner}
}

func gifts(_ context.Context, s *postgres.Session, d DefaultPrivileges, _ time.Time) ([]object.Gift, error) {
	return []object.Gift{{Role: d.Role, Grantable: d.WithGrantOption, On: func(o object.Securable) acl.Set {
		if o != d.securable() {
			return 0
		}
		return acl.SetOf(d.SpelledOut(s.Info)...)
	}}}, nil
}

// leaveShared hides what the resource would take back, and a DatabaseAccess gives.
func leaveShared(ctx context.Context, s *postgres.Session, want Want, facts *Facts) error {
	d, surplus := want.Object, acl.SetOf(facts.Held...)
	if !want.Deleting {
		surplus &^= acl.SetOf(d.SpelledOut(s.Info)...)
	}
	if surplus == 0 {
		return nil
	}
	_, claimed, err := want.GiftsOfOthers(ctx, s, d.Database)
	shared, _ := claimed.To(d.Role, d.securable())
	*facts = Facts{Holding: facts.Without(shared & surplus), Shared: shared&surplus != 0}
	return err
}
