package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/server"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/effective"
)

type whoCan struct {
	options
	privilege string
	of        effective.Type
	name      string
}

// NewWhoCanCommand returns the who-can command.
func NewWhoCanCommand(c *cluster.Client, streams genericiooptions.IOStreams) *cobra.Command {
	w := &whoCan{options: options{streams: streams, server: server.Flags{Cluster: c}, formats: []string{"wide", "name", "json", "csv"}}}
	cmd := &cobra.Command{
		Use:   "who-can PRIVILEGE TYPE/NAME",
		Short: "List the logins that can really use a privilege on an object, and how",
		Long: `List the logins that can really use a privilege on an object, and how.

TYPE is table, sequence, routine, schema or database. A view counts as a table.

A login needs CONNECT, and USAGE on the schema. The answer follows inherited and SET ROLE
memberships, ownership, PUBLIC, column grants, pg_read_all_data and its siblings,
superusers, parent tables, views and materialized views. It notes row security, expired
passwords, and who could give itself the privilege.

` + unseen,
		Example: `  kubectl xpg who-can SELECT table/sales.customers --database shop
  kubectl xpg who-can EXECUTE 'routine/sales.refund(bigint)' --dsn "$PRODUCTION"
  kubectl xpg who-can CONNECT database/shop -o name`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := w.parse(args); err != nil {
				return exit.UsageError(cmd, err)
			}
			return w.answer(cmd, w.ask)
		},
	}
	w.addTo(cmd, "Database that holds the object. The default is the one that the login connects to")
	return cmd
}

// otherWords are what people also call the types.
var otherWords = map[string]effective.Type{"view": effective.Table, "function": effective.Routine, "procedure": effective.Routine}

func (w *whoCan) parse(args []string) error {
	if len(args) != 2 {
		return errors.New("give a privilege and an object, such as SELECT table/sales.customers")
	}
	word, name, _ := strings.Cut(args[1], "/")
	if name == "" {
		return fmt.Errorf("write the object %q as TYPE/NAME, such as table/sales.customers", args[1])
	}
	singular := strings.TrimSuffix(strings.ToLower(word), "s")
	w.of, w.name = cmp.Or(otherWords[singular], effective.Type(singular)), name
	if !slices.Contains(effective.Types, w.of) {
		return fmt.Errorf("there is no type %q; use table, sequence, routine, schema or database", word)
	}
	if w.privilege = strings.ToUpper(args[0]); w.privilege == "TEMP" {
		w.privilege = "TEMPORARY"
	}
	if w.of == effective.Database && w.database != "" && w.database != name {
		return fmt.Errorf("got both database %q and --database %q", name, w.database)
	}
	return w.of.Check(w.privilege, math.MaxInt)
}

func (w *whoCan) ask(ctx context.Context, s *postgres.Session, roles *effective.Roles) (report, error) {
	if err := w.of.Check(w.privilege, s.Major); err != nil {
		return nil, err
	}
	databases, err := effective.ReadDatabases(ctx, s, roles)
	if err != nil {
		return nil, err
	}
	typed := cmp.Or(w.database, s.Settings().Database)
	if w.of == effective.Database {
		typed = w.name
	}
	c, err := pickDatabase(typed, databases)
	if err != nil {
		return nil, err
	}
	object := c.Database
	if w.of != effective.Database {
		err = enter(ctx, s, c, func(s *postgres.Session) (err error) {
			c, object, err = w.read(ctx, s, roles, c.Database.Name.Name)
			return err
		})
	}
	if errors.Is(err, errBarred) {
		return nil, exit.ClusterError(err)
	} else if err != nil {
		return nil, err
	}
	return newLogins(c, effective.Question{Object: object, Privilege: w.privilege, Direct: w.direct}), nil
}

func (w *whoCan) read(ctx context.Context, s *postgres.Session, roles *effective.Roles, database string) (*effective.Catalog, *effective.Object, error) {
	name, err := find(ctx, s, database, w.of, w.name)
	if err != nil {
		return nil, nil, err
	}
	c, err := effective.Read(ctx, s, roles, []effective.Name{name}, []string{w.privilege})
	if err != nil {
		return nil, nil, err
	}
	object := c.Object(name)
	if object == nil {
		return nil, nil, fmt.Errorf("the %s %s has just been dropped or renamed", w.of, name)
	}
	return c, object, nil
}
