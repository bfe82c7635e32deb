// Package cloud gets the short-lived tokens that AWS, Google and Azure take in
// place of the admin's password, for the identity of the provider's pod.
//
// It uses none of the SDKs' default chains, as each of them ends by probing a
// metadata address. Nothing is contacted until a token is asked for.
package cloud

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"k8s.io/utils/lru"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// mostLogins bounds the tokens that are kept. A login that gives way only has to get a new one.
const mostLogins = 1024

// An issuer is one cloud, set up for one login.
type issuer interface {
	// mint gets a new token, and makes every request with the client. An error
	// is shown to users only if it has a fault.Reason.
	mint(context.Context, *http.Client) (token, error)
	// advice is the next step after the cloud has refused.
	advice() string
}

// Clouds shares tokens between all who log in as the same user to the same server.
type Clouds struct {
	transport http.RoundTripper
	// googleIAM is a field, as Google has no variable that moves it.
	googleIAM string

	mu     sync.Mutex
	caches *lru.Cache
}

// New returns Clouds that make all their requests through the transport.
func New(transport http.RoundTripper) *Clouds {
	return &Clouds{transport: transport, googleIAM: "https://iamcredentials.googleapis.com", caches: lru.New(mostLogins)}
}

// Tokens returns the tokens for a login, and a text that tells them from all others.
func (c *Clouds) Tokens(source connection.Source, s postgres.Settings) (postgres.Tokens, string, error) {
	from, err := c.issuer(source, s)
	if err != nil {
		return nil, "", err
	}
	// Some tokens would fit several servers, but then one server's refusal would cost all of them theirs.
	identity := fmt.Sprintf("%q", []any{source.Source, source.AWS, source.Google, source.Azure, s.Address(), s.Username})

	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.caches.Get(identity); ok {
		return known.(*cache), identity, nil
	}
	tokens := &cache{mint: func(ctx context.Context) (token, error) {
		t, err := exchange(ctx, c.transport, from)
		if err != nil {
			return token{}, fault.ReasonOf(err).Errorf("cannot get a token from %s: %w", source.Source, err)
		}
		return t, nil
	}}
	c.caches.Add(identity, tokens)
	return tokens, identity, nil
}

func (c *Clouds) issuer(source connection.Source, s postgres.Settings) (issuer, error) {
	switch source.Source {
	case connection.SourceAWS:
		return newAWS(source.AWS, s)
	case connection.SourceGoogle:
		return newGoogle(source.Google, c.googleIAM)
	case connection.SourceAzure:
		return newAzure(source.Azure)
	default:
		return nil, fault.InvalidProviderConfig.Errorf("spec.credentials.source %q is not a cloud", source.Source)
	}
}

// readFileIn reads the file that a variable names. The kubelet replaces such files, so none is kept.
func readFileIn(variable string) (string, error) {
	text, err := os.ReadFile(os.Getenv(variable)) //nolint:gosec // The operator sets the variable, and no resource can.
	if err != nil {
		return "", fault.AuthenticationFailed.Errorf("%w; check %s and the volumes of the provider's pod", err, variable)
	}
	return strings.TrimSpace(string(text)), nil
}
