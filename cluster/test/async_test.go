package test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
)

// hold runs a statement in a transaction that stays open until release.
func (f *fixture) hold(statement string) (release func()) {
	f.Helper()
	return f.holdIn("postgres", statement)
}

func (f *fixture) holdIn(database, statement string) (release func()) {
	f.Helper()
	conn := f.connect(database)
	_, err := conn.Exec(f.Context(), "BEGIN; "+statement)
	f.must(err)
	release = func() { _ = conn.Close(context.Background()) }
	f.Cleanup(release)
	return release
}

func (f *fixture) awaitLockWaiters(n int) {
	f.Helper()
	f.awaitCatalog("postgres", "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'", fmt.Sprint(n))
}

func (f *fixture) awaitAsync(u object, typ, reason string) {
	f.Helper()
	f.await(u, typ+" "+reason, func() bool { return stack.Condition(u, typ).Reason == reason })
}

func TestSlowOperationHoldsNoWorker(t *testing.T) {
	f := newFixture(t, setting{})
	restartProvider(t, "--max-concurrent-reconciles=1")
	// The uncommitted name makes a second CREATE ROLE wait.
	release := f.hold("CREATE ROLE slow")
	slow := f.create("Role", "slow", "")
	f.awaitLockWaiters(1)
	f.awaitAsync(slow, "AsyncOperation", "Ongoing")
	f.condition(f.failing(slow, "Applying"), "Ready", "Creating")

	f.apply("Role", "quick", "")
	release()
	f.awaitAsync(f.ready(slow), "AsyncOperation", "Finished")
	f.awaitAsync(slow, "LastAsyncOperation", "Success")
	f.catalog("postgres", limitOf, "-1", "slow")
}

// keepEditing changes a label over and over, so that the provider's writes meet conflicts.
func (f *fixture) keepEditing(u object) (stop func()) {
	ctx, cancel := context.WithCancel(f.Context())
	var editor sync.WaitGroup
	u = u.DeepCopy()
	editor.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			err := local.Client.Patch(ctx, u, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {"edit": "%d"}}}`, i)))
			if err != nil && ctx.Err() == nil {
				f.Error(err)
				return
			}
		}
	})
	f.Cleanup(editor.Wait)
	return cancel
}

func TestSlowFailureIsReportedAndRetried(t *testing.T) {
	f := parallel(t, setting{})
	release := f.hold("CREATE ROLE slow")
	u := f.create("Role", "slow", "")
	f.awaitLockWaiters(1)
	f.awaitAsync(u, "AsyncOperation", "Ongoing")

	calm := f.keepEditing(u)
	f.sql("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
	f.awaitAsync(u, "LastAsyncOperation", "AsyncCreateFailure")
	f.failing(u, "ServerBusy", "canceling statement")
	calm()
	// The retry waits on the lock again, and proves nothing yet.
	f.awaitAsync(u, "AsyncOperation", "Ongoing")
	f.failing(u, "ServerBusy")

	release()
	f.ready(u)
}

// metrics restarts the provider with a metrics endpoint, and returns a reader of it.
func (f *fixture) metrics(args ...string) func(pattern string) (sum int) {
	port, err := stack.FreePort(f.Context())
	f.must(err)
	address := fmt.Sprint("127.0.0.1:", port)
	restartProvider(f.T, append(args, "--metrics-bind-address="+address)...)
	return f.metricsAt(address + "/metrics")
}

func (f *fixture) metricsAt(url string) func(pattern string) (sum int) {
	return func(pattern string) (sum int) {
		req, err := http.NewRequestWithContext(f.Context(), http.MethodGet, "http://"+url, nil)
		f.must(err)
		rsp, err := http.DefaultClient.Do(req)
		f.must(err)
		defer rsp.Body.Close()
		text, err := io.ReadAll(rsp.Body)
		f.must(err)
		for _, m := range regexp.MustCompile(`(?m)^(?:`+pattern+`).* (\d+)$`).FindAllSubmatch(text, -1) {
			var n int
			_, err := fmt.Sscan(string(m[1]), &n)
			f.must(err)
			sum += n
		}
		return sum
	}
}

const rolePasses = `provider_postgresql_pass_duration_seconds_count\{controller="managed/role\.postgresql\.m\.`

func TestQuickOperationTakesOnePass(t *testing.T) {
	f := newFixture(t, setting{})
	metric := f.metrics()
	f.apply("Role", "warm", "") // This one starts the plugin.
	// On a busy machine a create may not be quick, and then rightly takes two.
	var took []int
	for i := 0; !slices.Contains(took, 1); i++ {
		if i == 3 {
			t.Fatalf("the creates took %v passes", took)
		}
		before := f.rolePassesAtRest(metric)
		f.apply("Role", fmt.Sprint("r", i), "login: true", fmt.Sprintf("spec: {writeConnectionSecretToRef: {name: r%d}}", i))
		took = append(took, f.rolePassesAtRest(metric)-before)
	}
}

func (f *fixture) rolePassesAtRest(metric func(string) int) int {
	f.Helper()
	f.awaitMetric(metric, `(?:provider_postgresql_passes_pending|workqueue_depth)\{.*role`, 0)
	return metric(rolePasses)
}
