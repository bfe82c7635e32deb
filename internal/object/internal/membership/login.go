package membership

import (
	"cmp"
	"context"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
	"github.com/xpg-project/provider-postgresql/internal/postgres/service"
)

// KeepAdminsLogin guards statements that change the memberships of Member, on a server
// with roles whose members log in by IAM and not with a password. The admin must stay in
// those that it is in, and out of the others. If it would get into one through
// Member, it leaves Member in the same transaction. If that is not enough, nothing is changed.
type KeepAdminsLogin struct {
	// Field is the one that lists the roles.
	Field  string
	Member string
}

// Run implements object.Guard.
func (k KeepAdminsLogin) Run(ctx context.Context, s *postgres.Session, statements []string) error {
	return s.ChangeMemberships(ctx, func(s *postgres.Session) error {
		before, err := adminsPasswordless(ctx, s)
		if err == nil {
			err = s.Run(ctx, statements...)
		}
		if err != nil {
			return err
		}
		after, err := adminsPasswordless(ctx, s)
		if err == nil && len(names.Without(after, before)) > 0 {
			if err = k.leave(ctx, s); err == nil {
				after, err = adminsPasswordless(ctx, s)
			}
		}
		return cmp.Or(err, k.judge(s.Admin, before, after))
	})
}

func (k KeepAdminsLogin) judge(admin string, before, after []string) error {
	field := "spec.forProvider." + kind.JSONName(k.Field)
	if gained := names.Without(after, before); len(gained) > 0 {
		return fault.PermissionDenied.Errorf("%s: through %s the admin would become a member of %s, and the server would refuse its password; "+
			"revoke the membership that gives %s that role, or choose another role", field, postgres.Ident(k.Member), gained[0], postgres.Ident(admin))
	}
	if lost := names.Without(before, after); len(lost) > 0 {
		return fault.PermissionDenied.Errorf("%s: the admin logs in as a member of %s, and would stop being one through %s; "+
			"give %s that role in another way first, or detach this resource", field, lost[0], postgres.Ident(k.Member), postgres.Ident(admin))
	}
	return nil
}

func (k KeepAdminsLogin) leave(ctx context.Context, s *postgres.Session) error {
	if s.Service.Reserves(k.Member) {
		return nil // The admin's own rights come from such a role.
	}
	var rows Rows
	if err := s.QueryRow(ctx, `SELECT memberships FROM pg_roles r, `+OfRole("true")+` WHERE rolname = current_user`).Scan(&rows); err != nil {
		return err
	}
	return s.Run(ctx, rows.Usable().Revoke(s.Info, s.Admin, k.Member)...)
}

// adminsPasswordless follows the memberships itself, as pg_has_role takes a
// superuser for a member of every role.
func adminsPasswordless(ctx context.Context, s *postgres.Session) ([]string, error) {
	return s.Strings(ctx, `
		WITH RECURSIVE held AS (
			SELECT oid FROM pg_roles WHERE rolname = current_user
			UNION SELECT roleid FROM pg_auth_members m JOIN held ON member = held.oid WHERE `+usable+`)
		SELECT rolname::text FROM held JOIN pg_roles USING (oid) WHERE rolname = ANY ($1::text[]) ORDER BY 1`, service.Passwordless())
}
