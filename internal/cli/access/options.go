// Package access holds who-can and access, which say what logins can really do on a server.
package access

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/completion"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/server"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/effective"
)

const unseen = `It cannot see inside a SECURITY DEFINER routine or a trigger, and it does not follow
rules, foreign servers or replication. It does not read pg_hba.conf.

Nothing is changed, and any login that may connect can ask. With --dsn, no cluster is
needed. Without it, the provider config and its Secret are read with your own rights.`

// options are what both commands take.
type options struct {
	streams genericiooptions.IOStreams
	server  server.Flags
	config  server.Config

	database string
	direct   bool
	format   string
	formats  []string
}

func (o *options) addTo(cmd *cobra.Command, database string) {
	flags := cmd.Flags()
	flags.StringVar(&o.database, "database", "", database)
	flags.BoolVar(&o.direct, "direct", false, "Leave out what is reached through views and parent tables")
	flags.StringVarP(&o.format, "output", "o", "", "Output format: "+strings.Join(o.formats, ", "))
	completion.Flag(cmd, "output", cobra.FixedCompletions(o.formats, cobra.ShellCompDirectiveNoFileComp))
	o.server.AddTo(cmd)
	o.config.AddTo(cmd)
}

// answer prints what ask finds on the server.
func (o *options) answer(cmd *cobra.Command, ask func(context.Context, *postgres.Session, *effective.Roles) (report, error)) error {
	if o.format != "" && !slices.Contains(o.formats, o.format) {
		return exit.UsageError(cmd, fmt.Errorf("--output is %q; use one of %s", o.format, strings.Join(o.formats, ", ")))
	}
	if err := o.config.Check(); err != nil {
		return exit.UsageError(cmd, err)
	}
	config, err := o.server.KeyOf(o.config)
	if err != nil {
		return err
	}
	var found report
	ctx := cmd.Context()
	err = o.server.Use(ctx, config, func(s *postgres.Session) error {
		roles, err := effective.ReadRoles(ctx, s)
		if err == nil {
			found, err = ask(ctx, s, roles)
		}
		return err
	})
	if err != nil {
		return harmlessError{err}
	}
	return o.print(found)
}

// errBarred is a database that turns our own login away.
var errBarred = errors.New("cannot enter database")

// enter calls fn in a database. It looks first, so that the server logs no failed login.
func enter(ctx context.Context, s *postgres.Session, database *effective.Catalog, fn func(*postgres.Session) error) error {
	name := database.Database.Name.Name
	barred := func(why error) error { return fmt.Errorf("%w %q: %w", errBarred, name, why) }
	if database.Closed {
		return barred(errors.New("it takes no connections"))
	}
	may, err := s.Exists(ctx, `SELECT FROM pg_database WHERE datname = $1 AND has_database_privilege(session_user, oid, 'CONNECT')`, name)
	if err != nil {
		return err
	}
	if !may {
		return barred(fmt.Errorf("the login %s lacks CONNECT on it", s.Settings().Username))
	}
	entered := false
	err = s.In(ctx, name, func(s *postgres.Session) error {
		entered = true
		return fn(s)
	})
	if err != nil && !entered {
		return barred(err)
	}
	return err
}
