package draft

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
)

// CheckFlags refuses a place that a command's flags have filled in wrongly.
func (p Place) CheckFlags() error {
	switch {
	case p.ProviderConfigKind != OwnConfigKind && p.ProviderConfigKind != SharedConfigKind:
		return fmt.Errorf("--provider-config-kind must be %s or %s", OwnConfigKind, SharedConfigKind)
	case p.ClusterScoped && p.ProviderConfigKind == SharedConfigKind:
		return fmt.Errorf("--cluster-scoped kinds use the cluster-scoped %s, never a %s", OwnConfigKind, SharedConfigKind)
	case len(validation.IsDNS1123Subdomain(p.ProviderConfig)) > 0:
		return fmt.Errorf("--provider-config %q is not a valid name", p.ProviderConfig)
	case p.Namespace != "" && len(validation.IsDNS1123Label(p.Namespace)) > 0:
		return fmt.Errorf("--namespace %q is not a valid name", p.Namespace)
	}
	return nil
}
