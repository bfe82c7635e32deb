package stack

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

// Superuser is the name of a server's first role, unless it imitates a service.
const Superuser = "postgres"

// nobody runs PostgreSQL for root, which it refuses to run as.
const nobody = 65534

// PostgresOptions change a server from the default.
type PostgresOptions struct {
	// Version defaults to the newest.
	Version tools.Set
	// Settings are server parameters, as name=value. $PGDATA is the data directory.
	Settings []string
	// Files are written into the data directory before the first start.
	Files map[string][]byte
	// SystemID, if set, has the server copied instead of initialised, which saves
	// a second. Two servers with the same one are clones of each other.
	SystemID uint64
	// StandbyOf, if set, makes the server a standby that streams from that one.
	// It has that one's version, and imitates the same service.
	StandbyOf *Postgres
	// LabelProvider loads a security label provider under the names anon and pgaadauth. It needs a C compiler.
	LabelProvider bool
	// Imitates, if set, makes the server look like a managed one. It needs a C compiler.
	Imitates Service
}

// Postgres is a PostgreSQL server on loopback that demands SCRAM logins.
type Postgres struct {
	*Process
	Prefix tools.Prefix
	Host   string
	Port   int
	// Superuser and Password log in as the first role.
	Superuser, Password string
	Imitates            Service

	version  tools.Set
	stack    *Stack
	dir      string
	settings []string
}

// StartPostgres adds a server to the stack.
func (s *Stack) StartPostgres(ctx context.Context, o PostgresOptions) (*Postgres, error) {
	if o.StandbyOf != nil {
		o.Version, o.Imitates = o.StandbyOf.version, o.StandbyOf.Imitates
	}
	if o.Imitates != "" && !slices.Contains(Services, o.Imitates) {
		return nil, fmt.Errorf("there is no imitation of %q; the services are %v", o.Imitates, Services)
	}
	if o.Version.Name == "" {
		o.Version = tools.PostgreSQL18
	}
	prefix, err := o.Version.Install(ctx)
	if err != nil {
		return nil, err
	}
	port, err := FreePort(ctx)
	if err != nil {
		return nil, err
	}
	pg := &Postgres{
		Prefix: prefix, Host: loopback, Port: port, Password: rand.Text(),
		Superuser: cmp.Or(imitations[o.Imitates].superuser, Superuser), Imitates: o.Imitates, version: o.Version,
		stack: s, dir: s.path("postgres-" + strconv.Itoa(port)), settings: slices.Clone(o.Settings),
	}
	s.say("Starting %s on %s", o.Version.Name, address(port))
	if err := pg.create(ctx, o); err != nil {
		return nil, fmt.Errorf("cannot initialise PostgreSQL: %w", err)
	}
	return pg, pg.Start(ctx)
}

// create makes the data directory, and all that goes into it.
func (pg *Postgres) create(ctx context.Context, o PostgresOptions) (err error) {
	switch {
	case o.StandbyOf != nil:
		pg.Password = o.StandbyOf.Password
		err = pg.fill(ctx, "pg_basebackup", "--dbname", o.StandbyOf.URL("postgres"), "--write-recovery-conf", "--checkpoint", "fast")
	case o.SystemID != 0:
		err = pg.copyAs(ctx, o.SystemID)
	case o.Imitates != "":
		// No other server of the stack has this port.
		err = pg.copyAs(ctx, uint64(time.Now().Unix())<<32|uint64(pg.Port)) //nolint:gosec // Both are positive.
	default:
		err = pg.initialise(ctx)
	}
	for name, data := range o.Files {
		err = cmp.Or(err, pg.write(filepath.Join("data", name), data))
	}
	var libraries []string
	if o.LabelProvider {
		// No package of PostgreSQL has a label provider.
		libraries = append(libraries, "label")
	}
	if o.Imitates != "" {
		libraries = append(libraries, "imitate")
		err = cmp.Or(err, pg.imitate())
	}
	if err != nil {
		return err
	}
	return pg.preload(ctx, libraries)
}

func (pg *Postgres) initialise(ctx context.Context) error {
	return pg.fill(ctx, "initdb", "--username", pg.Superuser, "--pwfile", "password", "--auth", "scram-sha-256", "--encoding", "UTF8", "--locale", "C")
}

// fill has a program make the data directory.
func (pg *Postgres) fill(ctx context.Context, program string, args ...string) error {
	// The server's user must be able to pass through the stack's folder.
	if err := errors.Join(os.Chmod(pg.stack.Dir, 0o711), os.Mkdir(pg.dir, 0o700), giveToServer(pg.dir)); err != nil {
		return err
	}
	if err := pg.write("password", []byte(pg.Password)); err != nil {
		return err
	}
	cmd := pg.asServer(exec.CommandContext(ctx, pg.Prefix.Bin(program), append(args, "--pgdata", "data", "--no-sync")...))
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

func (pg *Postgres) write(name string, data []byte) error {
	return writeForServer(filepath.Join(pg.dir, name), data)
}

func writeForServer(path string, data []byte) error {
	return errors.Join(os.WriteFile(path, data, 0o600), giveToServer(path)) //nolint:gosec // The path is in the stack's own folder.
}

func giveToServer(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(path, nobody, nobody)
}

func (pg *Postgres) asServer(cmd *exec.Cmd) *exec.Cmd { return asServerIn(pg.dir, cmd) }

func asServerIn(dir string, cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

// Start runs the server, at first or after Stop, and waits until it answers.
func (pg *Postgres) Start(ctx context.Context) (err error) {
	args := []string{"-D", "data", "-h", pg.Host, "-p", strconv.Itoa(pg.Port)}
	defaults := []string{"unix_socket_directories=", "fsync=off", "wal_level=logical", "log_statement=ddl", "max_connections=200"}
	for _, s := range append(defaults, pg.settings...) {
		args = append(args, "-c", strings.ReplaceAll(s, "$PGDATA", filepath.Join(pg.dir, "data")))
	}
	// SIGINT is PostgreSQL's fast shutdown.
	if pg.Process, err = pg.stack.run(pg.asServer(command(pg.Prefix.Bin("postgres"), args...)), syscall.SIGINT); err != nil {
		return err
	}
	return pg.await(ctx, func(ctx context.Context) error {
		conn, err := pg.Connect(ctx, "postgres")
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
}

// Promote makes a standby a primary, and waits until it takes writes.
func (pg *Postgres) Promote(ctx context.Context) error {
	conn, err := pg.Connect(ctx, "postgres")
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var promoted bool
	if err := conn.QueryRow(ctx, "SELECT pg_promote()").Scan(&promoted); err != nil {
		return fmt.Errorf("cannot promote %s: %w", pg.Address(), err)
	}
	if !promoted {
		return fmt.Errorf("%s is still a standby:\n%s", pg.Address(), pg.Tail(20))
	}
	return nil
}

// Address is host:port.
func (pg *Postgres) Address() string { return address(pg.Port) }

// URL logs in to a database as the superuser.
func (pg *Postgres) URL(database string) string {
	u := url.URL{Scheme: "postgresql", User: url.UserPassword(pg.Superuser, pg.Password), Host: address(pg.Port), RawQuery: "sslmode=disable"}
	u.Path = "/" + database
	return u.String()
}

// Connect opens a connection as the superuser.
func (pg *Postgres) Connect(ctx context.Context, database string) (*pgx.Conn, error) {
	cfg, err := pgx.ParseConfig(pg.URL("postgres"))
	if err != nil {
		return nil, err
	}
	cfg.Database = database
	return pgx.ConnectConfig(ctx, cfg)
}

// Credentials are the keys of a Secret that logs in as the superuser.
func (pg *Postgres) Credentials() map[string]string {
	return map[string]string{"host": pg.Host, "port": strconv.Itoa(pg.Port), "username": pg.Superuser, "password": pg.Password}
}

// Remove stops the server and deletes its data, ahead of the rest of the stack.
func (pg *Postgres) Remove() error {
	pg.Stop()
	return os.RemoveAll(pg.dir)
}
