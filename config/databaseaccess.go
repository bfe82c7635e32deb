package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

// qualifiedName has room for a schema and a name, both in quotes.
var qualifiedName = &kind.Format{MaxBytes: 2*syntax.MaxName + 5}

func profileField(name, doc string) kind.Field {
	// A pattern for each item of each profile would cost more than the API server allows.
	return kind.Field{Name: name, Type: kind.List, Format: &kind.Format{MaxBytes: 32}, Doc: doc}
}

// DatabaseAccess has no resource in Terraform.
var DatabaseAccess = &kind.Kind{
	Name: "DatabaseAccess", Plural: "databaseaccesses", Access: true, Spans: true,
	Doc: "A DatabaseAccess says who may do what in a database, on today's and tomorrow's objects. It creates no roles.",
	Fields: []kind.Field{
		addedDatabaseField("schemas", kind.Key|kind.Required, identifier),
		{Name: "schemas", Reach: kind.Harmless, Type: kind.List, Is: kind.Remembered, Format: identifier,
			Doc: "Its boundary, as names or as patterns with * and ?. Defaults to all schemas but the system's, later ones included."},
		{
			Name: "access", Reach: kind.Checked, Type: kind.Objects, Is: kind.Remembered,
			Doc: "Who gets which profile. Each entry also gives CONNECT, and USAGE on its schemas.",
			Fields: []kind.Field{
				{Name: "role", Type: kind.String, Is: kind.Required, Format: identifier, Ref: aRole, Doc: "Role that gets the access."},
				{Name: "profile", Type: kind.String, Is: kind.Required, Format: identifier, Doc: "read, write, or the name of one of the profiles."},
				{Name: "schemas", Type: kind.List, Format: identifier, Doc: "Some of the boundary's schemas, as names or patterns. Defaults to all of them."},
				{Name: "except", Type: kind.List, Format: qualifiedName, Doc: "Tables, sequences or routines on which the role is to hold nothing, as names like app.cards or as patterns. " +
					"A name without a schema stands for all schemas. A table's partitions go with it."},
				untilField("the entry"),
			},
		},
		{
			Name: "profiles", Reach: kind.Harmless, Type: kind.Objects, Is: kind.Remembered, Doc: "Further profiles, beside read and write.",
			Fields: []kind.Field{
				{Name: "name", Type: kind.String, Is: kind.Required, Format: identifier, Doc: "Name of the profile."},
				profileField("tables", "Privileges on tables and views, like SELECT, or ALL."),
				profileField("sequences", "Privileges on sequences: SELECT, USAGE, UPDATE or ALL."),
				profileField("routines", "Privileges on functions and procedures: EXECUTE."),
			},
		},
		{Name: "public", Reach: kind.Harmless, Type: kind.String, Format: oneOf(syntax.PublicModes...),
			Doc: "Closed takes CONNECT, TEMPORARY and its privileges within the boundary from PUBLIC, for good. Defaults to Unchanged."},
		{Name: "undeclared", Reach: kind.Harmless, Type: kind.String, Format: oneOf(syntax.UndeclaredModes...),
			Doc: "What to do about privileges within the boundary that no resource declares: Report, Revoke or Ignore. Defaults to Report. In the status, it has their count and the first of them."},
		{
			Name: "expect", Reach: kind.Harmless, Type: kind.Objects, Doc: "Who alone should be able to use a table, by any path. A breach is reported, and nothing is revoked for it.",
			Fields: []kind.Field{
				{Name: "table", Type: kind.String, Is: kind.Required, Format: qualifiedName, Doc: "Name of the table with its schema, like app.cards."},
				{Name: "privilege", Type: kind.String, Format: oneOf(syntax.PrivilegesOn[syntax.OnTable]...), Doc: "One privilege on tables. Defaults to SELECT."},
				{Name: "only", Type: kind.List, Format: identifier, Doc: "Roles that may have it, with their members. So may the owner's members, superusers and the admin."},
			},
		},
		{Name: "undeclared_count", Is: kind.Status, Type: kind.Int, Doc: "How many undeclared entries there are, with one for each object, role and grantor."},
		{Name: "breaches", Is: kind.Status, Type: kind.List, Doc: "The first logins that breach an expectation, each with its path."},
		{Name: "passed_over", Is: kind.Status, Type: kind.List, Doc: "What the spec asks for and the provider cannot do, and why."},
		{Name: "expired_roles", Is: kind.Status, Type: kind.List, Doc: "Roles with an entry whose until has passed."},
	},
	Columns: []string{"database", "public", "undeclared_count"},
}
