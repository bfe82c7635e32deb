package membership

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// KeepAdminOut guards statements that put Member into roles, on a server with
// postgres.IAMRole. If they would make the admin a member of that role, through
// Member, the admin leaves Member in the same transaction. If that is not
// enough, nothing is changed.
type KeepAdminOut struct {
	// Field is the one that lists the roles.
	Field  string
	Member string
}

// Run implements object.Guard.
func (k KeepAdminOut) Run(ctx context.Context, s *postgres.Session, statements []string) error {
	return s.ChangeMemberships(ctx, func(s *postgres.Session) error {
		already, err := adminUsesIAM(ctx, s)
		if err == nil {
			err = s.Run(ctx, statements...)
		}
		// An admin who was a member before, and has logged in, is not locked out by it.
		if err != nil || already {
			return err
		}
		if locked, err := adminUsesIAM(ctx, s); !locked {
			return err
		}
		if err := k.leave(ctx, s); err != nil {
			return err
		}
		if locked, err := adminUsesIAM(ctx, s); !locked {
			return err
		}
		return fault.PermissionDenied.Errorf("spec.forProvider.%s: through %s the admin would become a member of %s, and RDS would refuse its password; "+
			"revoke the membership that gives %s that role, or choose another role",
			kind.JSONName(k.Field), postgres.Ident(k.Member), postgres.IAMRole, postgres.Ident(s.Admin))
	})
}

func (k KeepAdminOut) leave(ctx context.Context, s *postgres.Session) error {
	if names.SystemRole(k.Member) {
		return nil // The admin's own rights come from such a role.
	}
	var rows Rows
	if err := s.QueryRow(ctx, `SELECT memberships FROM pg_roles r, `+OfRole("true")+` WHERE rolname = current_user`).Scan(&rows); err != nil {
		return err
	}
	return s.Run(ctx, rows.Usable().Revoke(s.Info, s.Admin, k.Member)...)
}

// adminUsesIAM follows the memberships itself, as pg_has_role takes a superuser
// for a member of every role.
func adminUsesIAM(ctx context.Context, s *postgres.Session) (bool, error) {
	return s.Exists(ctx, `
		WITH RECURSIVE held AS (
			SELECT oid FROM pg_roles WHERE rolname = current_user
			UNION SELECT roleid FROM pg_auth_members m JOIN held ON member = held.oid WHERE `+usable+`)
		SELECT FROM held WHERE pg_get_userbyid(held.oid) = $1`, postgres.IAMRole)
}
