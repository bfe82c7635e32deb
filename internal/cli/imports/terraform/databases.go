package terraform

import (
	"cmp"
	"maps"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// placeInDatabases serves the kinds that Terraform keeps in its provider's
// database, which the state does not record.
func placeInDatabases(objects []*object, given string) {
	// A server lies where its wrapper is, and a mapping where its server is.
	wrappers, servers := whereabouts{}, whereabouts{}
	for _, o := range objects {
		if o.Kind == config.Extension {
			wrappers.add(kind.Text(o.Values, "name"), kind.Text(o.Values, "database"))
		}
	}
	for _, o := range objects {
		if o.Kind == config.ForeignServer {
			servers.add(kind.Text(o.Values, "server_name"), wrappers[kind.Text(o.Values, "fdw_name")])
		}
	}
	for _, o := range objects {
		if !o.Kind.OwnDatabaseOnly || o.Values["database"] != nil || !o.inDatabase() {
			continue
		}
		database := cmp.Or(given, servers[kind.Text(o.Values, "server_name")])
		if database == "" {
			o.Note("the state does not name its database, so the provider config's is used; --database sets another")
			continue
		}
		if o.Values["database"] = kind.Encode(database); given == "" {
			o.Note("the state does not name its database, so %q is used, which has the wrapper's extension; --database sets another", database)
		}
	}
}

// whereabouts give each name's database, or "" if there are several.
type whereabouts map[string]string

func (w whereabouts) add(name, database string) {
	if earlier, ok := w[name]; ok && earlier != database {
		database = ""
	}
	if name != "" {
		w[name] = database
	}
}

// inDatabase is false for what belongs to the whole server, like a role's label.
func (o *object) inDatabase() bool {
	v := maps.Clone(o.Values)
	v["database"] = kind.Encode("any")
	normal, _ := o.Kind.Rules.Normal(v) // An invalid object is refused later.
	return normal["database"] != nil
}
