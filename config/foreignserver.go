package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

var optionName = format(syntax.MaxName, `^[A-Za-z_][\w.-]*$`, "be an option name")

var noPasswordOption = kind.Check{
	Rule:    "!has(self.options) || !self.options.exists(name, name.matches('(?i)password$'))",
	Message: "options would show a password in the status; give a UserMapping a passwordSecretRef instead",
}

// ForeignServer is postgresql_server.
var ForeignServer = &kind.Kind{
	Name: "ForeignServer", Plural: "foreignservers", Resource: "postgresql_server", NameField: "server_name", OwnDatabaseOnly: true,
	Doc: "A ForeignServer is another data source that a foreign-data wrapper reaches.",
	Fields: []kind.Field{
		{Name: "server_name", Reach: kind.Harmless, Is: kind.Key | kind.Immutable, Format: identifier, Doc: nameDoc("foreign server")},
		addedDatabaseField("foreign server", kind.Key|kind.Immutable, connectable),
		{
			Name: "fdw_name", Reach: kind.Harmless, Is: kind.Required | kind.Immutable, Format: identifier, Doc: "Foreign-data wrapper, which is usually named after its extension.",
			Ref: &kind.Target{Kind: "Extension", NameField: "name"},
		},
		{Name: "server_owner", Reach: kind.OwnRole, Is: kind.Owner, Format: identifier, Ref: aRole, Doc: "Role that owns the foreign server. A new one defaults to the admin."},
		{Name: "server_type", Reach: kind.Harmless, Is: kind.Immutable, Format: &kind.Format{MaxBytes: 1024}, Doc: "Type of the server, for wrappers that use it."},
		{Name: "server_version", Reach: kind.Harmless, Doc: "Version of the server, for wrappers that use it."},
		{Name: "options", Reach: kind.Harmless, Format: optionName, Doc: "Exactly the options of the server, like host and dbname. They are no secret."},
		dropCascadeField("the server's user mappings and foreign tables"),
	},
	Checks:  []kind.Check{noPasswordOption},
	Columns: []string{"database", "fdw_name"},
}
