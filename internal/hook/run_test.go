package hook

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"

	"github.com/xpg-project/provider-postgresql/internal/hook/jq"
	"github.com/xpg-project/provider-postgresql/internal/lua"
)

func TestMain(m *testing.M) {
	lua.ServeIfWorker()
	jq.ServeIfWorker()
	os.Exit(m.Run())
}

const (
	shellHead = "#!/bin/sh\n[ \"$1\" = --config ] && { echo '{configVersion: v1, onStartup: 1}'; exit; }\n"
	luaHead   = "if not contexts then return {configVersion = 'v1', onStartup = 1} end\n"
)

type fixture struct {
	*testing.T
	runner Runner
	dir    string
	mu     sync.Mutex
	log    string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t, dir: t.TempDir()}
	f.runner = Runner{Timeout: time.Minute, Env: Environment(), Worker: lua.NewWorker(), Log: funcr.New(func(_, line string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.log += line + "\n"
	}, funcr.Options{})}
	t.Cleanup(func() { f.runner.Worker.Close() })
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) write(name, text string, mode fs.FileMode) {
	path := filepath.Join(f.dir, name)
	f.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), mode)))
}

func (f *fixture) load(name, text string) *Hook {
	f.Helper()
	f.write(name, text, 0o755)
	h, err := f.runner.Load(f.Context(), f.dir, name)
	f.check(err)
	return h
}

func (f *fixture) run(h *Hook) (Output, error) {
	return f.runner.Run(f.Context(), h, []byte(`[{"binding":"onStartup"}]`))
}

// discover also checks the broken hooks, each given as "name: part of the cause".
func (f *fixture) discover(wantBroken ...string) (names []string) {
	f.Helper()
	hooks, broken, err := f.runner.Discover(f.Context(), f.dir)
	f.check(err)
	if !slices.EqualFunc(broken, wantBroken, func(b Broken, want string) bool {
		name, cause, _ := strings.Cut(want, ": ")
		return b.Name == name && strings.Contains(b.Err.Error(), cause)
	}) {
		f.Errorf("broken are %v, want %q", broken, wantBroken)
	}
	for _, h := range hooks {
		names = append(names, h.Name)
	}
	return names
}

func TestDiscoveryKeepsGoodHooksInOrder(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"a/b", "a.sh", "Z", "c.yml", "lib/x", "a/lib/x", ".hidden", "a/.git/x", "x.yaml", "x.json", "x.md", "x.txt"} {
		f.write(name, shellHead, 0o755)
	}
	f.write("d.lua", luaHead, 0o644)
	f.write("plain.sh", shellHead, 0o644)
	f.write("b-crlf", "#!/bin/sh\r\n", 0o755)
	f.write("b-exit", "#!/bin/sh\nexit 3", 0o755)
	f.write("b-mute", "#!/bin/sh\n", 0o755)
	f.write("b.lua", "return {", 0o644)
	got := f.discover("b-crlf: CRLF", "b-exit: exit status 3", "b-mute: got 0", "b.lua: cannot get its config")
	if diff := cmp.Diff([]string{"Z", "a.sh", "a/b", "c.yml", "d.lua"}, got); diff != "" {
		t.Error(diff)
	}
	if !strings.Contains(f.log, "plain.sh") {
		t.Errorf("no word of the file that is not executable: %s", f.log)
	}
}

func TestAConfigMapVolumeGivesEachHookOnce(t *testing.T) {
	f := newFixture(t)
	f.write("..2030_01_01/a.sh", shellHead, 0o755)
	f.write("..2030_01_01/b.lua", luaHead, 0o644)
	f.write("..2030_01_01/lib/c.sh", shellHead, 0o755)
	f.check(os.Symlink("..2030_01_01", filepath.Join(f.dir, "..data")))
	for _, name := range []string{"a.sh", "b.lua", "lib"} {
		f.check(os.Symlink("..data/"+name, filepath.Join(f.dir, name)))
	}
	if diff := cmp.Diff([]string{"a.sh", "b.lua"}, f.discover()); diff != "" {
		t.Error(diff)
	}
}

func TestAFailedRunKeepsItsOutputsAndLog(t *testing.T) {
	f := newFixture(t)
	out, err := f.run(f.load("db/h", shellHead+`cat $BINDING_CONTEXT_PATH >$KUBERNETES_PATCH_PATH
printf ${PWD##*/} >$METRICS_PATH; printf a >$VALIDATING_RESPONSE_PATH; printf b >>$ADMISSION_RESPONSE_PATH; printf c >$CONVERSION_RESPONSE_PATH
echo one; printf two >&2; exit 4`))
	if got := fmt.Sprintf("%s %v", out, err); got != `{[{"binding":"onStartup"}] db ab c} exit status 4` {
		t.Error(got)
	}
	if !strings.Contains(f.log, `"one"`) || !strings.Contains(f.log, `"two"`) {
		t.Error(f.log)
	}
}

func TestARunGetsOnlyWhatItIsGivenAndLeavesNoFiles(t *testing.T) {
	t.Setenv("PGPASSWORD", "withheld")
	t.Setenv("CHAT_URL", "named")
	f := newFixture(t)
	f.runner.Env = Environment("CHAT_URL")
	out, err := f.run(f.load("h", shellHead+"env >$METRICS_PATH; printf $HOME >$KUBERNETES_PATCH_PATH"))
	f.check(err)
	if env := string(out.Metrics); strings.Contains(env, "PGPASSWORD") || !strings.Contains(env, "CHAT_URL=named") {
		t.Error("want CHAT_URL and no PGPASSWORD")
	}
	if _, err := os.Stat(string(out.Patches)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is left: %v", out.Patches, err)
	}
}

func TestNoProcessOutlivesARun(t *testing.T) {
	for ending, want := range map[string]string{"wait": "it ran longer than the limit of 2s", "exit": "<nil>"} {
		t.Run(ending, func(t *testing.T) {
			f := newFixture(t)
			// The pipe ends only when the grandchild that holds it has.
			pipe := filepath.Join(f.dir, "pipe")
			f.check(syscall.Mkfifo(pipe, 0o600))
			r, err := os.OpenFile(pipe, os.O_RDONLY|syscall.O_NONBLOCK, 0)
			f.check(err)
			defer r.Close()
			h := f.load("h", shellHead+"exec 3>pipe; trap '' TERM HUP; tail -f /dev/null >&3 2>&3 & echo started >&3; "+ending)
			f.runner.Timeout = 2 * time.Second
			if _, err := f.run(h); fmt.Sprint(err) != want {
				t.Errorf("got %v, want %s", err, want)
			}
			f.check(r.SetReadDeadline(time.Now().Add(30 * time.Second)))
			if text, err := io.ReadAll(r); err != nil || string(text) != "started\n" {
				t.Errorf("got %q, %v", text, err)
			}
		})
	}
}

func TestOutputsAndTheLogAreLimited(t *testing.T) {
	for body, want := range map[string]string{
		fmt.Sprintf("head -c %d /dev/zero >$METRICS_PATH", MaxOutput):                      "<nil>",
		fmt.Sprintf("head -c %d /dev/zero >$METRICS_PATH", MaxOutput+1):                    "8 MiB to $METRICS_PATH",
		fmt.Sprintf("head -c %d /dev/zero >$METRICS_PATH; tail -f /dev/null", MaxOutput+1): "8 MiB to $METRICS_PATH",

		"cat /dev/zero":                          "printed more than the limit of 1 MiB",
		"cat /dev/zero >&2":                      "printed more than the limit of 1 MiB",
		"rm $METRICS_PATH; mkfifo $METRICS_PATH": "no longer a file",
	} {
		f := newFixture(t)
		if _, err := f.run(f.load("h", shellHead+body)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestALuaHookReturnsItsOutputs(t *testing.T) {
	for body, want := range map[string]string{
		"":          "{   } <nil>",
		"return {}": "{   } <nil>",
		"return {patches = {}, metrics = {}, log = {}}":                          "{   } <nil>",
		"return {patches = {{name = contexts[1].binding}}, metrics = {{a = 1}}}": "{{\"name\":\"onStartup\"}\n {\"a\":1}\n  } <nil>",
		"return {admission = {allowed = true, patch = {}}}":                      `{"allowed":true,"patch":"W10="}`,
		"return {conversion = {failedMessage = 'no'}}":                           `{"failedMessage":"no"}`,

		"return {patch = {}}": `unknown field "patch"`,
		"error('on purpose')": "on purpose",
		"io.open('h.lua')":    "'open'",
		"while true do end":   "1s",
	} {
		f := newFixture(t)
		out, err := f.run(f.load("h.lua", luaHead+body))
		if got := fmt.Sprintf("%s %v", out, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}

func TestALuaHookChangesOnlyWhatItTouches(t *testing.T) {
	const object = `{"big":9007199254740993,"empty":{},"in":[{},[],{"a":null}],"list":[1,null,2.5],"none":null,"one":{"a":1}}`
	f := newFixture(t)
	for body, want := range map[string]string{
		"":                                  object,
		"o = {moved = o.big, to = o.empty}": `{"moved":9007199254740993,"to":{}}`,
		"o = o.one; o.a = nil":              `{}`,
		"o = o['in'][3]; o.a = 1":           `{"a":1}`,
		"o = o.empty; o[1] = {}":            `[[]]`,
		"o = {o.none == nil, #o.list, tostring(o.big), o.empty.absent == nil}": `[true,3,"9007199254740993",true]`,
		"o = setmetatable({}, getmetatable(o['in'][3]))":                       `{"a":null}`,
		"o = o.big + 1":      "cannot perform add",
		"o = {o.one, o.one}": "reached twice",
	} {
		h := f.load("h.lua", luaHead+"local o = contexts[1].object; "+strings.TrimPrefix(body+"; return {conversion = o}", "; "))
		out, err := f.runner.Run(t.Context(), h, []byte(`[{"object":`+object+`}]`))
		if string(out.Conversion) != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %s, %v; want %s", body, out.Conversion, err, want)
		}
	}
}
