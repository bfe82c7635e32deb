package service

import "regexp"

// Poolers and services have no SQLSTATEs of their own, so their errors are told by their words.
var (
	// WrongPassword is how PgBouncer and Supabase's pooler refuse a password.
	WrongPassword = regexp.MustCompile(`(?i)authentication failed|wrong password|no such user`)
	// NeedsSuffix is how Supabase's pooler refuses a user name without its project.
	NeedsSuffix = regexp.MustCompile(`(?i)tenant or user not found|tenant/user .* not found|no tenant identifier`)
	// UnknownDatabase is how PgBouncer refuses a database that its configuration lacks.
	UnknownDatabase = regexp.MustCompile(`^no such database`)
	// NeedsPlainPassword is how Neon refuses a verifier.
	NeedsPlainPassword = regexp.MustCompile(`(?i)only supports being given plaintext passwords`)
)
