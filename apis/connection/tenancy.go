package connection

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Shared is a config that many namespaces can use.
// +kubebuilder:object:generate=false
type Shared interface {
	Config
	Tenancy() Tenancy
}

// Tenancy says which namespaces share a server, and what they may do on it.
type Tenancy struct {
	// AllowedNamespaces are those that may use the config at all. If it is left
	// out, all may.
	// +optional
	AllowedNamespaces *Namespaces `json:"allowedNamespaces,omitempty"`

	// TrustedNamespaces are those of the allowed ones that are not confined,
	// and so hold the admin's rights. Defaults to none.
	// +optional
	TrustedNamespaces *Namespaces `json:"trustedNamespaces,omitempty"`

	// AllowedKinds are kinds that confined namespaces may use, although they
	// run SQL or reach other hosts as the admin, or can fill the disk.
	// +optional
	// +kubebuilder:validation:items:Enum=Function;Subscription;ForeignServer;UserMapping;SecurityLabel;ReplicationSlot;PhysicalReplicationSlot;RowSecurity
	AllowedKinds []string `json:"allowedKinds,omitempty"`

	// AllowedExtensions are extensions that confined namespaces may install,
	// beside those that PostgreSQL marks trusted.
	// +optional
	AllowedExtensions []string `json:"allowedExtensions,omitempty"`

	// AllowedSettings are parameters that confined namespaces may set on their
	// roles and databases, beside those that the server lets any user set.
	// +optional
	AllowedSettings []string `json:"allowedSettings,omitempty"`
}

// Namespaces are those that are named, and those that the selector matches.
type Namespaces struct {
	// Names of namespaces.
	// +optional
	Names []string `json:"names,omitempty"`

	// Selector matches the labels of Namespaces, which the provider must be
	// allowed to read. An empty one matches all.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}
