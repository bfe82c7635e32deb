package connection

import xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"

// The sources that log in with a token for the identity of the provider's pod.
const (
	SourceAWS    xpv2.CredentialsSource = "AWS"
	SourceGoogle xpv2.CredentialsSource = "Google"
	SourceAzure  xpv2.CredentialsSource = "Azure"
)

// AWS says how to sign tokens for RDS and Aurora.
type AWS struct {
	// Region of the database. The default is the pod's AWS_REGION.
	// +optional
	Region string `json:"region,omitempty"`

	// RoleARN is an IAM role that the pod assumes first.
	// +optional
	RoleARN string `json:"roleARN,omitempty"`

	// ExternalID is passed along when that role is assumed.
	// +optional
	ExternalID string `json:"externalID,omitempty"`
}

// Google says how to get tokens for Cloud SQL.
type Google struct {
	// ImpersonateServiceAccount is the email of a service account that the pod acts as.
	// +optional
	ImpersonateServiceAccount string `json:"impersonateServiceAccount,omitempty"`
}

// Azure says how to get tokens from Entra ID.
type Azure struct {
	// ClientID of the identity. The default is the pod's AZURE_CLIENT_ID.
	// +optional
	ClientID string `json:"clientID,omitempty"`

	// TenantID of the identity. The default is the pod's AZURE_TENANT_ID.
	// +optional
	TenantID string `json:"tenantID,omitempty"`
}
