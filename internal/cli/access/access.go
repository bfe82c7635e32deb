package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/cli/server"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/postgres/effective"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

// A survey collects one role's holdings.
type survey struct {
	options
	roles *effective.Roles
	role  *effective.Role
	found holdings
}

// NewCommand returns the access command.
func NewCommand(c *cluster.Client, streams genericiooptions.IOStreams) *cobra.Command {
	v := &survey{options: options{streams: streams, server: server.Flags{Cluster: c}, formats: []string{"wide", "json", "csv"}}}
	cmd := &cobra.Command{
		Use:   "access ROLE",
		Short: "Show what a role can really do in each database, what it owns, and its sessions",
		Long: `Show what a PostgreSQL role can really do in each database, what it owns, and its open
sessions. It follows the same paths as who-can. Objects with equal access share a row;
-o wide lists each one.

` + unseen,
		Example: `  kubectl xpg access carol
  kubectl xpg access alice@example.com --dsn "$PRODUCTION" -o csv > alice.csv`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return exit.UsageError(cmd, errors.New("give the name of one role, as PostgreSQL has it"))
			}
			return v.answer(cmd, func(ctx context.Context, s *postgres.Session, roles *effective.Roles) (_ report, err error) {
				v.roles = roles
				if v.role, err = pick("role", args[0], roles.All, func(r *effective.Role) string { return r.Name }); err != nil {
					return nil, err
				}
				return &v.found, v.run(ctx, s)
			})
		},
	}
	v.addTo(cmd, "Look only into this database")
	return cmd
}

func (v *survey) note(format string, args ...any) {
	v.found.Notes = append(v.found.Notes, fmt.Sprintf(format, args...))
}

func (v *survey) warn(format string, args ...any) {
	v.found.Warnings = append(v.found.Warnings, fmt.Sprintf(format, args...))
}

func (v *survey) run(ctx context.Context, s *postgres.Session) error {
	v.describe(s.Info)
	databases, err := effective.ReadDatabases(ctx, s, v.roles)
	if err != nil {
		return err
	}
	if v.database != "" {
		only, err := pickDatabase(v.database, databases)
		if err != nil {
			return err
		}
		databases = []*effective.Catalog{only}
	}
	// They come first, before we have more sessions of our own.
	if err := v.sessions(ctx, s); err != nil {
		return fmt.Errorf("cannot read the sessions: %w", err)
	}
	if err := v.owned(ctx, s, ""); err != nil {
		return err
	}
	progress := output.NewProgress(v.streams.ErrOut)
	defer progress.Done()
	var shutOut []string
	for _, c := range databases {
		name := c.Database.Name.Name
		if name == "template0" && c.Closed {
			continue
		}
		progress.Say("Reading database %s", name)
		// A group's members bring their own CONNECT, and a disabled login may be enabled again.
		connects := !v.found.Login || c.Reach(v.role).Connects()
		if !connects {
			shutOut = append(shutOut, name)
		}
		if err := v.visit(ctx, s, c, connects); err != nil {
			return err
		}
	}
	if shutOut != nil {
		v.note("It cannot connect to %s.", names.Few(shutOut))
	}
	return nil
}

func (v *survey) describe(server postgres.Info) {
	r := v.role
	v.found = holdings{Role: r.Name, Login: r.Login && !r.Barred, Superuser: r.Superuser, Expired: r.Expired, Rights: []right{}, Owns: []owned{}, major: server.Major}
	if !v.found.Login {
		v.note("%s cannot log in. This is what it could do in each database that it was let into.", r.Name)
	} else if r.Expired {
		v.note("The password of %s has expired. That stops only logins by password.", r.Name)
	}
	if r.Name == server.Bootstrap {
		v.warn("what %s owns is left out, as PostgreSQL does not record that for its first superuser", r.Name)
	}
}

// visit turns a database that cannot be read into a warning, as long as the server is still there.
func (v *survey) visit(ctx context.Context, s *postgres.Session, c *effective.Catalog, connects bool) error {
	name := c.Database.Name.Name
	var owns int
	err := s.QueryRow(ctx, `SELECT count(*) `+ownedIn, v.role.OID, name).Scan(&owns)
	if err != nil || !connects && owns == 0 {
		return err
	}
	err = enter(ctx, s, c, func(s *postgres.Session) error {
		if connects {
			all, err := effective.ReadAll(ctx, s, v.roles)
			if err != nil {
				return err
			}
			c = all
		}
		return v.owned(ctx, s, name)
	})
	if connects {
		v.found.add(name, c.Reach(v.role).Rights(v.direct))
	}
	if err == nil {
		return nil
	}
	if _, lost := s.Exists(ctx, "SELECT"); lost != nil {
		return lost
	}
	if owns > 0 {
		name += fmt.Sprintf(", with %s that %s owns,", output.Counted(owns, "object"), v.role.Name)
	}
	v.warn("the inside of %s is left out: %v", name, err)
	return nil
}

// ownedIn is for the role $1 in the database $2, or outside all databases for "".
const ownedIn = `FROM pg_shdepend d WHERE refclassid = 'pg_authid'::regclass AND refobjid = $1 AND deptype = 'o'
	AND dbid = coalesce((SELECT oid FROM pg_database WHERE datname = $2), 0)`

func (v *survey) owned(ctx context.Context, s *postgres.Session, database string) error {
	rows, err := s.Query(ctx, `SELECT $2::text, type, identity FROM (SELECT classid, objid `+ownedIn+`) d, pg_identify_object(classid, objid, 0)
		WHERE identity IS NOT NULL ORDER BY type COLLATE "C", identity COLLATE "C"`, v.role.OID, database)
	if err == nil {
		v.found.Owns, err = pgx.AppendRows(v.found.Owns, rows, pgx.RowToStructByPos[owned])
	}
	if err != nil {
		return fmt.Errorf("cannot read what the role owns: %w", err)
	}
	return nil
}

// sessions never reads a statement, as that may hold a password.
func (v *survey) sessions(ctx context.Context, s *postgres.Session) error {
	rows, err := s.Query(ctx, `SELECT pid, coalesce(datname, '')::text, application_name, coalesce(host(client_addr), ''), coalesce(state, ''), backend_start
		FROM pg_stat_activity WHERE usesysid = $1 AND pid <> pg_backend_pid() AND (backend_type IN ('client backend', 'walsender') OR backend_type IS NULL AND datid IS NOT NULL)
		ORDER BY 2, 3, 1`, v.role.OID)
	if err != nil {
		return err
	}
	if v.found.Sessions, err = pgx.CollectRows(rows, pgx.RowToStructByPos[session]); err != nil {
		return err
	}
	if len(v.found.Sessions) == 0 {
		v.note("It has no open sessions.")
	} else if v.found.Sessions[0].Since == nil {
		v.warn("the client, state and start of each session are left out, as the login %s lacks pg_read_all_stats", s.Settings().Username)
	}
	return nil
}
