package database

import (
	"cmp"
	"context"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A new database should have a schema public in which its owner can create
// tables, and on which the admin can grant. A copy of template0 may have neither.

// publicSchema is the name under which that counts as a difference.
const publicSchema = "public_schema"

// suitsTemplate1 reports whether template1 is template0 but for an owner of public whose
// rights the admin has. Managed services prepare it so on PostgreSQL 14, where
// public is otherwise the first superuser's. pg_shdepend shows that without a login.
func suitsTemplate1(ctx context.Context, s *postgres.Session, d Database) (bool, error) {
	if s.Superuser || s.Major > 14 || d.Template != "" || d.Collate != "" || d.CType != "" {
		return false, nil
	}
	return s.Exists(ctx, `
		SELECT FROM pg_database one JOIN pg_database zero ON (one.datname, zero.datname) = ('template1', 'template0') AND one.datistemplate
		AND (one.encoding, one.datcollate, one.datctype) = (zero.encoding, zero.datcollate, zero.datctype) AND one.encoding = pg_char_to_encoding($1)
		WHERE (SELECT bool_and(classid = 'pg_namespace'::regclass AND objid = 2200) AND bool_or(deptype = 'o' AND pg_has_role(refobjid, 'USAGE'))
		       FROM pg_shdepend WHERE dbid = one.oid)
		AND NOT EXISTS (SELECT FROM pg_stat_activity WHERE datid = one.oid AND usename IS NOT NULL)`, cmp.Or(d.Encoding, "UTF8"))
}

// needsOpening reports whether the service keeps public from the owner of such a database.
func needsOpening(server postgres.Info, d Database) bool {
	return server.Service.KeepsPublic && d.AllowConnections && slices.Contains([]string{"", "template0", "template1"}, d.Template)
}

// readPublic looks only while the database is new. Later, a DBA may have closed the schema on purpose.
func readPublic(ctx context.Context, s *postgres.Session, want Want, got *Got) error {
	if !want.Creating || !needsOpening(s.Info, want.Object) || !got.Object.AllowConnections {
		return nil
	}
	return s.In(ctx, want.Object.Name, func(s *postgres.Session) (err error) {
		got.Facts.ClosedPublic, err = s.Exists(ctx, `SELECT FROM pg_namespace WHERE nspname = 'public' AND NOT has_schema_privilege($1::name, oid, 'CREATE')`, postgres.DatabaseOwner)
		if got.Facts.ClosedPublic {
			got.Differs(publicSchema)
		}
		return err
	})
}

func openPublic(got Got) object.Step {
	if !got.Facts.ClosedPublic {
		return object.Step{}
	}
	return object.Step{In: got.Object.Name, SQL: []string{"GRANT ALL ON SCHEMA public TO " + postgres.DatabaseOwner}}.Making(got.Changes.Only(publicSchema))
}
