package cluster

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
)

// The provider's API groups.
const (
	NamespacedGroup = "postgresql.m.crossplane.io"
	ClusterGroup    = "postgresql.crossplane.io"
)

// Ours reports whether an API group is the provider's.
func Ours(group string) bool { return group == NamespacedGroup || group == ClusterGroup }

// A Kind is one of the provider's kinds, as the cluster serves it.
type Kind struct{ metav1.APIResource }

// Resource is what the dynamic client needs to reach the kind.
func (k Kind) Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Name}
}

// FullName is the plural with the group, which no other kind shares.
func (k Kind) FullName() string { return k.Name + "." + k.Group }

// AnswersTo reports whether a TYPE of the command line can mean this kind.
func (k Kind) AnswersTo(typ string) bool {
	name, group, _ := strings.Cut(strings.ToLower(typ), ".")
	return (group == "" || group == k.Group || group == k.Version+"."+k.Group) &&
		(name == k.Name || name == k.SingularName || slices.Contains(k.ShortNames, name))
}

// discover finds the provider's kinds, those of the namespaced group first.
func (c *Client) discover() ([]Kind, error) {
	if _, err := c.Dynamic(); err != nil {
		return nil, err
	}
	discovery, err := c.Flags.ToDiscoveryClient()
	if err != nil {
		return nil, err
	}
	// The cache lasts for hours, and would hide a kind that was activated since.
	discovery.Invalidate()
	groups, err := discovery.ServerGroups()
	if err != nil {
		return nil, exit.ClusterError(fmt.Errorf("cannot ask the cluster for its kinds: %w", err))
	}
	var kinds []Kind
	for _, group := range []string{NamespacedGroup, ClusterGroup} {
		i := slices.IndexFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == group })
		if i < 0 {
			continue
		}
		for _, v := range groups.Groups[i].Versions {
			list, err := discovery.ServerResourcesForGroupVersion(v.GroupVersion)
			if err != nil {
				return nil, exit.ClusterError(fmt.Errorf("cannot ask the cluster for the kinds of %s: %w", v.GroupVersion, err))
			}
			for _, r := range list.APIResources {
				r.Group, r.Version = group, v.Version
				seen := slices.ContainsFunc(kinds, func(k Kind) bool { return k.Group == group && k.Name == r.Name })
				if !seen && !strings.Contains(r.Name, "/") && r.Kind != "ProviderConfigUsage" {
					kinds = append(kinds, Kind{r})
				}
			}
		}
	}
	return kinds, nil
}

// PreferOurs adds our group to each TYPE that can mean one of our kinds.
// Without it, "role" is RBAC's.
func PreferOurs(kinds []Kind, args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		list, name, slash := strings.Cut(arg, "/")
		if i > 0 && !slash {
			continue
		}
		types := strings.Split(list, ",")
		for j, typ := range types {
			if k := slices.IndexFunc(kinds, func(k Kind) bool { return k.AnswersTo(typ) }); k >= 0 {
				types[j] = kinds[k].FullName()
			}
		}
		if args[i] = strings.Join(types, ","); slash {
			args[i] += "/" + name
		}
	}
	return args
}
