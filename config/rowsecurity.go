package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

// RowSecurity has no resource in Terraform.
var RowSecurity = &kind.Kind{
	Name: "RowSecurity", Plural: "rowsecurities",
	Doc: "A RowSecurity says which rows of one table each role may see and change. Deleting it drops the policies, and leaves row security on.",
	Fields: []kind.Field{
		addedDatabaseField("table", kind.Key|kind.Immutable, identifier),
		{Name: "schema", Reach: kind.Checked, Type: kind.String, Is: kind.Key | kind.Immutable, Format: identifier, Ref: aSchema, Doc: "Schema that holds the table. Defaults to public."},
		{Name: "table", Reach: kind.Harmless, Type: kind.String, Is: kind.Key | kind.Required | kind.Immutable, Format: identifier, Doc: "Name of the table, without the schema."},
		{Name: "enabled", Reach: kind.Harmless, Is: kind.Assumed, Type: kind.Bool, Doc: "Whether the policies apply. A role to which no policy applies then sees no rows. Defaults to true."},
		{Name: "forced", Reach: kind.Harmless, Type: kind.Bool, Is: kind.Kept, Doc: "Whether they apply to the table's owner too. Defaults to false."},
		{
			Name: "policies", Reach: kind.Checked, Type: kind.Objects,
			Doc: "Exactly the policies to have. Any other policy on the table is dropped. Defaults to none.",
			Fields: []kind.Field{
				{Name: "name", Type: kind.String, Is: kind.Required, Format: identifier, Doc: "Name of the policy."},
				{Name: "command", Type: kind.String, Format: oneOf(syntax.PolicyCommands...), Doc: "ALL, SELECT, INSERT, UPDATE or DELETE. Defaults to ALL."},
				{Name: "roles", Type: kind.List, Format: identifier, Ref: aRole, Doc: "Roles that the policy applies to, with their members. Defaults to public, for everyone."},
				{Name: "restrictive", Type: kind.Bool, Doc: "Whether a row must pass this policy as well as one that is not restrictive. Defaults to false."},
				{Name: "using", Type: kind.String, Doc: "Condition on the rows that can be seen, updated or deleted, like tenant_id = 1. Not for INSERT."},
				{Name: "with_check", Type: kind.String, Doc: "Condition on the rows that are written. Not for SELECT or DELETE. Defaults to using."},
			},
		},
		{
			Name: "recorded_expressions", Is: kind.Status | kind.Kept, Type: kind.List,
			Doc: "A digest of each expression that the server cannot compare, together with the form that it was stored in.",
		},
	},
	Columns: []string{"database", "schema", "table", "enabled"},
}
