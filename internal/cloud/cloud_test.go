package cloud

import (
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/cluster/test/cloudtest"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

func TestMain(m *testing.M) {
	tmp := os.TempDir()
	os.Clearenv()
	if err := os.Setenv("TMPDIR", tmp); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// server is only signed for, and never dialled.
var server = postgres.Settings{Host: "db.example.com", Port: 5432, Username: "the admin+1@example"}

func onAWS(o connection.AWS) connection.Source {
	return connection.Source{Source: connection.SourceAWS, AWS: o}
}

func onGoogle(account string) connection.Source {
	return connection.Source{Source: connection.SourceGoogle, Google: connection.Google{ImpersonateServiceAccount: account}}
}

func onAzure(client, tenant string) connection.Source {
	return connection.Source{Source: connection.SourceAzure, Azure: connection.Azure{ClientID: client, TenantID: tenant}}
}

// A pod gives the variables of an identity.
type pod func(*cloudtest.Cloud) []string

func (p pod) and(env ...string) pod {
	return func(c *cloudtest.Cloud) []string { return append(p(c), env...) }
}

var (
	bare        pod = func(*cloudtest.Cloud) []string { return nil }
	irsa        pod = (*cloudtest.Cloud).IRSA
	podIdentity pod = (*cloudtest.Cloud).PodIdentity
	accessKeys  pod = (*cloudtest.Cloud).AccessKeys
	googleKey   pod = (*cloudtest.Cloud).GoogleKey
	federation  pod = (*cloudtest.Cloud).GoogleFederation
	entra       pod = (*cloudtest.Cloud).AzureIdentity

	plainAWS = onAWS(connection.AWS{})
	assuming = onAWS(connection.AWS{RoleARN: cloudtest.OtherRole, ExternalID: cloudtest.ExternalID})
)

// ways are all the ways to a token, and whom each makes it stand for.
var ways = map[string]struct {
	pod    pod
	source connection.Source
	who    string
}{
	"IRSA":                    {irsa, plainAWS, cloudtest.Pod},
	"IRSAInAnotherRegion":     {irsa.and("AWS_REGION=us-east-2"), onAWS(connection.AWS{Region: cloudtest.Region}), cloudtest.Pod},
	"IRSAAssuming":            {irsa, assuming, cloudtest.OtherRole},
	"PodIdentity":             {podIdentity, plainAWS, cloudtest.Pod},
	"PodIdentityAssuming":     {podIdentity, assuming, cloudtest.OtherRole},
	"AccessKeysAssuming":      {accessKeys, assuming, cloudtest.OtherRole},
	"GKE":                     {bare, onGoogle(""), cloudtest.Pod},
	"GKEImpersonating":        {bare, onGoogle(cloudtest.OtherAccount), cloudtest.OtherAccount},
	"GoogleKey":               {googleKey, onGoogle(""), cloudtest.KeyOwner},
	"Federation":              {federation, onGoogle(""), cloudtest.Federated},
	"FederationImpersonating": {federation, onGoogle(cloudtest.OtherAccount), cloudtest.OtherAccount},
	"Azure":                   {entra, onAzure("", ""), cloudtest.Pod},
	"AzureAsAnother":          {entra, onAzure(cloudtest.OtherClient, cloudtest.OtherTenant), cloudtest.OtherClient},
	// With a region, MSAL would ask for another host than the mock.
	"AzureIgnoringRegions": {entra.and("MSAL_FORCE_REGION=westus", "AZURE_REGIONAL_AUTHORITY_NAME=westus"), onAzure("", ""), cloudtest.Pod},
}

type fixture struct {
	*testing.T
	mock   *cloudtest.Cloud
	clouds *Clouds
}

func start(t *testing.T, p pod, life time.Duration) fixture {
	mock := cloudtest.Start(t, life)
	for _, entry := range append(mock.Environment(), p(mock)...) {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	clouds := New(mock.Transport())
	clouds.googleIAM = mock.URL()
	return fixture{t, mock, clouds}
}

func (f fixture) tokens(source connection.Source) *cache {
	f.Helper()
	tokens, _, err := f.clouds.Tokens(source, server)
	if err != nil {
		f.Fatal(err)
	}
	return tokens.(*cache)
}

// logIn mints past the cache, and checks the token as the server would.
func (f fixture) logIn(source connection.Source, want string) token {
	f.Helper()
	t, err := f.tokens(source).mint(f.Context())
	if err != nil {
		f.Fatal(err)
	}
	if who, err := f.mock.Check(server.Address(), server.Username, t.text); err != nil || who != want {
		f.Fatalf("the token stands for %q, want %q: %v", who, want, err)
	}
	return t
}

// fails checks that two attempts give the same error, which has the words and no secret.
func (f fixture) fails(source connection.Source, reason fault.Reason, words string) {
	f.Helper()
	_, err := f.tokens(source).mint(f.Context())
	_, again := f.tokens(source).mint(f.Context())
	if err == nil || fault.ReasonOf(err) != reason || !strings.Contains(err.Error(), words) || err.Error() != fmt.Sprint(again) {
		f.Fatalf("got %s: %v\nand then: %v\nwant %s with %q, twice", fault.ReasonOf(err), err, again, reason, words)
	}
	for _, secret := range f.mock.Secrets() {
		if strings.Contains(err.Error(), secret) {
			f.Errorf("a secret shows in: %v", err)
		}
	}
}

func TestEachWayGivesATokenThatTheServerTakes(t *testing.T) {
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			// That is less than the life of an RDS token, which must then end with its credentials.
			f := start(t, way.pod, 10*time.Minute)
			if f.tokens(way.source); f.mock.Requests() != 0 {
				t.Error("the cloud was asked before a token was needed")
			}
			first := f.logIn(way.source, way.who)
			if left := time.Until(first.expires); left > 10*time.Minute || left < 9*time.Minute {
				t.Errorf("the token is thought to last %s", left)
			}
			f.mock.ReplaceProof()
			if f.logIn(way.source, way.who).text == first.text {
				t.Error("an SDK kept the old token")
			}
		})
	}
}

func TestEachWayAsksAFailingCloudOnceAndSaysWhy(t *testing.T) {
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			f := start(t, way.pod, time.Hour)
			for status, reason := range map[int]fault.Reason{
				http.StatusServiceUnavailable: fault.ServerUnreachable, http.StatusTooManyRequests: fault.ServerUnreachable,
				http.StatusForbidden: fault.AuthenticationFailed, http.StatusFound: fault.AuthenticationFailed,
			} {
				before := f.mock.Requests()
				f.mock.Fail(status)
				f.fails(way.source, reason, fmt.Sprint("answered ", status, "; "))
				if got := f.mock.Requests() - before; got != 2 {
					t.Errorf("%d requests for two attempts at %d", got, status)
				}
			}
			f.mock.Fail(http.StatusOK) // with a body that holds no token
			f.fails(way.source, fault.AuthenticationFailed, "cannot be read")
		})
	}
}

func TestAccessKeysSignWithoutARequest(t *testing.T) {
	f := start(t, accessKeys, time.Hour)
	if left := time.Until(f.logIn(plainAWS, cloudtest.Pod).expires); left > 15*time.Minute || left < 14*time.Minute || f.mock.Requests() != 0 {
		t.Errorf("a token for %s, after %d requests", left, f.mock.Requests())
	}
	tokens := f.tokens(plainAWS)
	first := mustToken(t, tokens)
	if tokens.Forget(first); mustToken(t, tokens) == first {
		t.Error("the refused token was signed again")
	}
}

func TestAnRDSTokenFitsOneRegionAddressAndUser(t *testing.T) {
	f := start(t, irsa, time.Hour)
	right, elsewhere := mustToken(t, f.tokens(plainAWS)), mustToken(t, f.tokens(onAWS(connection.AWS{Region: "us-gov-west-1"})))
	for name, login := range map[string][3]string{
		"region":  {server.Address(), server.Username, elsewhere},
		"address": {"db.example.com:5433", server.Username, right},
		"user":    {server.Address(), "other", right},
	} {
		if _, err := f.mock.Check(login[0], login[1], login[2]); err == nil {
			t.Errorf("a token for another %s was taken", name)
		}
	}
}

func TestAWrongIdentityIsExplained(t *testing.T) {
	staleProof := func(p pod) pod {
		return func(c *cloudtest.Cloud) []string {
			if err := os.WriteFile(c.ProofFile(), []byte("stale"), 0o600); err != nil {
				t.Error(err)
			}
			return p(c)
		}
	}
	file := func(text string) pod { return func(c *cloudtest.Cloud) []string { return c.GoogleFile(text) } }
	for name, c := range map[string]struct {
		pod    pod
		source connection.Source
		words  string
	}{
		"NoneOnAWS":        {bare, onAWS(connection.AWS{Region: cloudtest.Region}), "has no AWS identity; annotate"},
		"NoneOnAzure":      {bare, onAzure("", ""), "azure.workload.identity/use"},
		"NoClientID":       {entra.and("AZURE_CLIENT_ID="), onAzure("", ""), "set clientID and tenantID"},
		"PlainAuthority":   {entra.and("AZURE_AUTHORITY_HOST=http://127.0.0.1/"), onAzure("", ""), "AZURE_AUTHORITY_HOST"},
		"NoTokenFile":      {irsa.and("AWS_WEB_IDENTITY_TOKEN_FILE=missing"), plainAWS, "no such file or directory; check AWS_WEB_IDENTITY_TOKEN_FILE"},
		"StaleIRSA":        {staleProof(irsa), plainAWS, "403 AccessDenied; check that the pod's IAM role trusts"},
		"StalePodIdentity": {staleProof(podIdentity), plainAWS, "400 InvalidTokenException"},
		"StaleFederation":  {staleProof(federation), onGoogle(""), "400 invalid_grant; check the file in GOOGLE_APPLICATION_CREDENTIALS"},
		"StaleAzure":       {staleProof(entra), onAzure("", ""), "401 AADSTS70021; check the client and tenant IDs"},
		"WrongExternalID":  {irsa, onAWS(connection.AWS{RoleARN: cloudtest.OtherRole, ExternalID: "x"}), "may assume spec.credentials.aws.roleARN"},
		"WrongAccount":     {bare, onGoogle("x@example.iam.gserviceaccount.com"), "403 PERMISSION_DENIED; check"},
		"FileIsNotJSON":    {file("a key"), onGoogle(""), "must be JSON"},
		"FileOfAPerson":    {file(`{"type": "authorized_user"}`), onGoogle(""), "service_account or external_account"},
	} {
		t.Run(name, func(t *testing.T) { start(t, c.pod, time.Hour).fails(c.source, fault.AuthenticationFailed, c.words) })
	}
}

func TestAnExpiredTokenIsBlamedOnTheClock(t *testing.T) {
	start(t, irsa, -time.Minute).fails(plainAWS, fault.AuthenticationFailed, "check the clock")
}

func TestACloudThatCannotBeReachedIsNamed(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	start(t, irsa.and("AWS_ENDPOINT_URL_STS="+gone.URL), time.Hour).fails(plainAWS, fault.ServerUnreachable, gone.Listener.Addr().String()+" refused the connection")

	f := start(t, entra, time.Hour)
	f.clouds.transport.(*http.Transport).TLSClientConfig.RootCAs = x509.NewCertPool()
	f.fails(onAzure("", ""), fault.ServerUnreachable, "has a certificate that is not trusted")
}

// silent dials nothing, and answers nothing.
type silent struct{}

func (silent) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, context.Cause(r.Context())
}

func TestEachWayGivesUpOnASilentCloud(t *testing.T) {
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			f := start(t, way.pod, time.Hour)
			f.clouds.transport = silent{}
			synctest.Test(t, func(t *testing.T) {
				asked := time.Now()
				_, err := f.tokens(way.source).Token(t.Context())
				if !strings.Contains(fmt.Sprint(err), "did not answer in time") || time.Since(asked) > mintTimeout+time.Second {
					t.Errorf("after %s: %v", time.Since(asked), err)
				}
			})
		})
	}
}

func TestNoFieldCanChangeWhereARequestGoes(t *testing.T) {
	f := start(t, bare, time.Hour)
	for field, sources := range map[string][]connection.Source{
		"aws.region": {
			plainAWS, onAWS(connection.AWS{Region: "example.com/"}), onAWS(connection.AWS{Region: "s3"}),
			onAWS(connection.AWS{Region: "s3-eu-west-1"}), onAWS(connection.AWS{Region: "eu-west-1\n"}),
		},
		"aws.roleARN":                      {onAWS(connection.AWS{Region: cloudtest.Region, RoleARN: "databases"})},
		"aws.externalID":                   {onAWS(connection.AWS{Region: cloudtest.Region, ExternalID: "x"})},
		"google.impersonateServiceAccount": {onGoogle("../" + cloudtest.OtherAccount), onGoogle(cloudtest.OtherAccount + ":signJwt?"), onGoogle("me@example.com")},
		"azure.tenantID":                   {onAzure("", ".."), onAzure("", "a.b/c"), onAzure("", "adfs"), onAzure("", "a.b?")},
		"azure.clientID":                   {onAzure("shop", "")},
	} {
		for _, source := range sources {
			if _, _, err := f.clouds.Tokens(source, server); fault.ReasonOf(err) != fault.InvalidProviderConfig || !strings.Contains(err.Error(), field) {
				t.Errorf("%+v: got %v, want a complaint about %s", source, err, field)
			}
		}
	}
}

func TestTokensAreSharedByOneLoginAndBounded(t *testing.T) {
	f := start(t, irsa, time.Hour)
	for range 3 {
		mustToken(t, f.tokens(plainAWS))
	}
	if got := f.mock.Requests(); got != 1 {
		t.Errorf("%d requests for three reconciles", got)
	}
	seen := map[string]bool{}
	for i := range mostLogins {
		s := server
		s.Port, s.Username = uint16(i/2), strings.Repeat("u", 1+i%2)
		for _, source := range []connection.Source{plainAWS, assuming, onGoogle(""), onGoogle(cloudtest.OtherAccount), onAzure("", ""), onAzure(cloudtest.OtherClient, "")} {
			_, identity, err := f.clouds.Tokens(source, s)
			if err != nil || seen[identity] {
				t.Fatalf("%s is not new: %v", identity, err)
			}
			seen[identity] = true
		}
	}
	if got := f.clouds.caches.Len(); got != mostLogins {
		t.Errorf("%d logins are kept", got)
	}
}

func TestAzuresOtherCloudsHaveTheirOwnScope(t *testing.T) {
	for authority, want := range map[string]string{
		azurePublic: "windows.net", "https://login.microsoftonline.us": "usgovcloudapi.net", "https://login.chinacloudapi.cn": "chinacloudapi.cn",
	} {
		if got := azureScope(authority); got != "https://ossrdbms-aad.database."+want+"/.default" {
			t.Errorf("%s has the scope %s", authority, got)
		}
	}
}
