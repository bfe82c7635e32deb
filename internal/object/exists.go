package object

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// Existence has, for each kind that a field can name, the query that returns a
// row if the object named $1 exists.
var Existence = map[string]string{
	"Role":          `SELECT FROM pg_roles WHERE rolname = $1 OR $1 = 'public'`,
	"Database":      `SELECT FROM pg_database WHERE datname = $1`,
	"Schema":        `SELECT FROM pg_namespace WHERE nspname = $1`,
	"ForeignServer": `SELECT FROM pg_foreign_server WHERE srvname = $1`,
	// A field that refers to an Extension names its wrapper.
	"Extension": `SELECT FROM pg_foreign_data_wrapper WHERE fdwname = $1`,
}

// Exists reports whether the server has the object of that kind and name.
func Exists(ctx context.Context, s *postgres.Session, kindName, name string) (bool, error) {
	return postgres.Once(s, "exists/"+kindName+"/"+name, func() (bool, error) { return s.Exists(ctx, Existence[kindName], name) })
}
