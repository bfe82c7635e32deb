package login

import (
	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// Clouds give tokens for the identity of the provider's pod. It is an
// interface so that kubectl-xpg, which imports this package, links no SDK.
type Clouds interface {
	Tokens(connection.Source, postgres.Settings) (tokens postgres.Tokens, identity string, err error)
}

func usesCloud(spec connection.Spec) bool {
	source := spec.Credentials.Source.Source
	return source == connection.SourceAWS || source == connection.SourceGoogle || source == connection.SourceAzure
}

// addTokens replaces the password, if the config's source is a cloud. The rest
// of the settings must be complete, as AWS signs the address and the user.
func (r Resolver) addTokens(c connection.Config, s *postgres.Settings) (err error) {
	spec := c.Connection()
	source := spec.Credentials.Source
	switch {
	case !usesCloud(spec):
		return nil
	case c.GetNamespace() != "" && !r.AllowNamespacedClouds:
		// Its author would pick the host that gets the token.
		return fault.InvalidProviderConfig.Errorf("the source %s uses the provider's own identity, which a namespace may not; "+
			"use a ClusterProviderConfig, or start the provider with --allow-namespaced-cloud-logins", source.Source)
	case s.SSLMode != "verify-full" && s.SSLMode != "verify-ca":
		return fault.InvalidProviderConfig.Errorf("the source %s sends a token, which only a verified server may get; set spec.sslMode to verify-full or verify-ca", source.Source)
	case s.SSLMode == "verify-ca" && len(s.CA) == 0:
		// Anybody can get a certificate for some name from the system's roots.
		return fault.InvalidProviderConfig.Errorf("the source %s sends a token, and verify-ca with public CAs would accept any server; set spec.caSecretRef, or use verify-full", source.Source)
	}
	s.Password = nil
	s.Tokens, s.Identity, err = r.Clouds.Tokens(source, *s)
	return err
}
