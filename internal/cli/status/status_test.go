package status

import (
	"os"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/cli/selection"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

func TestMain(m *testing.M) {
	lua.ServeIfWorker()
	os.Exit(m.Run())
}

const readyRole = `apiVersion: postgresql.m.crossplane.io/v1alpha1
kind: Role
metadata: {name: reports, namespace: billing}
status:
  conditions:
  - {type: Synced, status: "True", observedGeneration: 1}
  - {type: HealthCheck, status: "False", reason: Missing, observedGeneration: 1}
  - {type: Ready, status: "True", observedGeneration: 1}
`

func TestStatusTrustsOnlyACurrentHealthCheck(t *testing.T) {
	objects, err := selection.ReadManifest(strings.NewReader(readyRole), "-")
	if err != nil {
		t.Fatal(err)
	}
	s, obj := &command{}, objects[0]
	engine, err := s.Scripts.Engine(t.Context(), &selection.Selection{Files: []string{"-"}}, s.IOStreams)
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Worker.Close()
	for generation, want := range map[int64]lua.Status{1: lua.Missing, 2: lua.Progressing} {
		obj.SetGeneration(generation)
		if got := s.assess(t.Context(), engine, obj).Health; got != want {
			t.Errorf("generation %d is %s, want %s", generation, got, want)
		}
	}
}
