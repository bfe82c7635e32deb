package live

import (
	"context"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/foreignserver"
	"github.com/xpg-project/provider-postgresql/internal/object/publication"
	"github.com/xpg-project/provider-postgresql/internal/object/subscription"
	"github.com/xpg-project/provider-postgresql/internal/object/usermapping"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/secrecy"
)

func (e *export) publications(ctx context.Context, s *postgres.Session, database string) error {
	all, err := s.Strings(ctx, `SELECT pubname FROM pg_publication ORDER BY 1`)
	if err != nil {
		return err
	}
	seed := func(name string) publication.Publication {
		return publication.Publication{Name: name, Database: database}
	}
	return each(ctx, s, publication.Definition, all, seed, func(name string, got publication.Got) {
		if d := e.add(config.Publication, within("publication "+name, database), got.Object); len(got.Object.Publish) == 0 {
			d.Note("it publishes no operation, which publishParam cannot say; that stays as it is on the server")
		}
	})
}

func (e *export) subscriptions(ctx context.Context, s *postgres.Session, database string) error {
	all, err := s.Strings(ctx, `SELECT subname FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = current_database() ORDER BY 1`)
	if err != nil {
		return err
	}
	seed := func(name string) subscription.Subscription {
		return subscription.Subscription{Name: name, Database: database, CreateSlot: true}
	}
	return each(ctx, s, subscription.Definition, all, seed, func(name string, got subscription.Got) {
		e.add(config.Subscription, within("subscription "+name, database), got.Object)
	})
}

func (e *export) foreignServers(ctx context.Context, s *postgres.Session, database string) error {
	all, err := s.Strings(ctx, `SELECT srvname FROM pg_foreign_server WHERE NOT `+ofExtension("pg_foreign_server", "oid")+` ORDER BY 1`)
	if err != nil {
		return err
	}
	seed := func(name string) foreignserver.ForeignServer {
		return foreignserver.ForeignServer{Name: name, Database: database}
	}
	return each(ctx, s, foreignserver.Definition, all, seed, func(name string, got object.Got[foreignserver.ForeignServer, foreignserver.Facts]) {
		about := within("foreign server "+name, database)
		if holdSecret(got.Object.Options) {
			got.Object.Options = nil
			e.notes.Add(about, "options is not carried over, as one seems to hold a secret; it stays as it is on the server")
		}
		e.add(config.ForeignServer, about, got.Object)
	})
}

// userMappings needs all of a mapping's options but the password, as its resource drops those that it lacks.
func (e *export) userMappings(ctx context.Context, s *postgres.Session, database string) error {
	type listed struct{ User, Server string }
	all, err := list[listed](ctx, s, `SELECT usename::text, srvname::text FROM pg_user_mappings ORDER BY 2, 1`)
	if err != nil {
		return err
	}
	seed := func(l listed) usermapping.UserMapping {
		return usermapping.UserMapping{User: l.User, Server: l.Server, Database: database}
	}
	return each(ctx, s, usermapping.Definition, all, seed, func(l listed, got usermapping.Got) {
		switch about := within("user mapping of "+l.User+" for "+l.Server, database); {
		case got.Changes.Has("options"):
			e.leaveOut(about, "the login cannot see its options")
		case holdSecret(got.Object.Options):
			e.leaveOut(about, "an option other than the password seems to hold a secret")
		default:
			e.add(config.UserMapping, about, got.Object)
		}
	})
}

func holdSecret(options map[string]string) bool {
	for name, value := range options {
		if secrecy.SeemsSecret(name, value) {
			return true
		}
	}
	return false
}
