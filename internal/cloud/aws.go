package cloud

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/rds/auth"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/fault"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// rdsTokenLife is fixed by RDS.
const rdsTokenLife = 15 * time.Minute

var (
	// A region becomes part of STS's host name. Any label would not do: sts.s3.amazonaws.com is somebody's bucket.
	awsRegion = regexp.MustCompile(`^[a-z]{2,4}(-[a-z]{1,16}){1,2}-\d{1,2}$`)
	awsRole   = regexp.MustCompile(`^arn:aws[a-z-]*:iam::\d{12}:role/[!-~]+$`)
)

type awsIssuer struct {
	connection.AWS
	address, user string
}

func newAWS(spec connection.AWS, s postgres.Settings) (issuer, error) {
	spec.Region = cmp.Or(spec.Region, podRegion())
	switch {
	case spec.Region == "":
		return nil, fault.InvalidProviderConfig.Errorf("the provider's pod has no AWS_REGION; set spec.credentials.aws.region to the database's region")
	case !awsRegion.MatchString(spec.Region):
		return nil, fault.InvalidProviderConfig.Errorf("spec.credentials.aws.region, or else AWS_REGION, must be a region such as eu-west-1")
	case spec.RoleARN != "" && !awsRole.MatchString(spec.RoleARN):
		return nil, fault.InvalidProviderConfig.Errorf("spec.credentials.aws.roleARN must have the form arn:aws:iam::ACCOUNT:role/NAME")
	case spec.RoleARN == "" && spec.ExternalID != "":
		return nil, fault.InvalidProviderConfig.Errorf("spec.credentials.aws.externalID needs a roleARN")
	}
	return awsIssuer{AWS: spec, address: s.Address(), user: s.Username}, nil
}

func podRegion() string { return cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")) }

func (a awsIssuer) advice() string {
	if a.RoleARN != "" {
		return "check that the pod's IAM role trusts the provider's ServiceAccount, and may assume spec.credentials.aws.roleARN with that externalID"
	}
	return "check that the pod's IAM role trusts the provider's ServiceAccount"
}

// mint gets new credentials each time, so that it never signs with ones that are about to expire.
func (a awsIssuer) mint(ctx context.Context, client *http.Client) (token, error) {
	provider, err := a.podCredentials(client)
	if err != nil {
		return token{}, err
	}
	if a.RoleARN != "" {
		provider = stscreds.NewAssumeRoleProvider(a.sts(client, provider), a.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName, o.Duration = sessionName(), time.Hour
			if a.ExternalID != "" {
				o.ExternalID = &a.ExternalID
			}
		})
	}
	keys, err := provider.Retrieve(ctx)
	if err != nil {
		return token{}, err
	}
	t := token{expires: time.Now().Add(rdsTokenLife)}
	if keys.CanExpire && keys.Expires.Before(t.expires) {
		t.expires = keys.Expires
	}
	t.text, err = auth.BuildAuthToken(ctx, a.address, a.Region, a.user, credentials.StaticCredentialsProvider{Value: keys})
	return t, err
}

// podCredentials has the order of the SDK's default chain, without its profiles and instance metadata.
func (a awsIssuer) podCredentials(client *http.Client) (aws.CredentialsProvider, error) {
	env := os.Getenv
	switch {
	case env("AWS_ACCESS_KEY_ID") != "" && env("AWS_SECRET_ACCESS_KEY") != "":
		return credentials.NewStaticCredentialsProvider(env("AWS_ACCESS_KEY_ID"), env("AWS_SECRET_ACCESS_KEY"), env("AWS_SESSION_TOKEN")), nil
	case env("AWS_WEB_IDENTITY_TOKEN_FILE") != "" && env("AWS_ROLE_ARN") != "":
		proof, err := readFileIn("AWS_WEB_IDENTITY_TOKEN_FILE")
		return stscreds.NewWebIdentityRoleProvider(a.sts(client, nil), env("AWS_ROLE_ARN"), webIdentity(proof), func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName = sessionName()
		}), err
	case env("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		proof, err := readFileIn("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
		return endpointcreds.New(env("AWS_CONTAINER_CREDENTIALS_FULL_URI"), func(o *endpointcreds.Options) {
			o.HTTPClient, o.Retryer, o.AuthorizationToken = client, aws.NopRetryer{}, proof
		}), err
	default:
		return nil, fault.AuthenticationFailed.Errorf("the provider's pod has no AWS identity; " +
			"annotate its ServiceAccount with eks.amazonaws.com/role-arn or give it a Pod Identity association, and restart it")
	}
}

// sts prefers the pod's region, which may be the only one that its network reaches.
func (a awsIssuer) sts(client *http.Client, caller aws.CredentialsProvider) *sts.Client {
	o := sts.Options{Region: cmp.Or(podRegion(), a.Region), HTTPClient: client, Credentials: caller, Retryer: aws.NopRetryer{}}
	if endpoint := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL")); endpoint != "" {
		o.BaseEndpoint = &endpoint
	} else if strings.EqualFold(os.Getenv("AWS_USE_FIPS_ENDPOINT"), "true") {
		o.EndpointOptions.UseFIPSEndpoint = aws.FIPSEndpointStateEnabled
	}
	return sts.New(o)
}

// sessionName is how CloudTrail shows the provider.
func sessionName() string {
	return cmp.Or(os.Getenv("AWS_ROLE_SESSION_NAME"), postgres.ApplicationName)
}

type webIdentity string

func (w webIdentity) GetIdentityToken() ([]byte, error) { return []byte(w), nil }
