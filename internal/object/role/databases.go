package role

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/settings"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

const databaseSettings = "database_settings"

// DatabaseSettings are a role's parameters in one database.
type DatabaseSettings struct {
	Database string            `json:"database"`
	Settings settings.Settings `json:"settings"`
}

// databases are those in which the roles have settings.
func databases(roles ...Role) (all []string) {
	for _, r := range roles {
		for _, item := range r.DatabaseSettings {
			all = append(all, item.Database)
		}
	}
	return names.Set(all)
}

func (r Role) settingsIn(database string) settings.Settings {
	if i := slices.IndexFunc(r.DatabaseSettings, func(item DatabaseSettings) bool { return item.Database == database }); i >= 0 {
		return r.DatabaseSettings[i].Settings
	}
	return nil
}

func normalizeDatabaseSettings(items []DatabaseSettings) error {
	slices.SortStableFunc(items, func(a, b DatabaseSettings) int { return strings.Compare(a.Database, b.Database) })
	for i := range items {
		item := &items[i]
		switch {
		case item.Database == "":
			return kind.Invalid(databaseSettings, "each item needs a database")
		case i > 0 && item.Database == items[i-1].Database:
			return kind.Invalid(databaseSettings, "database %q is listed twice", item.Database)
		case item.Settings == nil:
			item.Settings = settings.Settings{}
		}
		if err := item.Settings.Normalize(databaseSettings); err != nil {
			return err
		}
	}
	return nil
}

// missingDatabases are those that the spec has settings for, and the server lacks.
func missingDatabases(ctx context.Context, s *postgres.Session, want Want) (missing []string, _ error) {
	for _, name := range databases(want.Object) {
		if ok, err := object.Exists(ctx, s, "Database", name); err != nil {
			return nil, err
		} else if !ok && !want.Expects("Database", name) && len(want.Object.settingsIn(name)) > 0 {
			missing = append(missing, name)
		}
	}
	return missing, nil
}

// readDatabaseSettings shows the parameters that the spec lists, and those that an earlier one has left behind.
func readDatabaseSettings(want Want, got *Got) {
	got.Object.DatabaseSettings = nil
	listed := databases(want.Object)
	for _, name := range names.Set(append(databases(want.Earlier...), listed...)) {
		var earlier []string
		for _, spec := range want.Earlier {
			earlier = append(earlier, spec.settingsIn(name).Names()...)
		}
		managed, leftover := settings.Parse(got.Facts.InDatabases[name]).Managed(want.Object.settingsIn(name), earlier)
		if leftover {
			got.Differs(databaseSettings)
		}
		if leftover || slices.Contains(listed, name) {
			got.Object.DatabaseSettings = append(got.Object.DatabaseSettings, DatabaseSettings{name, managed})
		}
	}
	if want.Observes {
		all := []DatabaseSettings{}
		for _, name := range slices.Sorted(maps.Keys(got.Facts.InDatabases)) {
			all = append(all, DatabaseSettings{name, settings.Parse(got.Facts.InDatabases[name])})
		}
		got.Reports(databaseSettings, kind.Encode(all))
	}
}

func setInDatabases(want Role, got Got) (sql []string) {
	for _, name := range names.Without(databases(want, got.Object), got.Facts.MissingDatabases) {
		sql = append(sql, want.settingsIn(name).Statements("ALTER ROLE "+ident(want.Name)+" IN DATABASE "+ident(name), got.Object.settingsIn(name))...)
	}
	return sql
}

// awaitDatabases lets a plan do all the rest first, as a missing database may be waiting for this role to own it.
func awaitDatabases(plan object.Plan, missing []string) (object.Plan, error) {
	if len(missing) == 0 {
		return plan, nil
	}
	plan.Unmet = fault.DependencyNotFound.Errorf("spec.forProvider.databaseSettings: the server has no Database %q; the settings apply as soon as it has", missing[0])
	if len(plan.Steps) == 0 {
		return object.Plan{}, plan.Unmet
	}
	return plan, nil
}
