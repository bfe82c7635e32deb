package tfimport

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
		if o.kind == config.Extension {
			wrappers.add(kind.Text(o.values, "name"), kind.Text(o.values, "database"))
		}
	}
	for _, o := range objects {
		if o.kind == config.ForeignServer {
			servers.add(kind.Text(o.values, "server_name"), wrappers[kind.Text(o.values, "fdw_name")])
		}
	}
	for _, o := range objects {
		if !o.kind.OwnDatabaseOnly || o.values["database"] != nil || !o.inDatabase() {
			continue
		}
		database := cmp.Or(given, servers[kind.Text(o.values, "server_name")])
		if database == "" {
			o.note("the state does not name its database, so the provider config's is used; --database sets another")
			continue
		}
		if o.values["database"] = kind.Encode(database); given == "" {
			o.note("the state does not name its database, so %q is used, which has the wrapper's extension; --database sets another", database)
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
	v := maps.Clone(o.values)
	v["database"] = kind.Encode("any")
	normal, _ := o.kind.Rules.Normal(v) // An invalid object is refused later.
	return normal["database"] != nil
}
