package providersql

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	xpv2 "github.com/crossplane/crossplane/apis/v2/core/v2"

	"github.com/xpg-project/provider-postgresql/apis/connection"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/postgres/names"
)

type configSpec struct {
	Credentials struct {
		Secret draft.Reference `json:"connectionSecretRef"`
		Keys   struct {
			Endpoint, Port, Username, Password string
		} `json:"secretKeyMapping"`
	} `json:"credentials"`
	DefaultDatabase string `json:"defaultDatabase"`
	SSLMode         string `json:"sslMode"`
}

func (c configSpec) database() string { return cmp.Or(c.DefaultDatabase, "postgres") }

// serverOf is equal for resources that are known to reach one server. It is common to have a config for each database.
func (in input) serverOf(r *resource) string {
	c := in.configs[r.config()]
	if c == nil {
		return r.config().group + " " + r.config().String()
	}
	secret := c.Spec.Credentials.Secret
	return fmt.Sprint(cmp.Or(c.Metadata.Namespace, secret.Namespace), "/", secret.Name, c.Spec.Credentials.Keys)
}

func (in input) addConfigs(result *draft.Result) {
	var notes draft.Notebook
	users := map[id][]string{}
	for _, r := range in.resources {
		if c := r.config(); users[c] == nil && in.configs[c] == nil {
			notes.Add(c.String(), "not in the input; create a config of that name for this provider")
		}
		users[r.config()] = append(users[r.config()], r.Metadata.Namespace)
	}
	for _, r := range slices.SortedFunc(maps.Values(in.configs), byID) {
		if r.Spec.Credentials.Secret.Name == "" {
			result.LeftOut++
			notes.Add(r.id().String(), "left out: it has no spec.credentials.connectionSecretRef")
			continue
		}
		c := r.asConfig()
		if namespaces := names.Without(names.Set(users[r.id()]), []string{""}); r.Kind == draft.SharedConfigKind && len(namespaces) > 0 {
			// A confined namespace could adopt nothing.
			c.Spec.Tenancy.TrustedNamespaces = &connection.Namespaces{Names: namespaces}
			notes.Add(r.id().String(), "it trusts the namespaces that use it ("+strings.Join(namespaces, ", ")+"), so they keep the admin's rights; docs/security.md says how to confine them")
		}
		result.Configs = append(result.Configs, c)
	}
	result.Notes = append(result.Notes, notes.Notes...)
}

// asConfig spells out the database and the keys, as this provider would prefer a Secret's host and dbname.
func (r *resource) asConfig() draft.Config {
	keys, secret := r.Spec.Credentials.Keys, r.Spec.Credentials.Secret
	if !r.clusterScoped() && r.Kind == draft.OwnConfigKind {
		secret.Namespace = ""
	}
	return draft.Config{
		APIVersion: draft.Place{ClusterScoped: r.clusterScoped()}.APIVersion(), Kind: r.Kind,
		Metadata: draft.Metadata{Name: r.Metadata.Name, Namespace: r.Metadata.Namespace},
		Spec: draft.ConfigSpec{
			Server: connection.Server{Database: r.Spec.database(), SSLMode: r.Spec.SSLMode},
			Credentials: draft.Credentials{SecretRef: secret, Source: connection.Source{Source: xpv2.CredentialsSourceSecret, Keys: connection.Keys{
				// A key that is named must exist, and both providers can do without a port.
				Host: cmp.Or(keys.Endpoint, "endpoint"), Port: keys.Port, Username: cmp.Or(keys.Username, "username"), Password: cmp.Or(keys.Password, "password"),
			}}},
		},
	}
}
