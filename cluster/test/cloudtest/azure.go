package cloudtest

import (
	"net/http"
	"slices"
	"strings"
)

// OtherClient, in OtherTenant, is a second identity that trusts the pod.
const (
	OtherClient = "33333333-3333-3333-3333-333333333333"
	OtherTenant = "other.example.com"

	podClient  = "11111111-1111-1111-1111-111111111111"
	podTenant  = "22222222-2222-2222-2222-222222222222"
	azureLogin = "https://ossrdbms-aad.database.windows.net/.default"
)

// AzureIdentity is the environment of a pod with a workload identity.
func (c *Cloud) AzureIdentity() []string {
	return []string{"AZURE_CLIENT_ID=" + podClient, "AZURE_TENANT_ID=" + podTenant, "AZURE_FEDERATED_TOKEN_FILE=" + c.ProofFile()}
}

func (c *Cloud) routeAzure(routes *http.ServeMux) {
	routes.HandleFunc("GET /{tenant}/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		base := c.URL() + "/" + r.PathValue("tenant")
		reply(w, map[string]any{"issuer": base + "/v2.0", "authorization_endpoint": base + "/authorize", "token_endpoint": c.URL() + "/entra/" + r.PathValue("tenant")})
	})
	routes.HandleFunc("POST /entra/{tenant}", func(w http.ResponseWriter, r *http.Request) {
		who := map[[2]string]string{{podTenant, podClient}: Pod, {OtherTenant, OtherClient}: OtherClient}[[2]string{r.PathValue("tenant"), r.FormValue("client_id")}]
		if who == "" || r.FormValue("client_assertion") != c.proof || !slices.Contains(strings.Fields(r.FormValue("scope")), azureLogin) {
			c.refuse(w, http.StatusUnauthorized, `{"error": "invalid_client", "error_description": "AADSTS70021: %s"}`)
			return
		}
		c.bearer(w, who, azureLogin)
	})
}
