package pgtest

import (
	"context"
	"crypto/tls"
	"net"
	"slices"
	"strings"
	"sync"
	"time"
)

// FrontOptions pick what a Front does besides passing connections on. They combine.
type FrontOptions struct {
	// Certificate has it end TLS, and refuse a login without TLS or without SNI, as Neon's proxy does.
	Certificate *KeyPair
	// Suffix must end each user name, and is stripped, as by Supabase's pooler.
	Suffix string
	// Bans has it close all new connections after three failed passwords.
	Bans bool
	// WakesIn has it sleep while no connection is open, and hold the next ones for so long.
	WakesIn time.Duration
	// SleepsAfter keeps it awake for a time after the last connection. It starts asleep.
	SleepsAfter time.Duration
}

// An Upstream is a server or a pooler.
type Upstream interface{ Address() string }

// A Hello is how a login or a cancel request arrived.
type Hello struct {
	TLS, Cancel bool
	// ServerName is the name sent by SNI.
	ServerName string
}

// A Front is a proxy on loopback, like those that stand before managed servers.
type Front struct {
	// Host is localhost if there is a certificate, as no client sends an address by SNI.
	Host string
	Port int

	options FrontOptions
	tls     *tls.Config

	mu sync.Mutex
	// upstreams ends with the one that takes new logins.
	upstreams []string
	// projects are further upstreams, by the suffix that leads to each.
	projects                    map[string]string
	hellos                      []Hello
	logins, failures            map[string]int
	open, wrongPasswords, wakes int
	awakeFrom, awakeUntil       time.Time
}

const passwordsUntilBan = 3

// NewFront puts a front before the server until the test ends.
func (s *Server) NewFront(o FrontOptions) *Front {
	s.Helper()
	f := &Front{Host: s.PG.Host, options: o, upstreams: []string{s.PG.Address()}, projects: map[string]string{}, logins: map[string]int{}, failures: map[string]int{}}
	if o.Certificate != nil {
		pair, err := tls.X509KeyPair(o.Certificate.CertPEM, o.Certificate.KeyPEM)
		s.Must(err)
		f.Host, f.tls = "localhost", &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	listener, err := new(net.ListenConfig).Listen(s.Context(), "tcp", net.JoinHostPort(s.PG.Host, "0"))
	s.Must(err)
	f.Port = listener.Addr().(*net.TCPAddr).Port

	// The test's own context ends before its cleanups, which may still need the front.
	ctx, cancel := context.WithCancel(context.WithoutCancel(s.Context()))
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { f.serve(ctx, client) })
		}
	})
	s.Cleanup(func() {
		cancel()
		s.Must(listener.Close())
		running.Wait()
	})
	return f
}

// Switch sends new connections elsewhere and leaves the open ones, as a failover does.
func (f *Front) Switch(to Upstream) {
	f.locked(func() { f.upstreams = append(f.upstreams, to.Address()) })
}

// AddProject sends the logins with another suffix to another server.
func (f *Front) AddProject(suffix string, to Upstream) {
	f.locked(func() { f.projects[suffix] = to.Address() })
}

// route returns the role and the server that a user name stands for, if it has a known suffix.
func (f *Front) route(user string) (role, address string, suffixed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for suffix, address := range f.projects {
		if role, ok := strings.CutSuffix(user, suffix); ok {
			return role, address, true
		}
	}
	role, suffixed = strings.CutSuffix(user, f.options.Suffix)
	return role, f.upstreams[len(f.upstreams)-1], suffixed
}

// Logins counts the times that a role was authenticated. Its name has no suffix.
func (f *Front) Logins(role string) (n int) {
	f.locked(func() { n = f.logins[role] })
	return n
}

// FailedLogins counts the times that the front or the server did not authenticate a role.
func (f *Front) FailedLogins(role string) (n int) {
	f.locked(func() { n = f.failures[role] })
	return n
}

// Open counts the connections that are open now.
func (f *Front) Open() (n int) {
	f.locked(func() { n = f.open })
	return n
}

// Wakes counts the times that a login found it asleep.
func (f *Front) Wakes() (n int) {
	f.locked(func() { n = f.wakes })
	return n
}

// Banned reports whether it has begun to close all new connections.
func (f *Front) Banned() (banned bool) {
	f.locked(func() { banned = f.options.Bans && f.wrongPasswords >= passwordsUntilBan })
	return banned
}

// Hellos lists each login and cancel request so far, refused or not.
func (f *Front) Hellos() (all []Hello) {
	f.locked(func() { all = slices.Clone(f.hellos) })
	return all
}

func (f *Front) locked(fn func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fn()
}

// enter counts a connection until leave, and says for how long to hold it.
func (f *Front) enter() (hold time.Duration, leave func()) {
	f.locked(func() {
		if now := time.Now(); f.options.WakesIn > 0 && f.open == 0 && now.After(f.awakeUntil) {
			f.wakes++
			f.awakeFrom = now.Add(f.options.WakesIn)
		}
		f.open++
		hold = time.Until(f.awakeFrom)
	})
	return hold, func() {
		f.locked(func() {
			f.open--
			f.awakeUntil = time.Now().Add(f.options.SleepsAfter)
		})
	}
}
