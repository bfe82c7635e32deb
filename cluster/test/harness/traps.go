package harness

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// A Trap springs on one call of those that pass a proxy.
type Trap struct {
	Calls, At atomic.Int64
	// hang keeps the caller waiting, for the test to kill it. Otherwise the call fails.
	hang   atomic.Bool
	Sprung atomic.Bool
}

// Arm sets the trap on the nth call from now. 0 only counts.
func (t *Trap) Arm(n int, hang bool) {
	t.At.Store(0)
	t.Calls.Store(0)
	t.Sprung.Store(false)
	t.hang.Store(hang)
	t.At.Store(int64(n))
}

func (t *Trap) springs() bool { return t.Calls.Add(1) == t.At.Load() }

// TrapAPI puts a proxy before the API server. Each of the provider's writes in
// the fixture's namespace counts twice: before it takes effect, and after.
func (f *Fixture) TrapAPI() *Trap {
	t := &Trap{}
	target, err := url.Parse(Local.Config.Host)
	f.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.FlushInterval = -1
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.Transport, err = rest.TransportFor(Local.Config)
	f.Must(err)

	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := r.URL.Path
		if r.Method == http.MethodGet || !strings.Contains(path, "/"+f.NS+"/") || strings.Contains(path, "/events") || strings.Contains(path, "/providerconfigs/") {
			proxy.ServeHTTP(w, r)
			return
		}
		before, after := t.springs(), t.springs()
		if !before && !after {
			proxy.ServeHTTP(w, r)
			return
		}
		if after {
			proxy.ServeHTTP(httptest.NewRecorder(), r)
		}
		hang := t.hang.Load()
		if t.Sprung.Store(true); hang {
			_, _ = io.Copy(io.Discard, r.Body) // The context ends with the client only once the body is read.
			<-r.Context().Done()
		}
		http.Error(w, "trapped", http.StatusInternalServerError)
	}))
	f.Cleanup(server.Close)
	f.useAPI(&rest.Config{Host: server.URL, BearerToken: Local.Config.BearerToken, TLSClientConfig: rest.TLSClientConfig{
		CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	}})
	return t
}

// TrapPostgres puts a proxy before the server, and makes a config that uses it.
// A trapped statement reaches the server, but its answer is lost.
func (f *Fixture) TrapPostgres(config string) *Trap {
	t := &Trap{}
	l, err := new(net.ListenConfig).Listen(f.Context(), "tcp", "127.0.0.1:0")
	f.Must(err)
	f.Cleanup(func() { f.Must(l.Close()) })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go t.Relay(conn, fmt.Sprint(f.PG.Host, ":", f.PG.Port))
		}
	}()
	f.Condition(f.NewConfig(config, fmt.Sprintf("spec: {port: %d}", l.Addr().(*net.TCPAddr).Port)), "Ready", "Available")
	return t
}

// Relay passes a client's connection on to the server at address, until the trap springs.
func (t *Trap) Relay(client net.Conn, address string) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(context.Background(), "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	var trapped atomic.Bool
	go func() {
		for answer := make([]byte, 1<<16); ; {
			n, err := server.Read(answer)
			if err == nil && trapped.Load() {
				hang := t.hang.Load()
				if t.Sprung.Store(true); hang {
					return
				}
				err = io.EOF
			}
			if err == nil {
				_, err = client.Write(answer[:n])
			}
			if err != nil {
				_ = client.Close() // That ends the loop below.
				return
			}
		}
	}()
	for message := make([]byte, 1<<16); ; {
		n, err := client.Read(message)
		if err != nil {
			return
		}
		// A simple query, or the bind of a prepared one.
		if (message[0] == 'Q' || message[0] == 'B') && t.springs() {
			trapped.Store(true)
		}
		if _, err := server.Write(message[:n]); err != nil {
			return
		}
	}
}
