package postgres

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/postgres/service"
)

// passwordless selects as p the OIDs of service.Passwordless, or null for those that the server lacks.
// No login may ever find the admin newly among their members, or it would be locked out.
var passwordless = `(SELECT to_regrole(name)::oid FROM unnest(ARRAY[` + List(service.Passwordless(), Literal) + `]) name) passwordless (p)`

// locksOut is a condition on the row r of pg_roles: joining it would cost the admin its login.
var locksOut = `EXISTS (SELECT FROM ` + passwordless + ` WHERE pg_has_role(r.oid, p, 'MEMBER') AND NOT pg_has_role(p, 'USAGE'))`

// allMemberships is the turn that all changes of memberships take on a server with such roles.
const allMemberships = "\x00"

// DatabaseOwner is the role whose only member is the owner of the current database.
const DatabaseOwner = "pg_database_owner"

// Join makes an admin who is no superuser a member of the roles, and returns
// those that gave it new rights. Without them, PostgreSQL lets it neither give
// a role objects nor manage that role's objects.
//
// The memberships stay, or the admin would lose sight of a database once it is
// closed to PUBLIC. Roles that would lock the admin out are skipped, and so are those
// that it may not join: the statement that needed one then gives the error.
func (s *Session) Join(ctx context.Context, roles ...string) (joined []string, err error) {
	missing, err := s.WouldJoin(ctx, roles...)
	for _, role := range missing {
		turn := role
		if s.IAM {
			turn = allMemberships // See ChangeMemberships.
		}
		err := s.server.turns.Do(ctx, []string{s.Instance() + turn}, func() error {
			ok, err := s.join(ctx, role)
			if ok {
				joined = append(joined, role)
			}
			return err
		})
		if err != nil {
			return joined, err
		}
	}
	return joined, err
}

// WouldJoin returns those of the roles that Join would try to join.
func (s *Session) WouldJoin(ctx context.Context, roles ...string) ([]string, error) {
	return s.lacking(ctx, "NOT "+locksOut, roles)
}

// join looks again, as another session may have had its turn first.
func (s *Session) join(ctx context.Context, role string) (joined bool, err error) {
	if missing, err := s.WouldJoin(ctx, role); len(missing) == 0 {
		return err == nil, err
	}
	// CURRENT_USER in place of the name would crash some of Supabase's servers.
	err = s.Run(ctx, "GRANT "+Ident(role)+" TO "+Ident(s.Admin))
	if code := Code(err); code == codeInsufficientPrivilege || code == codeInvalidGrant {
		return false, nil
	}
	return err == nil, err
}

// OwnerToJoin returns the owner of a database, if it exists and the admin is no superuser.
func (s *Session) OwnerToJoin(ctx context.Context, database string) ([]string, error) {
	if s.Superuser || database == "" {
		return nil, nil
	}
	return s.Strings(ctx, `SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = $1`, database)
}

// Barred returns those of the roles that Join skips as they would lock the admin out.
// It takes pg_database_owner for the owner of the session's database.
func (s *Session) Barred(ctx context.Context, roles ...string) ([]string, error) {
	if !s.IAM {
		return nil, nil
	}
	if slices.Contains(roles, DatabaseOwner) {
		owner, err := s.Strings(ctx, `SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = current_database()`)
		if err != nil {
			return nil, err
		}
		roles = slices.Concat(roles, owner)
	}
	return s.lacking(ctx, locksOut, roles)
}

// lacking returns the ordinary roles that meet a condition, and whose rights the admin lacks.
func (s *Session) lacking(ctx context.Context, condition string, roles []string) ([]string, error) {
	if s.Superuser || s.Standby || len(roles) == 0 {
		return nil, nil
	}
	rights := "MEMBER"
	if s.Major >= 16 {
		rights = "SET"
	}
	return s.Strings(ctx, `
		SELECT rolname FROM pg_roles r WHERE rolname = ANY ($1) AND NOT rolsuper AND rolname !~ '^pg_'
		AND `+condition+` AND NOT (pg_has_role(oid, 'USAGE') AND pg_has_role(oid, $2::text))`, roles, rights)
}

// Borrowing gives statements the rights of those of the roles that are Barred. They
// must then run in one transaction, where no login sees that the admin is a member.
func (s *Session) Borrowing(ctx context.Context, roles, statements []string) ([]string, error) {
	barred, err := s.Barred(ctx, roles...)
	for _, role := range barred {
		statements = slices.Concat([]string{"GRANT " + Ident(role) + " TO " + Ident(s.Admin)}, statements, []string{"REVOKE " + Ident(role) + " FROM " + Ident(s.Admin)})
	}
	return statements, err
}

// MayAdminister reports whether the admin may give a role to others, and alter it. A managed
// service may allow more than its catalog says, so there it is tried, and taken back.
func (s *Session) MayAdminister(ctx context.Context, role string) (bool, error) {
	ok, err := s.Exists(ctx, `SELECT WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = $1 AND NOT pg_has_role(oid, 'MEMBER WITH ADMIN OPTION'))`, role)
	if ok || err != nil || s.Major < 16 || !s.Service.Managed() {
		return ok || s.Major < 16, err
	}
	err = s.Transaction(ctx, func(s *Session) error {
		return cmp.Or(s.Run(ctx, "GRANT "+Ident(role)+" TO "+Ident(s.Admin)), errTakenBack)
	})
	// A cycle of memberships is noticed only after the right is checked.
	if errors.Is(err, errTakenBack) || Code(err) == codeInvalidGrant {
		return true, nil
	} else if Denied(err) {
		return false, nil
	}
	return false, err
}

var errTakenBack = errors.New("the statement was only a trial")

// ChangeMemberships is Transaction for a server with passwordless roles. It takes turns with
// Join: two transactions cannot see each other's grants, which together could
// lock the admin out.
func (s *Session) ChangeMemberships(ctx context.Context, fn func(*Session) error) error {
	return s.server.turns.Do(ctx, []string{s.Instance() + allMemberships}, func() error { return s.Transaction(ctx, fn) })
}
