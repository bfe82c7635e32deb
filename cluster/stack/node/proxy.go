package node

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	listers "k8s.io/client-go/listers/core/v1"
)

// A proxy stands in for kube-proxy. It reads pods, since endpoints may not name loopback.
type proxy struct {
	pods      listers.PodLister
	services  listers.ServiceLister
	running   *sync.WaitGroup
	listeners map[string]func() // By address; each closes its listener.
}

type route struct {
	service *corev1.Service
	target  intstr.IntOrString
}

// routes are keyed by the address to listen on.
func (x *proxy) routes() map[string]route {
	routes := map[string]route{}
	services, _ := x.services.List(labels.Everything()) // A cache does not fail.
	for _, s := range services {
		for _, p := range s.Spec.Ports {
			if len(s.Spec.Selector) > 0 && net.ParseIP(s.Spec.ClusterIP).IsLoopback() && p.Protocol == corev1.ProtocolTCP {
				routes[address(s.Spec.ClusterIP, intstr.FromInt32(p.Port))] = route{s, p.TargetPort}
			}
		}
	}
	return routes
}

// sync opens and closes listeners. Only the Service informer calls it.
func (x *proxy) sync(ctx context.Context) {
	routes := x.routes()
	for addr, closeListener := range x.listeners {
		if _, ok := routes[addr]; !ok {
			closeListener()
			delete(x.listeners, addr)
		}
	}
	for addr := range routes {
		if x.listeners[addr] != nil {
			continue
		}
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
		if err != nil {
			continue
		}
		x.listeners[addr] = func() { _ = l.Close() }
		x.running.Go(func() {
			defer context.AfterFunc(ctx, func() { _ = l.Close() })()
			for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
				x.running.Go(func() { x.forward(ctx, conn, addr) })
			}
		})
	}
}

func (x *proxy) forward(ctx context.Context, client net.Conn, addr string) {
	defer client.Close()
	r, ok := x.routes()[addr]
	if !ok {
		return
	}
	pods, _ := x.pods.Pods(r.service.Namespace).List(labels.SelectorFromSet(r.service.Spec.Selector))
	pods = slices.DeleteFunc(pods, func(p *corev1.Pod) bool { return p.DeletionTimestamp != nil || !holds(&p.Status, corev1.PodReady) })
	if len(pods) == 0 {
		return
	}
	p := pods[rand.N(len(pods))] //nolint:gosec // It only spreads the load.
	server, err := dial(ctx, "tcp", address(p.Status.PodIP, r.target, p.Spec.Containers...))
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() { _, _ = client.Close(), server.Close() })()
	var sending sync.WaitGroup
	sending.Go(func() { relay(server, client) })
	relay(client, server)
	sending.Wait()
}

// relay passes on the end of one direction, and leaves the other open.
func relay(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.(*net.TCPConn).CloseWrite()
}
