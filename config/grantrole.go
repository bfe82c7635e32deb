package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// GrantRole is postgresql_grant_role.
var GrantRole = &kind.Kind{
	Name: "GrantRole", Plural: "grantroles", Resource: "postgresql_grant_role", Access: true,
	Doc: "A GrantRole makes one role a member of another.",
	Fields: []kind.Field{
		{Name: "role", Reach: kind.Checked, Is: kind.Key | kind.Required, Format: identifier, Ref: aRole, Doc: "Role that becomes a member."},
		{Name: "grant_role", Reach: kind.Checked, Is: kind.Key | kind.Required, Format: identifier, Ref: aRole, Doc: "Role that it becomes a member of."},
		{Name: "with_admin_option", Reach: kind.Harmless, Doc: "Whether the member may grant the membership to others. Defaults to false."},
	},
	Columns: []string{"role", "grant_role"},
}
