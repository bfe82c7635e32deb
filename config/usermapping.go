package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// UserMapping is postgresql_user_mapping.
var UserMapping = &kind.Kind{
	Name: "UserMapping", Plural: "usermappings", Resource: "postgresql_user_mapping", Access: true, OwnDatabaseOnly: true,
	Doc: "A UserMapping is how a role logs in to a foreign server.",
	Fields: []kind.Field{
		{Name: "user_name", Reach: kind.OwnRole, Is: kind.Key | kind.Required, Format: identifier, Ref: aRole, Doc: "Local role, or public for every role without a mapping of its own."},
		{Name: "server_name", Reach: kind.Harmless, Is: kind.Key | kind.Required, Format: identifier, Ref: aForeignServer, Doc: "Foreign server."},
		addedDatabaseField("foreign server", kind.Key, connectable),
		{Name: "options", Reach: kind.Harmless, Format: optionName, Doc: "Exactly the options of the mapping, like user, apart from the password."},
		{Name: "password", Reach: kind.Harmless, Is: kind.Secret, Type: kind.String, Doc: "Secret key that holds the password option. Without it, an existing password is left alone."},
	},
	Checks:  []kind.Check{noPasswordOption},
	Columns: []string{"user_name", "server_name", "database"},
}
