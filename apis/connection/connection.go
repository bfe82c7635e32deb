// Package connection holds what all provider configs have in common.
// +kubebuilder:object:generate=true
package connection

import (
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Config is a provider config of any scope.
// +kubebuilder:object:generate=false
type Config interface {
	resource.ProviderConfig
	// Connection is the spec, with a namespace in each Secret reference.
	Connection() Spec
	// Server is the part of the status that describes the server.
	Server() *ServerStatus
}

// Server says where a server is. Each value wins over the credentials Secret.
type Server struct {
	// Host name or IP address of the server.
	// +optional
	Host string `json:"host,omitempty"`

	// Port of the server. Without one here or in the Secret, it is 5432.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// Username of the admin.
	// +optional
	Username string `json:"username,omitempty"`

	// Database that the admin logs in to, and the default for resources that
	// name none. Without one here or in the Secret, it is postgres.
	// +optional
	Database string `json:"database,omitempty"`

	// SSLMode has libpq's meaning. Only verify-full checks the server's name.
	// +optional
	// +kubebuilder:validation:Enum=disable;allow;prefer;require;verify-ca;verify-full
	// +kubebuilder:default=verify-full
	SSLMode string `json:"sslMode,omitempty"`

	// MaxConnections is the most connections that the provider opens through
	// this config, together with others that set the same number for that server.
	// By default it takes at most a third of the server's connections, and half
	// of those that are free. The flag --max-server-connections caps either number.
	// +optional
	// +kubebuilder:validation:Minimum=2
	MaxConnections int32 `json:"maxConnections,omitempty"`

	// PasswordEncoding is how roles' passwords are sent to the server. Verifier,
	// the default, sends only a hash. Plain is for a server that refuses hashes,
	// such as Neon. A server that logs statements then logs the passwords too.
	// +optional
	// +kubebuilder:validation:Enum=Verifier;Plain
	PasswordEncoding string `json:"passwordEncoding,omitempty"`

	// LoginSuffix is what a pooler wants after each role's name at login, such
	// as .PROJECT for Supabase's. It is added to the user name in connection
	// Secrets, and to the admin's unless that already ends with it.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[^\s\x00]*$`
	LoginSuffix string `json:"loginSuffix,omitempty"`

	// DriftInterval is how often the server's catalog is scanned for changes, in
	// place of the flag --drift-interval. At 0 the provider logs in only to
	// poll and to make changes, so that a server that sleeps when idle can do so.
	// +optional
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(0|([0-9]{1,5}[hms]){1,3})$`
	// +kubebuilder:validation:XValidation:rule="type(self) == string || self == 0",message="must be 0, or have a unit, as in 30s"
	DriftInterval *intstr.IntOrString `json:"driftInterval,omitempty"`
}

// DriftIntervalOr returns the DriftInterval, or another if it is not set.
func (s Server) DriftIntervalOr(unset time.Duration) time.Duration {
	if s.DriftInterval == nil {
		return unset
	}
	d, _ := time.ParseDuration(s.DriftInterval.String()) // The API server admits nothing else.
	return d
}

// Keys name keys of the credentials Secret, in place of the common spellings.
type Keys struct {
	// Host is the key of the host, or of host:port.
	// +optional
	Host string `json:"host,omitempty"`

	// Port is the key of the port.
	// +optional
	Port string `json:"port,omitempty"`

	// Username is the key of the admin's name.
	// +optional
	Username string `json:"username,omitempty"`

	// Password is the key of the admin's password.
	// +optional
	Password string `json:"password,omitempty"`

	// Database is the key of the database's name.
	// +optional
	Database string `json:"database,omitempty"`
}

// Source says where credentials come from.
// +kubebuilder:validation:XValidation:rule="(!has(self.aws) || self.source == 'AWS') && (!has(self.google) || self.source == 'Google') && (!has(self.azure) || self.source == 'Azure')",message="aws, google and azure can each be set only with the source of that name"
type Source struct {
	// Source is Secret; None for a login that needs no password; or AWS, Google
	// or Azure for one with a token that the provider's pod gets from that cloud.
	// +optional
	// +kubebuilder:validation:Enum=Secret;None;AWS;Google;Azure
	// +kubebuilder:default=Secret
	Source xpv2.CredentialsSource `json:"source,omitempty"`

	// Keys name keys of the Secret, in place of the common spellings.
	// +optional
	Keys Keys `json:"keys,omitzero"`

	// AWS has the options of the source AWS.
	// +optional
	AWS AWS `json:"aws,omitzero"`

	// Google has the options of the source Google.
	// +optional
	Google Google `json:"google,omitzero"`

	// Azure has the options of the source Azure.
	// +optional
	Azure Azure `json:"azure,omitzero"`
}

// Credentials are the admin's login.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef) ? self.source != 'None' : self.source != 'Secret'",message="secretRef is needed when source is Secret, and cannot be set when it is None"
type Credentials struct {
	Source `json:",inline"`

	// SecretRef names a Secret with the keys host, port, username and
	// password, or their common spellings.
	// +optional
	SecretRef *xpv2.SecretReference `json:"secretRef,omitempty"`
}

// Spec is the spec of a config that is not in a namespace.
type Spec struct {
	Server `json:",inline"`

	// Credentials are the admin's login.
	Credentials Credentials `json:"credentials"`

	// CASecretRef selects the PEM certificates that the server's is checked
	// against. The default is the system's roots.
	// +optional
	CASecretRef *xpv2.SecretKeySelector `json:"caSecretRef,omitempty"`

	// ClientCertSecretRef names a Secret with the admin's certificate in
	// tls.crt and its key in tls.key.
	// +optional
	ClientCertSecretRef *xpv2.SecretReference `json:"clientCertSecretRef,omitempty"`
}

// LocalCredentials are the admin's login, in the config's own namespace.
// +kubebuilder:validation:XValidation:rule="has(self.secretRef) ? self.source != 'None' : self.source != 'Secret'",message="secretRef is needed when source is Secret, and cannot be set when it is None"
type LocalCredentials struct {
	Source `json:",inline"`

	// SecretRef names a Secret with the keys host, port, username and
	// password, or their common spellings.
	// +optional
	SecretRef *xpv2.LocalSecretReference `json:"secretRef,omitempty"`
}

// LocalSpec is the spec of a config whose Secrets are in its own namespace.
type LocalSpec struct {
	Server `json:",inline"`

	// Credentials are the admin's login.
	Credentials LocalCredentials `json:"credentials"`

	// CASecretRef selects the PEM certificates that the server's is checked
	// against. The default is the system's roots.
	// +optional
	CASecretRef *xpv2.LocalSecretKeySelector `json:"caSecretRef,omitempty"`

	// ClientCertSecretRef names a Secret with the admin's certificate in
	// tls.crt and its key in tls.key.
	// +optional
	ClientCertSecretRef *xpv2.LocalSecretReference `json:"clientCertSecretRef,omitempty"`
}

// In returns the spec with its Secret references bound to a namespace.
func (l LocalSpec) In(namespace string) Spec {
	bind := func(ref *xpv2.LocalSecretReference) *xpv2.SecretReference {
		if ref == nil {
			return nil
		}
		return &xpv2.SecretReference{Namespace: namespace, Name: ref.Name}
	}
	s := Spec{
		Server:              l.Server,
		Credentials:         Credentials{Source: l.Credentials.Source, SecretRef: bind(l.Credentials.SecretRef)},
		ClientCertSecretRef: bind(l.ClientCertSecretRef),
	}
	if ref := l.CASecretRef; ref != nil {
		s.CASecretRef = &xpv2.SecretKeySelector{SecretReference: *bind(&ref.LocalSecretReference), Key: ref.Key}
	}
	return s
}

// ServerStatus describes the server, as of its last answer.
type ServerStatus struct {
	// ServerVersion is the version of PostgreSQL.
	// +optional
	ServerVersion string `json:"serverVersion,omitempty"`

	// Superuser is whether the admin is a superuser.
	// +optional
	Superuser *bool `json:"superuser,omitempty"`

	// Service is the managed service that the server was recognised as, if any.
	// +optional
	Service string `json:"service,omitempty"`

	// Pooled is whether a pooler or a proxy stands before the server.
	// +optional
	Pooled bool `json:"pooled,omitempty"`
}
