// Package securitylabel reads and changes the label that one provider has on one object.
package securitylabel

import (
	"context"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/privileges"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/shared"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A SecurityLabel is postgresql_security_label.
type SecurityLabel struct {
	Provider   string `json:"label_provider" sql:"-"`
	ObjectType string `json:"object_type" sql:"-"`
	ObjectName string `json:"object_name" sql:"-"`
	Database   string `json:"database,omitempty" sql:"-"`
	Label      string `json:"label,omitempty" sql:"-"`
}

// ID implements object.Object.
func (l SecurityLabel) ID() string { return l.Provider + "." + l.ObjectType + "." + l.ObjectName }

// Facts are what a plan needs beside the label.
type Facts struct {
	// Owner is that of the labelled object.
	Owner string
}

type (
	// Want is what a plan should reach.
	Want = object.Want[SecurityLabel]
	// Got is what it starts from.
	Got = object.Got[SecurityLabel, Facts]
)

// Definition is that of the kind SecurityLabel.
var Definition = object.Definition[SecurityLabel, Facts]{
	Normalize: normalize,
	Classes:   []object.Class{object.Labels},
	Covers: func(l SecurityLabel) []object.Cover {
		return object.Labels.Whole(l.Database, l.Provider, l.ObjectType, l.ObjectName)
	},
	Touches:    touches,
	Read:       Read,
	Watch:      watch,
	Plan:       Plan,
	PlanDelete: PlanDelete,
	Needs:      needs,
}

func normalize(l *SecurityLabel) error {
	l.ObjectType = privileges.NormalType(l.ObjectType)
	parts, err := names.Qualify(l.ObjectName, syntax.Labelled[l.ObjectType])
	if err != nil {
		return kind.Invalid("object_name", "%s", err)
	}
	if l.ObjectName = strings.Join(parts, "."); slices.Contains([]string{"role", "database", "tablespace"}, l.ObjectType) {
		l.Database = "" // These belong to the whole server.
	}
	return nil
}

func touches(l SecurityLabel) tenancy.Touches {
	listed := tenancy.Listed("SecurityLabel")
	switch class := tenancy.Class(l.ObjectType); {
	case class == tenancy.Role, class == tenancy.Database:
		return listed.In("objectName", class, l.ObjectName)
	case l.ObjectType == "tablespace":
		return listed.Names("objectName", tenancy.Power, "label a tablespace")
	case l.ObjectType == syntax.OnSchema, syntax.Labelled[l.ObjectType] > 1:
		return shared.Within(listed, l.Database, "objectName", l.parts()[0])
	default:
		return listed.In("database", tenancy.Database, l.Database)
	}
}

func (l SecurityLabel) parts() []string {
	return strings.SplitN(l.ObjectName, ".", syntax.Labelled[l.ObjectType])
}

// inSQL spells the object type with spaces.
func (l SecurityLabel) inSQL() SecurityLabel {
	l.ObjectType = strings.ReplaceAll(l.ObjectType, "_", " ")
	return l
}

const allLabels = `(SELECT classoid, objoid, objsubid, provider, label FROM pg_seclabel UNION ALL SELECT classoid, objoid, 0, provider, label FROM pg_shseclabel)`

// Looking an object up by name fails if it is absent, which would fail the probe
// for all others too. So it goes from the labels to the last part of their objects' names.
var watched = drift.Query(`l`, `JOIN (SELECT * FROM `+allLabels+` labels, pg_identify_object_as_address(classoid, objoid, objsubid) OFFSET 0) l
	ON provider = a::text AND object_names[cardinality(object_names)] = b::text`)

func watch(_ postgres.Info, l SecurityLabel) drift.Probe {
	parts := l.parts()
	return drift.Probe{Query: watched, Names: drift.Names(l.Provider, parts[len(parts)-1])}
}

// owner is that of the object a. No dependency records the built-in roles.
const owner = `pg_get_userbyid(coalesce(
	(SELECT refobjid FROM pg_shdepend d WHERE (d.classid, d.objid, deptype) = (a.classid, a.objid, 'o')
	 AND dbid IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))),
	(SELECT nspowner FROM pg_namespace WHERE (tableoid, oid) = (a.classid, a.objid)), 10))`

// Read looks the label up.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) error {
	l := want.Object
	err := s.QueryRow(ctx, `
		SELECT label IS NOT NULL, coalesce(label, ''), `+owner+` FROM pg_get_object_address($2, $3, '{}') a LEFT JOIN `+allLabels+` l
		ON (classoid, objoid, l.objsubid, provider) = (classid, objid, a.objsubid, $1)`,
		l.Provider, strings.Replace(l.inSQL().ObjectType, "column", "table column", 1), l.parts()).Scan(&got.Exists, &got.Object.Label, &got.Facts.Owner)
	if postgres.Undefined(err) {
		return nil
	}
	return err
}

func needs(want Want, got Got) postgres.Needs {
	if want.Object.ObjectType == "role" {
		return append(got.Server.NeedsAttribute("CREATEROLE"), got.Server.NeedsToAdminister(want.Object.ObjectName)...)
	}
	return got.Server.NeedsRightsOf(got.Facts.Owner)
}

// Plan overwrites the label. It uses SQL for a name of several parts, which Terraform quotes as one.
func Plan(want Want, got Got) (object.Plan, error) {
	l := want.Object
	step := object.TerraformCreate(l.inSQL())
	if len(l.parts()) > 1 {
		step = object.SQL(object.Create, l.statement(postgres.Literal(l.Label)))
	}
	if got.Exists {
		step = step.Making(got.Changes)
	}
	return object.Steps(step), nil
}

// PlanDelete takes the label off, by SQL where it would be put on so.
func PlanDelete(want Want, got Got) (object.Plan, error) {
	switch {
	case !got.Exists:
		return object.Plan{}, nil
	case len(want.Object.parts()) > 1:
		return object.Steps(object.SQL(object.Delete, want.Object.statement("NULL"))), nil
	}
	return object.Steps(object.TerraformDestroy(got.Object.inSQL())), nil
}

func (l SecurityLabel) statement(label string) string {
	return "SECURITY LABEL FOR " + postgres.Ident(l.Provider) + " ON " + l.inSQL().ObjectType + " " + postgres.Ident(l.parts()...) + " IS " + label
}
