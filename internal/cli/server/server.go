// Package server reaches PostgreSQL for the commands that read it: by --dsn, or through a provider config in the cluster.
package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	kerrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
	"github.com/xpg-project/provider-postgresql/internal/connector/login"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/kube/requeue"
	"github.com/xpg-project/provider-postgresql/internal/kube/secrets"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// Flags say how to reach a server.
type Flags struct {
	Cluster *cluster.Client

	dsn string
	cmd *cobra.Command
}

// AddTo adds --dsn to a command.
func (f *Flags) AddTo(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().StringVar(&f.dsn, "dsn", "", "libpq URI or keyword string of the server, completed from the PG* variables and .pgpass. With it, no cluster is used")
}

// Direct reports whether --dsn was given. It may be empty, if the environment has all of it.
func (f *Flags) Direct() bool { return f.cmd.Flags().Changed("dsn") }

// Logins finds the login of each config. With --dsn, all configs lead to that one server.
func (f *Flags) Logins() (login.Resolver, error) {
	if f.Direct() {
		settings, err := postgres.FromDSN(f.dsn)
		if err != nil {
			return login.Resolver{}, fmt.Errorf("--dsn: %w", err)
		}
		return login.Resolver{Fixed: &settings}, nil
	}
	api, err := f.Cluster.Typed()
	return login.Resolver{Client: api, Secrets: secrets.Direct(api), Clouds: noClouds{}, AllowNamespacedClouds: true}, err
}

// Use calls fn with a read-only session on the server of --dsn, or else of a config. The session's In reaches other databases.
func (f *Flags) Use(ctx context.Context, config requeue.Key, fn func(*postgres.Session) error) error {
	logins, err := f.Logins()
	if err != nil {
		return err
	}
	l, err := logins.LoginOf(ctx, config)
	if err != nil {
		return Blame(fmt.Errorf("cannot use %s %q: %w", config.Kind, config.Name, err))
	}
	servers := postgres.NewReader()
	defer servers.Close()
	entered := false
	err = servers.Use(ctx, l.Source, l.Settings, func(s *postgres.Session) error {
		entered = true
		return fn(s)
	})
	if err != nil && !entered {
		return exit.ClusterError(err)
	}
	return Blame(err)
}

// Blame gives an error the exit code for no connection, if that is what it says.
func Blame(err error) error {
	if err == nil {
		return nil
	}
	_, byAPI := errors.AsType[*kerrors.StatusError](err)
	reason := fault.ReasonOf(postgres.Classify(err))
	if reason == fault.ServerUnreachable || reason == fault.AuthenticationFailed || byAPI && !kerrors.IsNotFound(err) {
		return exit.ClusterError(err)
	}
	return err
}

// noClouds stands in for the SDKs, as the caller does not have the identity of the provider's pod.
type noClouds struct{}

func (noClouds) Tokens(source connection.Source, _ postgres.Settings) (postgres.Tokens, string, error) {
	return nil, "", fault.AuthenticationFailed.Errorf("the source %s logs in as the provider's pod; pass --dsn, with a token of your own in PGPASSWORD", source.Source)
}
