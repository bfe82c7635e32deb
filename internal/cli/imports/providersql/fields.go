package providersql

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/connector"
	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// kinds has ours for each of theirs. A Grant may also become a GrantRole.
var kinds = map[string]*kind.Kind{
	"Database": config.Database, "Role": config.Role, "Schema": config.Schema, "Extension": config.Extension,
	"Grant": config.Grant, "DefaultPrivileges": config.DefaultPrivileges,
}

// elsewhere marks a field that needs more than a new name, or that means nothing once the object exists.
const elsewhere = ""

// renamed has our name for each of their fields.
var renamed = map[*kind.Kind]map[string]string{
	config.Database: {
		"owner": "owner", "template": "template", "encoding": "encoding", "lcCollate": "lc_collate", "lcCType": "lc_ctype", "tablespace": "tablespace_name",
		"allowConnections": "allow_connections", "connectionLimit": "connection_limit", "isTemplate": "is_template", "strategy": elsewhere,
	},
	config.Role:      {"connectionLimit": "connection_limit", "privileges": elsewhere, "configurationParameters": elsewhere, "passwordSecretRef": elsewhere},
	config.Schema:    {"database": "database", "role": "owner", "dropBehavior": elsewhere, "revokePublicOnSchema": elsewhere},
	config.Extension: {"database": "database", "extension": "name", "version": "version", "schema": elsewhere},
}

var roleAttributes = map[string]string{
	"login": "login", "inherit": "inherit", "createRole": "create_role", "replication": "replication",
	"superUser": "superuser", "createDb": "create_database", "bypassRls": "bypass_row_level_security",
}

// carry fills in the values of a kind that is not merged.
func (r *resource) carry(d *draft.Draft) error {
	v := r.Spec.ForProvider
	if d.Kind != config.Extension {
		d.Values["name"] = kind.Encode(r.externalName())
	}
	r.rename(d, v, renamed[d.Kind])
	switch d.Kind {
	case config.Role:
		return r.carryRole(d)
	case config.Schema:
		if kind.Text(v, "dropBehavior") == "CASCADE" {
			d.Values["drop_cascade"] = kind.Encode(true)
		}
		if v["database"] == nil {
			return errors.New("it names no database")
		}
	case config.Extension:
		if v["schema"] != nil {
			d.Note("schema is not carried over, as provider-sql ignores it, and this provider would move the extension there")
		}
	}
	return nil
}

func (r *resource) rename(d *draft.Draft, v kind.Values, names map[string]string) {
	for _, theirs := range slices.Sorted(maps.Keys(v)) {
		if ours, known := names[theirs]; !known {
			d.Note("%s is not carried over: a %s has no such field", theirs, d.Kind.Name)
		} else if ours != elsewhere {
			d.Values[ours] = v[theirs]
			r.carryTwins(d, theirs, ours)
		}
	}
}

func (r *resource) carryRole(d *draft.Draft) error {
	var role struct {
		Attributes kind.Values                    `json:"privileges"`
		Parameters []struct{ Name, Value string } `json:"configurationParameters"`
		Password   *draft.Reference               `json:"passwordSecretRef"`
	}
	if err := decode(kind.Encode(r.Spec.ForProvider), &role, false); err != nil {
		return err
	}
	r.rename(d, role.Attributes, roleAttributes)
	settings := map[string]string{}
	for _, p := range role.Parameters {
		settings[p.Name] = storedAs(p.Name, p.Value)
	}
	if settings = d.WithoutSecrets(settings); len(settings) > 0 {
		d.Values["settings"] = kind.Encode(settings)
	}
	r.carryPassword(d, role.Password)
	return nil
}

// storedAs is the value that provider-sql gives a parameter. It drops quotes, and keeps the case of a schema's name.
func storedAs(name, value string) string {
	bare := func(s string) string { return strings.Trim(strings.TrimSpace(s), `'"`) }
	switch {
	case strings.EqualFold(name, "search_path"):
		return postgres.List(strings.Split(value, ","), func(schema string) string {
			if schema = bare(schema); plainName.MatchString(schema) {
				return schema
			}
			return postgres.Ident(schema)
		})
	case strings.Contains(value, ","):
		return value
	default:
		return bare(value)
	}
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// copySuffix ends the name of a connection Secret's copy, which has no owner. docs/provider-sql.md makes it.
const copySuffix = "-copy"

// carryPassword takes a generated password from the copy, as the Secret itself goes with a Role that is deleted carelessly.
func (r *resource) carryPassword(d *draft.Draft, password *draft.Reference) {
	local := func(ref draft.Reference) *draft.Reference {
		if !r.clusterScoped() {
			ref.Namespace = ""
		}
		return &ref
	}
	if secret := r.Spec.ConnectionSecret; secret != nil {
		d.ConnectionSecret = local(*secret)
		d.Note("before you apply the manifest, copy the connection Secret to NAME%s, and hand it over with the annotation %s", copySuffix, connector.AnnotationWrittenFor)
		if password == nil && string(d.Values["login"]) == "true" {
			password = &draft.Reference{Name: secret.Name + copySuffix, Namespace: secret.Namespace, Key: postgres.PasswordKey}
		}
	}
	if password != nil {
		d.Refer("passwordSecretRef", kind.Encode(local(*password)))
	}
}
