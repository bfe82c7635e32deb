// Package cloudtest imitates, on loopback, the parts of AWS, Google and Azure
// that give out tokens, and a database server that takes them as passwords.
package cloudtest

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// Pod is whom a token stands for, unless another identity was asked for.
const Pod = "pod"

// A Cloud is all three clouds, until the test ends.
type Cloud struct {
	t   *testing.T
	dir string
	// Both servers have the same routes.
	plain, secure *httptest.Server

	mu       sync.Mutex
	life     time.Duration
	outage   int
	requests int
	// proof is the pod's ServiceAccount token.
	proof   string
	secrets []string
	issued  map[string]grant
}

// A grant is what an access token, or an access key of AWS, is good for.
type grant struct {
	who, scope      string
	secret, session string
	expires         time.Time
}

// Start serves clouds whose tokens have that life.
func Start(t *testing.T, life time.Duration) *Cloud {
	c := &Cloud{t: t, dir: t.TempDir(), life: life, issued: map[string]grant{}}
	routes := http.NewServeMux()
	c.routeAWS(routes)
	c.routeGoogle(routes)
	c.routeAzure(routes)
	serve := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.requests++; c.outage != 0 {
			c.refuse(w, c.outage, `{"message": %q}`)
			return
		}
		routes.ServeHTTP(w, r)
	})
	c.plain, c.secure = httptest.NewServer(serve), httptest.NewTLSServer(serve)
	t.Cleanup(c.plain.Close)
	t.Cleanup(c.secure.Close)
	c.ReplaceProof()
	return c
}

// URL is where the cloud's APIs are served with TLS.
func (c *Cloud) URL() string { return c.secure.URL }

// CA is the PEM certificate of the cloud, and of each Front.
func (c *Cloud) CA() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.secure.Certificate().Raw}))
}

// Environment points every endpoint at the mocks, and blanks any real identity of this process.
func (c *Cloud) Environment() []string {
	env := []string{
		"HOME=" + c.t.TempDir(), "SSL_CERT_FILE=" + c.write("ca.crt", c.CA()),
		"AWS_ENDPOINT_URL_STS=" + c.secure.URL + "/sts", "GCE_METADATA_HOST=" + c.plain.Listener.Addr().String(), "AZURE_AUTHORITY_HOST=" + c.secure.URL + "/",
	}
	for _, name := range []string{
		"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS",
		"AZURE_CLIENT_ID", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE",
	} {
		env = append(env, name+"=")
	}
	return env
}

// Transport trusts the mocks. Asked for anything but loopback, it dials nothing and fails the test.
func (c *Cloud) Transport() http.RoundTripper {
	transport := c.secure.Client().Transport.(*http.Transport).Clone()
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, _, _ := net.SplitHostPort(address); !net.ParseIP(host).IsLoopback() {
			c.t.Errorf("an SDK asked for %s", address)
			return nil, errors.New("not on loopback")
		}
		return (&net.Dialer{}).DialContext(ctx, network, address)
	}
	c.t.Cleanup(transport.CloseIdleConnections)
	return transport
}

// Fence does for another process what Transport does for this one. Its variables
// send all that is not for loopback to a proxy, which refuses and fails the test.
func Fence(t *testing.T) []string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the provider asked for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	return []string{"HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL, "http_proxy=" + proxy.URL, "https_proxy=" + proxy.URL, "NO_PROXY=", "no_proxy="}
}

// ReplaceProof rotates the pod's token file, as the kubelet does. The old content is then refused.
func (c *Cloud) ReplaceProof() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.proof = c.newSecret()
	c.write("proof", c.proof)
}

// ProofFile is the path of the pod's token file.
func (c *Cloud) ProofFile() string { return filepath.Join(c.dir, "proof") }

// Fail answers every request with the status, or works again at 0.
func (c *Cloud) Fail(status int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outage = status
}

// Revoke makes all that was given out so far worthless.
func (c *Cloud) Revoke() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.issued)
}

// Requests counts all that have arrived.
func (c *Cloud) Requests() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests
}

// Secrets are all proofs, keys and tokens so far, and the signatures of AWS's tokens that were checked.
func (c *Cloud) Secrets() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.secrets)
}

// Check decides on a password as the server at that address would, and says whom it stands for.
func (c *Cloud) Check(address, user, password string) (who string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g, ok := c.issued[password]
	if !ok {
		if g, err = c.checkSignature(address, user, password); err != nil {
			return "", err
		}
	} else if g.scope != googleLogin && g.scope != azureLogin {
		return "", fmt.Errorf("the token has the scope %q", g.scope)
	}
	if time.Now().After(g.expires) {
		return "", errors.New("the token has expired")
	}
	return g.who, nil
}

func (c *Cloud) newSecret() string {
	c.secrets = append(c.secrets, "s3cret-"+rand.Text())
	return c.secrets[len(c.secrets)-1]
}

func (c *Cloud) issue(who, scope string) (token string) {
	token = c.newSecret()
	c.issued[token] = grant{who: who, scope: scope, expires: time.Now().Add(c.life)}
	return token
}

// bearer answers as an OAuth server does.
func (c *Cloud) bearer(w http.ResponseWriter, who, scope string) {
	reply(w, map[string]any{"access_token": c.issue(who, scope), "token_type": "Bearer", "expires_in": int(c.life.Seconds())})
}

// refuse fills the format with the worst that a cloud could say: a secret, and a text that changes each time.
func (c *Cloud) refuse(w http.ResponseWriter, status int, format string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, format, fmt.Sprintf("request %d with %s failed", c.requests, c.proof))
}

func reply(w http.ResponseWriter, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // The client has gone, or will say what it missed.
}

func (c *Cloud) write(name, text string) (path string) {
	path = filepath.Join(c.dir, name)
	if err := errors.Join(os.WriteFile(path+".new", []byte(text), 0o600), os.Rename(path+".new", path)); err != nil {
		c.t.Fatal(err)
	}
	return path
}
