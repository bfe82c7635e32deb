package draft

import (
	"encoding/json"
	"maps"

	cluster "github.com/xpg-project/provider-postgresql/apis/cluster/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/apis/connection"
	namespaced "github.com/xpg-project/provider-postgresql/apis/namespaced/postgresql/v1alpha1"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/policy"
)

const (
	// AnnotationAddress names what a manifest was made from, such as the address that "state rm" needs.
	AnnotationAddress = "postgresql.crossplane.io/imported-from"
	// DefaultConfig is the provider config that adds nothing to the manifests' names.
	DefaultConfig = "default"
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
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// Spec is a Manifest's spec.
type Spec struct {
	ForProvider        map[string]json.RawMessage `json:"forProvider"`
	ManagementPolicies []string                   `json:"managementPolicies,omitempty"`
	ProviderConfigRef  Reference                  `json:"providerConfigRef"`
	ConnectionSecret   *Reference                 `json:"writeConnectionSecretToRef,omitempty"`
}

// A Reference names a provider config, a Secret, or a key of a Secret.
type Reference struct {
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Key       string `json:"key,omitempty"`
}

// A Config is a provider config of any kind.
type Config struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Metadata   Metadata   `json:"metadata"`
	Spec       ConfigSpec `json:"spec"`
}

// ConfigSpec is a Config's spec.
type ConfigSpec struct {
	connection.Server
	Tenancy     connection.Tenancy `json:"tenancy,omitzero"`
	Credentials Credentials        `json:"credentials"`
}

// Credentials are those of a Config.
type Credentials struct {
	connection.Source
	SecretRef Reference `json:"secretRef"`
}

// APIVersion is that of the place's scope.
func (p Place) APIVersion() string {
	if p.ClusterScoped {
		return cluster.CRDGroupVersion.String()
	}
	return namespaced.CRDGroupVersion.String()
}

func (m Manifest) key() [4]string {
	return [4]string{m.APIVersion, m.Kind, m.Metadata.Namespace, m.Metadata.Name}
}

func (d *Draft) manifest() Manifest {
	m := Manifest{
		APIVersion: d.APIVersion(), Kind: d.Kind.Name,
		Metadata: Metadata{Name: d.Name, Namespace: d.Namespace, Labels: d.Labels, Annotations: map[string]string{policy.Annotation: string(policy.Skip)}},
		Spec: Spec{
			ForProvider: underJSONNames(d.Values, d.Kind.Fields), ManagementPolicies: d.Policies, ConnectionSecret: d.ConnectionSecret,
			ProviderConfigRef: Reference{Kind: d.ProviderConfigKind, Name: d.ProviderConfig},
		},
	}
	maps.Copy(m.Spec.ForProvider, d.references)
	if d.ClusterScoped {
		m.Metadata.Namespace, m.Spec.ProviderConfigRef.Kind = "", ""
	}
	if d.Address != "" {
		m.Metadata.Annotations[AnnotationAddress] = d.Address
	}
	if !d.Kind.Access && !d.Kind.Rules.Reserved(nil, d.Normal) {
		m.Metadata.Annotations[connector.AnnotationAdopt] = "true"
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
