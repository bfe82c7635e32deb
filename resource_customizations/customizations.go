// Package customizations holds the bundled health checks and actions, in Argo
// CD's layout. They keep to Argo CD's restricted mode: no string, no math.
package customizations

import (
	"embed"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/xpg-project/provider-postgresql/internal/lua"
)

// ConfigMap is the name of the one that overrides these scripts.
const ConfigMap = "provider-postgresql-customizations"

const (
	namespacedGroup = "postgresql.m.crossplane.io"
	clusterGroup    = "postgresql.crossplane.io"
)

//go:embed */*/health.lua */*/actions/discovery.lua */*/actions/*/action.lua
var files embed.FS

var load = sync.OnceValue(func() *lua.Scripts {
	scripts, err := lua.FromFS(files)
	if err != nil {
		panic(err) // They are part of the binary, and tested.
	}
	return scripts.Alias(clusterGroup, namespacedGroup)
})

// Scripts returns the bundled scripts.
func Scripts() *lua.Scripts { return load() }

// Kinds lists the kinds that the scripts are for.
func Kinds() []schema.GroupKind {
	kinds := []schema.GroupKind{{Group: namespacedGroup, Kind: "ClusterProviderConfig"}, {Group: namespacedGroup, Kind: "Credential"}}
	for _, kind := range []string{
		"Database", "Role", "Schema", "Extension", "Grant", "GrantRole", "DefaultPrivileges", "Function", "Publication", "Subscription",
		"ReplicationSlot", "PhysicalReplicationSlot", "ForeignServer", "UserMapping", "SecurityLabel", "RowSecurity", "DatabaseAccess", "ProviderConfig", "ProviderConfigUsage",
	} {
		kinds = append(kinds, schema.GroupKind{Group: namespacedGroup, Kind: kind}, schema.GroupKind{Group: clusterGroup, Kind: kind})
	}
	return kinds
}
