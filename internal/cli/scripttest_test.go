package cli

import (
	"regexp"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
)

func TestTheBundledScriptsPassTheirFixtures(t *testing.T) {
	out := xpg(t, "", "test", "../../resource_customizations").want(exit.Fine).stdout
	if !regexp.MustCompile(`^[1-9]\d* passed, 0 failed\n$`).MatchString(out) {
		t.Error(out)
	}
}

func TestFailedCasesComeWithTheirCause(t *testing.T) {
	dir := folderWith(t, map[string]string{
		"example.org/Widget/health.lua":      `return {status = "Healthy"}`,
		"example.org/Widget/testdata/w.yaml": "\ufeff# A widget.\r\n" + widget,
		"example.org/Widget/health_test.yaml": "\ufeff# Two cases.\r\ntests:\r\n" +
			"- {inputPath: testdata/w.yaml, healthStatus: {status: Healthy}}\r\n" +
			"- {inputPath: testdata/w.yaml, healthStatus: {status: Degraded}}\r\n",
	})
	r := xpg(t, "", "test", dir).want(exit.Verdict, "FAIL", "health_test.yaml", "Degraded")
	if !regexp.MustCompile(`\n1 passed, 1 failed\n$`).MatchString(r.stdout + r.stderr) {
		t.Error(r.stdout + r.stderr)
	}
	xpg(t, "", "test", dir, "-o", "json").want(exit.Verdict, `"passed": 1`, `"failed": 1`, `"error"`)
}

func TestFindingNoCaseIsAnError(t *testing.T) {
	xpg(t, "", "test", t.TempDir()).want(exit.Input, "health_test.yaml")
}
