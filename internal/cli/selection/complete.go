package selection

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/xpg-project/provider-postgresql/internal/cli/cluster"
	"github.com/xpg-project/provider-postgresql/internal/cli/completion"
)

// Complete offers TYPE, NAME and TYPE/NAME. A shell has no place for errors.
func (s *Selection) Complete(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	s.Cluster.Hurry()
	typ, _, slash := strings.Cut(typed, "/")
	switch {
	case s.Offline():
		return completion.Offer(nil, typed)
	case slash:
		return completion.Offer(s.names(typ, typ+"/"), typed)
	case len(args) > 0 && !strings.Contains(args[0], "/"):
		return completion.Offer(slices.DeleteFunc(s.names(args[0], ""), func(name string) bool { return slices.Contains(args[1:], name) }), typed)
	}
	kinds, _ := s.Cluster.Kinds()
	var types []string
	for _, k := range kinds {
		if k.Group == cluster.NamespacedGroup {
			types = append(append(types, k.SingularName), k.ShortNames...)
		} else {
			types = append(types, k.SingularName+"."+k.Group)
		}
	}
	return completion.Offer(types, typed)
}

func (s *Selection) names(typ, prefix string) []string {
	objects, _ := s.FromCluster([]string{typ})
	var names []string
	for _, obj := range objects {
		names = append(names, prefix+obj.GetName())
	}
	return names
}

// CompleteNamespaces offers the cluster's namespaces.
func (s *Selection) CompleteNamespaces(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	s.Cluster.Hurry()
	return completion.Offer(s.names("namespaces", ""), typed)
}
