package draft

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/xpg-project/provider-postgresql/internal/cli/server"
)

// Config is the place's provider config.
func (p Place) Config() server.Config {
	return server.Config{Name: p.ProviderConfig, Kind: p.ProviderConfigKind, ClusterScoped: p.ClusterScoped}
}

// CheckFlags refuses a place that a command's flags have filled in wrongly.
func (p Place) CheckFlags() error {
	if p.Namespace != "" && len(validation.IsDNS1123Label(p.Namespace)) > 0 {
		return fmt.Errorf("--namespace %q is not a valid name", p.Namespace)
	}
	return p.Config().Check()
}
