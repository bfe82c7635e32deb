// Package syntax holds the words and patterns that a field may have. Admission
// rules and the checks at run time are both made from them, so that they agree.
package syntax

import (
	"regexp"

	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// MaxName is the length of the longest name, in bytes.
const MaxName = names.MaxBytes

// Public is the grantee that stands for every role, and also the default schema.
const Public = "public"

// The privileges that need special care.
const (
	All = "ALL"
	// Maintain came with PostgreSQL 17, and the Terraform provider refuses it.
	Maintain = "MAINTAIN"
)

// The object types of Grant and DefaultPrivileges.
const (
	OnDatabase   = "database"
	OnSchema     = "schema"
	OnTable      = "table"
	OnColumn     = "column"
	OnSequence   = "sequence"
	OnFunction   = "function"
	OnProcedure  = "procedure"
	OnRoutine    = "routine"
	OnType       = "type"
	OnWrapper    = "foreign_data_wrapper"
	OnServer     = "foreign_server"
	OnLanguage   = "language"
	OnTablespace = "tablespace"
	OnParameter  = "parameter"
)

// PrivilegesOn is what ALL means for each object type.
var PrivilegesOn = map[string][]string{
	OnDatabase:   {"CONNECT", "CREATE", "TEMPORARY"},
	OnSchema:     {"CREATE", "USAGE"},
	OnTable:      {"DELETE", "INSERT", Maintain, "REFERENCES", "SELECT", "TRIGGER", "TRUNCATE", "UPDATE"},
	OnColumn:     {"INSERT", "REFERENCES", "SELECT", "UPDATE"},
	OnSequence:   {"SELECT", "UPDATE", "USAGE"},
	OnFunction:   {"EXECUTE"},
	OnProcedure:  {"EXECUTE"},
	OnRoutine:    {"EXECUTE"},
	OnType:       {"USAGE"},
	OnWrapper:    {"USAGE"},
	OnServer:     {"USAGE"},
	OnLanguage:   {"USAGE"},
	OnTablespace: {"CREATE"},
	OnParameter:  {"ALTER SYSTEM", "SET"},
}

// Labelled gives, for each type of object that a SecurityLabel can be on, how many
// parts its full name has. Terraform pastes the type into its statement, so there are no others.
var Labelled = map[string]int{
	"role": 1, "database": 1, "tablespace": 1, "schema": 1, "publication": 1, "subscription": 1, "language": 1, "event_trigger": 1,
	"table": 2, "view": 2, "materialized_view": 2, "foreign_table": 2, "sequence": 2, "column": 3,
}

// Operations are those that a Publication can publish, in the order that Terraform reads them in.
var Operations = []string{"insert", "update", "delete", "truncate"}

// PolicyCommands are those that a policy of a RowSecurity can be for.
var PolicyCommands = []string{All, "SELECT", "INSERT", "UPDATE", "DELETE"}

// What a DatabaseAccess does about PUBLIC, and about privileges that nothing declares.
const (
	Unchanged = "Unchanged"
	Closed    = "Closed"
	Report    = "Report"
	Revoke    = "Revoke"
	Ignore    = "Ignore"
)

// The first of each is the default.
var (
	PublicModes     = []string{Unchanged, Closed}
	UndeclaredModes = []string{Report, Revoke, Ignore}
)

// The locale providers of a Database.
const (
	Libc    = "libc"
	ICU     = "icu"
	Builtin = "builtin"
)

// Connectable matches the names of the databases that the Terraform provider can reach. It pastes them into a URL, where a#b is a.
var Connectable = regexp.MustCompile(`^[^?#%[:cntrl:]]*$`)

// TypeList admits type names, their modifiers and commas, and so no expression,
// comment or second statement.
var TypeList = regexp.MustCompile(`^(?:[\pL\pN_$ .,\[\]]|"[^"'()]+"|\([\pL\pN ,]*\))*$`)

// TimeForms is what to tell the author of a time that is refused.
const TimeForms = "be infinity, a date like 2030-01-31 or a time like 2030-01-31T12:00:00Z"
