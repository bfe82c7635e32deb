package postgres

import (
	"context"
	"slices"
)

// IAMRole is the role whose members RDS no longer lets log in with a password,
// however indirect the membership. No login may ever find the admin among them.
const IAMRole = "rds_iam"

// usesIAM is a condition on the row r of pg_roles.
const usesIAM = `EXISTS (SELECT FROM pg_roles iam WHERE rolname = '` + IAMRole + `' AND pg_has_role(r.oid, iam.oid, 'MEMBER'))`

// Join makes an admin who is no superuser a member of the roles, and reports
// whether that gave it new rights. Without them, PostgreSQL lets it neither give
// a role objects nor manage that role's objects.
//
// The memberships stay, or the admin would lose sight of a database once it is
// closed to PUBLIC. Members of IAMRole are skipped, and so are roles that the
// admin may not join: the statement that needed one then gives the error.
func (s *Session) Join(ctx context.Context, roles ...string) (joined bool, err error) {
	missing, err := s.lacking(ctx, "NOT "+usesIAM, roles)
	for _, role := range missing {
		turn := role
		if s.IAM {
			turn = IAMRole // See ChangeMemberships.
		}
		err := s.server.joining.Do(ctx, []string{s.Instance() + turn}, func() error {
			ok, err := s.join(ctx, role)
			joined = joined || ok
			return err
		})
		if err != nil {
			return joined, err
		}
	}
	return joined, err
}

// join looks again, as another session may have had its turn first.
func (s *Session) join(ctx context.Context, role string) (joined bool, err error) {
	if missing, err := s.lacking(ctx, "NOT "+usesIAM, []string{role}); len(missing) == 0 {
		return err == nil, err
	}
	err = s.Run(ctx, "GRANT "+Ident(role)+" TO CURRENT_USER")
	if code := Code(err); code == codeInsufficientPrivilege || code == codeInvalidGrant {
		return false, nil
	}
	return err == nil, err
}

// JoinOwnerOf is Join for the owner of a database, if it exists.
func (s *Session) JoinOwnerOf(ctx context.Context, database string) error {
	if s.Superuser || database == "" {
		return nil
	}
	owners, err := s.Strings(ctx, `SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = $1`, database)
	if err == nil {
		_, err = s.Join(ctx, owners...)
	}
	return err
}

// Barred returns those of the roles that Join skips for being members of IAMRole.
func (s *Session) Barred(ctx context.Context, roles ...string) ([]string, error) {
	if !s.IAM {
		return nil, nil
	}
	return s.lacking(ctx, usesIAM, roles)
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

// RunAs is Run with the rights of those of the roles that are Barred. The admin
// is their member only inside the transaction, where no login sees it.
func (s *Session) RunAs(ctx context.Context, roles []string, statements ...string) error {
	barred, err := s.Barred(ctx, roles...)
	if err != nil {
		return err
	}
	for _, role := range barred {
		statements = slices.Concat([]string{"GRANT " + Ident(role) + " TO CURRENT_USER"}, statements, []string{"REVOKE " + Ident(role) + " FROM CURRENT_USER"})
	}
	return s.Run(ctx, statements...)
}

// ChangeMemberships is Transaction for a server with IAMRole. It takes turns with
// Join: two transactions cannot see each other's grants, which together could
// make the admin a member of IAMRole.
func (s *Session) ChangeMemberships(ctx context.Context, fn func(*Session) error) error {
	return s.server.joining.Do(ctx, []string{s.Instance() + IAMRole}, func() error { return s.Transaction(ctx, fn) })
}
