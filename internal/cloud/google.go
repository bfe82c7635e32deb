package cloud

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"time"

	"cloud.google.com/go/compute/metadata"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

const (
	googleFile          = "GOOGLE_APPLICATION_CREDENTIALS"
	googleLoginScope    = "https://www.googleapis.com/auth/sqlservice.login"
	googlePlatformScope = "https://www.googleapis.com/auth/cloud-platform"
)

// The email becomes part of a path.
var googleAccount = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*@[a-z0-9.-]+\.gserviceaccount\.com$`)

type googleIssuer struct {
	// account, if set, is impersonated through the API at iam.
	account, iam string
}

func newGoogle(spec connection.Google, iam string) (issuer, error) {
	if spec.ImpersonateServiceAccount != "" && !googleAccount.MatchString(spec.ImpersonateServiceAccount) {
		return nil, fault.InvalidProviderConfig.Errorf("spec.credentials.google.impersonateServiceAccount must have the form NAME@PROJECT.iam.gserviceaccount.com")
	}
	return googleIssuer{account: spec.ImpersonateServiceAccount, iam: iam}, nil
}

func (g googleIssuer) advice() string {
	advice := "check that the provider's ServiceAccount has the annotation iam.gke.io/gcp-service-account, and roles/iam.workloadIdentityUser on that account"
	if os.Getenv(googleFile) != "" {
		advice = "check the file in " + googleFile
	}
	if g.account != "" {
		advice += ", and that the pod has roles/iam.serviceAccountTokenCreator on " + g.account
	}
	return advice
}

func (g googleIssuer) mint(ctx context.Context, client *http.Client) (token, error) {
	pod := fromGKE
	if os.Getenv(googleFile) != "" {
		pod = fromGoogleFile
	}
	if g.account == "" {
		return pod(ctx, client, googleLoginScope)
	}
	own, err := pod(ctx, client, googlePlatformScope)
	if err != nil {
		return token{}, err
	}
	return g.impersonate(ctx, client, own)
}

// fromGKE does without google.ComputeTokenSource, which first probes for a metadata server, and takes no client.
func fromGKE(ctx context.Context, client *http.Client, scope string) (token, error) {
	asked := time.Now()
	text, err := metadata.NewClient(client).GetWithContext(ctx, "instance/service-accounts/default/token?scopes="+url.QueryEscape(scope))
	if err != nil {
		return token{}, err
	}
	var t oauth2.Token
	err = json.Unmarshal([]byte(text), &t)
	return token{text: t.AccessToken, expires: asked.Add(time.Duration(t.ExpiresIn) * time.Second)}, err
}

func fromGoogleFile(ctx context.Context, client *http.Client, scope string) (token, error) {
	text, err := readFileIn(googleFile)
	if err != nil {
		return token{}, err
	}
	var file struct{ Type google.CredentialsType }
	if json.Unmarshal([]byte(text), &file) != nil || file.Type != google.ServiceAccount && file.Type != google.ExternalAccount {
		return token{}, fault.AuthenticationFailed.Errorf("the file in %s must be JSON with the type service_account or external_account", googleFile)
	}
	found, err := google.CredentialsFromJSONWithType(context.WithValue(ctx, oauth2.HTTPClient, client), []byte(text), file.Type, scope)
	if err != nil {
		return token{}, err
	}
	t, err := found.TokenSource.Token()
	if err != nil {
		return token{}, err
	}
	return token{text: t.AccessToken, expires: t.Expiry}, nil
}

// impersonate makes its one request itself, as the SDK's package for it brings in all of Google's API client.
func (g googleIssuer) impersonate(ctx context.Context, client *http.Client, own token) (token, error) {
	body := []byte(`{"scope": ["` + googleLoginScope + `"]}`)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, g.iam+"/v1/projects/-/serviceAccounts/"+g.account+":generateAccessToken", bytes.NewReader(body))
	if err != nil {
		return token{}, err
	}
	req.Header.Set("Authorization", "Bearer "+own.text)
	req.Header.Set("Content-Type", "application/json")
	rsp, err := client.Do(req)
	if err != nil {
		return token{}, err
	}
	defer rsp.Body.Close()
	var answer struct {
		AccessToken string
		ExpireTime  time.Time
	}
	err = json.NewDecoder(rsp.Body).Decode(&answer)
	return token{text: answer.AccessToken, expires: answer.ExpireTime}, err
}
