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
		{Name: "with_admin_option", Reach: kind.Harmless, Doc: "Whether the member may grant the membership to others. " +
			"If left out, the provider does not give that right, and leaves it alone where another role gave it."},
		{Name: "inherit", Reach: kind.Harmless, Type: kind.Bool, Is: kind.Kept, Doc: "Whether the member has the role's privileges without SET ROLE. It needs PostgreSQL 16. " +
			"If left out, it stays as it was last seen, and a new membership follows the member's own inherit."},
		{Name: "set", Reach: kind.Harmless, Type: kind.Bool, Is: kind.Kept, Doc: "Whether the member may SET ROLE to the role. It needs PostgreSQL 16. " +
			"If left out, it stays as it was last seen, and is true for a new membership."},
		untilField("the membership"), expiredField,
		{Name: "admin_only", Is: kind.Status | kind.Remembered, Type: kind.Bool, Doc: "Whether the spec lets the member only grant the role, and not use it."},
	},
	Columns: []string{"role", "grant_role"},
}
