package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

var tableName = &kind.Format{MaxBytes: 2*syntax.MaxName + 1}

// Publication is postgresql_publication.
var Publication = &kind.Kind{
	Name: "Publication", Plural: "publications", Resource: "postgresql_publication", NameField: "name",
	Doc: "A Publication offers the changes of tables for logical replication.",
	Fields: []kind.Field{
		nameField("publication", identifier, kind.Harmless),
		databaseField("publication", kind.Key|kind.Immutable, identifier),
		{Name: "owner", Reach: kind.OwnRole, Is: kind.Owner, Format: identifier, Ref: aRole, Doc: "Role that owns the publication. A new one defaults to the admin."},
		{Name: "tables", Reach: kind.Checked, Format: tableName, Doc: "Tables to publish, as schema.table, or as table in public. Defaults to none."},
		{Name: "schemas", Reach: kind.Checked, Type: kind.List, Format: identifier, Doc: "Schemas whose tables to publish, later ones included. It needs PostgreSQL 15 and a superuser. Defaults to none."},
		{
			Name: "table_filters", Reach: kind.Checked, Type: kind.Objects, Is: kind.Kept,
			Doc: "Which columns and rows of a table to publish. A table that is named here need not be in tables too. It needs PostgreSQL 15. " +
				"If left out, filters stay as they were last seen. An empty list removes them.",
			Fields: []kind.Field{
				{Name: "table", Type: kind.String, Is: kind.Required, Format: tableName, Doc: "The table, as in tables."},
				{Name: "columns", Type: kind.List, Doc: "Columns to publish. Defaults to all."},
				{Name: "where", Type: kind.String, Doc: "Condition on the rows to publish, like tenant_id = 1. Defaults to all rows."},
			},
		},
		{Name: "all_tables", Reach: kind.Harmless, Is: kind.Immutable, Doc: "Whether to publish every table, later ones included. It needs a superuser. Defaults to false."},
		{Name: "publish_param", Reach: kind.Harmless, Is: kind.Kept, Format: oneOf(syntax.Operations...), Doc: "Operations to publish: insert, update, delete, truncate. Updates and deletes need tables with a replica identity. Defaults to all four."},
		{Name: "publish_via_partition_root_param", Reach: kind.Harmless, Doc: "Whether changes to partitions count as changes to their root table. Defaults to false."},
		dropCascadeField("what depends on the publication"),
		{Name: "tables_without_replica_identity", Is: kind.Status, Type: kind.List, Doc: "The first 20 published tables on which UPDATE or DELETE fails, for lack of a fitting replica identity."},
	},
	Checks: []kind.Check{{
		Rule:    "!self.?allTables.orValue(false) || size(self.?tables.orValue([])) == 0",
		Message: "tables cannot be set along with allTables",
	}},
	Columns: []string{"database", "owner", "all_tables"},
}
