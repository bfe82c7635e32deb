package harness

import (
	"fmt"
	"io"
	"net/http"
	"regexp"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// Metrics restarts the provider with a metrics endpoint, and returns a reader of it.
func (f *Fixture) Metrics(args ...string) func(pattern string) (sum int) {
	port, err := stack.FreePort(f.Context())
	f.Must(err)
	address := fmt.Sprint("127.0.0.1:", port)
	RestartProvider(f.T, append(args, "--metrics-bind-address="+address)...)
	return f.MetricsAt(address + "/metrics")
}

// MetricsAt returns a function that sums the series that match a pattern.
func (f *Fixture) MetricsAt(url string) func(pattern string) (sum int) {
	return func(pattern string) (sum int) {
		req, err := http.NewRequestWithContext(f.Context(), http.MethodGet, "http://"+url, nil)
		f.Must(err)
		rsp, err := http.DefaultClient.Do(req)
		f.Must(err)
		defer rsp.Body.Close()
		text, err := io.ReadAll(rsp.Body)
		f.Must(err)
		for _, m := range regexp.MustCompile(`(?m)^(?:`+pattern+`).* (\d+)$`).FindAllSubmatch(text, -1) {
			var n int
			_, err := fmt.Sscan(string(m[1]), &n)
			f.Must(err)
			sum += n
		}
		return sum
	}
}

// RolePasses matches the count of reconciles of namespaced Roles.
const RolePasses = `provider_postgresql_pass_duration_seconds_count\{controller="managed/role\.postgresql\.m\.`

// RolePassesAtRest waits until no Role is queued, and returns the count of their reconciles.
func (f *Fixture) RolePassesAtRest(metric func(string) int) int {
	f.Helper()
	f.AwaitMetric(metric, `(?:provider_postgresql_passes_pending|workqueue_depth)\{.*role`, 0)
	return metric(RolePasses)
}

// AwaitMetric waits until the series that match a pattern add up to want.
func (f *Fixture) AwaitMetric(metric func(string) int, pattern string, want int) {
	f.Helper()
	f.Eventually(func() string {
		if got := metric(pattern); got != want {
			return fmt.Sprintf("%s is %d, want %d", pattern, got, want)
		}
		return ""
	})
}
