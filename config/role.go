package config

import (
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

// Role is postgresql_role. Left out: the write-only password, the encryption
// switches, and skip_drop_role, which policies do better.
var Role = &kind.Kind{
	Name: "Role", Plural: "roles", Resource: "postgresql_role", NameField: "name", Login: true,
	Doc: "A Role is a PostgreSQL user or group.",
	Fields: []kind.Field{
		nameField("role", identifier, kind.Checked),
		{Name: kind.MayLogIn, Reach: kind.Harmless, Is: kind.Lockout, Doc: "Whether the role may log in. Defaults to false."},
		{Name: "password", Reach: kind.Harmless, Is: kind.Secret, Doc: "Secret key that holds the password, byte for byte. Without it, a login that this resource creates " +
			"gets a generated password in its connection Secret, and any other role keeps the one it has."},
		{Name: kind.PasswordIsVerifier, Reach: kind.Harmless, Type: kind.Bool, Doc: "Whether passwordSecretRef holds a SCRAM-SHA-256 or MD5 verifier, which is then stored as it is. " +
			"The connection Secret then has no password. Defaults to false."},
		{Name: "superuser", Reach: kind.Power("make a superuser"), Doc: "Whether the role bypasses all permission checks. Defaults to false."},
		{Name: "create_database", Reach: kind.Power("let a role create databases"), Doc: "Whether the role may create databases. Defaults to false."},
		{Name: "create_role", Reach: kind.Power("let a role create roles"), Doc: "Whether the role may create roles. Defaults to false."},
		{Name: "inherit", Reach: kind.Harmless, Is: kind.Kept, Doc: "Whether the role has the privileges of the roles that it is a member of. Defaults to true."},
		{Name: "replication", Reach: kind.Power("let a role stream the whole server's WAL"), Doc: "Whether the role may stream WAL and manage slots. Defaults to false."},
		{Name: "bypass_row_level_security", Reach: kind.Power("let a role bypass row-level security"), Doc: "Whether the role bypasses row-level security. Defaults to false."},
		{Name: "connection_limit", Reach: kind.Harmless, Is: kind.Kept, Doc: "Most connections at once. Defaults to -1, for no limit."},
		{
			Name: "valid_until", Reach: kind.Harmless, Is: kind.Kept | kind.Lockout, Format: format(64, `^((?i)-?infinity|\d{4}-\d\d-\d\d([Tt ].*)?)$`, syntax.TimeForms),
			Doc: "When the password expires: a date or an RFC 3339 time, in UTC unless it has a zone. Defaults to infinity.",
		},
		{Name: "roles", Reach: kind.Checked, Is: kind.Remembered, Format: identifier, Ref: aRole, Doc: "Roles that this one is a member of. If set, other memberships are revoked, " +
			"except those that a GrantRole manages. If left out, memberships are left alone."},
		{Name: "search_path", Reach: kind.Harmless, Format: identifier, Ref: anywhere(aSchema), Doc: "Schemas to look for names in, in order. Defaults to the server's."},
		{Name: "statement_timeout", Reach: kind.Harmless, Doc: "Milliseconds that a statement may run. Defaults to 0, for the server's setting. For no limit whatever that is, use settings."},
		{Name: "idle_in_transaction_session_timeout", Reach: kind.Harmless, Doc: "Milliseconds that a transaction may stay idle. Defaults to 0, for the server's setting. For no limit whatever that is, use settings."},
		{Name: "assume_role", Reach: kind.OwnRole, Format: identifier, Ref: aRole, Doc: "Role to switch to at login, which then owns what the login creates. It needs a membership."},
		settingsField("new connections of the role, like work_mem: 64MB"),
		{
			Name: "database_settings", Reach: kind.Checked, Type: kind.Objects, Is: kind.Remembered,
			Doc: "Server parameters for the role's connections to one database. They win over settings. A key or an item that is removed is reset.",
			Fields: []kind.Field{
				{Name: "database", Type: kind.String, Is: kind.Key | kind.Required, Format: identifier, Doc: "The database. It takes no reference, as it often waits for this role."},
				{Name: "settings", Type: kind.Map, Format: parameterName, Doc: "Parameters, as in the role's settings."},
			},
		},
		{Name: "roles_not_inherited", Is: kind.Status | kind.Kept, Type: kind.List, Doc: "Those of roles whose membership is WITH INHERIT FALSE. A repair keeps it so."},
		{Name: "roles_not_settable", Is: kind.Status | kind.Kept, Type: kind.List, Doc: "Those of roles whose membership is WITH SET FALSE. A repair keeps it so."},
		// Otherwise a SECURITY DEFINER function of the role would come to run as the admin.
		{Name: "skip_reassign_owned", Reach: kind.Power("hand a role's objects to the admin"), Is: kind.OnDelete, Doc: "Whether objects and privileges of the role block its deletion. Defaults to true. " +
			"If false, what it owns in the config's database, and its databases, go to the admin."},
		{Name: "reassign_owned_to", Reach: kind.OwnRole, Type: kind.String, Is: kind.OnDelete, Format: identifier, Ref: anywhere(aRole),
			Doc: "Role that gets what this one owns when it is deleted. The deletion then also revokes its privileges, in every database, and drops no data."},
		{Name: kind.EndSessions, Reach: kind.Harmless, Type: kind.Bool, Is: kind.OnDelete | kind.Lockout,
			Doc: "Whether to end the role's sessions whenever it may not log in: login is false, validUntil has passed, or it is being deleted. Defaults to false."},
		{Name: kind.ConnectionDatabase, Reach: kind.Harmless, Type: kind.String, Format: identifier, Doc: "Database that the connection Secret names. Defaults to the provider config's. " +
			"It takes no reference, as that database usually waits for this role."},
		{
			Name: kind.ConnectionTemplates, Reach: kind.Harmless, Type: kind.Map, Format: format(253, `^[\w.-]+$`, "be a valid key of a Secret"),
			Doc: "Extra keys of the connection Secret. In a value, {{ .host }} stands for a default key, and {{ .password | urlquery }} escapes one for a URL.",
		},
	},
	Checks: []kind.Check{connectionLimitCheck, {
		Rule:    "!has(self.name) || !self.name.matches('^((?i)public|(?-i)none)$')",
		Message: "name is reserved",
	}, {
		Rule:    "self.?statementTimeout.orValue(0) >= 0 && self.?idleInTransactionSessionTimeout.orValue(0) >= 0",
		Message: "statementTimeout and idleInTransactionSessionTimeout cannot be negative",
	}, {
		Rule:    "!has(self.connectionTemplates) || !('password' in self.connectionTemplates)",
		Message: "connectionTemplates cannot replace password, as it is where the password is kept",
	}, {
		Rule:    "!has(self.reassignOwnedTo) || self.reassignOwnedTo == '' || self.?skipReassignOwned.orValue(true)",
		Message: "reassignOwnedTo cannot be set along with skipReassignOwned: false",
	}, {
		Rule:    "!has(self.reassignOwnedTo) || !has(self.name) || self.name == '' || self.reassignOwnedTo != self.name",
		Message: "reassignOwnedTo must be another role than the one that is deleted",
	}},
	Columns: []string{"login"},
}
