package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
)

var probes = &http.Transport{
	DisableKeepAlives: true, DialContext: dial,
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // A kubelet checks no certificate either.
}

// watchReadiness probes the container until the context ends.
func (c *container) watchReadiness(ctx context.Context) {
	if c.ReadinessProbe == nil {
		return
	}
	ready, failures := false, int32(0)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if failures++; c.probe(ctx) {
			failures = 0
		}
		if now := failures == 0 || ready && failures < c.ReadinessProbe.FailureThreshold; now != ready {
			ready = now
			c.update(func(st *corev1.ContainerStatus) { st.Ready = now })
		}
	}, 100*time.Millisecond)
}

func (c *container) probe(ctx context.Context) bool {
	p := c.ReadinessProbe
	ctx, cancel := context.WithTimeout(ctx, time.Duration(p.TimeoutSeconds)*time.Second)
	defer cancel()
	if p.TCPSocket != nil {
		conn, err := dial(ctx, "tcp", address(cmp.Or(p.TCPSocket.Host, c.pod.ip), p.TCPSocket.Port, c.Container))
		return err == nil && conn.Close() == nil
	}
	get := p.HTTPGet
	url := string(get.Scheme) + "://" + address(cmp.Or(get.Host, c.pod.ip), get.Port, c.Container) + "/" + strings.TrimPrefix(get.Path, "/")
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	for _, h := range get.HTTPHeaders {
		req.Header.Add(h.Name, h.Value)
	}
	rsp, err := probes.RoundTrip(req)
	return err == nil && rsp.Body.Close() == nil && rsp.StatusCode < http.StatusBadRequest
}

// address resolves a port's name. One that no container declares yields port 0.
func address(host string, port intstr.IntOrString, containers ...corev1.Container) string {
	for _, c := range containers {
		for _, p := range c.Ports {
			if port.Type == intstr.String && p.Name == port.StrVal {
				port = intstr.FromInt32(p.ContainerPort)
			}
		}
	}
	return net.JoinHostPort(host, strconv.Itoa(port.IntValue()))
}
