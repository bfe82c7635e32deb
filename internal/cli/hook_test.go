package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
)

const startup = "{binding: onStartup}"

func shellHook(t *testing.T, body string) string {
	t.Helper()
	jq, err := tools.JQ.Install(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", jq.Bin("")+":"+os.Getenv("PATH"))
	path := filepath.Join(folderWith(t, map[string]string{"h.sh": "#!/usr/bin/env bash\nsource $FRAMEWORK_DIR/shell_lib.sh\n" +
		"__config__() { echo '{configVersion: v1, kubernetes: [{kind: cm}]}'; }\n__main__() {\n" + body + "\n}\nhook::run \"$@\"\n"}), "h.sh")
	if err := os.Chmod(path, 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestHookConfigHasTheDefaults(t *testing.T) {
	path := shellHook(t, ":")
	xpg(t, "", "hook", "config", path).want(exit.Fine, "configVersion: v1", "- Added", "queue: main")
	xpg(t, "", "hook", "config", path, "-o", "json").want(exit.Fine, `"queue": "main"`)
	dir := folderWith(t, map[string]string{"typo.lua": `return {configVersion = "v1", onStart = 1}`, "plain.sh": ""})
	xpg(t, "", "hook", "config", dir+"/typo.lua").want(exit.Verdict, "typo.lua", "onStart")
	xpg(t, "", "hook", "config", dir+"/plain.sh").want(exit.Verdict, "not executable")
}

func TestHookRunPrintsTheOutputsApartFromTheLog(t *testing.T) {
	t.Setenv("PASSED", "yes")
	t.Setenv("WITHHELD", "yes")
	path := shellHook(t, `echo "hello $PASSED ${WITHHELD-no}"
context::jq '{operation: "Delete", kind: "ns", name: .object.name}' >$KUBERNETES_PATCH_PATH
echo '{"name":"runs","add":1}{"action":"double"}' >$METRICS_PATH`)
	clean := xpg(t, `[{"binding":"b","object":{"name":"shop"}}]`, "hook", "run", path, "-f", "-", "--env", "PASSED", "-o", "json").
		want(exit.Fine, `"succeeded": true`, `"name": "shop"`, `"action": "add"`, "hello yes no\n", "Warning: ", "double")
	if strings.Contains(clean.stdout, "hello") {
		t.Error(clean.stdout)
	}
	for _, text := range []string{"\ufeff# One.\r\n---\r\nbinding: b\r\nobject: {name: shop} # Here.\r\n", "# One.\n" + `{"binding":"b","object":{"name":"shop"}}`} {
		file := filepath.Join(folderWith(t, map[string]string{"c": text}), "c")
		if got := xpg(t, "", "hook", "run", path, "--binding-context", file, "--env", "PASSED", "-o", "json").stdout; got != clean.stdout {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestHookRunShowsTheRepliesOfALuaHook(t *testing.T) {
	path := folderWith(t, map[string]string{"h.lua": `
if not contexts then return {configVersion = "v1", onStartup = 1} end
if contexts[1].type == "Conversion" then return {conversion = {convertedObjects = contexts[1].review.request.objects}} end
return {admission = {allowed = contexts[1].type == "Mutating", patch = {{op = "remove", path = "/a"}}}}`}) + "/h.lua"
	xpg(t, "{binding: b, type: Mutating}", "hook", "run", path, "-f", "-").want(exit.Fine, "Succeeded", "allowed: true", "op: remove")
	xpg(t, "{binding: b, type: Validating}", "hook", "run", path, "-f", "-").want(exit.Fine, "allowed: false", "is ignored")
	xpg(t, "{binding: b, type: Conversion, review: {request: {objects: [{kind: W}]}}}", "hook", "run", path, "-f", "-", "-o", "yaml").
		want(exit.Fine, "convertedObjects:", "kind: W", "succeeded: true")
}

func TestHookRunFailsWhereTheProviderWould(t *testing.T) {
	for _, c := range []struct{ typ, body, want string }{
		{"Schedule", "exit 7", "exit status 7"},
		{"Schedule", "echo '{operation: Delete}' >$KUBERNETES_PATCH_PATH", "patches: document 1"},
		{"Schedule", `echo '{"name":"a","add":1}{"name":"a","set":1}' >$METRICS_PATH`, "metrics: metric 2"},
		{"Validating", ":", "admission reply: the hook gave no reply"},
		{"Mutating", `echo '{"allowed":true,"patch":"[]"}' >$ADMISSION_RESPONSE_PATH`, "base64"},
		{"Mutating", `echo '{"allowed":true,"patch":"e30="}' >$ADMISSION_RESPONSE_PATH`, "list of steps"},
		{"Conversion", ":", "conversion reply: the hook gave no reply"},
		{"Conversion", `echo '{"convertedObjects":[{}]}' >$CONVERSION_RESPONSE_PATH`, "1 objects for 0"},
	} {
		xpg(t, "{binding: b, type: "+c.typ+"}", "hook", "run", shellHook(t, c.body), "-f", "-").want(exit.Verdict, "Failed: ", c.want)
	}
	xpg(t, startup, "hook", "run", shellHook(t, "tail -f /dev/null"), "-f", "-", "--timeout", "300ms").want(exit.Verdict, "limit of 300ms")
}

func TestHookRunIgnoresThePatchesThatTheProviderWould(t *testing.T) {
	for typ, allowed := range map[string]string{"Validating": "true", "Mutating": "false"} {
		path := shellHook(t, `echo '{"allowed":`+allowed+`,"patch":"ew=="}' >$ADMISSION_RESPONSE_PATH`)
		xpg(t, "{binding: b, type: "+typ+"}", "hook", "run", path, "-f", "-").want(exit.Fine, "allowed: "+allowed, "is ignored")
	}
}

func TestHookMistakesAreExplained(t *testing.T) {
	path := shellHook(t, ":")
	for text, want := range map[string]string{"": "got 0", "[]": "want an object", "words": "want an object", "kind: Role": "no binding", "a: [": "yaml"} {
		xpg(t, text, "hook", "run", path, "-f", "-").want(exit.Input, "binding context", want)
	}
	for line, want := range map[string]string{
		"hook": "hook run", "hook config": "one hook", "hook config .": "folder", "hook config absent": "absent",
		"hook run h --context c": "--binding-context", "hook run h -f absent": "absent", "hook config h --timeout 0": "positive",
	} {
		xpg(t, startup, strings.Fields(line)...).want(exit.Input, want)
	}
}
