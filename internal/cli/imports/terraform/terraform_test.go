package terraform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/config"
	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// secret starts every value that must never be printed.
const secret = "hunter2"

var defaults = Options{Place: draft.Place{ProviderConfig: draft.DefaultConfig, ProviderConfigKind: "ProviderConfig"}}

func fromYAML(text string) string {
	raw, err := yaml.YAMLToJSON([]byte("{" + text + "}"))
	if err != nil {
		panic(err)
	}
	return string(raw)
}

// resource is an entry of a state. The address lacks "postgresql_", and more adds keys.
func resource(address, values string, more ...string) string {
	typ, _, _ := strings.Cut(address, ".")
	return fromYAML(fmt.Sprintf("address: %q, mode: managed, type: postgresql_%s, values: {%s}, %s", address, typ, values, strings.Join(more, ",")))
}

func state(resources ...string) string {
	return `{"format_version": "1.0", "values": {"root_module": {"resources": [` + strings.Join(resources, ",\n") + `]}}}`
}

func convert(t *testing.T, input string, opts Options) draft.Result {
	t.Helper()
	result, err := Convert([]byte(input), opts)
	if err != nil {
		t.Fatal(err)
	}
	if all := string(kind.Encode(result)); strings.Contains(all, secret) {
		t.Fatalf("the result holds a secret: %s", all)
	}
	return result
}

// want is a manifest in short.
func want(kindName, forProvider string, policies ...string) string {
	return fmt.Sprint(kindName, " ", fromYAML(forProvider), policies)
}

type story struct {
	reason string
	state  []string
	opts   func(*Options)
	want   []string
	// notes has a part of each note, in order.
	notes []string
}

func (s story) run(t *testing.T) {
	opts := defaults
	if s.opts != nil {
		s.opts(&opts)
	}
	result := convert(t, state(s.state...), opts)
	var got []string
	for _, m := range result.Manifests {
		got = append(got, fmt.Sprint(m.Kind, " ", string(kind.Encode(m.Spec.ForProvider)), m.Spec.ManagementPolicies))
	}
	if diff := cmp.Diff(s.want, got); diff != "" {
		t.Errorf("%s\n-want +got:\n%s", s.reason, diff)
	}
	if !slices.EqualFunc(result.Notes, s.notes, func(n draft.Note, part string) bool { return strings.Contains(n.String(), part) }) {
		t.Errorf("%s\n got notes %q\nwant notes %q", s.reason, result.Notes, s.notes)
	}
	slices.Reverse(s.state)
	if diff := cmp.Diff(result, convert(t, state(s.state...), opts)); diff != "" {
		t.Errorf("the order of the input matters:\n%s", diff)
	}
}

func TestEveryKindIsCarriedOver(t *testing.T) {
	cases := map[string]struct {
		values, want string
		notes        []string
	}{
		"Database": {
			values: `id: shop, name: shop, owner: o, template: template0, encoding: UTF8, lc_collate: C, lc_ctype: C, tablespace_name: pg_default,
				connection_limit: 0, allow_connections: false, is_template: false, alter_object_ownership: true`,
			want:  `name: shop, owner: o, encoding: UTF8, lcCollate: C, lcCtype: C, tablespaceName: pg_default, connectionLimit: 0, allowConnections: false, isTemplate: false`,
			notes: []string{"alter_object_ownership is not carried over"},
		},
		"Role": {
			values: `name: A_b, login: true, inherit: false, password: hunter2, password_wo: null, password_wo_version: "1", encrypted: null, encrypted_password: true,
				assume_role: "", roles: [g], search_path: [], valid_until: infinity, statement_timeout: 0, skip_drop_role: false, skip_reassign_owned: false`,
			want:  `name: A_b, login: true, inherit: false, roles: [g], validUntil: infinity, statementTimeout: 0`,
			notes: []string{"skip_reassign_owned = false is not carried over", "the password is not carried over"},
		},
		"Schema": {
			values: `name: s, database: d, owner: o, if_not_exists: true, drop_cascade: true, policy: [{role: r, usage: true}]`,
			want:   `name: s, database: d, owner: o`,
			notes:  []string{"drop_cascade = true is not carried over", "policy is not carried over"},
		},
		"Extension": {
			values: `name: pg_trgm, database: d, schema: public, version: "1.6", create_cascade: false, drop_cascade: false`,
			want:   `name: pg_trgm, database: d, schema: public, version: "1.6", createCascade: false`,
		},
		"Grant": {
			values: `role: public, database: d, schema: "", object_type: database, objects: [], columns: null, privileges: null, with_grant_option: false`,
			want:   `role: public, database: d, objectType: database, privileges: [], withGrantOption: false`,
		},
		"GrantRole": {values: `role: a, grant_role: b, with_admin_option: true`, want: `role: a, grantRole: b, withAdminOption: true`},
		"DefaultPrivileges": {
			values: `role: r, owner: o, database: d, schema: null, object_type: table, privileges: [SELECT]`,
			want:   `role: r, owner: o, database: d, objectType: table, privileges: [SELECT]`,
		},
		"Function": {
			values: `name: f, database: d, schema: public, arg: [{name: a, type: integer, mode: IN, default: ""}], returns: integer, language: sql,
				body: "SELECT a WHERE password=crypt(b)", security_definer: true, drop_cascade: false`,
			want: `name: f, database: d, schema: public, arg: [{name: a, type: integer, mode: IN}], returns: integer, language: sql,
				body: "SELECT a WHERE password=crypt(b)", securityDefiner: true`,
		},
		"Publication": {
			values: `name: p, database: d, all_tables: true, tables: [public.t], publish_param: [insert], publish_via_partition_root_param: null`,
			want:   `name: p, database: d, allTables: true, publishParam: [insert]`,
		},
		"Subscription": {
			values: `name: s, database: d, conninfo: password=hunter2, publications: [p], create_slot: false, slot_name: ""`,
			want:   `name: s, database: d, conninfoSecretRef: {key: conninfo, name: d.s-conninfo}, publications: [p], createSlot: false`,
			notes:  []string{"create the Secret d.s-conninfo"},
		},
		"ReplicationSlot":         {values: `name: a_b, database: d, plugin: pgoutput`, want: `name: a_b, database: d, plugin: pgoutput`},
		"PhysicalReplicationSlot": {values: `name: a_b`, want: `name: a_b`},
		"ForeignServer": {
			values: `server_name: s, fdw_name: w, server_owner: o, server_type: "", server_version: null, options: {host: h, sslPassword: hunter2}`,
			want:   `serverName: s, fdwName: w, serverOwner: o, options: {host: h}`,
			notes:  []string{"a password option is not carried over", "the provider config's is used"},
		},
		"UserMapping": {
			values: `user_name: u, server_name: s, options: {user: x, password: hunter2, password_required: "false"}`,
			want:   `userName: u, serverName: s, options: {user: x, password_required: "false"}`,
			notes:  []string{"the password is not carried over", "the provider config's is used"},
		},
		"SecurityLabel": {
			values: `label_provider: anon, object_type: role, object_name: r, label: MASKED`,
			want:   `labelProvider: anon, objectType: role, objectName: r, label: MASKED`,
		},
	}
	for _, k := range config.Kinds {
		if k.Resource == "" {
			continue
		}
		t.Run(k.Name, func(t *testing.T) {
			c := cases[k.Name]
			entry := resource(strings.TrimPrefix(k.Resource, "postgresql_")+".it", c.values)
			result := convert(t, state(entry), defaults)
			if len(result.Manifests) != 1 {
				t.Fatalf("got %+v", result)
			}
			m := result.Manifests[0]
			if diff := cmp.Diff(fromYAML(c.want), fromYAML(strings.TrimSuffix(string(kind.Encode(m.Spec.ForProvider))[1:], "}"))); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if !slices.EqualFunc(result.Notes, c.notes, func(n draft.Note, part string) bool { return strings.Contains(n.Text, part) }) {
				t.Errorf("got notes %q, want %q", result.Notes, c.notes)
			}
			a := m.Metadata.Annotations
			if a["postgresql.crossplane.io/reconcile-policy"] != "skip" || (a["postgresql.crossplane.io/adopt"] == "true") == k.Access {
				t.Errorf("the annotations are %v", a)
			}
		})
	}
}

func TestSecretsStayBehind(t *testing.T) {
	inDatabase := func(o *Options) { o.Database = "d" }
	for name, s := range map[string]story{
		"MarkedName": {
			reason: "An object cannot be adopted without its name.",
			state:  []string{resource("role.a", "id: hunter2, name: hunter2", "sensitive_values: {name: true}")},
			notes:  []string{"role.a: left out: name is sensitive"},
		},
		"MarkedItem": {
			reason: "Half a list would be drift, and no list is left alone.",
			state:  []string{resource("role.a", "name: a, search_path: [x, hunter2], roles: [g]", "sensitive_values: {search_path: [false, true], roles: [false]}")},
			want:   []string{want("Role", "name: a, roles: [g]")},
			notes:  []string{"search_path is not carried over"},
		},
		"MarkedAndInvalid": {
			reason: "A refusal quotes the value, so it must never see a secret.",
			state:  []string{resource("database.a", `name: a, encoding: 'hunter2\'`, "sensitive_values: {encoding: true}")},
			want:   []string{want("Database", "name: a")},
			notes:  []string{"encoding is not carried over"},
		},
		"MarkedArgument": {
			reason: "Without its arguments it would be another function.",
			state:  []string{resource("function.a", "name: a, body: b, arg: [{type: text, default: hunter2}]", "sensitive_values: {arg: [{default: true}]}")},
			notes:  []string{"left out: arg is sensitive"},
		},
		"MarkedPassword": {
			reason: "A marked password does not spoil the other options.",
			state:  []string{resource("user_mapping.a", "user_name: u, server_name: s, options: {user: x, password: hunter2}", "sensitive_values: {options: {password: true}}")},
			opts:   inDatabase,
			want:   []string{want("UserMapping", "database: d, userName: u, serverName: s, options: {user: x}")},
			notes:  []string{"the password is not carried over"},
		},
		"MappingOptions": {
			reason: "A mapping drops the options that its manifest lacks.",
			state: []string{
				resource("user_mapping.a", "user_name: a, server_name: s, options: {user: hunter2}", "sensitive_values: {options: true}"),
				resource("user_mapping.b", "user_name: b, server_name: s, options: {secret_access_key: hunter2}"),
			},
			notes: []string{"user_mapping.a, user_mapping.b: left out: options is sensitive"},
		},
		"ServerOptions": {
			reason: "An adopted server keeps its options if the manifest has none.",
			state: []string{
				resource("server.a", `server_name: a, fdw_name: w, options: {host: h, url: "pg://u:hunter2@h"}`),
				resource("server.b", `server_name: b, fdw_name: w, options: {dsn: "UID=u;PWD=hunter2"}`),
			},
			opts:  inDatabase,
			want:  []string{want("ForeignServer", "database: d, serverName: a, fdwName: w"), want("ForeignServer", "database: d, serverName: b, fdwName: w")},
			notes: []string{"server.a, server.b: options is not carried over"},
		},
		"UnmarkedCopies": {
			reason: "Terraform does not mark a password that was typed twice.",
			state: []string{
				resource("role.a", "name: a, password: hunter2-longer"),
				resource("function.a", `name: a, body: "SELECT 'hunter2-longer'"`),
				resource("function.b", `name: b, body: "SELECT dblink_connect('host=h password=hunter2')"`),
			},
			want:  []string{want("Role", "name: a")},
			notes: []string{"function.a, function.b: left out: body", "the password"},
		},
	} {
		t.Run(name, s.run)
	}
}

func TestWhatCannotBeCarriedOverIsNamed(t *testing.T) {
	const tables = "role: r, database: d, schema: s, object_type: table, privileges: [SELECT]"
	const wantTables = "role: r, database: d, schema: s, objectType: table, privileges: [SELECT]"
	var many []string
	for i := range kind.MaxItems + 1 {
		many = append(many, fmt.Sprint("t", i))
	}
	for name, s := range map[string]story{
		"Refused": {
			reason: "What the provider or admission would refuse gets no manifest.",
			state: []string{
				resource("grant.many", tables+", objects: ["+strings.Join(many, ",")+"]"),
				resource("grant.unset", "role: r, database: d, object_type: database"),
				resource("role.nameless", "login: true"),
				resource("role.typed", "name: a, login: 3"),
				resource("schema.url", `name: s, database: "a#b"`),
			},
			notes: []string{"more than 512 items", "has no privileges", "has no name", "role.typed: left out", "schema.url: left out: spec.forProvider.database"},
		},
		"Protected": {
			reason: "The system's objects can only be observed.",
			state:  []string{resource("role.a", "name: postgres, skip_drop_role: true"), resource("database.a", "name: template1"), resource("schema.a", "name: pg_catalog")},
			want:   []string{want("Database", "name: template1", "Observe"), want("Role", "name: postgres", "Observe"), want("Schema", "name: pg_catalog", "Observe")},
			notes:  []string{"database.a, role.a, schema.a: belongs to the system", "skip_drop_role"},
		},
		"SkipDropRole": {
			reason: "A role that Terraform would not drop is not dropped under manage.",
			state:  []string{resource("role.a", "name: a, skip_drop_role: true, skip_reassign_owned: true")},
			want:   []string{want("Role", "name: a", "Observe", "Create", "Update")},
			notes:  []string{"skip_drop_role"},
		},
		"Overlap": {
			reason: "The later of two Grants on one table would report Conflict.",
			state:  []string{resource("grant.a", tables+", objects: [one]"), resource("grant.b", tables)},
			want:   []string{want("Grant", wantTables+", objects: [one]")},
			notes:  []string{"grant.b: left out: it overlaps grant.a"},
		},
		"TwoServers": {
			reason: "The state does not say which provider alias made an object.",
			state:  []string{resource("role.a", "name: a"), resource("role.b", "name: a")},
			want:   []string{want("Role", "name: a")},
			notes:  []string{"role.b: left out: it has the same name as role.a"},
		},
		"Memberships": {
			reason: "Each membership has one owner, whether or not the state was refreshed.",
			state:  []string{resource("role.a", "name: a, roles: [b, c]"), resource("grant_role.a", "role: a, grant_role: b, with_admin_option: true")},
			want:   []string{want("Role", "name: a"), want("GrantRole", "role: a, grantRole: b, withAdminOption: true"), want("GrantRole", "role: a, grantRole: c")},
			notes:  []string{`membership in "c" became a GrantRole`},
		},
		"DatabaseOfTheWrapper": {
			reason: "A server and its mappings lie where the wrapper is installed.",
			state: []string{
				resource("extension.a", "name: w, database: d"), resource("server.a", "server_name: s, fdw_name: w"),
				resource("user_mapping.a", "user_name: u, server_name: s"),
			},
			want: []string{
				want("Extension", "name: w, database: d"), want("ForeignServer", "database: d, serverName: s, fdwName: w"),
				want("UserMapping", "database: d, userName: u, serverName: s"),
			},
			notes: []string{`server.a, user_mapping.a: the state does not name its database, so "d" is used`},
		},
		"Leftovers": {
			reason: "Other providers are counted, and data sources are no resources.",
			state: []string{
				resource("role.a", "name: old", "deposed_key: ab12"), resource("role.a", "name: a, later_field: hunter2", "tainted: true"),
				fromYAML("address: 'random_password.a[0]', mode: managed, type: random_password, values: {result: hunter2}"),
				fromYAML("address: 'random_password.a[1]', mode: managed, type: random_password"),
				fromYAML("address: data.postgresql_schemas.a, mode: data, type: postgresql_schemas"), "null",
			},
			want:  []string{want("Role", "name: a")},
			notes: []string{"tainted", "later_field is not carried over", "deposed object ab12", "random_password: 2 left out"},
		},
	} {
		t.Run(name, s.run)
	}
}

func TestNamesAreValidUniqueAndStable(t *testing.T) {
	long := strings.Repeat("x", 62)
	var entries []string
	add := func(typ, values string) {
		entries = append(entries, resource(fmt.Sprintf("%s.r[%d]", typ, len(entries)), values))
	}
	for _, name := range []string{"app", "App", "a_b", "a-b", "a.b", "a--b", "-", "_", "日本", "中国", "1", long + "a", long + "b", long + "_"} {
		add("role", fmt.Sprintf("name: %q", name))
		add("schema", fmt.Sprintf("name: %q", name))
		add("schema", fmt.Sprintf("name: b, database: %q", name))
	}
	add("schema", "name: b, database: a")
	for _, args := range []string{"", "{type: text}", "{type: integer}"} {
		add("function", "name: f, body: b, arg: ["+args+"]")
	}
	for _, on := range []string{"table, objects: [a]", "table, objects: [b]", "sequence"} {
		add("grant", "role: r, database: d, schema: s, privileges: [SELECT], object_type: "+on)
	}
	for _, privilege := range []string{"SELECT", "UPDATE"} {
		add("grant", "role: r, database: d, schema: s, object_type: column, objects: [a], columns: [c], privileges: ["+privilege+"]")
	}
	seen := map[string]bool{}
	for _, m := range convert(t, state(entries...), defaults).Manifests {
		if problems := validation.IsDNS1123Subdomain(m.Metadata.Name); len(problems) > 0 || len(m.Metadata.Name) > validation.LabelValueMaxLength {
			t.Errorf("%q: %v", m.Metadata.Name, problems)
		}
		seen[m.Kind+" "+m.Metadata.Name] = true
	}
	if len(seen) != len(entries) || !seen["Role app"] || !seen["Schema a.b"] || !seen["Grant r.d.s.sequence"] {
		t.Errorf("%d resources got these names: %v", len(entries), seen)
	}
	for _, entry := range entries {
		moved := strings.Replace(entry, `"address":"`, `"address":"module.m.`, 1)
		if m := convert(t, state(moved), defaults).Manifests[0]; !seen[m.Kind+" "+m.Metadata.Name] {
			t.Errorf("alone and moved, %s is named %s", entry, m.Metadata.Name)
		}
	}
}

func TestOptionsPlaceTheManifest(t *testing.T) {
	input := state(resource("subscription.a", "name: s, publications: [p], conninfo: hunter2"))
	for name, c := range map[string]struct {
		opts Options
		want string
	}{
		"Namespaced": {
			Options{Place: draft.Place{Namespace: "shop", ProviderConfig: "main", ProviderConfigKind: "ClusterProviderConfig"}},
			`postgresql.m.crossplane.io/v1alpha1 shop/main.s {"kind":"ClusterProviderConfig","name":"main"} {"name":"main.s-conninfo","key":"conninfo"}`,
		},
		"ClusterScoped": {
			Options{Place: draft.Place{ClusterScoped: true, ProviderConfig: draft.DefaultConfig, ProviderConfigKind: "ProviderConfig"}},
			`postgresql.crossplane.io/v1alpha1 /s {"name":"default"} {"name":"s-conninfo","namespace":"crossplane-system","key":"conninfo"}`,
		},
	} {
		m := convert(t, input, c.opts).Manifests[0]
		got := fmt.Sprintf("%s %s/%s %s %s", m.APIVersion, m.Metadata.Namespace, m.Metadata.Name, kind.Encode(m.Spec.ProviderConfigRef), m.Spec.ForProvider["conninfoSecretRef"])
		if got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestModulesReadAlike(t *testing.T) {
	entry := resource("role.a", "name: a")
	nested := `{"format_version": "1.0", "values": {"root_module": {"child_modules": [null, {"child_modules": [{"resources": [` + entry + `]}]}]}}}`
	if diff := cmp.Diff(convert(t, state(entry), defaults), convert(t, nested, defaults)); diff != "" {
		t.Error(diff)
	}
}

func TestARawStateKeepsItsAddressesAndItsMarks(t *testing.T) {
	result := convert(t, fromYAML(`version: 4, resources: [
		{module: 'module.m["eu"]', mode: managed, type: postgresql_role, name: r, instances: [
			{index_key: 'a"${b}', status: tainted, attributes: {name: a, password: hunter2, search_path: [hunter2]},
			 sensitive_attributes: [[{type: get_attr, value: search_path}, {type: index, value: {value: 0, type: number}}]]},
			{index_key: 1, deposed: ab12, attributes: {name: b}}]},
		{mode: managed, type: postgresql_user_mapping, name: m, instances: [
			{attributes: {user_name: u, server_name: s, options: {user: x, password: hunter2}},
			 sensitive_attributes: [[{type: get_attr, value: options}, {type: index, value: {value: password, type: string}}]]}]},
		{mode: data, type: postgresql_schemas, name: all, instances: [{attributes: {}}]}]`), defaults)
	var got []string
	for _, m := range result.Manifests {
		got = append(got, m.Metadata.Annotations[draft.AnnotationAddress]+" "+string(kind.Encode(m.Spec.ForProvider)))
	}
	if diff := cmp.Diff([]string{
		`module.m["eu"].postgresql_role.r["a\"$${b}"] {"name":"a"}`,
		`postgresql_user_mapping.m {"options":{"user":"x"},"serverName":"s","userName":"u"}`,
	}, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	for _, part := range []string{"tainted", "search_path is not carried over", "r[1]: left out: its deposed object ab12"} {
		if notes := fmt.Sprint(result.Notes); !strings.Contains(notes, part) {
			t.Errorf("%q is not in %s", part, notes)
		}
	}
}

func TestOtherInputIsExplainedWithoutQuotingIt(t *testing.T) {
	for input, want := range map[string]string{
		" \r\n":                                  "is empty",
		`password = "hunter2"`:                   "not JSON at byte 1",
		state() + "hunter2":                      "not JSON",
		`["hunter2"]`:                            "not a state",
		`{"version": 4, "serial": 1}`:            "raw state file",
		`{"version": 3, "modules": []}`:          "not of version 4",
		`{"version": 3, "backend": {}}`:          "state pull",
		`{"version": 4, "resources": "hunter2"}`: "damaged",
		`{"format_version": "hunter2"}`:          "format_version",
		`{"format_version": "2.0"}`:              "format_version",
		state(`{"values": "hunter2"}`):           "damaged",
		fromYAML(`planned_values: {}`):           "is a plan",
		fromYAML(`password: {value: "x"}`):       "not a state",
	} {
		_, err := Convert([]byte(input), defaults)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}

func TestYAMLKeepsEveryValue(t *testing.T) {
	for _, name := range []string{"no", "1.10", "1e3", "null", "a\x7fb", "a\u0085b", "a\r\n\tb \n", "---", " a: #b"} {
		entry := strings.Replace(resource("role.a", "name: NAME, statement_timeout: 2147483647"), `"NAME"`, string(kind.Encode(name)), 1)
		manifests := convert(t, state(entry), defaults).Manifests
		var text bytes.Buffer
		if err := draft.WriteYAML(&text, manifests); err != nil {
			t.Fatal(err)
		}
		raw, err := yaml.YAMLToJSON(text.Bytes())
		if err != nil {
			t.Fatal(err)
		}
		var got draft.Manifest
		if err := json.Unmarshal(raw, &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(manifests, []draft.Manifest{got}); diff != "" {
			t.Errorf("%q:\n%s", name, diff)
		}
	}
}
