package compat

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const sampleCRD = `
metadata: {name: roles.example.com}
spec:
  scope: Namespaced
  names: {kind: Role, shortNames: [pgrole], categories: [managed]}
  versions:
  - name: v1
    served: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [name]
        properties:
          name: {type: string, maxLength: 63, pattern: '^a', x-kubernetes-validations: [{rule: self == oldSelf, message: fixed}]}
          mode: {type: string, default: read, enum: [read, write]}
          limit: {type: integer, minimum: -1}
          args: {type: array, items: {type: object, properties: {kind: {type: string}}}}
          options: {type: object, additionalProperties: {type: string}}
`

func TestPlantedCRDChanges(t *testing.T) {
	parse := func(text string) []crd {
		crds := make([]crd, 1)
		must(t, yaml.UnmarshalStrict([]byte(text), &crds[0]))
		return crds
	}
	for name, c := range map[string]struct{ old, planted, want string }{
		"RemovedCRD":        {"roles.example", "users.example", "roles.example.com: removed"},
		"RemovedVersion":    {"name: v1", "name: v2", "v1: no longer served"},
		"UnservedVersion":   {"served: true", "served: false", "v1: no longer served"},
		"RemovedShortName":  {"[pgrole]", "[pgr]", "short name pgrole removed"},
		"RemovedCategory":   {"[managed]", "[]", "category managed removed"},
		"RemovedStatus":     {"{status: {}}", "{}", "subresources changed"},
		"ChangedScope":      {"Namespaced", "Cluster", "scope changed"},
		"ChangedKind":       {"kind: Role", "kind: User", "renamed"},
		"RemovedField":      {"limit:", "most:", ".limit: removed"},
		"RemovedItemField":  {"{kind: {type", "{sort: {type", ".args[*].kind: removed"},
		"RemovedEnumValue":  {"[read, write]", "[read]", `.mode: enum value "write" removed`},
		"NewEnum":           {"minimum: -1", "minimum: -1, enum: [1]", ".limit: now an enum"},
		"ChangedType":       {"type: integer", "type: string", ".limit: type changed"},
		"ChangedMapValues":  {"additionalProperties: {type: string", "additionalProperties: {type: integer", ".options[*]: type changed"},
		"ChangedDefault":    {"default: read", "default: write", ".mode: default changed"},
		"NewDefault":        {"minimum: -1", "minimum: -1, default: 1", ".limit: default changed"},
		"NewRequired":       {"[name]", "[name, limit]", ".limit: now required"},
		"LowerMaximum":      {"maxLength: 63", "maxLength: 62", ".name: maxLength tightened"},
		"HigherMinimum":     {"minimum: -1", "minimum: 0", ".limit: minimum tightened"},
		"NewLimit":          {"type: array", "type: array, maxItems: 9", ".args: maxItems tightened"},
		"ChangedPattern":    {"^a", "^b", ".name: new pattern"},
		"ChangedRule":       {"self == oldSelf", "self > oldSelf", ".name: new rule"},
		"NewRule":           {"minimum: -1", "minimum: -1, x-kubernetes-validations: [{rule: self > 0}]", ".limit: new rule"},
		"ChangedListType":   {"type: array", "type: array, x-kubernetes-list-type: set", ".args: list type changed"},
		"NewOptionalField":  {"limit:", "more: {type: object, required: [a], x-kubernetes-validations: [{rule: has(self.a)}]}\n          limit:", ""},
		"NewEnumValue":      {"[read, write]", "[read, write, all]", ""},
		"LooserLimit":       {"maxLength: 63", "maxLength: 64", ""},
		"NoLongerRequired":  {"[name]", "[]", ""},
		"RewordedRuleError": {"message: fixed", "message: immutable", ""},
	} {
		t.Run(name, func(t *testing.T) {
			wantBreak(t, crdBreaks(parse(sampleCRD), parse(plant(t, sampleCRD, c.old, c.planted))), c.want)
		})
	}
}

// plant replaces text that must be there.
func plant(t *testing.T, text, old, planted string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("there is no %q to replace", old)
	}
	return strings.ReplaceAll(text, old, planted)
}
