package role

import (
	"context"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/membership"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/sessions"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/shared"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// Facts are what a plan needs beside the role.
type Facts struct {
	Settings    []string        `sql:"rolconfig"`
	Memberships membership.Rows `sql:"memberships"`
	Expired     bool            `sql:"coalesce(rolvaliduntil < now(), false)"`
	// InDatabases has the entries of each database in which the role has settings.
	InDatabases map[string][]string `sql:"in_databases"`
	// MissingDatabases are those of the spec that the server lacks.
	MissingDatabases []string
	// Blank are the parameters that are set to what their fields show for unset.
	Blank []string
	// Surplus are the roles to take this one out of.
	Surplus []string
	// MarkRepairs is SQL.
	MarkRepairs []string
	// Sessions are read only under endSessions.
	Sessions sessions.Open
	// Estate is read only for a deletion.
	Estate
}

var (
	table = object.NewTable[Role, Facts](`JOIN pg_roles r ON rolname = a,
		LATERAL (SELECT jsonb_object_agg(datname, setconfig) FROM pg_db_role_setting JOIN pg_database db ON db.oid = setdatabase WHERE setrole = r.oid) stored (in_databases),
		`+membership.OfRole("true"),
		`r.oid, (SELECT description FROM pg_shdescription WHERE objoid = r.oid AND classoid = 'pg_authid'::regclass)`)
	// Only a superuser can see a password change.
	withPassword = table.Watched + " UNION ALL " + drift.Query("rolpassword", `JOIN pg_authid ON rolname = a`)
	// A role may be waiting for the databases in the list.
	ofDatabases = " UNION ALL " + drift.Query("oid", `CROSS JOIN json_array_elements_text(d::json) listed JOIN pg_database ON datname = listed::name`)
)

func watch(server postgres.Info, r Role) drift.Probe {
	probe := table.Probe(r.Name)
	if server.Superuser {
		probe.Query = withPassword
	}
	if listed := databases(r); len(listed) > 0 {
		probe.Query, probe.List = probe.Query+ofDatabases, string(kind.Encode(listed))
	}
	return probe
}

// Read looks the role up.
func Read(ctx context.Context, s *postgres.Session, want Want, got *Got) (err error) {
	name := want.Object.Name
	if got.Facts.MissingDatabases, err = missingDatabases(ctx, s, want); err != nil {
		return err
	}
	if err := table.Read(ctx, s, got, name); err != nil || !got.Exists {
		return err
	}
	readSettings(want, got)
	readDatabaseSettings(want, got)
	if err := readSessions(ctx, s, want, got); err != nil {
		return err
	}
	if want.Deleting {
		got.Facts.Estate, err = readEstate(ctx, s, want)
		return err
	}
	if err := readMemberships(ctx, want, got); err != nil {
		return err
	}
	if got.Facts.MarkRepairs, err = shared.MarkRepairs(ctx, s, want.Given, tenancy.Role, name); err != nil {
		return err
	} else if len(got.Facts.MarkRepairs) > 0 {
		got.Differs(shared.Mark)
	}
	ok, err := hasPassword(ctx, s, want, got.Object.Login && !got.Facts.Expired)
	if !ok {
		got.Differs("password")
	}
	return err
}

// readMemberships finds the surplus: any membership that roles does not list or,
// without roles, any that it once listed. One that another resource claims, or that the
// service has assigned, is not surplus, and is hidden from a spec with roles so that it is no drift.
func readMemberships(ctx context.Context, want Want, got *Got) error {
	listed, held := want.Object.Roles, got.Facts.Memberships.Usable().Roles()
	var others []string
	for _, name := range names.Without(held, listed) {
		if listed == nil && !slices.ContainsFunc(want.Earlier, func(r Role) bool { return slices.Contains(r.Roles, name) }) {
			continue
		}
		switch claimed, err := want.Claimed(ctx, object.Memberships.Whole(want.Object.Name, name)[0]); {
		case err != nil:
			return err
		case !claimed && !got.Server.Service.Assigned(name):
			got.Facts.Surplus = append(got.Facts.Surplus, name)
		case listed != nil:
			others = append(others, name)
		}
	}
	got.Object.Roles = names.Without(held, others)
	if surplus := got.Facts.Surplus; len(surplus) > 0 {
		// Without a list in the spec, nothing else shows the difference.
		left := append([]string{}, names.Without(got.Object.Roles, surplus)...)
		got.Changes = append(got.Changes, object.Change{Field: "roles", From: kind.Encode(got.Object.Roles), To: kind.Encode(left)})
	}
	readRestrictions(want, got)
	return nil
}

// readRestrictions notes the listed memberships that are narrower than a plain
// GRANT makes them. For one that is missing, what was last seen still holds.
func readRestrictions(want Want, got *Got) {
	r := &got.Object
	for _, name := range want.Object.Roles {
		rows := got.Facts.Memberships.Usable().Of(name)
		held, seen := rows.Together(), want.Seen.restricted(name)
		if len(rows) == 0 {
			held = seen
		} else if !r.Inherit {
			held.Inherit = held.Inherit || seen.Inherit // The attribute explains it.
		}
		if !held.Inherit {
			r.NotInherited = append(r.NotInherited, name)
		}
		if !held.Set {
			r.NotSettable = append(r.NotSettable, name)
		}
	}
}

// restricted is the most that the membership in a listed role may allow.
func (r Role) restricted(role string) membership.Options {
	return membership.Options{Inherit: !slices.Contains(r.NotInherited, role), Set: !slices.Contains(r.NotSettable, role)}
}

// hasPassword uses the best evidence that the admin can get: the stored
// verifier, else a login, else the record of what was applied.
func hasPassword(ctx context.Context, s *postgres.Session, want Want, mayLogIn bool) (bool, error) {
	name, tested := want.Object.Name, !s.Superuser && !want.Object.PasswordIsVerifier
	if want.Secret == nil {
		return true, nil
	}
	if want.Applied == object.JustWritten {
		if tested {
			s.NoteWritten(ctx, name, want.Secret, mayLogIn)
		}
		return true, nil
	}
	if s.Superuser {
		// If the role has just been dropped, this finds no password.
		stored, err := s.Strings(ctx, `SELECT rolpassword FROM pg_authid WHERE rolname = $1 AND rolpassword IS NOT NULL`, name)
		if verifier, ok := postgres.AsVerifier(want.Secret); want.Object.PasswordIsVerifier {
			return ok && slices.Contains(stored, verifier), err
		}
		return len(stored) > 0 && postgres.Verifies(stored[0], want.Secret), err
	}
	// A new password is bound to fail, and an expired one fails just as a wrong one does.
	if isNew := want.Applied == object.Superseded && !s.HasSeen(name, want.Secret); tested && mayLogIn && !isNew {
		if ok, certain := s.TryLogin(ctx, name, want.Secret); certain {
			return ok, nil
		}
	}
	return want.Applied == object.Recorded, nil
}
