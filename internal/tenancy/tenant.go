// Package tenancy confines each namespace on a shared server to what it created.
package tenancy

import "fmt"

// The config's settings, as a denial names them.
const (
	AllowedNamespaces = "allowedNamespaces"
	TrustedNamespaces = "trustedNamespaces"
	allowedKinds      = "allowedKinds"
	allowedExtensions = "allowedExtensions"
	allowedSettings   = "allowedSettings"
)

// A Tenant is a resource's standing with its config.
type Tenant struct {
	// Namespace is empty for a cluster-scoped resource.
	Namespace string
	// Shared is set for a ClusterProviderConfig. What is created through one is
	// marked, also while the namespace is trusted, as trust can end.
	Shared   bool
	Confined bool

	// Config names that ClusterProviderConfig, and the lists are what it allows a confined namespace.
	Config                                           string
	AllowedKinds, AllowedExtensions, AllowedSettings []string
}

// Remedy tells how an admin could lift a denial.
func (t Tenant) Remedy(what, setting string) string {
	return fmt.Sprintf("to allow this, add %s to spec.tenancy.%s of ClusterProviderConfig %q", what, setting, t.Config)
}
