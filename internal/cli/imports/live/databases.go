package live

import (
	"context"
	"fmt"
	"slices"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind/syntax"
	"github.com/xpg-project/provider-postgresql/internal/object/database"
	"github.com/xpg-project/provider-postgresql/internal/object/slot"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/service"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

type listedDatabase struct {
	Name string
	// Barred says why the login cannot enter, if the catalog shows that.
	Barred string
}

// chosen reports whether a database's contents are to be read. Of the system's, users keep things only in postgres.
func (e *export) chosen(name string) bool {
	if e.Databases != nil {
		return slices.Contains(e.Databases, name)
	}
	return name == "postgres" || !service.ReservesDatabase(name) && !tenancy.Reserved(name)
}

// databases exports them, and returns those to enter.
func (e *export) databases(ctx context.Context, s *postgres.Session) ([]listedDatabase, error) {
	all, err := list[listedDatabase](ctx, s, `
		SELECT datname::text, CASE WHEN NOT datallowconn THEN 'it takes no connections'
		                           WHEN NOT has_database_privilege(oid, 'CONNECT') THEN 'the login lacks CONNECT on it' ELSE '' END
		FROM pg_database ORDER BY datname`)
	if err != nil {
		return nil, fmt.Errorf("cannot list the databases: %w", err)
	}
	for _, name := range e.Databases {
		if !slices.ContainsFunc(all, func(d listedDatabase) bool { return d.Name == name }) {
			return nil, fmt.Errorf("--only-database: the server has no database %q", name)
		}
	}
	all = slices.DeleteFunc(all, func(d listedDatabase) bool { return !e.chosen(d.Name) })
	var template database.Database
	seed := func(d listedDatabase) database.Database { return database.Database{Name: d.Name} }
	return all, each(ctx, s, database.Definition, append([]listedDatabase{{Name: "template0"}}, all...), seed, func(d listedDatabase, got database.Got) {
		if d.Name == "template0" {
			template = got.Object
		}
		if service.ReservesDatabase(d.Name) {
			if len(got.Facts.Settings) > 0 && e.chosen(d.Name) {
				e.notes.Add("database "+d.Name, "its settings are left out, as the database belongs to the system")
			}
			return
		}
		got.Object.Settings = e.settings("database "+d.Name, got.Facts.Settings)
		if added := e.add(config.Database, "database "+d.Name, unlike(template, got.Object)); d.Name == s.Settings().Database {
			added.Policies = draft.OnlyObserves
			added.Note("it is only observed, as the provider must not change the database that it logs in to; log in to postgres to have it managed")
		}
	})
}

// unlike leaves out what a new database would get anyway.
func unlike(template, d database.Database) database.Database {
	locale := func(d database.Database) [5]string {
		return [5]string{d.Collate, d.CType, d.LocaleProvider, d.ICULocale, d.BuiltinLocale}
	}
	if locale(d) == locale(template) {
		d.Collate, d.CType, d.LocaleProvider, d.ICULocale, d.BuiltinLocale = "", "", "", "", ""
	} else if d.LocaleProvider == syntax.Libc && template.LocaleProvider == syntax.Libc {
		d.LocaleProvider = ""
	}
	if d.Encoding == "UTF8" {
		d.Encoding = ""
	}
	if d.Tablespace == "pg_default" {
		d.Tablespace = ""
	}
	return d
}

// slots passes over those that PostgreSQL makes and drops by itself.
func (e *export) slots(ctx context.Context, s *postgres.Session, _ string) error {
	type listed struct{ Name, Database string }
	all, err := list[listed](ctx, s, `SELECT slot_name::text, coalesce(database, '')::text FROM pg_replication_slots WHERE NOT temporary AND slot_name !~ '^pg_' ORDER BY 1`)
	if err != nil {
		return err
	}
	return each(ctx, s, slot.Logical, all, func(l listed) slot.Slot { return slot.Slot{Name: l.Name, Database: l.Database} }, func(l listed, got slot.Got) {
		switch about := "slot " + l.Name; {
		case l.Database != "" && e.chosen(l.Database):
			e.add(config.ReplicationSlot, about, got.Object)
		case l.Database != "" || e.Databases != nil:
		case s.Service.Managed():
			e.leaveOut(about, "a physical slot on "+s.Service.Name+" usually belongs to one of the service's replicas")
		default:
			e.add(config.PhysicalReplicationSlot, about, got.Object)
		}
	})
}
