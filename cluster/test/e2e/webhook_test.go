//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
)

// awaitWebhookAnswers waits for proof that the API server reaches the webhook, which fails open.
func awaitWebhookAnswers(f harness.PodFixture) {
	f.Helper()
	const answers = `controller_runtime_webhook_requests_total\{code="200"`
	metric := f.MetricsAt(providerPod(f.Fixture, "").Status.PodIP + ":8082/metrics")
	before := metric(answers)
	f.Eventually(func() string {
		if gates := f.GatesOf(f.OptedIn("probe")); metric(answers) == before {
			return fmt.Sprintf("the webhook is not called, and a pod gets the gates %q", gates)
		}
		return ""
	})
}

func podWebhookWithoutRights(t *testing.T) {
	f := harness.NewPodFixture(t)
	awaitWebhookAnswers(f)
	f.WantGates(f.OptedIn("opted-in"), "")
	if n := strings.Count(providerLog(providerPod(f.Fixture, "")), harness.LifecycleOff); n != 1 {
		t.Errorf("the provider said %d times that it lacks its rights", n)
	}
}

func podWebhook(t *testing.T) {
	f := harness.NewPodFixture(t)
	awaitWebhookAnswers(f)
	f.OnlyOptedInPodsGetTheGate()

	pod := f.OptedIn("created")
	pod.Spec.Containers[0].Image = registryHost + "/none:v1"
	f.Must(harness.Local.Client.Create(t.Context(), pod))
	f.Until(pod, "let through its gate", func() bool { return harness.ReadinessGateOf(pod) == "True" })
}
