package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/xpg-project/provider-postgresql/internal/cli/exit"
)

// podServer serves the Pod p. It answers a write with the code for the end of
// its path, or else accepts it, and lists the writes that it got.
func podServer(t *testing.T, codes map[string]int) (url string, writes func() []string) {
	t.Helper()
	const pod = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": "default"}}`
	documents := map[string]string{
		"/api":    `{"versions": ["v1"]}`,
		"/apis":   `{"groups": []}`,
		"/api/v1": `{"groupVersion": "v1", "resources": [{"name": "pods", "singularName": "pod", "kind": "Pod", "namespaced": true}]}`,
	}
	var mu sync.Mutex
	var got []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Method != http.MethodGet {
			target, body := path.Base(r.URL.Path), []byte(r.URL.Query().Get("dryRun"))
			if r.Method == http.MethodPatch {
				body, _ = io.ReadAll(r.Body)
			}
			mu.Lock()
			defer mu.Unlock()
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %s", r.Method, target, body)))
			w.WriteHeader(cmp.Or(codes[target], http.StatusOK))
		}
		_, _ = io.WriteString(w, cmp.Or(documents[r.URL.Path], pod))
	}))
	t.Cleanup(server.Close)
	return server.URL, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(got)
	}
}

func TestWritesGoInOrderUpToTheFirstFailure(t *testing.T) {
	dir := folderWith(t, map[string]string{"Pod/actions/go/action.lua": `obj.spec, obj.status = {a = 1}, {b = 2}
return {{operation = "patch", resource = obj}, {operation = "create", resource = {apiVersion = "v1", kind = "Pod", metadata = {name = "q"}}}}`})
	const (
		trial  = "POST pods All"
		status = `PATCH status {"status":{"b":2}}`
		rest   = `PATCH p {"spec":{"a":1}}`
		whole  = `PATCH p {"spec":{"a":1},"status":{"b":2}}`
		create = "POST pods"
	)
	for name, tc := range map[string]struct {
		codes map[string]int
		exit  int
		says  string
		want  []string
	}{
		"StatusFirst":   {nil, exit.Fine, "created", []string{trial, status, rest, create}},
		"NoSubresource": {map[string]int{"status": http.StatusNotFound}, exit.Fine, "created", []string{trial, status, whole, create}},
		"TrialRefused":  {map[string]int{"pods": http.StatusForbidden}, exit.Cluster, "cannot create", []string{trial}},
		"StatusRefused": {map[string]int{"status": http.StatusForbidden}, exit.Cluster, "cannot run", []string{trial, status}},
		"RestRefused":   {map[string]int{"p": http.StatusForbidden}, exit.Cluster, "but not the rest", []string{trial, status, rest}},
	} {
		t.Run(name, func(t *testing.T) {
			url, writes := podServer(t, tc.codes)
			xpg(t, "", "action", "run", "go", "pod/p", "--scripts", dir, "--server", url).want(tc.exit, tc.says)
			if got := writes(); !slices.Equal(got, tc.want) {
				t.Errorf("got the writes %q, want %q", got, tc.want)
			}
		})
	}
}
