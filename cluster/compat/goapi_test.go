package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// sampleModule has a path after each "-- ", and then the file's text.
const sampleModule = `
-- go.mod
module example.com/m
go 1.26
-- apis/apis.go
package apis
const Group, Third = "a", 1.0 / 3
type Meta struct{ Name string }
type Role struct{ Meta; Login bool; cache int }
func (*Role) Ready() bool { return true }
-- pkg/pods/pods.go
package pods
type Evicter interface{ Evict() error }
type List[T any] struct{ Items []T }
func (l List[T]) First() T { return l.Items[0] }
func Next[T comparable](step T) {}
-- config/config.go
package config
import "example.com/m/internal/kind"
var Role = &kind.Kind{}
-- internal/kind/kind.go
package kind
import "example.com/m/internal/place"
var _ place.Place
type Kind struct{ Rules Behaviour }
func (*Kind) KeyOf() string { return "" }
func (*Kind) Each(func(Field)) {}
type Field struct{ Doc string }
type Behaviour interface{ Where() Place; Observe(*Env) error }
type Place struct{ Locks []string }
type Env struct{ Session int }
func Unreachable() {}
-- internal/place/place.go
package place
type Place struct{ Locks []string; More bool }
type Bare struct{}
`

func loadSample(t *testing.T, text string) *module {
	t.Helper()
	folder := t.TempDir()
	for _, file := range strings.Split(text, "\n-- ")[1:] {
		name, source, _ := strings.Cut(file, "\n")
		path := filepath.Join(folder, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(source), 0o644))
	}
	m, err := loadModule(t.Context(), folder)
	must(t, err)
	return m
}

func TestPlantedGoChanges(t *testing.T) {
	released := loadSample(t, sampleModule).outline()
	for name, c := range map[string]struct{ old, planted, want string }{
		"RemovedVariable":       {"var Role", "var User", "Config_Role: removed"},
		"RemovedFunction":       {"func Next", "func next", "Pkg_pods_Next: removed"},
		"RemovedPackage":        {"pkg/pods/", "pkg/internal/pods/", "Pkg_pods_Evicter: removed"},
		"RemovedMethod":         {"Ready()", "ready()", "Ready: removed"},
		"RemovedGenericMethod":  {"First()", "Head()", "First: removed"},
		"ChangedConstant":       {`"a"`, `"b"`, "Apis_Group: value changed"},
		"ChangedField":          {"Login bool", "Login *bool", "Login: changed"},
		"NoLongerEmbedded":      {"{ Meta;", "{ Meta Meta;", "Apis_Role.Name: removed"},
		"NoLongerComparable":    {"cache int", "cache []int", "old is comparable"},
		"MethodToImplement":     {"Evict() error", "Evict() error; Drain()", "Drain: added"},
		"InternalField":         {"Rules Behaviour", "rules Behaviour", "Rules: removed"},
		"InternalMethod":        {"KeyOf()", "KeyOf(int)", "KeyOf: changed"},
		"InternalInterface":     {"; Observe(*Env) error", "", "Observe: removed"},
		"InternalResult":        {"Place struct{ Locks []string }", "Place struct{}", "Locks: removed"},
		"InternalCallbackValue": {"Doc string", "doc string", "Doc: removed"},
		"AliasThatLacksAField":  {"Place struct{ Locks []string }", "Place = place.Bare", "Locks: removed"},
		"AliasThatKeepsAll":     {"Place struct{ Locks []string }", "Place = place.Place", ""},
		"RenamedInternalType":   {"Behaviour", "Conduct", ""},
		"OnlyAParameter":        {"Session int", "Other []string", ""},
		"MethodNobodyCanAdd":    {"Where() Place;", "Where() Place; Plan();", ""},
		"NewField":              {"Login bool", "Login, Admin bool", ""},
		"UnreachableName":       {"Unreachable", "Other", ""},
	} {
		t.Run(name, func(t *testing.T) {
			found, err := loadSample(t, plant(t, sampleModule, c.old, c.planted)).goBreaks(released)
			must(t, err)
			wantBreak(t, found, c.want)
		})
	}
}
