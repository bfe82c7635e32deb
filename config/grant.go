package config

import (
	"regexp"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

var grantTypes = []string{
	syntax.OnDatabase, syntax.OnSchema, syntax.OnTable, syntax.OnColumn, syntax.OnSequence,
	syntax.OnFunction, syntax.OnProcedure, syntax.OnRoutine, syntax.OnWrapper, syntax.OnServer,
	syntax.OnType, syntax.OnLanguage, syntax.OnTablespace, syntax.OnParameter,
}

// grantDatabaseField is not needed for what belongs to the whole server.
func grantDatabaseField() kind.Field {
	f := databaseField("objects", kind.Key|kind.Required, identifier)
	f.Unless = &kind.Condition{Field: "object_type", Pattern: regexp.MustCompile(typePattern([]string{syntax.OnTablespace, syntax.OnParameter}))}
	f.Doc += " It is not needed, and is ignored, for a tablespace or a parameter."
	return f
}

// Grant is postgresql_grant.
var Grant = &kind.Kind{
	Name: "Grant", Plural: "grants", Resource: "postgresql_grant", Access: true, Spans: true,
	Doc: "A Grant sets the privileges that one role has on existing objects.",
	Fields: []kind.Field{
		granteeField,
		grantDatabaseField(),
		{Name: "schema", Reach: kind.Checked, Is: kind.Key, Format: identifier, Ref: aSchema, Doc: "Schema that holds the objects or, for objectType schema, the schema itself."},
		objectTypeField(kind.Remembered, "the objects", grantTypes...),
		{Name: "objects", Reach: kind.Harmless, Is: kind.Remembered, Format: &kind.Format{MaxBytes: 512}, Doc: "Names of the objects, without the schema. " +
			"A routine may have argument types, like total(int, text). Defaults to all of that type in the schema, later ones included."},
		{Name: "except", Reach: kind.Harmless, Type: kind.List, Format: &kind.Format{MaxBytes: 512}, Doc: "Tables, sequences, routines or types of the schema on which the role is to hold nothing, " +
			"as names or as patterns with * and ?. A table's partitions go with it."},
		{Name: "columns", Reach: kind.Harmless, Is: kind.Remembered, Format: identifier, Doc: "Columns, for objectType column."},
		{Name: "privileges", Reach: kind.Harmless, Is: kind.Required | kind.Remembered, Format: privilegeName, Doc: "Exactly the privileges to have, or ALL. An empty list revokes all. " +
			"On columns, a list that is not empty leaves the other privileges alone."},
		grantOptionField,
		untilField("the access"), expiredField,
	},
	Checks: append(privilegeChecks(grantTypes), grantOptionCheck, kind.Check{
		Rule:    ifType(syntax.OnDatabase, syntax.OnSchema) + "size(self.?objects.orValue([])) == 0",
		Message: "objects cannot be set for objectType database or schema",
	}, kind.Check{
		Rule:    ifType(syntax.OnColumn, syntax.OnWrapper, syntax.OnServer, syntax.OnLanguage, syntax.OnTablespace, syntax.OnParameter) + "!has(self.privileges) || size(self.?objects.orValue([])) > 0",
		Message: "objects cannot be empty for a column, foreign-data wrapper, foreign server, language, tablespace or parameter",
	}, kind.Check{
		Rule:    ifType(syntax.OnColumn) + "!has(self.privileges) || size(self.?columns.orValue([])) > 0",
		Message: "columns cannot be empty for objectType column",
	}, kind.Check{
		Rule: ifType(syntax.OnDatabase, syntax.OnSchema, syntax.OnColumn, syntax.OnWrapper, syntax.OnServer, syntax.OnLanguage, syntax.OnTablespace, syntax.OnParameter) +
			"size(self.?except.orValue([])) == 0",
		Message: "except can be set only for tables, sequences, routines and types",
	}, kind.Check{
		Rule:    ifType(slices.DeleteFunc(slices.Clone(grantTypes), func(t string) bool { return t == syntax.OnColumn })...) + "size(self.?columns.orValue([])) == 0",
		Message: "columns can be set only for objectType column",
	}),
	Columns: []string{"role", "database", "schema", "object_type", "privileges"},
}
