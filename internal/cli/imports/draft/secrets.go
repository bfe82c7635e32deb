package draft

import (
	"cmp"
	"maps"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres/secrecy"
)

// fallbackNamespace is for the cluster scope, where a reference to a Secret must name one.
const fallbackNamespace = "crossplane-system"

// ReferToSecret names a Secret for a value that the kind cannot do without. The draft must have been checked.
func (d *Draft) ReferToSecret() {
	f, ok := d.Kind.SecretField()
	if !ok || !f.Has(kind.Required) {
		return
	}
	ref, where := Reference{Name: d.Name + "-" + f.Name, Key: f.Name}, "beside the "+d.Kind.Name
	if d.ClusterScoped {
		ref.Namespace = cmp.Or(d.Namespace, fallbackNamespace)
		where = "in namespace " + ref.Namespace
	}
	d.Refer(f.JSONName(), kind.Encode(ref))
	d.Note("%s is not carried over; create the Secret %s %s, with exactly that value under the key %s", f.Name, ref.Name, where, ref.Key)
}

// WithoutSecrets returns the settings that may go into Git, and notes the others.
func (d *Draft) WithoutSecrets(settings map[string]string) map[string]string {
	settings = maps.Clone(settings)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if secrecy.SeemsSecret(name, settings[name]) {
			delete(settings, name)
			d.Note("the setting %s seems to hold a secret, so it is not carried over; it stays as it is on the server", name)
		}
	}
	return settings
}
