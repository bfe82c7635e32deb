package cloudtest

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// Region is where the databases are. The pod may assume OtherRole, with ExternalID.
const (
	Region     = "eu-west-1"
	OtherRole  = "arn:aws:iam::444455556666:role/databases"
	ExternalID = "platform"

	podRole = "arn:aws:iam::111122223333:role/provider"
)

// IRSA is the environment of a pod whose ServiceAccount names a role.
func (c *Cloud) IRSA() []string {
	return []string{"AWS_REGION=" + Region, "AWS_ROLE_ARN=" + podRole, "AWS_WEB_IDENTITY_TOKEN_FILE=" + c.ProofFile()}
}

// PodIdentity is the environment of a pod with an association in EKS Pod Identity.
func (c *Cloud) PodIdentity() []string {
	return []string{"AWS_REGION=" + Region, "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + c.plain.URL + "/v1/credentials", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=" + c.ProofFile()}
}

// AccessKeys is the environment of a pod with a user's lasting keys.
func (c *Cloud) AccessKeys() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	id, g := "AKIA"+rand.Text(), grant{who: Pod, secret: c.newSecret(), expires: time.Now().Add(24 * time.Hour)}
	c.issued[id] = g
	return []string{"AWS_REGION=" + Region, "AWS_ACCESS_KEY_ID=" + id, "AWS_SECRET_ACCESS_KEY=" + g.secret}
}

func (c *Cloud) newSession(who string) (id string, g grant) {
	id, g = "ASIA"+rand.Text(), grant{who: who, secret: c.newSecret(), session: c.newSecret(), expires: time.Now().Add(c.life).UTC()}
	c.issued[id] = g
	return id, g
}

func (c *Cloud) routeAWS(routes *http.ServeMux) {
	routes.HandleFunc("POST /sts", c.serveSTS)
	routes.HandleFunc("GET /v1/credentials", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != c.proof {
			c.refuse(w, http.StatusBadRequest, `{"code": "InvalidTokenException", "message": %q}`)
			return
		}
		id, g := c.newSession(Pod)
		reply(w, map[string]any{"AccessKeyId": id, "SecretAccessKey": g.secret, "Token": g.session, "Expiration": g.expires})
	})
}

var signer = regexp.MustCompile(`Credential=(\w+)/`)

func (c *Cloud) serveSTS(w http.ResponseWriter, r *http.Request) {
	var caller grant
	if m := signer.FindStringSubmatch(r.Header.Get("Authorization")); m != nil {
		caller = c.issued[m[1]]
	}
	action, role, who := r.FormValue("Action"), r.FormValue("RoleArn"), Pod
	switch {
	case action == "AssumeRoleWithWebIdentity" && role == podRole && r.FormValue("WebIdentityToken") == c.proof:
	case action == "AssumeRole" && role == OtherRole && r.FormValue("ExternalId") == ExternalID &&
		caller.who == Pod && caller.session == r.Header.Get("X-Amz-Security-Token"):
		who = OtherRole
	default:
		c.refuse(w, http.StatusForbidden, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>%s</Message></Error></ErrorResponse>`)
		return
	}
	id, g := c.newSession(who)
	//nolint:gosec // The action is one of the two above.
	fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
		<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
		action, id, g.secret, g.session, g.expires.Format("2006-01-02T15:04:05.000Z"))
}

// checkSignature works out Signature Version 4 without the SDK, for this server's own address and region.
func (c *Cloud) checkSignature(address, user, token string) (grant, error) {
	_, rawQuery, _ := strings.Cut(token, "?")
	query, _ := url.ParseQuery(rawQuery) // What is malformed has no known key.
	id, _, _ := strings.Cut(query.Get("X-Amz-Credential"), "/")
	g, ok := c.issued[id]
	stamp, signature := query.Get("X-Amz-Date"), query.Get("X-Amz-Signature")
	signed, err := time.Parse("20060102T150405Z", stamp)
	if !ok || err != nil || g.session != query.Get("X-Amz-Security-Token") {
		return grant{}, errors.New("the token is unknown")
	}
	c.secrets = append(c.secrets, signature)
	if query.Get("Action") != "connect" || query.Get("DBUser") != user || time.Since(signed) > 15*time.Minute {
		return grant{}, errors.New("the token is not for this login")
	}

	query.Del("X-Amz-Signature")
	request := strings.Join([]string{"GET", "/", strings.ReplaceAll(query.Encode(), "+", "%20"), "host:" + address, "", "host", digest("")}, "\n")
	scope := []string{stamp[:8], Region, "rds-db", "aws4_request"}
	sum := []byte("AWS4" + g.secret)
	for _, part := range append(scope, strings.Join([]string{"AWS4-HMAC-SHA256", stamp, strings.Join(scope, "/"), digest(request)}, "\n")) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(part))
		sum = mac.Sum(nil)
	}
	if hex.EncodeToString(sum) != signature {
		return grant{}, errors.New("the signature is wrong")
	}
	return g, nil
}

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
