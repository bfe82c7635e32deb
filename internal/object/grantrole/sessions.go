package grantrole

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/sessions"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// A session that has run SET ROLE keeps that role after a REVOKE. So the removal of a
// membership that has an end also ends the sessions that could have done so.

// holders are the sessions to end once the membership is gone.
func holders(want Want, got Got) sessions.Selection {
	g := want.Object
	all := sessions.AbleToBecome(got.Server, g.Role).Within(want.Tenant).UnableToBecome(got.Server, g.GrantRole)
	if !got.Exists && !want.Cutoff.IsZero() {
		return all.Before(want.Cutoff)
	}
	return all
}

// mayBeHeld reports whether sessions are still to be ended. If the membership is gone already,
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
	switch {
	case !mayBeHeld(want, *got):
	case got.Exists:
		// Which of them have another way to the role shows only after the REVOKE.
		got.Facts.Sessions, err = sessions.AbleToBecome(s.Info, want.Object.Role).Within(want.Tenant).Read(ctx, s)
	default:
		got.Facts.Sessions, err = holders(want, *got).Read(ctx, s)
	}
	return err
}

// endSessions follows the plan that takes the membership back.
func endSessions(plan object.Plan, want Want, got Got) object.Plan {
	open := got.Facts.Sessions
	if !mayBeHeld(want, got) || !got.Exists && open.Count == 0 {
		return plan
	}
	if plan.Cutoff = want.Cutoff; got.Exists || want.Cutoff.IsZero() {
		plan.Cutoff = open.At
	}
	return holders(want, got).End(plan, open, object.Loss{Role: want.Object.Role, What: "the sessions that could still act as " + want.Object.GrantRole})
}
