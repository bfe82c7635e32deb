package terraform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

const (
	onTables     = "role: r, database: d, schema: s, object_type: table, "
	wantOnTables = "role: r, database: d, schema: s, objectType: table, "
)

func hasAll(notes []draft.Note, parts []string) bool {
	return slices.EqualFunc(notes, parts, func(n draft.Note, part string) bool { return strings.Contains(n.String(), part) })
}

func TestAStateIsDoubtedWhereARefreshCanNarrowIt(t *testing.T) {
	const onColumns = "role: r, database: d, schema: s, object_type: column, objects: [t], columns: [c], "
	for name, c := range map[string]struct {
		typ, values string
		doubts      []string
		observes    bool
	}{
		"NothingOnAllTables":  {"grant", onTables + "privileges: []", []string{"only observes"}, true},
		"NothingOnTwoTables":  {"grant", onTables + "objects: [a, b], privileges: null", []string{"only observes"}, true},
		"NothingOnOverloads":  {"grant", "role: r, database: d, schema: s, object_type: function, objects: [f], privileges: []", []string{"only observes"}, true},
		"NothingOnOneTable":   {"grant", onTables + "objects: [a], privileges: []", []string{"manage revokes all"}, false},
		"NothingOnASchema":    {"grant", "role: public, database: d, schema: s, object_type: schema, privileges: []", []string{"manage revokes all"}, false},
		"NothingByDefault":    {"default_privileges", onTables + "owner: o, privileges: []", []string{"manage revokes all"}, false},
		"SomeOnAllTables":     {"grant", onTables + "privileges: [SELECT]", []string{"just one of the objects"}, false},
		"SomeOnOneTable":      {"grant", onTables + "objects: [a], privileges: [SELECT]", []string{"privileges may be"}, false},
		"AllIsNeverRead":      {"grant", onTables + "privileges: [ALL]", nil, false},
		"Columns":             {"grant", onColumns + "privileges: [SELECT]", []string{"privileges may be", "columns may be"}, false},
		"DefaultPrivileges":   {"default_privileges", onTables + "owner: o, privileges: [SELECT]", []string{"privileges may be"}, false},
		"Membership":          {"grant_role", "role: a, grant_role: b", []string{"with_admin_option may be"}, false},
		"Role":                {"role", "name: a, roles: []", []string{"roles and search_path may be"}, false},
		"Publication":         {"publication", "name: p, tables: [public.t]", []string{"partitions in place of their table"}, false},
		"EmptiedPublication":  {"publication", "name: p, tables: []", []string{"tables and publish_param may be"}, false},
		"Subscription":        {"subscription", "name: s, publications: [p], conninfo: c", []string{"publications may be"}, false},
		"Server":              {"server", "server_name: s, fdw_name: w", []string{"options may be"}, false},
		"Mapping":             {"user_mapping", "server_name: s, user_name: u", []string{"options may be"}, false},
		"NothingThatCanGoOff": {"physical_replication_slot", "name: a", nil, false},
	} {
		result := convert(t, state(resource(c.typ+".it", c.values)), defaults)
		if len(result.Manifests) != 1 || !hasAll(result.Doubts, c.doubts) || slices.Equal(result.Manifests[0].Spec.ManagementPolicies, []string{"Observe"}) != c.observes {
			t.Errorf("%s: got %s", name, kind.Encode(result))
		}
	}
}

// A planned is one resource of a plan, in a module with for_each.
type planned struct {
	typ, before, after string
	// change and entry add keys to its change and around it, drifted is its values before the refresh, and block its arguments.
	change, entry, drifted, block string
	unplanned                     bool
}

func (p planned) String() string {
	typ := "postgresql_" + cmp.Or(p.typ, "grant")
	head := fmt.Sprintf(`address: 'module.m["a]"].%s.it[0]', mode: managed, type: %s`, typ, typ)
	values := func(v string) string { return cmp.Or(strings.ReplaceAll("{"+v+"}", "{}", ""), "null") }
	var prior, changes, drift string
	if p.before != "" {
		prior = fmt.Sprintf("{%s, values: {%s}}", head, p.before)
	}
	if !p.unplanned {
		changes = fmt.Sprintf("{%s, change: {before: %s, after: %s, %s}, %s}", head, values(p.before), values(p.after), p.change, p.entry)
	}
	if p.drifted != "" {
		drift = fmt.Sprintf("{%s, change: {before: {%s}, after: {%s}}}", head, p.drifted, p.before)
	}
	return fromYAML(fmt.Sprintf(`format_version: "1.2", planned_values: {}, resource_changes: [%s], resource_drift: [%s],
		prior_state: {format_version: "1.0", values: {root_module: {resources: [%s]}}},
		configuration: {root_module: {module_calls: {m: {module: {resources: [{address: %s.it, expressions: {%s}}]}}}}}`, changes, drift, prior, typ, p.block))
}

func TestAPlanGivesWhatWasMeant(t *testing.T) {
	const none, some, both = onTables + "privileges: []", onTables + "privileges: [SELECT]", onTables + "privileges: [INSERT, SELECT]"
	grant := func(privileges string) string { return want("Grant", wantOnTables+"privileges: "+privileges) }
	for name, c := range map[string]struct {
		plan     planned
		want     string
		warnings []string
	}{
		"Settled":      {plan: planned{before: some, after: some}, want: grant("[SELECT]")},
		"Drifted":      {planned{drifted: some, before: none, after: some}, grant("[SELECT]"), []string{"differs from what Terraform read in privileges"}},
		"Moved":        {planned{before: both, after: some, entry: "previous_address: old"}, grant("[SELECT]"), []string{"old: the configuration differs"}},
		"Ignored":      {planned{drifted: both, before: some, after: some}, grant("[SELECT]"), []string{"keeps what Terraform read in privileges"}},
		"Revoking":     {plan: planned{before: none, after: none, block: "privileges: {constant_value: []}"}, want: grant("[]")},
		"ChangedBack":  {plan: planned{drifted: none, before: some, after: some, block: "privileges: {constant_value: [SELECT]}"}, want: grant("[SELECT]")},
		"RolesLeftOut": {plan: planned{typ: "role", before: "name: a, roles: [g]", after: "name: a, roles: []"}, want: want("Role", "name: a")},
		"IgnoredAfterARefresh": {
			planned{before: some, after: some, block: "privileges: {constant_value: [SELECT, INSERT]}"}, grant("[SELECT]"), []string{"keeps what Terraform read in privileges"},
		},
		"EmptyByAVariable": {planned{before: none, after: none, block: "privileges: {references: [var.p]}"}, grant("[]"), []string{"manage revokes all"}},
		"TablesFilledIn": {
			plan: planned{typ: "publication", before: "name: p, tables: [public.part]", after: "name: p, tables: [public.part]", block: "name: {constant_value: p}"},
			want: want("Publication", "name: p"),
		},
		"Sensitive": {
			planned{typ: "role", before: "name: a", after: "name: a, search_path: [hunter2]", change: "after_sensitive: {search_path: [true]}"},
			want("Role", "name: a"), []string{"search_path is not carried over", "differs"},
		},
		"Absent":      {plan: planned{after: some}, warnings: []string{"did not find it on the server"}},
		"Destroyed":   {plan: planned{before: some}, warnings: []string{"destroys or forgets it"}},
		"RefreshOnly": {plan: planned{before: none, unplanned: true}, warnings: []string{"without -refresh-only"}},
		"Unknown":     {plan: planned{before: some, after: some, change: "after_unknown: {objects: true}"}, warnings: []string{"objects is not known"}},
	} {
		opts := defaults
		opts.Plan = true
		result, got := convert(t, c.plan.String(), opts), ""
		for _, m := range result.Manifests {
			got += fmt.Sprint(m.Kind, " ", string(kind.Encode(m.Spec.ForProvider)), m.Spec.ManagementPolicies)
		}
		if warnings := slices.Concat(result.Notes, result.Doubts); got != c.want || !hasAll(warnings, c.warnings) {
			t.Errorf("%s:\n got %s %q\nwant %s %q", name, got, warnings, c.want, c.warnings)
		}
	}
}

func TestOnlyAWholePlanPassesForOne(t *testing.T) {
	for input, want := range map[string]string{
		state(): "not a plan",
		fromYAML(`format_version: "1.2", planned_values: {}, errored: true`): "the plan failed",
	} {
		if _, err := Convert([]byte(input), Options{Plan: true}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", input, err, want)
		}
	}
}
