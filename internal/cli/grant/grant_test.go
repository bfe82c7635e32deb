package grant

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
)

var (
	noon  = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	place = draft.Place{ProviderConfig: draft.DefaultConfig, ProviderConfigKind: draft.OwnConfigKind}
)

func TestTheEndIsInUTC(t *testing.T) {
	now := noon.Add(100 * time.Millisecond).In(time.FixedZone("", 3600))
	for length, want := range map[string]string{
		"4h": "2030-01-01T16:00:00Z", "1.5h": "2030-01-01T13:30:00Z", "1d12h": "2030-01-03T00:00:00Z", "1w": "2030-01-08T12:00:00Z",
	} {
		if got, err := end(now, length); err != nil || got.Format(time.RFC3339Nano) != want {
			t.Errorf("%s ends at %v, %v; want %s", length, got, err, want)
		}
	}
}

func TestEachMembershipHasAValidNameOfItsOwn(t *testing.T) {
	long := strings.Repeat("x", 62)
	roles := []string{"a", "A", "a.b", "a-b", "a_b", "a b", "b", "-", "józef", "数据", "alice@example.com", long + "1", long + "2"}
	seen := map[string]membership{}
	for _, p := range []draft.Place{place, {ProviderConfig: "a", ProviderConfigKind: draft.OwnConfigKind}, {ProviderConfig: "a", ProviderConfigKind: draft.SharedConfigKind}} {
		for _, role := range roles {
			for _, group := range roles {
				m := membership{Place: p, role: role, group: group}
				if other, taken := seen[m.name()]; taken || len(validation.IsDNS1123Subdomain(m.name())) > 0 {
					t.Errorf("%v is named %q; %v has that name", m, m.name(), other)
				}
				seen[m.name()] = m
			}
		}
	}
}

func parse(t *testing.T, text string) *resource {
	t.Helper()
	r := &resource{}
	r.Spec.Config = draft.Reference{Kind: draft.OwnConfigKind, Name: draft.DefaultConfig}
	if err := yaml.Unmarshal([]byte(text), r); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestOnlyItsOwnGrantRoleGetsAnEnd(t *testing.T) {
	m := membership{Place: place, role: "bob", group: "oncall"}
	expand := strings.NewReplacer("OWN", "kind: GrantRole, metadata: {name: "+m.name()+"}", "OTHER", "kind: GrantRole, metadata: {name: other}", "PAIR", "role: bob, grantRole: oncall")
	for text, want := range map[string]string{
		"OWN, spec: {forProvider: {PAIR, until: '2020-01-01T00:00:00Z'}}":   "extend",
		"OWN, spec: {forProvider: {PAIR}}":                                  "no end",
		"OWN, spec: {forProvider: {role: bob, grantRole: dba}}":             "edited",
		"OTHER, spec: {forProvider: {PAIR}}":                                "no end",
		"OTHER, spec: {forProvider: {PAIR, until: '2040-01-01T00:00:00Z'}}": "change its until",
		"OTHER, spec: {forProvider: {PAIR, until: '2020-01-01T00:00:00Z'}}": "create",
		"OTHER, spec: {forProvider: {PAIR}, managementPolicies: [Observe]}": "create",
		"OTHER, spec: {forProvider: {PAIR}, providerConfigRef: {name: b}}":  "create",

		"kind: GrantRole, metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}, spec: {forProvider: {PAIR}}":             "being deleted",
		"kind: Role, metadata: {name: bob}, spec: {forProvider: {roles: [oncall]}}":                                       "no end",
		"kind: Role, metadata: {annotations: {crossplane.io/external-name: bob}}, spec: {forProvider: {roles: [oncall]}}": "no end",
		"kind: Role, metadata: {name: bob}, spec: {forProvider: {name: eve, roles: [oncall]}}":                            "create",
	} {
		own, err := m.find([]*resource{parse(t, "{"+expand.Replace(text)+"}")}, noon)
		got := "create"
		if err != nil {
			got = err.Error()
		} else if own != nil {
			got = "extend"
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestInForceMeansAppliedAndAbleToEnd(t *testing.T) {
	const applied = `{type: Synced, status: "True", observedGeneration: 2}, {type: Ready, status: "True"}`
	for status, want := range map[string]state{
		`conditions: [` + applied + `]`:                                                         inForce,
		`conditions: [` + applied + `, {type: Drifted, status: "False"}]`:                       failed,
		`conditions: [` + applied + `], atProvider: {expired: true}`:                            failed,
		`conditions: [` + strings.Replace(applied, "2", "1", 1) + `]`:                           pending,
		`conditions: [{type: Synced, status: "False", reason: Blocked, observedGeneration: 2}]`: pending,
		`conditions: [{type: Synced, status: "False", reason: Failed, observedGeneration: 2}]`:  failed,
	} {
		if got, why := stateOf(parse(t, "{metadata: {generation: 2}, status: {"+status+"}}")); got != want {
			t.Errorf("%s is %s (%s), want %s", status, got, why, want)
		}
	}
}
