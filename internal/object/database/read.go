package database

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/settings"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/shared"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// Facts are what a plan needs beside the database.
type Facts struct {
	Settings []string `sql:"(SELECT setconfig FROM pg_db_role_setting WHERE setdatabase = d.oid AND setrole = 0)"`
	// SameEncoding is set if the spec's encoding is another name for the database's.
	SameEncoding bool `sql:"encoding = pg_char_to_encoding(b)"`
	// MarkRepairs is SQL.
	MarkRepairs []string

	// While the database is absent, Draft says that an interrupted create left one,
	// and Denied why a confined namespace may not copy the template.
	Draft  bool
	Denied error

	// FromTemplate1 and ClosedPublic are about the schema public of a new database.
	FromTemplate1, ClosedPublic bool

	// Users are the sessions on the template to copy, or on a database that is to move.
	Users []string

	// For a deletion, OwnerBarred says that the admin must not stay a member of
	// the owner, and Regrants is the SQL that gives the admin its own privileges.
	OwnerBarred bool
	Regrants    []string
}

// Every role's settings in the database are watched, as one of them is its mark.
// The locale's columns are read through JSON, as each version has others.
var table = object.NewTable[Database, Facts](`JOIN pg_database d ON datname = a JOIN pg_tablespace t ON t.oid = dattablespace,
	LATERAL (SELECT CASE j->>'datlocprovider' WHEN 'i' THEN 'icu' WHEN 'b' THEN 'builtin' ELSE 'libc' END, coalesce(j->>'datlocale', j->>'daticulocale', '')
	         FROM to_jsonb(d.*) j) locales (provider, locale)`,
	`d.oid, ARRAY(SELECT setconfig::text FROM pg_db_role_setting WHERE setdatabase = d.oid ORDER BY setrole)`)

// Read looks the database up.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) (err error) {
	spec, d := want.Object, &got.Object
	switch err := table.Read(ctx, s, got, spec.Name, spec.Encoding); {
	case err != nil:
		return err
	case !got.Exists:
		return readAbsent(ctx, s, want, &got.Facts)
	case want.Deleting:
		return readDoomed(ctx, s, *d, &got.Facts)
	}

	if spec.Tablespace != "" && spec.Tablespace != d.Tablespace {
		if got.Facts.Users, err = users(ctx, s, spec.Name); err != nil {
			return err
		}
	}

	if err := readPublic(ctx, s, want, got); err != nil {
		return err
	}

	// Where the server means the same as the spec, report the spec's spelling.
	if got.Facts.SameEncoding || spec.Encoding == "DEFAULT" {
		d.Encoding = spec.Encoding
	}
	d.respellLocale(spec)

	d.Settings = settings.Read(want, got, settings.Parse(got.Facts.Settings), func(d Database) settings.Settings { return d.Settings })
	if got.Facts.MarkRepairs, err = shared.MarkRepairs(ctx, s, want.Given, tenancy.Database, spec.Name); len(got.Facts.MarkRepairs) > 0 {
		got.Differs(shared.Mark)
	}
	return err
}

func readAbsent(ctx context.Context, s *postgres.Session, want Want, facts *Facts) (err error) {
	if template := want.Object.Template; template != "" && !want.Deleting {
		if facts.Users, err = users(ctx, s, template); err != nil {
			return err
		}
	}
	if !want.Tenant.Shared && !want.Deleting {
		facts.FromTemplate1, err = suitsTemplate1(ctx, s, want.Object)
		return err
	}
	if facts.Draft, err = object.Exists(ctx, s, "Database", want.Tenant.Draft(want.Object.Name)); err != nil || want.Deleting {
		return err
	}
	// The usual check skips the template if the database exists, as it may have a moment ago.
	if err = want.Tenant.Check(ctx, s, want.Object.copies()); fault.ReasonOf(err) == fault.Forbidden {
		facts.Denied, err = err, nil
	}
	return err
}

func readDoomed(ctx context.Context, s *postgres.Session, d Database, facts *Facts) error {
	barred, err := s.Barred(ctx, d.Owner)
	if facts.OwnerBarred = len(barred) > 0; !facts.OwnerBarred {
		return err
	}
	facts.Regrants, err = s.Strings(ctx, `
		SELECT format('GRANT %s ON DATABASE %I TO %I', privilege_type, datname, current_user) || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END
		FROM pg_database, aclexplode(nullif(datacl, '{}')) WHERE datname = $1 AND pg_get_userbyid(grantee) = current_user`, d.Name)
	return err
}

// users names what keeps a database from being copied or moved. PostgreSQL ends
// autovacuum itself, and our own connections to another database close in a moment, or by endParked.
func users(ctx context.Context, s *postgres.Session, database string) ([]string, error) {
	return s.Strings(ctx, `
		SELECT `+postgres.Described+` FROM pg_stat_activity a WHERE datname = $1 AND usename IS NOT NULL AND pid <> pg_backend_pid()
		AND (datname = current_database() OR usename <> session_user OR (`+postgres.Ours+` OR $2 AND `+postgres.Parked+`) IS NOT TRUE)
		UNION SELECT 'a prepared transaction' FROM pg_prepared_xacts WHERE database = $1 ORDER BY 1 LIMIT 3`, database, s.Pooled)
}
