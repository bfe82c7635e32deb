package connector

import (
	"context"
	"fmt"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
	"github.com/xpg-project/provider-postgresql/internal/terraform/plugin"
)

// A server is one that has just answered a login.
type server struct {
	login.Login
	postgres.Info
}

// reach logs in with a config, and calls fn while it is connected.
func (s Shared) reach(ctx context.Context, w requeue.Waiter, config connection.Config, fn func(*postgres.Session, server) error) (at server, err error) {
	if at.Login, err = s.Logins.Login(ctx, w, config); err != nil {
		return at, err
	}
	err = s.Servers.Use(ctx, at.Source, at.Settings, func(session *postgres.Session) error {
		at.Info = session.Info
		return fn(session, at)
	})
	return at, err
}

type clientCert struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
}

// plugin is how the Terraform provider reaches one of the server's databases.
func (d *driver) plugin(database string) (source string, s plugin.Settings) {
	at := d.server
	s.Env, s.Files = []string{"PGAPPNAME=" + postgres.ApplicationName}, map[string][]byte{}
	s.Config = kind.Values{
		"host":            kind.Encode(at.URLHost()),
		"port":            kind.Encode(at.Port),
		"database":        kind.Encode(database),
		"username":        kind.Encode(at.Username),
		"password":        kind.Encode(string(at.Password)),
		"sslmode":         kind.Encode(at.SSLMode),
		"connect_timeout": kind.Encode(postgres.ConnectTimeout.Seconds()),
		// A user name map can make the two differ.
		"database_username": kind.Encode(at.Admin),
		// It only adds reads of secrets, which we do ourselves.
		"superuser": kind.Encode(false),
		// Its own limit can deadlock it. Writers is the limit instead.
		"max_connections":  kind.Encode(0),
		"expected_version": kind.Encode(fmt.Sprintf("%d.0.0", at.Major)),
	}
	if at.CA != nil {
		s.Files["ca.crt"], s.Config["sslrootcert"] = at.CA, kind.Encode("ca.crt")
	}
	if at.SSLMode == "verify-ca" || at.SSLMode == "require" && at.CA != nil {
		// With SNI its driver checks the host name too, which these modes must not.
		s.Env = append(s.Env, "PGSSLSNI=0")
	}
	if at.Cert != nil {
		s.Files["tls.crt"], s.Files["tls.key"] = at.Cert, at.Key
		s.Config["clientcert"] = kind.Encode([]clientCert{{Cert: "tls.crt", Key: "tls.key"}})
	}
	if d.tenant.Shared && !d.kind.UsesSearchPath {
		// Its queries are unqualified, so a database's owner could plant an
		// operator that the admin would then run.
		s.Env = append(s.Env, "PGOPTIONS=-c search_path=pg_catalog,pg_temp")
		return at.Source + "/guarded/" + database, s
	}
	return at.Source + "/plain/" + database, s
}
