package cloud

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/AzureAD/microsoft-authentication-library-for-go/apps/confidential"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/fault"
)

const (
	azureFile   = "AZURE_FEDERATED_TOKEN_FILE"
	azurePublic = "https://login.microsoftonline.com"
	// noRegion overrules MSAL_FORCE_REGION, which an empty region does not.
	noRegion = "DisableMsalForceRegion"
	guid     = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`
)

var (
	azureClient = regexp.MustCompile(`(?i)^` + guid + `$`)
	// The tenant becomes part of a path, where single words such as adfs have a meaning.
	azureTenant = regexp.MustCompile(`(?i)^(` + guid + `|[a-z0-9-]+(\.[a-z0-9-]+)+)$`)
)

// azureScope names PostgreSQL in the cloud that has that authority.
func azureScope(authority string) string {
	domain := "windows.net"
	switch authority {
	case "https://login.microsoftonline.us":
		domain = "usgovcloudapi.net"
	case "https://login.chinacloudapi.cn", "https://login.partner.microsoftonline.cn":
		domain = "chinacloudapi.cn"
	}
	return "https://ossrdbms-aad.database." + domain + "/.default"
}

type azureIssuer struct{ client, tenant string }

func newAzure(spec connection.Azure) (issuer, error) {
	switch {
	case spec.ClientID != "" && !azureClient.MatchString(spec.ClientID):
		return nil, fault.InvalidProviderConfig.Errorf("spec.credentials.azure.clientID must be a GUID")
	case spec.TenantID != "" && !azureTenant.MatchString(spec.TenantID):
		return nil, fault.InvalidProviderConfig.Errorf("spec.credentials.azure.tenantID must be a GUID or a domain name")
	}
	return azureIssuer{client: cmp.Or(spec.ClientID, os.Getenv("AZURE_CLIENT_ID")), tenant: cmp.Or(spec.TenantID, os.Getenv("AZURE_TENANT_ID"))}, nil
}

func (azureIssuer) advice() string {
	return "check the client and tenant IDs, and that the identity has a federated credential for the provider's ServiceAccount"
}

// mint uses MSAL directly. Through azidentity, a variable could turn on region
// detection, and neither a refused token nor a replaced file would be let go of.
func (a azureIssuer) mint(ctx context.Context, client *http.Client) (token, error) {
	if os.Getenv(azureFile) == "" {
		return token{}, fault.AuthenticationFailed.Errorf(`the provider's pod has no Azure identity; give it the label azure.workload.identity/use: "true"`)
	}
	if a.client == "" || a.tenant == "" {
		return token{}, fault.AuthenticationFailed.Errorf("the provider's pod has no AZURE_CLIENT_ID or no AZURE_TENANT_ID; set clientID and tenantID in spec.credentials.azure")
	}
	proof, err := readFileIn(azureFile)
	if err != nil {
		return token{}, err
	}
	authority := strings.TrimRight(cmp.Or(os.Getenv("AZURE_AUTHORITY_HOST"), azurePublic), "/")
	app, err := confidential.New(authority+"/"+a.tenant, a.client,
		confidential.NewCredFromAssertionCallback(func(context.Context, confidential.AssertionRequestOptions) (string, error) { return proof, nil }),
		confidential.WithHTTPClient(client), confidential.WithInstanceDiscovery(false), confidential.WithAzureRegion(noRegion))
	if err != nil {
		return token{}, fault.AuthenticationFailed.Errorf("the pod's AZURE_AUTHORITY_HOST and the tenant do not make an https URL; correct them")
	}
	result, err := app.AcquireTokenByCredential(ctx, []string{azureScope(authority)})
	return token{text: result.AccessToken, expires: result.ExpiresOn}, err
}
