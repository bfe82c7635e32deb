package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

var defaultTypes = []string{syntax.OnTable, syntax.OnSequence, syntax.OnFunction, syntax.OnRoutine, syntax.OnType, syntax.OnSchema}

// DefaultPrivileges is postgresql_default_privileges.
var DefaultPrivileges = &kind.Kind{
	Name: "DefaultPrivileges", Plural: "defaultprivileges", Resource: "postgresql_default_privileges", Access: true,
	Doc: "DefaultPrivileges are what a role gets on the objects that an owner creates from now on.",
	Fields: []kind.Field{
		granteeField,
		{Name: "owner", Reach: kind.OwnRole, Is: kind.Key | kind.Required | kind.Owner, Format: identifier, Ref: aRole, Doc: "Role whose new objects get the privileges."},
		databaseField("objects", kind.Key|kind.Required, identifier),
		{Name: "schema", Reach: kind.Checked, Is: kind.Key, Format: identifier, Ref: aSchema, Doc: "Schema to limit the privileges to. Defaults to the whole database."},
		objectTypeField(kind.Key, "the new objects", defaultTypes...),
		{Name: "privileges", Reach: kind.Harmless, Is: kind.Required, Format: privilegeName, Doc: "Exactly the privileges to give, or ALL. An empty list revokes what PostgreSQL gives to public."},
		grantOptionField,
	},
	Checks: append(privilegeChecks(defaultTypes), grantOptionCheck, kind.Check{
		Rule:    ifType(syntax.OnSchema) + "!has(self.schema) || self.schema == ''",
		Message: "schema cannot be set for objectType schema",
	}),
	Columns: []string{"role", "owner", "database", "schema", "object_type"},
}
