package converge

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// notApplied says what did not happen, though the server gave no error. A GRANT without the right to it is only a warning.
type notApplied string

func (n notApplied) Error() string { return "the server accepted the statements, but " + string(n) }

// diagnose names the right whose lack made a write fail, or have no effect. It returns other errors unchanged.
func (w *writer) diagnose(ctx context.Context, err error) error {
	if _, explained := errors.AsType[*fault.Error](err); explained {
		return err
	}
	if _, ok := errors.AsType[notApplied](err); ok {
		return fault.NotApplied.Errorf("%w; %s", err, cmp.Or(w.lack(ctx), "make the admin a member of the object's owner"))
	}
	if fault.ReasonOf(postgres.Classify(err)) != fault.PermissionDenied {
		return err
	}
	return w.hide(postgres.Refused(err, w.lack(ctx)))
}

// lack is "" if the catalog shows nothing missing, or cannot be read. The server's own words must then do.
func (w *writer) lack(ctx context.Context) (unmet string) {
	_ = w.session.In(ctx, w.database, func(s *postgres.Session) error {
		owner, err := s.Strings(ctx, `SELECT pg_get_userbyid(datdba) FROM pg_database WHERE datname = $1`, w.database)
		if err == nil {
			unmet, err = s.Unmet(ctx, slices.Concat(w.needs, s.NeedsRightsOf(owner...)))
		}
		return err
	})
	return unmet
}
