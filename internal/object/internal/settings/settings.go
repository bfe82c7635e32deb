// Package settings reads and changes the server parameters of a role, a database
// or a function. Terraform lacks them, so SQL writes them.
package settings

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// Settings are values by parameter name.
type Settings map[string]string

// nameLists are the parameters whose items the server quotes one by one. True
// marks those whose bare items it folds to lower case.
var nameLists = map[string]bool{
	"search_path": true, "temp_tablespaces": true,
	"local_preload_libraries": false, "session_preload_libraries": false,
}

var listItem = regexp.MustCompile(`\s*(?:"((?:[^"]|"")*)"|([^,]*[^,\s]))`)

// SplitList reads the value of a parameter that is a list of names.
func SplitList(parameter, value string) []string {
	items := []string{}
	for _, m := range listItem.FindAllStringSubmatch(value, -1) {
		if nameLists[parameter] {
			m[2] = strings.ToLower(m[2])
		}
		if item := strings.ReplaceAll(m[1], `""`, `"`) + m[2]; item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Normalize lowers the keys, as parameter names ignore case. Its error names the field.
func (s *Settings) Normalize(field string) error {
	if *s == nil {
		return nil
	}
	lower := Settings{}
	for _, name := range s.Names() {
		if _, twice := lower[strings.ToLower(name)]; twice {
			return kind.Invalid(field, "%q is listed twice, in different case", name)
		}
		lower[strings.ToLower(name)] = (*s)[name]
	}
	*s = lower
	return nil
}

// Names are those of the parameters, sorted.
func (s Settings) Names() []string { return slices.Sorted(maps.Keys(s)) }

// Parse reads the name=value entries of pg_db_role_setting.
func Parse(entries []string) Settings {
	s := Settings{}
	for _, e := range entries {
		name, value, _ := strings.Cut(e, "=")
		s[strings.ToLower(name)] = value
	}
	return s
}

// Managed narrows stored settings to those that the spec lists now, or listed
// earlier. The others are not ours, and may be secrets. Leftover is set if an
// earlier one is still there, and so must be reset.
func (s Settings) Managed(want Settings, earlier []string) (got Settings, leftover bool) {
	got = Settings{}
	for _, name := range names.Without(earlier, want.Names()) {
		if value, ok := s[name]; ok {
			got[name], leftover = value, true
		}
	}
	for name, wanted := range want {
		value, ok := s[name]
		if _, list := nameLists[name]; list && slices.Equal(SplitList(name, value), SplitList(name, wanted)) {
			value = wanted
		}
		if ok {
			got[name] = value
		}
	}
	return got, leftover
}

// Read applies Managed to an object's field settings, which of picks.
// A resource that only observes reports all that is stored.
func Read[T object.Object, F any](want object.Want[T], got *object.Got[T, F], stored Settings, of func(T) Settings) Settings {
	var earlier []string
	for _, spec := range want.Earlier {
		earlier = append(earlier, of(spec).Names()...)
	}
	managed, leftover := stored.Managed(of(want.Object), earlier)
	if leftover {
		got.Changes = append(got.Changes, object.Change{Field: "settings", From: kind.Encode(managed), To: kind.Encode(of(want.Object))})
	}
	if want.Observes {
		got.Reports("settings", kind.Encode(stored))
	}
	return managed
}

// Statements turn got into s. Alter is like `ALTER ROLE "name"`.
func (s Settings) Statements(alter string, got Settings) (sql []string) {
	for _, name := range names.Without(got.Names(), s.Names()) {
		sql = append(sql, alter+" RESET "+parameter(name))
	}
	for _, name := range s.Names() {
		if value, ok := got[name]; ok && value == s[name] {
			continue
		}
		items := []string{s[name]}
		if _, list := nameLists[name]; list {
			if items = SplitList(name, s[name]); len(items) == 0 {
				items = []string{""}
			}
		}
		sql = append(sql, alter+" SET "+parameter(name)+" TO "+postgres.List(items, postgres.Literal))
	}
	return sql
}

func parameter(name string) string { return postgres.Ident(strings.Split(name, ".")...) }

// CheckConnectionLimit refuses a limit that neither a role nor a database can have.
func CheckConnectionLimit(n int) error {
	if n < -1 || n > math.MaxInt32 {
		return kind.Invalid("connection_limit", "must be from -1 to %d", math.MaxInt32)
	}
	return nil
}

// Needs is what the admin needs in order to turn got into s.
func (s Settings) Needs(server postgres.Info, got Settings) (needs postgres.Needs) {
	for _, name := range names.Set(append(s.Names(), got.Names()...)) {
		if value, had := got[name]; had && value == s[name] {
			continue
		}
		need := postgres.Need{
			Met:       "EXISTS (SELECT FROM pg_settings WHERE lower(name) = " + postgres.Literal(name) + " AND context = 'user')",
			Otherwise: "before PostgreSQL 15, only a superuser may set " + name,
		}
		if server.Major >= 15 {
			need.Met += " OR has_parameter_privilege(" + postgres.Literal(name) + ", 'SET')"
			need.Otherwise = "the admin may not set " + name + "; as a superuser, run GRANT SET ON PARAMETER " + parameter(name) + " TO " + postgres.Ident(server.Admin)
		}
		if server.Service.Managed() {
			need.Otherwise = server.Service.Name + " does not let the admin set " + name + "; set it for the whole server, in the service's own settings"
		}
		needs = append(needs, need)
	}
	return needs
}
