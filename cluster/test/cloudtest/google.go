package cloudtest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"
)

// The pod may impersonate OtherAccount. A key file stands for KeyOwner, and a federation file for Federated.
const (
	OtherAccount = "databases@example.iam.gserviceaccount.com"
	KeyOwner     = "key@example.iam.gserviceaccount.com"
	Federated    = "federated"

	googleLogin    = "https://www.googleapis.com/auth/sqlservice.login"
	googlePlatform = "https://www.googleapis.com/auth/cloud-platform"
)

var googleKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

// GoogleKey is the environment of a pod with a service account's key. Workload Identity needs none.
func (c *Cloud) GoogleKey() []string {
	key := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(googleKey())})
	return c.GoogleFile(fmt.Sprintf(`{"type": "service_account", "client_email": %q, "private_key": %q, "token_uri": %q}`, KeyOwner, key, c.URL()+"/google/token"))
}

// GoogleFederation is the environment of a pod outside GKE that trades its own token for Google's.
func (c *Cloud) GoogleFederation() []string {
	return c.GoogleFile(fmt.Sprintf(`{"type": "external_account", "audience": "pool", "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
		"token_url": %q, "credential_source": {"file": %q}}`, c.URL()+"/google/sts", c.ProofFile()))
}

// GoogleFile is the environment of a pod whose credentials file has that text.
func (c *Cloud) GoogleFile(text string) []string {
	return []string{"GOOGLE_APPLICATION_CREDENTIALS=" + c.write("google.json", text)}
}

func (c *Cloud) routeGoogle(routes *http.ServeMux) {
	const invalidGrant = `{"error": "invalid_grant", "error_description": %q}`
	routes.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/token", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Metadata-Flavor") != "Google" {
			c.refuse(w, http.StatusForbidden, "%s")
			return
		}
		c.bearer(w, Pod, r.FormValue("scopes"))
	})
	routes.HandleFunc("POST /google/token", func(w http.ResponseWriter, r *http.Request) {
		if claims, ok := verified(r.FormValue("assertion")); ok {
			c.bearer(w, claims.Iss, claims.Scope)
			return
		}
		c.refuse(w, http.StatusBadRequest, invalidGrant)
	})
	routes.HandleFunc("POST /google/sts", func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("subject_token") != c.proof {
			c.refuse(w, http.StatusBadRequest, invalidGrant)
			return
		}
		c.bearer(w, Federated, r.FormValue("scope"))
	})
	routes.HandleFunc("POST /v1/projects/-/serviceAccounts/{call}", func(w http.ResponseWriter, r *http.Request) {
		var body struct{ Scope []string }
		caller := c.issued[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		if json.NewDecoder(r.Body).Decode(&body) != nil || caller.scope != googlePlatform || r.PathValue("call") != OtherAccount+":generateAccessToken" {
			c.refuse(w, http.StatusForbidden, `{"error": {"code": 403, "message": %q, "status": "PERMISSION_DENIED"}}`)
			return
		}
		reply(w, map[string]any{"accessToken": c.issue(OtherAccount, strings.Join(body.Scope, " ")), "expireTime": time.Now().Add(c.life).UTC()})
	})
}

// verified returns the claims of a JWT that googleKey has signed.
func verified(jwt string) (claims struct{ Iss, Scope string }, ok bool) {
	parts := strings.Split(jwt, ".")
	if len(parts) != 3 {
		return claims, false
	}
	// What is malformed fails the checks below.
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	sum := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	ok = rsa.VerifyPKCS1v15(&googleKey().PublicKey, crypto.SHA256, sum[:], signature) == nil && json.Unmarshal(payload, &claims) == nil
	return claims, ok
}
