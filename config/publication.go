package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

// Publication is postgresql_publication.
var Publication = &kind.Kind{
	Name: "Publication", Plural: "publications", Resource: "postgresql_publication", NameField: "name",
	Doc: "A Publication offers the changes of tables for logical replication.",
	Fields: []kind.Field{
		nameField("publication", identifier, kind.Harmless),
		databaseField("publication", kind.Key|kind.Immutable),
		{Name: "owner", Reach: kind.OwnRole, Is: kind.Owner, Format: identifier, Ref: aRole, Doc: "Role that owns the publication. A new one defaults to the admin."},
		{Name: "tables", Reach: kind.Checked, Format: &kind.Format{MaxBytes: 2*syntax.MaxName + 1}, Doc: "Tables to publish, as schema.table, or as table in public. Defaults to none."},
		{Name: "all_tables", Reach: kind.Harmless, Is: kind.Immutable, Doc: "Whether to publish every table, later ones included. It needs a superuser. Defaults to false."},
		{Name: "publish_param", Reach: kind.Harmless, Format: oneOf(syntax.Operations...), Doc: "Operations to publish: insert, update, delete, truncate. Defaults to all four."},
		{Name: "publish_via_partition_root_param", Reach: kind.Harmless, Doc: "Whether changes to partitions count as changes to their root table. Defaults to false."},
		dropCascadeField("what depends on the publication"),
	},
	Checks: []kind.Check{{
		Rule:    "!self.?allTables.orValue(false) || size(self.?tables.orValue([])) == 0",
		Message: "tables cannot be set along with allTables",
	}},
	Columns: []string{"database", "owner", "all_tables"},
}
