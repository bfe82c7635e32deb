package stack

import (
	"context"
	"embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed imitations/*.sql
var scripts embed.FS

const createAdmin = `CREATE ROLE :"admin" LOGIN CREATEROLE CREATEDB PASSWORD :'password';` + "\n"

// prepare runs the service's script on a new server, and leaves the server stopped.
func (pg *Postgres) prepare(ctx context.Context) error {
	script, err := scripts.ReadFile("imitations/" + string(pg.Imitates) + ".sql")
	if err != nil {
		return err
	}
	// A recycled segment would be one more to copy.
	pg.settings = []string{"wal_recycle=off", "autovacuum=off", "shared_buffers=16MB"}
	if err := pg.Start(ctx); err != nil {
		return err
	}
	defer pg.Stop()
	admin := pg.Admin()
	psql := pg.asServer(exec.CommandContext(ctx, pg.Prefix.Bin("psql"), "-Xqw", "-v", "ON_ERROR_STOP=1",
		"-v", "admin="+admin.Username, "-v", "password="+admin.Password, pg.URL("postgres")))
	psql.Stdin = strings.NewReader(createAdmin + string(script))
	if out, err := psql.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot imitate %s: %w\n%s", pg.Imitates, err, out)
	}
	return nil
}

// imitate adds what is not in the catalog: lines of pg_hba.conf, and the parameters of testdata/imitate.c.
func (pg *Postgres) imitate() error {
	service := imitations[pg.Imitates]
	pg.settings = append(pg.settings,
		"imitate.service="+string(pg.Imitates), "imitate.admins="+service.admins, "imitate.reserved="+strings.Join(service.reserved, ","))
	name := filepath.Join("data", "pg_hba.conf")
	rest, err := os.ReadFile(filepath.Join(pg.dir, name))
	if err != nil {
		return err
	}
	return pg.write(name, append([]byte(service.hba), rest...))
}

// Admin is the login that the imitated service gives its customer. On a stock server it is the superuser.
func (pg *Postgres) Admin() Login {
	if pg.Imitates == "" {
		return Login{pg.Superuser, pg.Password}
	}
	return imitations[pg.Imitates].admin
}

// AdminCredentials are the keys of a Secret that logs in as Admin.
func (pg *Postgres) AdminCredentials() map[string]string {
	keys, admin := pg.Credentials(), pg.Admin()
	keys["username"], keys["password"] = admin.Username, admin.Password
	return keys
}
