//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	mediatypes "github.com/google/go-containerregistry/pkg/v1/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/xpg-project/provider-postgresql/cluster/test/harness"
	"github.com/xpg-project/provider-postgresql/cluster/xpkg"
)

var shopImage = sync.OnceValues(func() (string, error) {
	ctx, path := context.Background(), filepath.Join(harness.Local.Dir, "shop")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", path, "./testdata/shop")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build the shop: %w\n%s", err, out)
	}
	program, err := os.ReadFile(path)
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	headerErr := w.WriteHeader(&tar.Header{Name: "shop", Mode: 0o755, Size: int64(len(program))})
	_, writeErr := w.Write(program)
	img, configErr := mutate.Config(empty.Image, v1.Config{Entrypoint: []string{"/shop"}, User: "1000"})
	if err := errors.Join(err, headerErr, writeErr, w.Close(), configErr); err != nil {
		return "", err
	}
	if img, err = mutate.AppendLayers(img, static.NewLayer(layer.Bytes(), mediatypes.DockerUncompressedLayer)); err != nil {
		return "", err
	}
	return registryHost + "/test/shop:v1", xpkg.Push(ctx, img, registryHost+"/test/shop:v1")
})

// optIn has the gate itself, as the webhook is away while the provider is.
const optIn = `spec: {template: {metadata: {labels: {kusionstack.io/control: "true"}}, spec: {readinessGates: [{conditionType: pod.kusionstack.io/service-ready}]}}}`

// workload runs the shop, and waits until all its replicas are Ready. Its pods
// also take their environment from the Secret "shop", if there is one.
func workload(f *harness.Fixture, kind string, replicas int, more ...string) harness.Object {
	f.Helper()
	image, err := shopImage()
	f.Must(err)
	f.SQLIn("shop", "SET ROLE shop", "CREATE TABLE IF NOT EXISTS orders (login name)")
	u := f.Manifest(kind, "shop", append([]string{fmt.Sprintf(`{apiVersion: apps/v1, spec: {replicas: %d, selector: {matchLabels: {app: shop}}, template: {
		metadata: {labels: {app: shop}},
		spec: {containers: [{name: shop, image: %q, readinessProbe: {httpGet: {path: /ready, port: 8000}},
			envFrom: [{secretRef: {name: shop, optional: true}}],
			env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}, {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: app-db, key: uri}}}]}]}}}}`,
		replicas, image)}, more...)...)
	f.Must(f.TryCreate(u))
	return f.Await(u, "all Ready", func() bool { return harness.Field(u, "status.readyReplicas") == fmt.Sprint(replicas) })
}

// traffic is a client that sends steady requests to the Ready pods of a namespace.
type traffic struct {
	stop func()

	mu       sync.Mutex
	ready    map[types.UID]string
	seen     map[types.UID]bool
	fewest   int
	requests int
	failures []string
}

func startTraffic(f *harness.Fixture) *traffic {
	f.Helper()
	ctx, cancel := context.WithCancel(f.Context())
	pods := &corev1.PodList{}
	f.Must(harness.Local.Client.List(ctx, pods, client.InNamespace(f.NS)))
	t := &traffic{ready: map[types.UID]string{}, seen: map[types.UID]bool{}}
	for i := range pods.Items {
		t.note(&pods.Items[i], false)
	}
	t.fewest = len(t.ready)
	events, err := harness.Local.Client.Watch(ctx, &corev1.PodList{}, client.InNamespace(f.NS), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: pods.ResourceVersion}})
	f.Must(err)

	var running sync.WaitGroup
	running.Go(func() {
		for e := range events.ResultChan() {
			if pod, ok := e.Object.(*corev1.Pod); ok {
				t.note(pod, e.Type == watch.Deleted)
			}
		}
	})
	running.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
			t.send()
		}
	})
	t.stop = func() { cancel(); running.Wait() }
	f.Cleanup(t.stop)
	return t
}

func (t *traffic) note(pod *corev1.Pod, gone bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen[pod.UID] = true
	delete(t.ready, pod.UID)
	if !gone && pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	}) {
		t.ready[pod.UID] = pod.Status.PodIP
	}
	t.fewest = min(t.fewest, len(t.ready))
}

// oneShot does not retry, as a client with kept connections would.
var oneShot = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (t *traffic) send() {
	t.mu.Lock()
	endpoints := slices.Sorted(maps.Values(t.ready))
	t.requests++
	n := t.requests
	t.mu.Unlock()
	err := errors.New("no pod is Ready")
	if len(endpoints) > 0 {
		err = order(endpoints[n%len(endpoints)])
	}
	if err != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.failures = append(t.failures, err.Error())
	}
}

func order(ip string) error {
	req, err := http.NewRequestWithContext(context.Background(), http.MethodPost, "http://"+ip+":8000/order", nil)
	if err != nil {
		return err
	}
	rsp, err := oneShot.Do(req)
	if err != nil {
		return err
	}
	defer rsp.Body.Close()
	if body, _ := io.ReadAll(rsp.Body); rsp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", rsp.Status, body)
	}
	return nil
}

func (t *traffic) failed() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.failures)
}

var refusedLogin = regexp.MustCompile(`FATAL: .*(authentication failed|not permitted to log in|permission denied).*`)

// wantFlawless ends the traffic, and checks all that it saw.
func wantFlawless(f *harness.Fixture, t *traffic, fewest, pods int) {
	f.Helper()
	t.stop()
	f.Logf("%d requests, %d failed; %d pods, at least %d Ready", t.requests, len(t.failures), len(t.seen), t.fewest)
	if len(t.failures) > 0 || t.fewest < fewest || len(t.seen) != pods {
		f.Errorf("want no failure, %d pods and at least %d Ready; got %q", pods, fewest, t.failures[:min(3, len(t.failures))])
	}
	f.Catalog("shop", "SELECT count(*), count(DISTINCT login) FROM orders", fmt.Sprint(t.requests-len(t.failures), "|2"))
	if refused := refusedLogin.FindString(f.PG.Log()); refused != "" {
		f.Errorf("the server logged %s", refused)
	}
}
