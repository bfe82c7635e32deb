package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

var typeName = &kind.Format{MaxBytes: 255, Pattern: syntax.TypeList, Must: "be a type, like integer or numeric(10,2)"}

// Function is postgresql_function.
var Function = &kind.Kind{
	Name: "Function", Plural: "functions", Resource: "postgresql_function", NameField: "name", UsesSearchPath: true,
	Doc: "A Function is a SQL function that the admin owns. Whoever may create one can run any SQL as the admin.",
	Fields: []kind.Field{
		nameField("function", identifier, kind.Harmless),
		databaseField("function", kind.Key|kind.Immutable, identifier),
		{Name: "schema", Reach: kind.Checked, Is: kind.Key | kind.Immutable, Format: identifier, Ref: aSchema, Doc: "Schema that holds the function. Defaults to public."},
		{Name: "arg", Reach: kind.Harmless, Is: kind.Remembered | kind.Immutable, Doc: "Arguments, in order. Only their defaults can change.", Fields: []kind.Field{
			{Name: "name", Format: format(syntax.MaxName, `^[\pL_][\pL\pN_$]*$`, "be a plain identifier"), Doc: "Name of the argument. As in SQL, it is folded to lower case."},
			{Name: "type", Is: kind.Immutable, Format: typeName, Doc: "Type of the argument, in any spelling."},
			{Name: "mode", Format: oneOf("IN", "OUT", "INOUT", "VARIADIC"), Doc: "IN, OUT, INOUT or VARIADIC. Defaults to IN."},
			{Name: "default", Doc: "SQL expression for the value when a caller leaves the argument out."},
		}},
		{Name: "returns", Reach: kind.Harmless, Is: kind.Immutable, Format: &kind.Format{MaxBytes: 4096}, Doc: "Result: a type, SETOF a type, or TABLE(...). Defaults to what the OUT arguments imply, or void."},
		{Name: "language", Reach: kind.Harmless, Is: kind.Immutable, Format: format(syntax.MaxName, `^\w+$`, "be a plain identifier"), Doc: "Language of the body. Defaults to plpgsql."},
		{Name: "body", Reach: kind.Harmless, Is: kind.Required, Doc: "Source of the function, without the AS $$ and $$ around it."},
		{Name: "volatility", Reach: kind.Harmless, Format: oneOf("VOLATILE", "STABLE", "IMMUTABLE"), Doc: "VOLATILE, STABLE or IMMUTABLE. Defaults to VOLATILE."},
		{Name: "parallel", Reach: kind.Harmless, Format: oneOf("UNSAFE", "RESTRICTED", "SAFE"), Doc: "UNSAFE, RESTRICTED or SAFE. Defaults to UNSAFE."},
		{Name: "security_definer", Reach: kind.Harmless, Doc: "Whether it runs with the admin's rights instead of the caller's. Defaults to false."},
		{Name: "strict", Reach: kind.Harmless, Doc: "Whether it returns NULL without running when an argument is NULL. Defaults to false."},
		settingsField("the time that the function runs, like search_path: app, pg_temp"),
		dropCascadeField("the triggers, views and other objects that use the function"),
	},
	Columns: []string{"database", "schema", "language"},
}
