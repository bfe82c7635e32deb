package xpkg

import (
	"bytes"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/stack/tools"
)

func TestEachModuleOfThePluginHasItsLicenceOnFile(t *testing.T) {
	program := must(readPlugin(must(tools.Image["amd64"].Install(t.Context()))(t)))(t)
	check(t, checkCovered(pluginLicenses, program))

	stale := bytes.ReplaceAll(pluginLicenses, []byte("github.com/lib/pq@v"), []byte("github.com/lib/pq@v0"))
	if err := checkCovered(stale, program); err == nil || !strings.Contains(err.Error(), "github.com/lib/pq@") {
		t.Errorf("the licence of another version gave %v", err)
	}
}

func TestASharedLicenceIsGivenOnce(t *testing.T) {
	got := deduplicate([]file{{path: "a/LICENSE", data: []byte("Same.\n")}, {path: "b/NOTICE", data: []byte("Other.")}, {path: "c/LICENSE", data: []byte("\r\nSame.\r\n")}})
	want := strings.ReplaceAll("\n#\na/LICENSE\nc/LICENSE\n#\n\nSame.\n\n#\nb/NOTICE\n#\n\nOther.\n", "#", strings.Repeat("#", 80))
	if string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
