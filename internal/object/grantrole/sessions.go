package grantrole

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/sessions"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// A session that has run SET ROLE keeps that role after a REVOKE. So the removal of a
// membership that has an end also ends the sessions that could have done so.

// granteesQuery is for PostgreSQL 16 and later, where a membership goes with its grantor's admin option.
const granteesQuery = `
	WITH RECURSIVE grants AS (SELECT * FROM pg_auth_members WHERE pg_get_userbyid(roleid) = $2),
	passed AS (SELECT member, set_option FROM grants WHERE pg_get_userbyid(grantor) = $1
		UNION SELECT g.member, g.set_option FROM grants g JOIN passed ON g.grantor = passed.member)
	SELECT DISTINCT pg_get_userbyid(member)::text FROM passed WHERE set_option ORDER BY 1`

// losers are the roles whose sessions are at stake.
func losers(want Want, got Got) []string {
	if mayBeHeld(want, got) {
		return names.Set(append([]string{want.Object.Role}, got.Facts.PassedTo...))
	}
	return got.Facts.PassedTo
}

// holders are the sessions of these roles to end once the membership is gone.
func holders(want Want, got Got, roles []string) sessions.Selection {
	all := sessions.AbleToBecome(got.Server, roles...).Within(want.Tenant).UnableToBecome(got.Server, want.Object.GrantRole)
	if !got.Exists && !want.Cutoff.IsZero() {
		return all.Before(want.Cutoff)
	}
	return all
}

// mayBeHeld reports whether the member's sessions are still to be ended. If the membership is gone already,
// an attempt has been cut short, or another resource has been quicker after the deadline.
func mayBeHeld(want Want, got Got) bool {
	switch {
	case want.Object.Until == "" || !want.Deleting:
		return false
	case got.Exists:
		return grantsOf(want, got).counted.Together().Set
	default:
		return want.Applied != object.JustWritten && (want.Due || !want.Cutoff.IsZero())
	}
}

func readSessions(ctx context.Context, s *postgres.Session, want Want, got *Got) (err error) {
	if g := want.Object; g.Until != "" && s.Major >= 16 && grantsOf(want, *got).counted.Together().Admin {
		if got.Facts.PassedTo, err = s.Strings(ctx, granteesQuery, g.Role, g.GrantRole); err != nil {
			return err
		}
	}
	switch roles := losers(want, *got); {
	case len(roles) == 0:
	case got.Exists:
		// Which of them have another way to the role shows only after the REVOKE.
		got.Facts.Sessions, err = sessions.AbleToBecome(s.Info, roles...).Within(want.Tenant).Read(ctx, s)
	default:
		got.Facts.Sessions, err = holders(want, *got, roles).Read(ctx, s)
	}
	return err
}

// endSessions follows the plan that takes the membership back.
func endSessions(plan object.Plan, want Want, got Got) object.Plan {
	open, roles := got.Facts.Sessions, losers(want, got)
	if len(roles) == 0 || !got.Exists && open.Count == 0 {
		return plan
	}
	if plan.Cutoff = want.Cutoff; mayBeHeld(want, got) && (got.Exists || want.Cutoff.IsZero()) {
		plan.Cutoff = open.At
	}
	// Once the REVOKE is committed, nothing tells who these were. So their sessions also end within its transaction.
	if passedTo := got.Facts.PassedTo; len(passedTo) > 0 {
		plan.Steps[0].SQL = append(plan.Steps[0].SQL, holders(want, got, passedTo).Endable().Statement())
	}
	var losses []object.Loss
	for _, role := range roles {
		losses = append(losses, object.Loss{Role: role, What: "the sessions that could still act as " + want.Object.GrantRole})
	}
	return holders(want, got, roles).End(plan, open, losses...)
}
