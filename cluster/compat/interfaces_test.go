package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

// exceptions are the reported changes that harm no user. Each maps the text of the report to the reason.
type exceptions struct {
	CRDs     map[string]string `json:"crds"`
	Commands map[string]string `json:"commands"`
	Go       map[string]string `json:"go"`
}

func exceptionsOf(t *testing.T, r Release) (e exceptions) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(string(r), "exceptions.yaml"))
	if !os.IsNotExist(err) {
		must(t, err)
		must(t, yaml.UnmarshalStrict(text, &e))
	}
	return e
}

// unexcused returns the breaks that have no reason, and the exceptions that match no break.
func unexcused(found []string, reasons map[string]string) []string {
	left := slices.DeleteFunc(slices.Clone(found), func(s string) bool { return reasons[s] != "" })
	for text := range reasons {
		if !slices.Contains(found, text) {
			left = append(left, fmt.Sprintf("the exception %q is not needed", text))
		}
	}
	return left
}

func report(t *testing.T, found []string, reasons map[string]string) {
	t.Helper()
	for _, text := range unexcused(found, reasons) {
		t.Error(text)
	}
	if t.Failed() {
		t.Log("docs/compatibility.md says what to do about a break")
	}
}

func TestAnExceptionNeedsAReasonAndABreak(t *testing.T) {
	got := unexcused([]string{"excused", "no reason", "unlisted"}, map[string]string{"excused": "harmless", "no reason": "", "stale": "harmless"})
	if diff := cmp.Diff([]string{"no reason", "unlisted", `the exception "stale" is not needed`}, got); diff != "" {
		t.Error(diff)
	}
}

func releasedCRDs(t *testing.T, r Release) (crds []crd) {
	t.Helper()
	must(t, json.Unmarshal([]byte(recorded(t, r, crdsFile)), &crds))
	return crds
}

func TestCRDsAcceptWhatReleasesDid(t *testing.T) {
	crds, err := readCRDs(checkout)
	must(t, err)
	forEachRelease(t, func(t *testing.T, r Release) {
		report(t, crdBreaks(releasedCRDs(t, r), crds), exceptionsOf(t, r).CRDs)
	})
}

func TestCommandsAcceptWhatReleasesDid(t *testing.T) {
	build, err := today()
	must(t, err)
	facts, err := describeCommands(t.Context(), build)
	must(t, err)
	forEachRelease(t, func(t *testing.T, r Release) {
		report(t, commandBreaks(recorded(t, r, commandsFile), facts), exceptionsOf(t, r).Commands)
	})
}

func TestGoNamesOfReleasesRemain(t *testing.T) {
	m, err := loadModule(t.Context(), checkout)
	must(t, err)
	forEachRelease(t, func(t *testing.T, r Release) {
		found, err := m.goBreaks(recorded(t, r, goAPIFile))
		must(t, err)
		report(t, found, exceptionsOf(t, r).Go)
	})
}
