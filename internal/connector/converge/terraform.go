package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/relay"
	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

// relayTimeout, in seconds, outlasts the relay's own wait for a session, so that the relay's error is the one reported.
const relayTimeout = 60

// withPlugin calls fn with the Terraform provider's process for the task's server.
// It is configured with the relay's address, and with no credential.
func (e Engine) withPlugin(ctx context.Context, t Task, fn func(*plugin.Process) error) error {
	return e.Plugins.Use(ctx, t.Server.Source, plugin.Settings{
		Group: t.Server.Destination(),
		Config: kind.Values{
			"host":              kind.Encode(relay.Host),
			"port":              kind.Encode(e.Relay.Port()),
			"sslmode":           kind.Encode("disable"),
			"connect_timeout":   kind.Encode(relayTimeout),
			"database_username": kind.Encode(t.Server.Admin),
			"expected_version":  kind.Encode(fmt.Sprintf("%d.0.0", t.Server.Major)),
			// It only adds reads of secrets, which we do ourselves.
			"superuser": kind.Encode(false),
			// Its own limit can deadlock it. Ours apply instead.
			"max_connections": kind.Encode(0),
		},
	}, fn)
}

// CheckInPlace refuses an update that Terraform could make only by replacing the object.
func (e Engine) CheckInPlace(ctx context.Context, t Task, v View) error {
	if t.Kind.Access || t.Kind.Resource == "" {
		return nil
	}
	return t.explain(e.withPlugin(ctx, t, func(p *plugin.Process) error {
		_, err := p.Plan(ctx, t.Kind.Resource, v.Got, v.Want)
		return err
	}))
}

// terraform makes one call about an object, on sessions that it lends through the relay.
func (w *writer) terraform(ctx context.Context, s *postgres.Session, v kind.Values, call object.Call) error {
	database, path := w.Server.Database, postgres.CatalogOnly
	if w.Kind.OwnDatabaseOnly {
		database = cmp.Or(kind.Text(v, "database"), database)
	}
	if w.Kind.UsesSearchPath || call.UsersPath {
		path = postgres.DatabaseDefault
	}
	return w.engine.withPlugin(ctx, w.Task, func(p *plugin.Process) error {
		plan, err := p.Plan(ctx, w.Kind.Resource, call.Prior, call.Config)
		if err != nil {
			return err
		}
		loan := w.engine.Relay.Open(ctx, p.Token, func(ctx context.Context, database string) (*postgres.Lent, error) {
			return s.Lend(ctx, database, path)
		})
		state, err := p.Apply(ctx, plan, plugin.Route{
			Config: kind.Values{"username": kind.Encode(loan.User), "password": kind.Encode(p.Token), "database": kind.Encode(database)},
			Taken:  loan.Connected(),
		})
		loan.Close()
		if err == nil || errors.Is(err, plugin.ErrInterrupted) {
			return err
		}
		return cmp.Or(ctx.Err(), judge(call, state, err, loan.Cause(err.Error())))
	})
}

// judge makes sense of a failed call, given the state that it left and the server's own error, if any.
func judge(call object.Call, state kind.Values, failure, cause error) error {
	created := call.Prior == nil && state != nil
	if call.Config != nil && (created || cause == nil) {
		return marked{cmp.Or(cause, failure), object.ErrMisread}
	}
	return cmp.Or(cause, failure)
}
