package grant

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/crossplane/crossplane-runtime/v2/pkg/meta"
	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// A membership is what the command line asks for.
type membership struct {
	draft.Place
	role, group string
	until       time.Time
}

// name is the same for each run, and never the one that an import gives the permanent membership.
func (m membership) name() string {
	return m.ResourceName(config.GrantRole, []string{m.role, m.group}, [][]string{{"until", m.ProviderConfigKind}})
}

func (m membership) configRef() draft.Reference {
	if m.ClusterScoped {
		return draft.Reference{Name: m.ProviderConfig}
	}
	return draft.Reference{Kind: m.ProviderConfigKind, Name: m.ProviderConfig}
}

func (m membership) manifest() draft.Manifest {
	return draft.Manifest{
		APIVersion: m.APIVersion(), Kind: config.GrantRole.Name,
		Metadata: draft.Metadata{Name: m.name(), Namespace: m.Namespace},
		Spec: draft.Spec{
			ForProvider:       kind.Values{"role": kind.Encode(m.role), "grantRole": kind.Encode(m.group), "until": kind.Encode(m.until)},
			ProviderConfigRef: m.configRef(),
		},
	}
}

// A resource is what the command reads of a Role or a GrantRole, in either scope.
type resource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Config      draft.Reference `json:"providerConfigRef"`
		Policies    []string        `json:"managementPolicies"`
		ForProvider struct {
			Name      string   `json:"name"`
			Roles     []string `json:"roles"`
			Role      string   `json:"role"`
			GrantRole string   `json:"grantRole"`
			Until     string   `json:"until"`
		} `json:"forProvider"`
	} `json:"spec"`
	Status struct {
		xpv2.ConditionedStatus `json:",inline"`
		AtProvider             struct {
			Expired bool `json:"expired"`
		} `json:"atProvider"`
	} `json:"status"`
}

func (r *resource) declares(m membership) bool {
	p := r.Spec.ForProvider
	switch {
	case r.Spec.Config != m.configRef() || slices.Equal(r.Spec.Policies, draft.OnlyObserves):
		return false
	case r.Kind == config.Role.Name:
		return cmp.Or(p.Name, meta.GetExternalName(r), r.Name) == m.role && slices.Contains(p.Roles, m.group)
	default:
		return p.Role == m.role && p.GrantRole == m.group
	}
}

// find returns the GrantRole of an earlier run, if there is one. It fails if another resource is in the way.
func (m membership) find(all []*resource, now time.Time) (own *resource, err error) {
	for _, r := range all {
		named := r.Kind == config.GrantRole.Name && r.Name == m.name()
		switch until := r.Spec.ForProvider.Until; {
		case !named && (!r.declares(m) || kind.Passed(until, now)):
		case !r.declares(m):
			return nil, fmt.Errorf("GrantRole %s has been edited, and no longer gives this membership; delete it first", r.Name)
		case meta.WasDeleted(r):
			return nil, fmt.Errorf("%s %s has this membership and is being deleted; try again once it is gone", r.Kind, r.Name)
		case until == "":
			return nil, fmt.Errorf("%s %s already makes %q a member of %q with no end; nothing was changed", r.Kind, r.Name, m.role, m.group)
		case !named:
			return nil, fmt.Errorf("GrantRole %s already has this membership, until %s; change its until, or delete it", r.Name, until)
		default:
			own = r
		}
	}
	return own, nil
}
