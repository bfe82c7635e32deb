package role

import (
	"context"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/sessions"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// openSessions names the difference of a role that has sessions, and may not log in.
const openSessions = "sessions"

func (r Role) sessions() sessions.Selection { return sessions.Of(r.Name) }

// expiry is zero for infinity.
func (r Role) expiry() time.Time {
	t, _ := time.Parse(timeLayout, r.ValidUntil)
	return t
}

func (r Role) lockedOut(now time.Time) bool {
	return !r.Login || r.ValidUntil == "-infinity" || !r.expiry().IsZero() && r.expiry().Before(now)
}

func readSessions(ctx context.Context, s *postgres.Session, want Want, got *Got) (err error) {
	if !want.Object.EndSessions {
		return nil
	}
	open := &got.Facts.Sessions
	switch *open, err = want.Object.sessions().Read(ctx, s); {
	case !got.Object.lockedOut(open.At):
		got.Due = got.Object.expiry()
	case want.Applied == object.JustWritten:
		open.Count = 0 // They have been told to end, and take a moment to do so.
	case open.Count > 0:
		got.Differs(openSessions)
	}
	return err
}

// endSessions follows a plan that leaves the role as r. Its statement ends nothing while the role
// may log in, so it can run even if the server has refused some of that plan.
func endSessions(plan object.Plan, r Role, got Got) object.Plan {
	open := got.Facts.Sessions
	if !r.EndSessions || !r.lockedOut(open.At) || got.Object.lockedOut(open.At) && open.Count == 0 {
		return plan
	}
	plan.Independent = true
	return r.sessions().LockedOut().End(plan, open, object.Loss{Role: r.Name, What: "its open sessions"})
}
