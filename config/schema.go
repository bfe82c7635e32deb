package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// Schema is postgresql_schema. Left out: the deprecated policy, and
// if_not_exists, as adoption is asked for by annotation.
var Schema = &kind.Kind{
	Name: "Schema", Plural: "schemas", Resource: "postgresql_schema", NameField: "name",
	Doc: "A Schema is a namespace for the objects of a database.",
	Fields: []kind.Field{
		nameField("schema", identifier, kind.Checked),
		databaseField("schema", kind.Key|kind.Immutable, connectable),
		{Name: "owner", Reach: kind.OwnRole, Is: kind.Owner, Format: identifier, Ref: aRole, Doc: "Role that owns the schema. A new one defaults to the admin."},
		dropCascadeField("the tables and other objects in the schema"),
	},
	Columns: []string{"database", "owner"},
}
