package node_test

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/xpg-project/provider-postgresql/cluster/stack"
	"github.com/xpg-project/provider-postgresql/cluster/stack/node"
)

const namespace = "default"

var (
	local   *stack.Stack
	standIn *node.Node
	image   string
	// registryHosts holds each name that the registry was called by.
	registryHosts sync.Map
)

func TestMain(m *testing.M) {
	code, err := runTests(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func runTests(m *testing.M) (code int, err error) {
	ctx := context.Background()
	if local, err = stack.StartBare(ctx, io.Discard); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, local.Stop()) }()
	if _, err := local.StartControllerManager("serviceaccount-controller", "root-ca-certificate-publisher-controller"); err != nil {
		return 0, err
	}
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		registryHosts.Store(r.Host, true)
		images.ServeHTTP(w, r)
	}))
	defer server.Close()
	image = server.Listener.Addr().String() + "/test/app:v1"
	if err := pushImage(ctx); err != nil {
		return 0, err
	}
	if standIn, err = node.Start(ctx, node.Options{Config: local.Config, Dir: filepath.Join(local.Dir, "node")}); err != nil {
		return 0, err
	}
	defer standIn.Stop()
	// No pod is admitted before its ServiceAccount exists.
	if err := poll(ctx, func() bool {
		return local.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "default"}, &corev1.ServiceAccount{}) == nil
	}); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

func pushImage(ctx context.Context) error {
	path := filepath.Join(local.Dir, "app")
	build := exec.CommandContext(ctx, "go", "build", "-o", path, "./testdata/app")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the app: %w\n%s", err, out)
	}
	app, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	err = errors.Join(
		// Most base images have this link, and the token is mounted below it.
		w.WriteHeader(&tar.Header{Name: "run", Typeflag: tar.TypeDir}),
		w.WriteHeader(&tar.Header{Name: "var/run", Typeflag: tar.TypeSymlink, Linkname: "/run"}),
		w.WriteHeader(&tar.Header{Name: "bin/app", Mode: 0o755, Size: int64(len(app))}),
	)
	_, writeErr := w.Write(app)
	if err := errors.Join(err, writeErr, w.Close()); err != nil {
		return err
	}
	img, configErr := mutate.Config(empty.Image, v1.Config{
		Entrypoint: []string{"/bin/app"}, Cmd: []string{"serve"}, User: "1000:1001", Env: []string{"FROM_IMAGE=image", "REPLACED=image"},
	})
	img, layerErr := mutate.AppendLayers(img, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
	ref, refErr := name.ParseReference(image)
	if err := errors.Join(configErr, layerErr, refErr); err != nil {
		return err
	}
	return remote.Write(ref, img, remote.WithContext(ctx))
}

func poll(ctx context.Context, done func() bool) error {
	return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}}
}

// createPod fills in what each container of a spec needs to run the app.
func createPod(t *testing.T, name, spec string) *corev1.Pod {
	t.Helper()
	p := &corev1.Pod{ObjectMeta: meta(name)}
	must(t, yaml.UnmarshalStrict([]byte(spec), &p.Spec))
	for kind, containers := range map[string][]corev1.Container{"init": p.Spec.InitContainers, "app": p.Spec.Containers} {
		for i := range containers {
			c := &containers[i]
			c.Name = fmt.Sprint(kind, i)
			if c.Image == "" {
				c.Image = image
			}
			c.Ports = []corev1.ContainerPort{{Name: "web", ContainerPort: 8080}}
			c.Env = append(c.Env, corev1.EnvVar{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}})
		}
	}
	must(t, local.Client.Create(t.Context(), p))
	return p
}

// await refreshes p until it passes.
func await(t *testing.T, p *corev1.Pod, what string, done func(*corev1.Pod) bool) {
	t.Helper()
	if poll(t.Context(), func() bool { return local.Client.Get(t.Context(), client.ObjectKeyFromObject(p), p) == nil && done(p) }) != nil {
		status, _ := yaml.Marshal(p.Status)
		t.Fatalf("pod %s never %s:\n%s\n%s", p.Name, what, status, standIn.Log(namespace, p.Name))
	}
}

func awaitGone(t *testing.T, p *corev1.Pod) {
	t.Helper()
	must(t, poll(t.Context(), func() bool {
		return apierrors.IsNotFound(local.Client.Get(t.Context(), client.ObjectKeyFromObject(p), &corev1.Pod{}))
	}))
}

func has(typ corev1.PodConditionType, status corev1.ConditionStatus) func(*corev1.Pod) bool {
	return func(p *corev1.Pod) bool {
		for _, c := range p.Status.Conditions {
			if c.Type == typ {
				return c.Status == status
			}
		}
		return false
	}
}

var ready, unready = has(corev1.PodReady, corev1.ConditionTrue), has(corev1.PodReady, corev1.ConditionFalse)

func waitsFor(text string) func(*corev1.Pod) bool {
	return func(p *corev1.Pod) bool {
		s := p.Status.ContainerStatuses
		return len(s) > 0 && s[0].State.Waiting != nil && strings.Contains(s[0].State.Waiting.Message, text)
	}
}

// get returns the answer, or the error's text.
func get(t *testing.T, url string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+url, nil)
	must(t, err)
	rsp, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return err.Error()
	}
	defer rsp.Body.Close()
	body, _ := io.ReadAll(rsp.Body)
	return string(body)
}

func ask(t *testing.T, p *corev1.Pod, path string) string {
	t.Helper()
	return get(t, p.Status.PodIP+":8080"+path)
}

func answers(t *testing.T, p *corev1.Pod, want map[string]string) {
	t.Helper()
	for path, want := range want {
		if got := ask(t, p, path); got != want {
			t.Errorf("pod %s answers %s with %q, want %q", p.Name, path, got, want)
		}
	}
}
