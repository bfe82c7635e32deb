// Package role reads and changes a PostgreSQL role.
package role

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/settings"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/postgres/service"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A Role is postgresql_role.
type Role struct {
	Name              string            `json:"name" sql:"-"`
	Login             bool              `json:"login" sql:"rolcanlogin"`
	Superuser         bool              `json:"superuser" sql:"rolsuper"`
	CreateDatabase    bool              `json:"create_database" sql:"rolcreatedb"`
	CreateRole        bool              `json:"create_role" sql:"rolcreaterole"`
	Inherit           bool              `json:"inherit" sql:"rolinherit"`
	Replication       bool              `json:"replication" sql:"rolreplication"`
	BypassRLS         bool              `json:"bypass_row_level_security" sql:"rolbypassrls"`
	ConnectionLimit   int               `json:"connection_limit" sql:"rolconnlimit"`
	ValidUntil        string            `json:"valid_until" sql:"coalesce(rolvaliduntil::text, 'infinity')"`
	Roles             []string          `json:"roles" sql:"-"`
	SearchPath        []string          `json:"search_path" sql:"-"`
	StatementTimeout  int               `json:"statement_timeout" sql:"-"`
	IdleTimeout       int               `json:"idle_in_transaction_session_timeout" sql:"-"`
	AssumeRole        string            `json:"assume_role" sql:"-"`
	Settings          settings.Settings `json:"settings" sql:"-"`
	SkipReassignOwned bool              `json:"skip_reassign_owned" sql:"-"`

	ReassignOwnedTo string `json:"reassign_owned_to,omitempty" sql:"-"`
	EndSessions     bool   `json:"end_sessions,omitempty" sql:"-"`

	DatabaseSettings []DatabaseSettings `json:"database_settings,omitempty" sql:"-"`

	PasswordIsVerifier bool `json:"password_is_verifier,omitempty" sql:"-"`
	// These are the listed roles that the membership was restricted for in SQL.
	NotInherited []string `json:"roles_not_inherited,omitempty" sql:"-"`
	NotSettable  []string `json:"roles_not_settable,omitempty" sql:"-"`

	ConnectionDatabase  string            `json:"connection_database,omitempty" sql:"-"`
	ConnectionTemplates map[string]string `json:"connection_templates,omitempty" sql:"-"`

	// Password is set only in a call to Terraform.
	Password string `json:"password,omitempty" sql:"-"`
}

// ID implements object.Object.
func (r Role) ID() string { return r.Name }

type (
	// Want is what a plan should reach.
	Want = object.Want[Role]
	// Got is what it starts from.
	Got = object.Got[Role, Facts]
)

var defaults = Role{Inherit: true, ConnectionLimit: -1, SkipReassignOwned: true}

// Definition is that of the kind Role.
var Definition = object.Definition[Role, Facts]{
	Defaults:   defaults,
	Normalize:  normalize,
	Classes:    []object.Class{object.Roles, object.ListedMemberships},
	Covers:     covers,
	Where:      func(r Role) object.Place { return object.OnRole(r.Name) },
	System:     system,
	Touches:    touches,
	Read:       Read,
	Watch:      watch,
	Plan:       Plan,
	PlanDelete: PlanDelete,
	Losses:     losses,
	Reveal:     reveal,
	Needs:      needs,
	Explain:    explain,
}

func covers(r Role) []object.Cover {
	all := object.Roles.Whole(r.Name)
	for _, name := range r.Roles {
		all = append(all, object.ListedMemberships.Whole(r.Name, name)...)
	}
	return all
}

// reveal gives a verifier, unless the config asks for the password itself, which can end up in the server's log.
func reveal(r Role, server postgres.Info, secret []byte) (string, error) {
	verifier, isVerifier := postgres.AsVerifier(secret)
	switch {
	case r.PasswordIsVerifier && isVerifier:
		return verifier, nil
	case r.PasswordIsVerifier:
		return "", kind.Invalid(kind.PasswordIsVerifier, "the Secret's value is no MD5 verifier, nor a SCRAM-SHA-256 one of under a million iterations; store one, or remove this field")
	case !server.PlainPasswords:
		return postgres.Verifier(secret)
	case !utf8.Valid(secret), isVerifier, bytes.HasPrefix(secret, []byte("SCRAM-SHA-256$")):
		return "", kind.Invalid("password_secret_ref", "with the config's passwordEncoding Plain, the value must be UTF-8, and must not look like a verifier; choose another password")
	default:
		return string(secret), nil
	}
}

func system(s *postgres.Session, r Role) bool {
	if s == nil {
		return service.Service{}.Reserves(r.Name) || tenancy.Reserved(r.Name)
	}
	return s.Service.Reserves(r.Name) || tenancy.Reserved(r.Name) || r.Name == s.Admin || r.Name == s.Settings().Username || r.Name == s.Bootstrap
}

func touches(r Role) tenancy.Touches {
	all := tenancy.Touches{}.Own(tenancy.Role, r.Name).Names("settings", tenancy.Setting, r.Settings.Names()...)
	for _, item := range r.DatabaseSettings {
		all = all.Names("databaseSettings", tenancy.Setting, item.Settings.Names()...)
	}
	return all.Between(tenancy.Touches{}.Names("roles", tenancy.Role, r.Roles...).Names("databaseSettings", tenancy.Database, databases(r)...))
}

func normalize(r *Role) (err error) {
	// A reference to a role named PUBLIC would grant to everyone.
	if strings.EqualFold(r.Name, syntax.Public) || r.Name == "none" {
		return kind.Invalid("name", "%q is reserved", r.Name)
	}
	if r.ValidUntil, err = normalTime(r.ValidUntil); err != nil {
		return err
	}
	for name, ms := range map[string]int{statementTimeout: r.StatementTimeout, idleTimeout: r.IdleTimeout} {
		if ms < 0 || ms > math.MaxInt32 {
			return kind.Invalid(name, "must be from 0 to %d", math.MaxInt32)
		}
	}
	r.Roles, r.SearchPath = names.Set(r.Roles), append([]string{}, r.SearchPath...)
	for i, schema := range r.SearchPath {
		if schema == `"$user"` { // as postgresql.conf spells it
			r.SearchPath[i] = "$user"
		}
	}
	if err := postgres.CheckTemplates(r.ConnectionTemplates); err != nil {
		return kind.Invalid(kind.ConnectionTemplates, "%s", err)
	}
	if err := errors.Join(r.checkHeir(), settings.CheckConnectionLimit(r.ConnectionLimit), r.Settings.Normalize("settings"), normalizeDatabaseSettings(r.DatabaseSettings)); err != nil {
		return err
	}
	for name := range r.fieldSettings() {
		if _, ok := r.Settings[name]; ok {
			return kind.Invalid("settings", "%q is also set by a field of its own; keep one", name)
		}
	}
	return nil
}

const timeLayout = "2006-01-02 15:04:05.999999+00"

// normalTime spells a time as the server prints it in UTC.
func normalTime(s string) (string, error) {
	switch s = strings.ToUpper(s); s {
	case "", "INFINITY":
		return "infinity", nil
	case "-INFINITY":
		return "-infinity", nil
	}
	s = strings.Replace(strings.TrimSuffix(s, " UTC"), " ", "T", 1)
	for _, clock := range []string{"", "T15:04:05", "T15:04"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(time.DateOnly+clock+zone, strings.Replace(s, " ", "", 1)); err == nil && t.UTC().Year() > 0 {
				return t.UTC().Round(time.Microsecond).Format(timeLayout), nil
			}
		}
	}
	return "", kind.Invalid("valid_until", "must %s", syntax.TimeForms)
}
