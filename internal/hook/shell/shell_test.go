package shell

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

func run(t *testing.T, script, contexts string, args ...string) (string, error) {
	t.Helper()
	dir := t.TempDir()
	jq, err := tools.JQ.Install(t.Context())
	library, installErr := Install(dir)
	if err := errors.Join(err, installErr,
		os.WriteFile(filepath.Join(dir, "hook.sh"), []byte("source $FRAMEWORK_DIR/shell_lib.sh\n"+script+"\nhook::run \"$@\"\n"), 0o644),
		os.WriteFile(filepath.Join(dir, "contexts"), []byte(contexts), 0o644),
	); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "bash", append([]string{"hook.sh"}, args...)...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + jq.Bin(""), library, "BINDING_CONTEXT_PATH=contexts"}
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func TestConfigRunsNoHandler(t *testing.T) {
	if out, err := run(t, "__config__() { echo config; }; __main__() { echo main; }", "[{}]", "--config"); out != "config" || err != nil {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestTheMostSpecificHandlerRuns(t *testing.T) {
	const watch = "__on_kubernetes::b"
	for context, handlers := range map[string][]string{
		`"binding":"onStartup"`:                                {"__on_startup"},
		`"binding":"b","type":"Schedule"`:                      {"__on_schedule::b"},
		`"binding":"b","type":"Group","groupName":"g"`:         {"__on_group::g"},
		`"binding":"a.b.c","type":"Validating"`:                {"__on_validating::a.b.c"},
		`"binding":"b","type":"Mutating"`:                      {"__on_mutating::b"},
		`"binding":"b","type":"Synchronization"`:               {watch + "::synchronization", watch},
		`"binding":"b","type":"Event","watchEvent":"Added"`:    {watch + "::added", watch + "::added_or_modified", watch},
		`"binding":"b","type":"Event","watchEvent":"Modified"`: {watch + "::modified", watch + "::added_or_modified", watch},
		`"binding":"b","type":"Event","watchEvent":"Deleted"`:  {watch + "::deleted", watch},

		`"binding":"b","type":"Conversion","fromVersion":"a.io/v1","toVersion":"v2"`: {"__on_conversion::b::a.io.v1::v2", "__on_conversion::b"},
	} {
		handlers = append(handlers, "__main__")
		want := "define one of: " + strings.Join(handlers, " ")
		if out, err := run(t, "", "[{"+context+"}]"); err == nil || !strings.HasSuffix(out, want) {
			t.Errorf("got %q, %v; want %q", out, err, want)
		}
		script := ""
		for i := len(handlers) - 1; i >= 0; i-- {
			script += fmt.Sprintf("function %s() { echo %[1]s; }\n", handlers[i])
			if out, err := run(t, script, "[{"+context+"}]"); out != handlers[i] || err != nil {
				t.Errorf("got %q, %v; want %s", out, err, handlers[i])
			}
		}
	}
}

func TestEachContextHasItsOwnSubshell(t *testing.T) {
	out, err := run(t, `n=0; __main__() { n=$((n + 1)); echo "$n $BINDING_CONTEXT_CURRENT_INDEX $BINDING_CONTEXT_CURRENT_BINDING"; exit 0; }`,
		`[{"binding":"it's $HOME *","type":"Schedule"},{"binding":"b","type":"Schedule"}]`)
	if out != "1 0 it's $HOME *\n1 1 b" || err != nil {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestAFailureEndsTheRun(t *testing.T) {
	for command, want := range map[string]string{
		"false":                       "in step at hook.sh:2\n  in __main__ at hook.sh:3",
		"false | true":                "Failed with status 1",
		"x=$(false; true)":            "Failed with status 1",
		"echo $absent":                "absent",
		"echo absent*":                "absent*",
		"context::get --required a.b": "has no a.b",
	} {
		out, err := run(t, "step() { "+command+"; echo survived; }\n__main__() { step; }", `[{"binding":"a"},{"binding":"b"}]`)
		if err == nil || !strings.Contains(out, want) || strings.Contains(out, "survived") {
			t.Errorf("%s: got %q, %v; want %q", command, out, err, want)
		}
	}
}

func TestReadingTheContext(t *testing.T) {
	const contexts = `[{"binding":"skip","type":"Schedule"},{"binding":"b","objects":[{"ca.crt":"pem","a-b":true,"off":false,"none":null,"7":"seven"}]}]`
	for command, want := range map[string]string{
		`context::get 'objects.0."ca.crt"'`:      "pem",
		`context::get "objects[0].'7'"`:          "seven",
		"context::get .objects.0.a-b":            "true",
		"context::get --required objects.0.off":  "false",
		"context::get objects.3.absent":          "null",
		"context::jq -r --arg a x '.binding+$a'": "bx",
		"context::global::jq length":             "2",
		"context::has objects.0.none":            "",
		"context::has objects.0":                 "",
		"context::has objects.1":                 "no",
		"context::has binding.a.b":               "no",
		"context::is_true objects.0.a-b":         "",
		"context::is_true binding":               "no",
		"context::is_false objects.0.off":        "",
		"context::is_false objects.0.none":       "no",
		"context::is_null objects.0.none":        "",
		"context::is_null objects.0.off":         "no",

		"context::get 'objects[].off'":                  "false",
		"context::get 'objects[].a-b'":                  "true",
		`context::get "objects[].'ca.crt'"`:             "pem",
		"context::get 'objects | length'":               "1",
		"context::get '.objects.0 | length * 0.5'":      "2.5",
		"context::get --required 'objects[-1].off'":     "false",
		`context::get 'absent//"other"'`:                "other",
		"context::get 'objects | nonsense' 2>/dev/null": "no",
		"context::has 'objects[].absent'":               "no",
		"context::is_true 'objects | length == 1'":      "",
	} {
		if out, err := run(t, "__on_schedule::skip() { :; }; __main__() { "+command+" || echo no; }", contexts); out != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", command, out, err, want)
		}
	}
}
