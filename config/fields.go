package config

import (
	"regexp"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
)

// What fields can name.
var (
	aRole          = &kind.Target{Kind: "Role", NameField: "name"}
	aDatabase      = &kind.Target{Kind: "Database", NameField: "name"}
	aSchema        = &kind.Target{Kind: "Schema", NameField: "name"}
	aForeignServer = &kind.Target{Kind: "ForeignServer", NameField: "server_name"}
)

// anywhere is a target that need not exist where the naming object lives.
func anywhere(t *kind.Target) *kind.Target {
	return &kind.Target{Kind: t.Kind, NameField: t.NameField, Elsewhere: true}
}

var (
	identifier = &kind.Format{MaxBytes: syntax.MaxName}
	// This is for the database of a kind that only Terraform creates.
	connectable   = &kind.Format{MaxBytes: syntax.MaxName, Pattern: syntax.Connectable, Must: "not contain ?, #, % or a control character, which the Terraform provider cannot connect to"}
	parameterName = format(255, `^[A-Za-z_][\w$]{0,62}(\.[A-Za-z_][\w$]{0,62})*$`, "be a parameter name, like work_mem or pgaudit.log")
	moment        = &kind.Format{
		MaxBytes: 40, Time: true, Must: "be an RFC 3339 time with its zone, like 2030-01-31T18:00:00Z",
		Pattern: regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$`),
	}
)

func format(maxBytes int, pattern, must string) *kind.Format {
	return &kind.Format{MaxBytes: maxBytes, Pattern: regexp.MustCompile(pattern), Must: must}
}

// oneOf takes the words in any case.
func oneOf(words ...string) *kind.Format {
	return format(32, `^(?i)(`+strings.Join(words, "|")+`)$`, "be one of "+strings.Join(words, ", "))
}

func nameField(of string, f *kind.Format, reach kind.Reach) kind.Field {
	return kind.Field{Name: "name", Reach: reach, Is: kind.Key | kind.Immutable, Format: f, Doc: nameDoc(of)}
}

func nameDoc(of string) string {
	return "Name of the " + of + ". Defaults to the crossplane.io/external-name annotation, then to metadata.name."
}

func databaseField(of string, is kind.Trait, name *kind.Format) kind.Field {
	doc := "Database that holds the " + of + "."
	if is&kind.Required == 0 {
		doc += " Defaults to the provider config's database."
	}
	return kind.Field{Name: "database", Reach: kind.Checked, Is: is, Format: name, Ref: aDatabase, Doc: doc}
}

// addedDatabaseField is for a resource that, in Terraform, has no such Argument.
func addedDatabaseField(of string, is kind.Trait, name *kind.Format) kind.Field {
	f := databaseField(of, is, name)
	f.Type = kind.String
	return f
}

func dropCascadeField(what string) kind.Field {
	return kind.Field{
		Name: "drop_cascade", Reach: kind.Harmless, Is: kind.OnDelete,
		Doc: "Whether deletion also drops " + what + ". Defaults to false, so that they block it.",
	}
}

func settingsField(of string) kind.Field {
	return kind.Field{
		Name: "settings", Reach: kind.Checked, Type: kind.Map, Is: kind.Remembered, Format: parameterName,
		Doc: "Server parameters for " + of + ". A key that is removed is reset. Parameters that were never listed are left alone.",
	}
}

// untilField ends a whole spec, whose kind then needs expiredField too, or an item of a list, which must be Remembered.
func untilField(what string) kind.Field {
	return kind.Field{
		Name: "until", Reach: kind.Harmless, Type: kind.String, Is: kind.Deadline | kind.Remembered, Format: moment,
		Doc: "When " + what + " ends, as an RFC 3339 time like 2030-01-31T18:00:00Z. Moving it forward or removing it gives the access again.",
	}
}

var expiredField = kind.Field{Name: kind.Expired, Is: kind.Status, Type: kind.Bool, Doc: "Whether until has passed, and the access has been taken back."}

var connectionLimitCheck = kind.Check{Rule: "self.?connectionLimit.orValue(0) >= -1", Message: "connectionLimit must be -1 or more"}
