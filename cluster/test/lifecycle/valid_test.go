package lifecycle

import (
	"regexp"
)

// This file restates docs/limits.md. It must not ask the provider's own rules,
// or a rule that refuses too much would excuse itself.

// words has the fields that take a keyword, a piece of SQL, or the name of
// something installed. No random text is valid there, so each has one value
// that is, spelt as awkwardly as the field allows.
var words = map[string]string{
	"Database.encoding":                 "Sql-Ascii",
	"Database.lc_collate":               "C.UTF-8",
	"Database.lc_ctype":                 "C.UTF-8",
	"Database.locale_provider":          "LibC",
	"Database.icu_locale":               "de_AT",
	"Database.builtin_locale":           "C.UTF-8",
	"Role.valid_until":                  "2091-02-03 04:05:06+02:30",
	"Extension.name":                    "uuid-ossp",
	"Extension.version":                 "1.4",
	"Grant.object_type":                 "Tables",
	"Grant.until":                       "2091-02-03T04:05:06.789+02:30",
	"GrantRole.until":                   "2091-02-03T04:05:06Z",
	"Grant.privileges":                  "tRuncate",
	"DefaultPrivileges.object_type":     "Sequences",
	"DefaultPrivileges.privileges":      "tRuncate",
	"Function.arg.type":                 "Numeric(10, 2)[]",
	"Function.arg.mode":                 "InOut",
	"Function.arg.default":              `'it''s; -- "%{x}" (é,'::text`,
	"Function.returns":                  `TABLE("Upper case" integer, b text[])`,
	"Function.language":                 "plPgSQL",
	"Function.volatility":               "Immutable",
	"Function.parallel":                 "Restricted",
	"Publication.publish_param":         "tRuncate",
	"Publication.table_filters.where":   aCondition,
	"ReplicationSlot.plugin":            "test_decoding",
	"SecurityLabel.label_provider":      "anon",
	"SecurityLabel.object_type":         "Schema",
	"DatabaseAccess.access.profile":     "rEad",
	"DatabaseAccess.access.until":       "2091-02-03T04:05:06-07:00",
	"DatabaseAccess.profiles.tables":    "tRuncate",
	"DatabaseAccess.profiles.sequences": "uSage",
	"DatabaseAccess.profiles.routines":  "eXecute",
	"DatabaseAccess.public":             "unChanged",
	"DatabaseAccess.undeclared":         "rEvoke",
	"DatabaseAccess.expect.privilege":   "tRuncate",
	"RowSecurity.policies.command":      "uPdate",
	"RowSecurity.policies.using":        aCondition,
	"RowSecurity.policies.with_check":   aCondition,
}

const aCondition = `('it''s; -- "%{x}" (é,'::text <> ''::text)`

var (
	notInURL  = regexp.MustCompile(`[?#%\n]`)
	notInSlot = regexp.MustCompile(`[^a-z0-9_]`)
)

// forbidden matches what a field of free text refuses. The other fields take any text.
var forbidden = map[string]*regexp.Regexp{
	"Role.connection_templates":       regexp.MustCompile(`\{\{`),
	"Schema.database":                 notInURL,
	"Extension.database":              notInURL,
	"Subscription.database":           notInURL,
	"ForeignServer.database":          notInURL,
	"UserMapping.database":            notInURL,
	"SecurityLabel.database":          notInURL,
	"Function.arg.name":               regexp.MustCompile(`[^\pL\pN_$]`),
	"Publication.tables":              regexp.MustCompile(`\.`),
	"Publication.table_filters.table": regexp.MustCompile(`\.`),
	"DatabaseAccess.expect.table":     regexp.MustCompile(`^[^."]*\."?$`),
	"Subscription.slot_name":          notInSlot,
	"ReplicationSlot.name":            notInSlot,
	"PhysicalReplicationSlot.name":    notInSlot,
}

// valid reports whether the provider must store a value, or else must refuse it.
func valid(field, value string) bool {
	if word, ok := words[field]; ok {
		return value == word
	}
	return forbidden[field] == nil || !forbidden[field].MatchString(value)
}
