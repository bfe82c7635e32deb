package object_test

import (
	"fmt"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/objecttest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

func TestForeignDataWithAwkwardNames(t *testing.T) {
	objecttest.About(t, "Extension", "ForeignServer", "UserMapping")
	f := objecttest.Parallel(t, objecttest.Setting{})
	remote, _ := f.NewPublisher()
	remote.SQL("CREATE TABLE t AS SELECT 42 AS x", "CREATE ROLE far LOGIN PASSWORD 'p=a''s\\s'", "GRANT SELECT ON t TO far")
	f.SQL("CREATE DATABASE app", `CREATE ROLE "a-b"`)

	f.Apply("Extension", "fdw", "name: postgres_fdw, database: app")
	server := f.Apply("ForeignServer", "my-server", fmt.Sprintf(`database: app, fdwName: postgres_fdw, serverOwner: a-b,
		options: {host: 127.0.0.1, port: "%d", dbname: postgres, options: "-c work_mem=1MB"}`, remote.PG.Port))
	mapping := f.Apply("UserMapping", "m", "database: app, userName: PUBLIC, serverName: my-server, options: {user: far}, password: stale password")
	mapping.Reports("options", `{"user":"far"}`)

	mapping.Edit(`password: p=a's\s`).Ready()
	f.Catalog("app", "SELECT count(*) FROM pg_user_mappings WHERE umoptions::text NOT LIKE '%stale%'", "1")
	f.SQLIn("app", `CREATE FOREIGN TABLE t (x int) SERVER "my-server"`)
	f.Catalog("app", "SELECT x FROM t", "42")
	f.Settled(server, mapping, f.Apply("Grant", "use", "role: public, database: app, objectType: foreign server, objects: [my-server], privileges: [USAGE]"))

	mapping.Delete()
	server.DeleteFailing(fault.InUse)
	server.Edit("dropCascade: true").Delete()
	f.Catalog("app", "SELECT count(*) FROM pg_foreign_server", "0")
}

func TestAMappingKeepsAPasswordThatTheAdminCannotSee(t *testing.T) {
	objecttest.About(t, "UserMapping")
	f := objecttest.Parallel(t, objecttest.Setting{Limited: true})
	f.SQL("CREATE ROLE r", "CREATE FOREIGN DATA WRAPPER w", "CREATE SERVER s FOREIGN DATA WRAPPER w", "ALTER SERVER s OWNER TO admin")
	u := f.Apply("UserMapping", "m", "userName: r, serverName: s, options: {user: a, old: x}, password: initial")
	f.Settled(u)
	u.Edit("options: {user: b}, password: null").Ready()
	f.Catalog("postgres", "SELECT o FROM pg_user_mapping, unnest(umoptions) o ORDER BY 1", "password=initial;user=b")
}
