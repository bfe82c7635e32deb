package tfimport

import (
	"cmp"
	"encoding/json"

	cluster "github.com/xpg-project/provider-postgresql/apis/cluster/postgresql/v1alpha1"
	namespaced "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/policy"
)

const (
	// AnnotationAddress holds the address that "state rm" needs.
	AnnotationAddress = "postgresql.crossplane.io/imported-from"
	// DefaultConfig is the provider config that adds nothing to the manifests' names.
	DefaultConfig = "default"
	// fallbackNamespace is for the cluster scope, where a reference to a Secret must name one.
	fallbackNamespace = "crossplane-system"
)

// A Manifest is a managed resource of any kind.
type Manifest struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   Metadata `json:"metadata"`
	Spec       Spec     `json:"spec"`
}

// Metadata is a Manifest's metadata.
type Metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace,omitempty"`
	Annotations map[string]string `json:"annotations"`
}

// Spec is a Manifest's spec.
type Spec struct {
	ForProvider        map[string]json.RawMessage `json:"forProvider"`
	ManagementPolicies []string                   `json:"managementPolicies,omitempty"`
	ProviderConfigRef  Reference                  `json:"providerConfigRef"`
}

// A Reference names a provider config, or a key of a Secret.
type Reference struct {
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Key       string `json:"key,omitempty"`
}

func (o *object) manifest(opts Options) Manifest {
	m := Manifest{
		APIVersion: namespaced.CRDGroupVersion.String(), Kind: o.kind.Name,
		Metadata: Metadata{
			Name: o.name(opts.ProviderConfig), Namespace: opts.Namespace,
			Annotations: map[string]string{policy.Annotation: string(policy.Skip), AnnotationAddress: o.address},
		},
		Spec: Spec{
			ForProvider: underJSONNames(o.values, o.kind.Fields), ManagementPolicies: o.policies,
			ProviderConfigRef: Reference{Kind: opts.ProviderConfigKind, Name: opts.ProviderConfig},
		},
	}
	if opts.ClusterScoped {
		m.APIVersion, m.Metadata.Namespace, m.Spec.ProviderConfigRef.Kind = cluster.CRDGroupVersion.String(), "", ""
	}
	if !o.kind.Access && !o.kind.Rules.Reserved(nil, o.normal) {
		m.Metadata.Annotations[connector.AnnotationAdopt] = "true"
	}
	if f, ok := o.kind.SecretField(); ok && f.Has(kind.Required) {
		ref, where := Reference{Name: m.Metadata.Name + "-" + f.Name, Key: f.Name}, "beside the "+o.kind.Name
		if opts.ClusterScoped {
			ref.Namespace = cmp.Or(opts.Namespace, fallbackNamespace)
			where = "in namespace " + ref.Namespace
		}
		m.Spec.ForProvider[f.JSONName()] = kind.Encode(ref)
		o.note("%s is not carried over; create the Secret %s %s, with exactly that value under the key %s", f.Name, ref.Name, where, ref.Key)
	}
	return m
}

func underJSONNames(v kind.Values, fields []kind.Field) map[string]json.RawMessage {
	out := map[string]json.RawMessage{}
	for _, f := range fields {
		raw := v[f.Name]
		if kind.Unset(raw) || string(raw) == `""` {
			continue
		}
		if f.Fields != nil {
			var blocks []kind.Values
			_ = json.Unmarshal(raw, &blocks) // Validate has read them.
			for i, b := range blocks {
				blocks[i] = underJSONNames(b, f.Fields)
			}
			raw = kind.Encode(blocks)
		}
		out[f.JSONName()] = raw
	}
	return out
}
