// Package connection holds what all provider configs have in common.
// +kubebuilder:object:generate=true
package connection

import (
	"github.com/crossplane/crossplane-runtime/v2/pkg/resource"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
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
	// +kubebuilder:validation:Enum=disable;require;verify-ca;verify-full
	// +kubebuilder:default=verify-full
	SSLMode string `json:"sslMode,omitempty"`

	// MaxConnections is the most connections that the provider opens through
	// this config, together with others that set the same number for that server.
	// By default it takes at most a third of the server's connections, and half
	// of those that are free. The flag --max-server-connections caps either number.
	// +optional
	// +kubebuilder:validation:Minimum=2
	MaxConnections int32 `json:"maxConnections,omitempty"`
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
type Source struct {
	// Source is Secret, or None for a login that needs no password.
	// +optional
	// +kubebuilder:validation:Enum=Secret;None
	// +kubebuilder:default=Secret
	Source xpv2.CredentialsSource `json:"source,omitempty"`

	// Keys name keys of the Secret, in place of the common spellings.
	// +optional
	Keys Keys `json:"keys,omitzero"`
}

// Credentials are the admin's login.
// +kubebuilder:validation:XValidation:rule="(self.source == 'Secret') == has(self.secretRef)",message="secretRef is needed exactly when source is Secret"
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
// +kubebuilder:validation:XValidation:rule="(self.source == 'Secret') == has(self.secretRef)",message="secretRef is needed exactly when source is Secret"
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
}
