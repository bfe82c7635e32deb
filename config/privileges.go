package config

import (
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

var privilegeName = format(32,
	`^(?i)(all( privileges)?|select|insert|update|delete|truncate|references|trigger|maintain|create|connect|temp|temporary|execute|usage|set|alter system)$`,
	"be a privilege, like SELECT or ALL")

func objectTypeField(is kind.Trait, what string, types ...string) kind.Field {
	list := strings.Join(types, ", ")
	return kind.Field{
		Name: "object_type", Reach: kind.Checked, Is: is | kind.Required, Doc: "Type of " + what + ": " + list + ".",
		Format: format(32, typePattern(types), "be one of "+list),
	}
}

// privilegeChecks demand, for each of the types, privileges that it has.
func privilegeChecks(types []string) (checks []kind.Check) {
	for _, t := range types {
		names := strings.Replace(strings.Join(syntax.PrivilegesOn[t], "|"), "TEMPORARY", "TEMP(ORARY)?", 1)
		checks = append(checks, kind.Check{
			Rule:    ifType(t) + "!has(self.privileges) || self.privileges.all(p, p.matches('^(?i)(ALL.*|" + names + ")$'))",
			Message: "privileges on a " + t + " must be ALL or among " + strings.Join(syntax.PrivilegesOn[t], ", "),
		})
	}
	return checks
}

// ifType starts a rule that holds only for these object types.
func ifType(types ...string) string {
	return "!has(self.objectType) || !self.objectType.matches('" + typePattern(types) + "') || "
}

// typePattern takes the types in any case, in the plural, and with spaces.
func typePattern(types []string) string {
	return `^(?i)(` + strings.ReplaceAll(strings.Join(types, "|"), "_", "[_ ]") + `)s?$`
}

var (
	granteeField     = kind.Field{Name: "role", Reach: kind.Checked, Is: kind.Key | kind.Required, Format: identifier, Ref: aRole, Doc: "Role that gets the privileges, or public for everyone."}
	grantOptionField = kind.Field{Name: "with_grant_option", Reach: kind.Harmless, Doc: "Whether the role may pass the privileges on. Defaults to false."}
	grantOptionCheck = kind.Check{
		Rule:    "!self.?withGrantOption.orValue(false) || !has(self.role) || self.role.lowerAscii() != 'public'",
		Message: "withGrantOption cannot be given to public",
	}
)
