package providersql

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// old is a cluster-scoped resource. More adds to its spec.
func old(kindName, name, forProvider string, more ...string) string {
	return fmt.Sprintf("{apiVersion: %s/v1alpha1, kind: %s, metadata: {name: %s}, spec: {forProvider: {%s}, %s}}", clusterGroup, kindName, name, forProvider, strings.Join(more, ", "))
}

func in(namespace, resource string) string {
	return strings.NewReplacer(clusterGroup, namespacedGroup, "metadata: {", "metadata: {namespace: "+namespace+", ").Replace(resource)
}

func configOn(name, secret string, more ...string) string {
	return old("ProviderConfig", name, "", append(more, "credentials: {connectionSecretRef: {namespace: ops, name: "+secret+"}}")...)
}

func convert(t *testing.T, resources ...string) draft.Result {
	t.Helper()
	result, err := Convert([]byte(strings.Join(resources, "\n---\n")), "")
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func brief[T any](v T) string { return strings.ReplaceAll(string(kind.Encode(v)), `"`, "") }

func TestResourcesAreConverted(t *testing.T) {
	const (
		to     = "role: r, database: d, schema: s, "
		tables = "Grant {database:d,objectType:table,objects:%s,privileges:%s,role:r,schema:s%s}"
	)
	table := func(objects, privileges string, more ...string) string {
		return fmt.Sprintf(tables, objects, privileges, strings.Join(more, ""))
	}
	for name, c := range map[string]struct {
		reason      string
		input, want []string
		// notes has a part of each note, in order.
		notes []string
	}{
		"Overlap": {
			reason: "Each table gets the sum of its Grants, and no more.",
			input:  []string{old("Grant", "a", to+"tables: [a, b], privileges: [SELECT]"), old("Grant", "b", to+"tables: [b, c], privileges: [INSERT]"), old("Grant", "c", to+"tables: [d], privileges: [SELECT]")},
			want:   []string{table("[c]", "[INSERT]"), table("[b]", "[INSERT,SELECT]"), table("[a,d]", "[SELECT]")},
		},
		"All": {
			reason: "ALL takes in the others, with their option.",
			input:  []string{old("Grant", "a", to+"tables: [a], privileges: [SELECT]"), old("Grant", "b", to+"tables: [a], privileges: [ALL], withOption: GRANT")},
			want:   []string{table("[a]", "[ALL]", ",withGrantOption:true")},
		},
		"MixedOption": {
			reason: "A Grant would either take the option away, or add it.",
			input:  []string{old("Grant", "a", to+"tables: [a, b], privileges: [SELECT]"), old("Grant", "b", to+"tables: [a], privileges: [INSERT], withOption: GRANT")},
			want:   []string{table("[b]", "[SELECT]")},
			notes:  []string{"Grant/a, Grant/b: left out: on the table a, only some"},
		},
		"Columns": {
			reason: "Grants may share a column, each with its own option.",
			input:  []string{old("Grant", "a", to+"tables: [a], columns: [x, z], privileges: [SELECT]"), old("Grant", "b", to+"tables: [a], columns: [x], privileges: [UPDATE], withOption: GRANT")},
			want: []string{
				"Grant {columns:[x,z],database:d,objectType:column,objects:[a],privileges:[SELECT],role:r,schema:s}",
				"Grant {columns:[x],database:d,objectType:column,objects:[a],privileges:[UPDATE],role:r,schema:s,withGrantOption:true}",
			},
		},
		"OtherTypes": {
			reason: "The type follows from the fields that are set.",
			input: []string{
				old("Grant", "a", to+"privileges: [USAGE]"), old("Grant", "b", to+"sequences: [q], privileges: [USAGE]"), old("Grant", "c", to+"routines: [{name: F}], privileges: [EXECUTE]"),
				old("Grant", "d", "role: r, database: d, foreignServers: [a, b], privileges: [USAGE]"), old("Grant", "e", "role: r, database: d, foreignDataWrappers: [w], privileges: [USAGE]"),
			},
			want: []string{
				"Grant {database:d,objectType:foreign_data_wrapper,objects:[w],privileges:[USAGE],role:r}", "Grant {database:d,objectType:foreign_server,objects:[a,b],privileges:[USAGE],role:r}",
				"Grant {database:d,objectType:routine,objects:[F()],privileges:[EXECUTE],role:r,schema:s}", "Grant {database:d,objectType:schema,privileges:[USAGE],role:r,schema:s}",
				"Grant {database:d,objectType:sequence,objects:[q],privileges:[USAGE],role:r,schema:s}",
			},
		},
		"Public": {
			reason: "PUBLIC keeps what another Grant gives it, and its Grant does not take the role's reference.",
			input: []string{
				old("Grant", "a", "role: r, roleRef: {name: r}, database: d, privileges: [TEMP], revokePublicOnDb: true"), old("Grant", "b", "role: PUBLIC, database: d, privileges: [CONNECT]"),
				old("Schema", "s", "database: d, role: o, roleRef: {name: o}, dropBehavior: CASCADE, revokePublicOnSchema: true"),
			},
			want: []string{
				"Schema {database:d,dropCascade:true,name:s,owner:o,ownerRef:{name:o}}", "Grant {database:d,objectType:database,privileges:[CONNECT],role:public}",
				"Grant {database:d,objectType:schema,privileges:[],role:public,schema:public}", "Grant {database:d,objectType:database,privileges:[TEMPORARY],role:r,roleRef:{name:r}}",
			},
		},
		"Memberships": {
			reason: "One GrantRole holds a membership.",
			input:  []string{old("Grant", "a", "role: r, memberOf: g, withOption: ADMIN"), old("Grant", "b", "role: r, memberOf: g"), old("Grant", "c", "role: r, memberOf: h, withInherit: false")},
			want:   []string{"GrantRole {grantRole:g,role:r,withAdminOption:true}", "GrantRole {grantRole:h,inherit:false,role:r}"},
		},
		"Defaults": {
			reason: "They lie in the config's database unless they name one.",
			input: []string{
				old("DefaultPrivileges", "a", "role: r, targetRole: o, schema: s, objectType: schema, privileges: [USAGE]"),
				old("DefaultPrivileges", "b", "role: r, targetRole: o, database: postgres, objectType: schema, privileges: [CREATE]"),
			},
			want: []string{"DefaultPrivileges {database:postgres,objectType:schema,owner:o,privileges:[CREATE,USAGE],role:r}"},
		},
		"Servers": {
			reason: "Configs that share a Secret reach one server, and others may not.",
			input: []string{
				configOn("same", "admin", "defaultDatabase: d"), configOn("other", "other"), old("Grant", "a", to+"tables: [a], privileges: [SELECT]"),
				old("Grant", "b", to+"tables: [a], privileges: [INSERT]", "providerConfigRef: {name: same}"), old("Grant", "c", to+"tables: [a], privileges: [DELETE]", "providerConfigRef: {name: other}"),
			},
			want:  []string{table("[a]", "[DELETE]"), table("[a]", "[INSERT,SELECT]")},
			notes: []string{"Grant/a, Grant/b: merged across"},
		},
		"References": {
			reason: "Manifests from Git have no resolved values.",
			input: []string{
				old("Role", "r, annotations: {crossplane.io/external-name: R}", ""), old("Database", "d, labels: {app: shop}", "lcCType: C, tablespace: fast, strategy: FILE_COPY"),
				old("Grant", "a", "roleRef: {name: r}, databaseSelector: {matchLabels: {app: shop}}, privileges: [CONNECT]"), old("Schema", "s", "databaseRef: {name: absent}"),
			},
			want: []string{
				"Database {lcCtype:C,name:d,tablespaceName:fast}", "Role {name:R}",
				"Grant {database:d,databaseSelector:{matchLabels:{app:shop}},objectType:database,privileges:[CONNECT],role:R,roleRef:{name:r}}",
			},
			notes: []string{"Schema/s: left out: databaseRef does not lead to one Database"},
		},
		"NeverWider": {
			reason: "A Grant whose objects are not understood must not become one on all of them.",
			input: []string{
				old("Grant", "a", to+"views: [v], privileges: [ALL]"), old("Grant", "b", to+"columns: [c], privileges: [ALL]"), old("Grant", "c", to+"tables: t, privileges: [ALL]"),
				old("Grant", "d", to+"tables: [], privileges: [SELECT]"), old("Grant", "e", to+"tables: [t]"), old("Grant", "f", to+"tables: [t], sequences: [q], privileges: [ALL]"),
			},
			notes: []string{`unknown field "views"`, "columns, but no tables", "tables cannot be a JSON string", "a schema has no SELECT", "no privileges", "several types"},
		},
		"Policies": {
			reason: "No manifest may do more than its resource did.",
			input: []string{
				old("Database", "a", "", "deletionPolicy: Orphan, managementPolicies: ['*']"), old("Database", "b", "", "managementPolicies: [Observe]"),
				old("Database", "c, deletionTimestamp: '2030-01-01T00:00:00Z'", ""), old("Database", "d, ownerReferences: [{controller: true}]", ""),
			},
			want:  []string{"Database {name:a}[Observe Create Update]", "Database {name:b}[Observe]", "Database {name:d}"},
			notes: []string{"Database/b: it only observes", "Database/c: left out: it is being deleted", "Database/d: another resource controls it"},
		},
		"LeftBehind": {
			reason: "What is not carried over is named.",
			input: []string{
				old("Extension", "e", "extension: hstore, schema: s, version: '1.8'"), "{apiVersion: mysql.sql.crossplane.io/v1alpha1, kind: User}",
				old("Role", "r", "passwordRotationTrigger: now, privileges: {bypassRls: true}, configurationParameters: [{name: app.token, value: hunter2}]"),
				in("a", old("Role", "twin", "")), in("b", old("Role", "twin", "")),
			},
			want: []string{"Role {bypassRowLevelSecurity:true,name:r}", "Role {name:twin}", "Extension {name:hstore,version:1.8}"},
			notes: []string{
				"schema is not carried over", "passwordRotationTrigger is not", "app.token seems to hold a secret", "Role/b/twin: left out: it has the same name as Role/a/twin",
				"ClusterProviderConfig/default: not in the input", "User.mysql.sql.crossplane.io: 1 left out",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			input := append(slices.Clone(c.input), configOn("default", "admin"))
			result := convert(t, input...)
			var got []string
			for _, m := range result.Manifests {
				got = append(got, m.Kind+" "+brief(m.Spec.ForProvider)+strings.TrimSuffix(fmt.Sprint(m.Spec.ManagementPolicies), "[]"))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("%s\n-want +got:\n%s", c.reason, diff)
			}
			if !slices.EqualFunc(result.Notes, c.notes, func(n draft.Note, part string) bool { return strings.Contains(n.String(), part) }) {
				t.Errorf("%s\n got notes %q\nwant notes %q", c.reason, result.Notes, c.notes)
			}
			slices.Reverse(input)
			if diff := cmp.Diff(result, convert(t, input...)); diff != "" {
				t.Errorf("the order of the input matters:\n%s", diff)
			}
		})
	}
}

func TestASharedConfigTrustsOnlyItsUsersAndLabelsDoNotTrack(t *testing.T) {
	shared := strings.NewReplacer(clusterGroup, namespacedGroup, "ProviderConfig", "ClusterProviderConfig").Replace(configOn("default", "admin"))
	result := convert(t, shared, in("shop", old("Role", "a, labels: {team: x, crossplane.io/composite: c, app.kubernetes.io/instance: i}", "")))
	const want = "{database:postgres,tenancy:{trustedNamespaces:{names:[shop]}},credentials:{source:Secret,keys:{host:endpoint,username:username,password:password},secretRef:{name:admin,namespace:ops}}}"
	if got := brief(result.Configs[0].Spec); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	if got := brief(result.Manifests[0].Metadata.Labels); got != "{team:x}" {
		t.Errorf("the labels are %s", got)
	}
}

func TestBadInputIsExplained(t *testing.T) {
	for input, want := range map[string]string{
		"{apiVersion: v1, kind: Secret}":                             "no resource of postgresql.sql.crossplane.io",
		old("Role", "a", "", "managementPolicies: Observe"):          `Role "a": spec.managementPolicies cannot be a JSON string`,
		old("ProviderConfig", "a", "", "sslMode: false"):             `ProviderConfig "a": spec.sslMode cannot be a JSON bool`,
		old("Role", "a", "") + "\n---\n" + old("Role", "a", ""):      "Role/a is in the input twice",
		old("Role", "''", ""):                                        "has no metadata.name",
		old("Role", "a", "") + "\n---\n" + old("Role", "b", "x: [,"): "document 2",
	} {
		if _, err := Convert([]byte(input), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}
