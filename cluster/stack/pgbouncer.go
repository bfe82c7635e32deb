package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// A PoolMode says for how long a client of PgBouncer keeps a server connection.
type PoolMode string

// The pool modes.
const (
	SessionPooling     PoolMode = "session"
	TransactionPooling PoolMode = "transaction"
)

// PgBouncerOptions change a pooler from PgBouncer's defaults.
type PgBouncerOptions struct {
	// Mode defaults to SessionPooling.
	Mode PoolMode
	// PoolSize is the number of server connections for each user and database. It defaults to 20.
	PoolSize int
	// Settings are further lines of the section [pgbouncer], as name=value.
	Settings []string
}

// PgBouncer is a pooler on loopback for all roles and databases of one server.
//
// It looks passwords up as the superuser, in the database that a client asks
// for, and keeps that connection. Only a superuser can end it to drop the database.
type PgBouncer struct {
	*Process
	Host string
	Port int
}

const pgBouncerConfig = `[databases]
* = host=%s port=%d

[pgbouncer]
listen_addr = %s
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
auth_user = %s
pool_mode = %s
default_pool_size = %d
%s
`

// StartPgBouncer adds a pooler for a server to the stack.
func (s *Stack) StartPgBouncer(ctx context.Context, pg *Postgres, o PgBouncerOptions) (*PgBouncer, error) {
	program, err := findPgBouncer()
	if err != nil {
		return nil, err
	}
	port, err := FreePort(ctx)
	if err != nil {
		return nil, err
	}
	b, dir := &PgBouncer{Host: loopback, Port: port}, s.path("pgbouncer-"+strconv.Itoa(port))
	s.say("Starting PgBouncer on %s", b.Address())
	config := fmt.Appendf(nil, pgBouncerConfig, pg.Host, pg.Port, b.Host, b.Port, pg.Superuser,
		cmp.Or(o.Mode, SessionPooling), cmp.Or(o.PoolSize, 20), strings.Join(o.Settings, "\n"))
	if err := errors.Join(
		os.Mkdir(dir, 0o700), giveToServer(dir),
		writeForServer(filepath.Join(dir, "pgbouncer.ini"), config),
		writeForServer(filepath.Join(dir, "users"), fmt.Appendf(nil, "%q %q\n", pg.Superuser, pg.Password)),
	); err != nil {
		return nil, fmt.Errorf("cannot configure PgBouncer: %w", err)
	}
	// It has nothing to save, and which other signal ends it at once depends on its version.
	if b.Process, err = s.run(asServerIn(dir, command(program, "pgbouncer.ini")), syscall.SIGKILL); err != nil {
		return nil, err
	}
	// A login would leave a connection in the pool.
	return b, b.await(ctx, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Address())
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Address is host:port.
func (b *PgBouncer) Address() string { return address(b.Port) }

func findPgBouncer() (string, error) {
	// Debian's is not on an ordinary user's PATH.
	for _, name := range []string{"pgbouncer", "/usr/sbin/pgbouncer"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("there is no pgbouncer on PATH or in /usr/sbin; install it, as with: sudo apt-get install pgbouncer")
}
