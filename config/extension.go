package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// Extension is postgresql_extension.
var Extension = &kind.Kind{
	Name: "Extension", Plural: "extensions", Resource: "postgresql_extension", NameField: "name",
	Doc: "An Extension is an extension installed in a database.",
	Fields: []kind.Field{
		nameField("extension", identifier, kind.Checked),
		databaseField("extension", kind.Key|kind.Immutable, connectable),
		{Name: "schema", Reach: kind.Checked, Format: identifier, Ref: aSchema, Doc: "Schema for the extension's objects. Defaults to the extension's own choice, usually public."},
		{Name: "version", Reach: kind.Harmless, Format: identifier, Doc: "Version to install or update to. Defaults to the server's default version, and then stays as it is."},
		{Name: "create_cascade", Reach: kind.Checked, Doc: "Whether to install the extensions that this one needs. Defaults to false."},
		dropCascadeField("the columns and other objects that use the extension"),
	},
	Columns: []string{"database", "version"},
}
