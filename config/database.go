package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

var localeName = &kind.Format{MaxBytes: 255}

// Database is postgresql_database. Its alter_object_ownership is left out: it
// also hands over every other database of the old owner.
var Database = &kind.Kind{
	Name: "Database", Plural: "databases", Resource: "postgresql_database", NameField: "name",
	Doc: "A Database is a PostgreSQL database. Deleting it ends its connections and drops all its data.",
	Fields: []kind.Field{
		nameField("database", identifier, kind.Checked),
		{Name: "owner", Reach: kind.OwnRole, Is: kind.Owner | kind.Disturbed, Format: identifier, Ref: aRole, Doc: "Role that owns the database. A new one defaults to the admin."},
		{Name: "template", Reach: kind.Checked, Is: kind.Immutable, Format: identifier, Ref: aDatabase, Doc: "Database to copy. The copy waits until it has no connections. Defaults to template0, or to template1 where only that lets the admin manage the schema public."},
		{Name: "encoding", Reach: kind.Harmless, Is: kind.Immutable, Format: localeName, Doc: "Character set, in any spelling that PostgreSQL knows. A new database defaults to UTF8."},
		{Name: "lc_collate", Reach: kind.Harmless, Is: kind.Immutable, Format: localeName, Doc: "Sort order. Defaults to the template's."},
		{Name: "lc_ctype", Reach: kind.Harmless, Is: kind.Immutable, Format: localeName, Doc: "Character classification. Defaults to the template's."},
		{
			Name: "locale_provider", Reach: kind.Harmless, Type: kind.String, Is: kind.Immutable, Format: oneOf(syntax.Libc, syntax.ICU, syntax.Builtin),
			Doc: "What sorts and classifies text: libc, icu (PostgreSQL 15) or builtin (PostgreSQL 17). Defaults to what icuLocale or builtinLocale implies, then to the template's.",
		},
		{Name: "icu_locale", Reach: kind.Harmless, Type: kind.String, Is: kind.Immutable, Format: localeName, Doc: "Locale for the provider icu, as a language tag like de-DE or und-u-ks-level2. It needs PostgreSQL 15."},
		{Name: "builtin_locale", Reach: kind.Harmless, Type: kind.String, Is: kind.Immutable, Format: localeName, Doc: "Locale for the provider builtin: C, C.UTF-8 or, from PostgreSQL 18, PG_UNICODE_FAST. It needs PostgreSQL 17."},
		{Name: "tablespace_name", Reach: kind.Checked, Format: identifier, Doc: "Default tablespace. Changing it moves the data, and needs the database to have no connections."},
		{Name: "connection_limit", Reach: kind.Harmless, Is: kind.Kept, Doc: "Most connections at once. Defaults to -1, for no limit."},
		{Name: "allow_connections", Reach: kind.Harmless, Is: kind.Kept, Doc: "Whether anyone may connect, the provider included. Defaults to true."},
		{Name: "is_template", Reach: kind.Harmless, Is: kind.Disturbed, Doc: "Whether any role that may create databases can copy this one. Defaults to false."},
		settingsField("new connections of the database, like work_mem: 64MB"),
	},
	Checks:  []kind.Check{connectionLimitCheck},
	Columns: []string{"owner", "encoding"},
}
