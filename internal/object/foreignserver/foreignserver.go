// Package foreignserver reads a foreign server. Terraform makes all its changes.
package foreignserver

import (
	"context"

	"github.com/xpg-project/provider-postgresql/internal/drift"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/object/internal/options"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/tenancy"
)

// A ForeignServer is postgresql_server.
type ForeignServer struct {
	Name        string          `json:"server_name" sql:"-"`
	Database    string          `json:"database" sql:"-"`
	Wrapper     string          `json:"fdw_name,omitempty" sql:"fdwname"`
	Owner       string          `json:"server_owner,omitempty" sql:"pg_get_userbyid(srvowner)"`
	Type        string          `json:"server_type" sql:"coalesce(srvtype, '')"`
	Version     string          `json:"server_version" sql:"coalesce(srvversion, '')"`
	Options     options.Options `json:"options" sql:"-"`
	DropCascade bool            `json:"drop_cascade" sql:"-"`
}

// ID implements object.Object.
func (s ForeignServer) ID() string { return s.Name }

// Facts are what is read beside the server.
type Facts struct {
	Options []string `sql:"srvoptions"`
}

var table = object.NewTable[ForeignServer, Facts](`JOIN pg_foreign_server s ON srvname = a JOIN pg_foreign_data_wrapper f ON f.oid = srvfdw`, "s.oid")

// Definition is that of the kind ForeignServer.
var Definition = object.Definition[ForeignServer, Facts]{
	Normalize: func(s *ForeignServer) error { return s.Options.Normalize() },
	Classes:   []object.Class{object.ForeignServers},
	Covers:    func(s ForeignServer) []object.Cover { return object.ForeignServers.Whole(s.Database, s.Name) },
	Touches: func(s ForeignServer) tenancy.Touches {
		return tenancy.Listed("ForeignServer").In("database", tenancy.Database, s.Database)
	},
	Read: Read,
	Needs: func(want object.Want[ForeignServer], got object.Got[ForeignServer, Facts]) postgres.Needs {
		return got.Server.NeedsPrivilege("USAGE", "FOREIGN DATA WRAPPER", want.Object.Wrapper).If(!got.Exists)
	},
	Watch: func(_ postgres.Info, s ForeignServer) drift.Probe { return table.Probe(s.Name) },
}

// Read looks the server up.
func Read(ctx context.Context, s *postgres.Session, want object.Want[ForeignServer], got *object.Got[ForeignServer, Facts]) error {
	err := table.Read(ctx, s, got, want.Object.Name)
	got.Object.Options = options.Parse(got.Facts.Options).Public()
	return err
}
