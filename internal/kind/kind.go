// Package kind is the vocabulary of config/: what a kind's fields are, and which
// values they take.
package kind

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"

	"github.com/crossplane/upjet/v2/pkg/types/name"

	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

// Values are an object's attributes, under their Terraform names.
type Values = plugin.Values

// MaxItems bounds the lists and maps that have a Format, which the API server needs to price a rule.
const MaxItems = 512

// A Kind describes one managed resource, in both scopes.
type Kind struct {
	// Name is the Kubernetes kind, and Plural its resource name.
	Name, Plural string
	// Resource is the Terraform resource type. Without one, all steps are SQL.
	Resource string
	Doc      string
	// NameField holds the object's own name, if it has one.
	NameField string
	// Access marks a kind that holds no data. It needs no adoption, and an
	// edit may point it at another object.
	Access bool
	// Spans marks a kind that stands for objects that come and go, so that its absence is no sign of a loss.
	Spans bool
	// Irreplaceable marks a kind whose new object cannot take the place of one that has vanished.
	Irreplaceable bool
	// SlowToDelete marks a kind whose deletion may wait for another server.
	SlowToDelete bool
	// Login marks a kind whose connection Secret logs in as the object.
	Login bool
	// OwnDatabaseOnly marks a Terraform resource that has no database
	// argument, so the plugin must be configured for the object's database.
	OwnDatabaseOnly bool
	// UsesSearchPath marks a kind whose spec holds SQL, so the plugin must
	// keep the database's search path.
	UsesSearchPath bool

	// Fields lists all that the kind exposes. Terraform's others are left out.
	Fields []Field
	// Checks are admission rules on spec.forProvider that span fields.
	// Normalize must refuse the same at run time.
	Checks []Check
	// Columns are the fields that kubectl get shows.
	Columns []string

	// Rules are set by object.Bind.
	Rules Behaviour
}

// HoldsData reports whether the policy keep-data leaves the kind's objects in place.
func (k *Kind) HoldsData() bool { return !k.Access && !k.Login }

// A Check is a CEL rule, and what to say when it fails.
type Check struct{ Rule, Message string }

// A Field is one attribute of spec.forProvider and status.atProvider.
type Field struct {
	// Name is in Terraform's snake case.
	Name string
	Doc  string
	Is   Trait
	// Reach is required of every field that a spec can set.
	Reach Reach
	// Type is set only for a field that Terraform lacks.
	Type Type
	// Format constrains a string, each item of a list, or each key of a map.
	Format *Format
	// Unless says when a Required field may be left out after all.
	Unless *Condition
	// Ref is the kind of object that the field names.
	Ref *Target
	// Fields are those of a nested block.
	Fields []Field
}

// A Condition holds if the text of a field matches a pattern.
type Condition struct {
	Field   string
	Pattern *regexp.Regexp
}

// Needed reports whether a spec with these blocks must give the field.
func (f Field) Needed(blocks ...Values) bool {
	return f.Has(Required) && (f.Unless == nil || !slices.ContainsFunc(blocks, func(v Values) bool { return f.Unless.Pattern.MatchString(Text(v, f.Unless.Field)) }))
}

// A Trait is a set of facts about a field.
type Trait int

const (
	// Key fields identify the object on its server.
	Key Trait = 1 << iota
	// Remembered fields are recorded along with the key, so that what an
	// earlier spec made can be found and undone.
	Remembered
	// Required fields must be given.
	Required
	// Immutable fields cannot change without replacing the object.
	Immutable
	// Secret fields come from a Secret. A kind has at most one.
	Secret
	// OnDelete fields are options of the deletion.
	OnDelete
	// Owner fields name a role whose rights the admin needs to write the object.
	Owner
	// Status fields are only reported.
	Status
	// Kept fields narrow what an object allows. Where the spec leaves one as it
	// is, its value is recorded, and an object that is made anew gets it back.
	Kept
	// Disturbed fields may be changed for a moment by a deletion.
	Disturbed
	// Assumed fields take their default on an adopted object too, as the kind is pointless without it.
	Assumed
	// Deadline fields hold the time at which the spec, or the item of a list that they are in, stops
	// asking for anything. The resource is woken then, and its claim no longer counts for what has ended.
	Deadline
	// Lockout fields say whether, or until when, a login may work. They take effect even while the rest
	// of the spec cannot, if they allow less. Of two values in normal form, that is the one that sorts first.
	Lockout
)

// A Type is the type of a field that Terraform lacks.
type Type int

// The types.
const (
	String Type = iota + 1
	Bool
	Int
	Map
	// List is a list of strings.
	List
	// Objects is a list of objects, whose members are the field's Fields.
	Objects
)

// A Target is a kind that fields can name.
type Target struct {
	Kind, NameField string
	// Elsewhere marks an object that need not exist where the naming object
	// lives, and so is not waited for.
	Elsewhere bool
	// Query returns a row if the object named $1 exists. It is set by object.Bind.
	Query string
}

// Has reports whether the field has any of the traits.
func (f Field) Has(t Trait) bool { return f.Is&t != 0 }

// JSONName is the field's name in a manifest.
func (f Field) JSONName() string {
	if f.Has(Secret) {
		return JSONName(f.Name) + "SecretRef"
	}
	return JSONName(f.Name)
}

// JSONName turns a Terraform name into the one in a manifest.
func JSONName(attribute string) string { return name.NewFromSnake(attribute).LowerCamelComputed }

// JSONNames is JSONName for some of the kind's fields, or other things that can drift.
func (k *Kind) JSONNames(attributes []string) (names []string) {
	for _, a := range attributes {
		f, ok := k.Field(a)
		if !ok {
			f.Name = a
		}
		names = append(names, f.JSONName())
	}
	return names
}

// The fields of a Login kind that shape its connection Secret.
const (
	PasswordIsVerifier  = "password_is_verifier"
	ConnectionDatabase  = "connection_database"
	ConnectionTemplates = "connection_templates"
)

// The fields of a Login kind that shut it out.
const (
	MayLogIn    = "login"
	EndSessions = "end_sessions"
)

// The status fields that record what was applied.
const (
	AppliedGeneration = "applied_generation"
	AppliedSecret     = "applied_secret"
)

// Plan is the status field that shows what a resource may not do.
const Plan = "plan"

// AllFields is Fields, and the status fields that kinds have in common.
func (k *Kind) AllFields() []Field {
	all := append(slices.Clone(k.Fields), Field{
		Name: AppliedGeneration, Is: Status, Type: Int,
		Doc: "The last metadata.generation that the server was found to match.",
	}, Field{
		Name: Plan, Is: Status, Type: String,
		Doc: "What the provider would change if the resource's policies allowed it, cut to 4 KiB.",
	})
	if f, ok := k.SecretField(); ok {
		all = append(all, Field{
			Name: AppliedSecret, Is: Status, Type: String,
			Doc: "Which version of which Secret the " + f.Name + " was last applied from.",
		})
	}
	return all
}

// DatabaseField is the field that names the object's database, if it has one.
func (k *Kind) DatabaseField() string {
	if k.Name == "Database" {
		return k.NameField
	}
	return "database"
}

// Field looks a field up by its Terraform name.
func (k *Kind) Field(attribute string) (Field, bool) {
	return k.find(func(f Field) bool { return f.Name == attribute })
}

// SecretField is the field that comes from a Secret, if there is one.
func (k *Kind) SecretField() (Field, bool) {
	return k.find(func(f Field) bool { return f.Has(Secret) })
}

func (k *Kind) find(match func(Field) bool) (Field, bool) {
	if i := slices.IndexFunc(k.Fields, match); i >= 0 {
		return k.Fields[i], true
	}
	return Field{}, false
}

// Pick returns the values of the fields that have any of the traits.
func (k *Kind) Pick(v Values, t Trait) Values {
	out := Values{}
	for _, f := range k.Fields {
		if raw := v[f.Name]; f.Has(t) && !empty(raw) {
			out[f.Name] = raw
		}
	}
	return out
}

// KeyOf is equal for all values that may name the same object.
func (k *Kind) KeyOf(v Values) string { return k.Name + string(Encode(k.Pick(v, Key))) }

// Same reports whether two values name the same object, or overlapping access.
func (k *Kind) Same(a, b Values) bool { return k.KeyOf(a) == k.KeyOf(b) && k.Rules.Overlap(a, b) }

// Drift names the fields that got does not have as wanted. A field that want
// leaves out may have any value.
func (k *Kind) Drift(want, got Values) []string {
	var names []string
	for _, f := range k.Fields {
		if !f.Has(Status|Secret) && !Matches(want[f.Name], got[f.Name]) {
			names = append(names, f.Name)
		}
	}
	return names
}

// Matches reports whether a field's value is as wanted.
func Matches(want, got json.RawMessage) bool {
	return Unset(want) || bytes.Equal(want, got) || empty(want) && empty(got)
}

// Unset reports whether a value was left out.
func Unset(raw json.RawMessage) bool { return raw == nil || string(raw) == "null" }

func empty(raw json.RawMessage) bool {
	return Unset(raw) || slices.Contains([]string{`""`, `[]`, `{}`, `false`}, string(raw))
}

// Text is the string in v, or "".
func Text(v Values, attribute string) (s string) {
	_ = json.Unmarshal(v[attribute], &s) // Anything else is no text.
	return s
}

// Encode is json.Marshal for values that cannot fail to encode.
func Encode[T any](v T) json.RawMessage {
	raw, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return raw
}
