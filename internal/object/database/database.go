// Package database reads and changes a PostgreSQL database.
package database

import (
	"errors"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/settings"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/service"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A Database is postgresql_database.
type Database struct {
	Name             string            `json:"name" sql:"-"`
	Owner            string            `json:"owner,omitempty" sql:"pg_get_userbyid(datdba)"`
	Template         string            `json:"template,omitempty" sql:"-"`
	Encoding         string            `json:"encoding,omitempty" sql:"pg_encoding_to_char(encoding)"`
	Collate          string            `json:"lc_collate,omitempty" sql:"datcollate::text"`
	CType            string            `json:"lc_ctype,omitempty" sql:"datctype::text"`
	LocaleProvider   string            `json:"locale_provider,omitempty" sql:"provider"`
	ICULocale        string            `json:"icu_locale,omitempty" sql:"CASE provider WHEN 'icu' THEN locale ELSE '' END"`
	BuiltinLocale    string            `json:"builtin_locale,omitempty" sql:"CASE provider WHEN 'builtin' THEN locale ELSE '' END"`
	Tablespace       string            `json:"tablespace_name,omitempty" sql:"spcname"`
	ConnectionLimit  int               `json:"connection_limit" sql:"datconnlimit"`
	AllowConnections bool              `json:"allow_connections" sql:"datallowconn"`
	IsTemplate       bool              `json:"is_template" sql:"datistemplate"`
	Settings         settings.Settings `json:"settings" sql:"-"`
}

// ID implements object.Object.
func (d Database) ID() string { return d.Name }

type (
	// Want is what a plan should reach.
	Want = object.Want[Database]
	// Got is what it starts from.
	Got = object.Got[Database, Facts]
)

// Definition is that of the kind Database.
var Definition = object.Definition[Database, Facts]{
	Defaults:  Database{ConnectionLimit: -1, AllowConnections: true},
	Normalize: normalize,
	Classes:   []object.Class{object.Databases},
	Covers:    func(d Database) []object.Cover { return object.Databases.Whole(d.Name) },
	Where: func(d Database) object.Place {
		// Parallel database operations can deadlock the Terraform provider.
		return object.Place{Locks: append(object.InDatabase(d.Name).Locks, "databases")}
	},
	System: func(s *postgres.Session, d Database) bool {
		return service.ReservesDatabase(d.Name) || tenancy.Reserved(d.Name) || s != nil && d.Name == s.Settings().Database
	},
	Touches:    touches,
	Read:       Read,
	Watch:      func(_ postgres.Info, d Database) drift.Probe { return table.Probe(d.Name) },
	Plan:       Plan,
	PlanDelete: PlanDelete,
	Needs:      needs,
}

func touches(d Database) tenancy.Touches {
	all := tenancy.Touches{}.Own(tenancy.Database, d.Name).
		Names("settings", tenancy.Setting, d.Settings.Names()...).
		PowerIf(d.Tablespace != "" && d.Tablespace != "pg_default", "tablespaceName", "choose a tablespace")
	return append(all, d.copies()...)
}

func (d Database) copies() tenancy.Touches {
	if d.Template == "" || d.Template == "template0" {
		return nil
	}
	return tenancy.Touches{}.Copies("template", d.Template)
}

func normalize(d *Database) error {
	// Terraform passes DEFAULT on as the keyword, then compares it with the result.
	for _, s := range []*string{&d.Collate, &d.CType, &d.Tablespace} {
		if strings.EqualFold(*s, "default") {
			*s = ""
		}
	}
	if strings.EqualFold(d.Template, "default") {
		d.Template = "template1"
	}
	if d.Encoding = strings.ToUpper(d.Encoding); d.Encoding == "UTF-8" {
		d.Encoding = "UTF8"
	}
	return errors.Join(settings.CheckConnectionLimit(d.ConnectionLimit), d.Settings.Normalize("settings"), d.normalizeLocale())
}
