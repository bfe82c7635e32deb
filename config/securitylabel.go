package config

import (
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

// SecurityLabel is postgresql_security_label.
var SecurityLabel = &kind.Kind{
	Name: "SecurityLabel", Plural: "securitylabels", Resource: "postgresql_security_label", Access: true, OwnDatabaseOnly: true,
	Doc: "A SecurityLabel labels an object for a label provider, such as pgaadauth or anon.",
	Fields: []kind.Field{
		{Name: "label_provider", Reach: kind.Harmless, Is: kind.Key | kind.Required, Format: identifier, Doc: "Label provider, which the server must have loaded."},
		objectTypeField(kind.Key, "the object", slices.Sorted(maps.Keys(syntax.Labelled))...),
		{
			Name: "object_name", Reach: kind.Checked, Is: kind.Key | kind.Required, Format: &kind.Format{MaxBytes: 3*syntax.MaxName + 2},
			Doc: "Name of the object. A table is schema.table and a column schema.table.column, where the schema defaults to public.",
		},
		addedDatabaseField("object", kind.Key, connectable),
		{Name: "label", Reach: kind.Harmless, Is: kind.Required, Doc: "The label."},
	},
	Columns: []string{"label_provider", "object_type", "object_name"},
}
