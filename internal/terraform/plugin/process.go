// Package plugin runs Terraform providers and speaks version 5 of the plugin
// protocol to them.
package plugin

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	goplugin "github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/subprocess"
)

const (
	validateResource = "ValidateResourceTypeConfig"
	prepareConfig    = "PrepareProviderConfig"
	applyChange      = "ApplyResourceChange"

	startTimeout = 30 * time.Second
	// exitWait is how long a broken call waits for the process's last words.
	exitWait = time.Second
)

// Settings are all that distinguishes one process of a plugin from another.
type Settings struct {
	// Config is the provider block.
	Config Values
	// Group keeps apart processes whose Config is equal, so that a crash or a
	// stall in one group does not reach another.
	Group string
}

// Timeouts bound each call.
type Timeouts struct {
	// Call bounds each call but an apply, which only its context does.
	Call time.Duration
	// Grace is how long a call may go on after its context has ended. Then the
	// process is killed, which also interrupts its other calls.
	Grace time.Duration
}

// A Process is one running, configured plugin.
type Process struct {
	// Token is a random secret, for proving that a connection comes from this process.
	Token string

	timeouts  Timeouts
	cmd       *exec.Cmd
	client    *goplugin.Client
	conn      *grpc.ClientConn
	resources map[string]*shape
	provider  providerBlock
	// calls is held for reading by each call in flight.
	calls   sync.RWMutex
	crash   crashLine
	stopped atomic.Bool
	stop    func()
}

// Start runs the plugin at path and configures it.
func Start(ctx context.Context, path string, s Settings, t Timeouts) (*Process, error) {
	home, err := os.MkdirTemp("", "plugin")
	if err != nil {
		return nil, fmt.Errorf("cannot make the Terraform provider's directory: %w", err)
	}
	p := &Process{Token: rand.Text(), timeouts: t, cmd: exec.Command(path)} //nolint:noctx // The process outlives ctx.
	p.cmd.Dir = home
	// Nothing is inherited, as variables like PGSERVICE would misdirect or crash it.
	p.cmd.Env = []string{
		"HOME=" + home, "TMPDIR=" + home,
		// Unless told not to, the SDK writes trace logs for every call.
		"TF_LOG_SDK=off", "TF_LOG_PROVIDER=off",
		// Many processes may run, and each mostly waits for its server.
		"GOGC=35", "GOMAXPROCS=1",
	}
	p.client = goplugin.NewClient(&goplugin.ClientConfig{
		HandshakeConfig: goplugin.HandshakeConfig{
			MagicCookieKey:   "TF_PLUGIN_MAGIC_COOKIE",
			MagicCookieValue: "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
		},
		VersionedPlugins: map[int]goplugin.PluginSet{5: {}},
		AllowedProtocols: []goplugin.Protocol{goplugin.ProtocolGRPC},
		Cmd:              p.cmd,
		SkipHostEnv:      true,
		AutoMTLS:         true,
		StartTimeout:     startTimeout,
		Stderr:           &p.crash,
		// A plugin's log can hold statements, and so secrets.
		Logger: hclog.New(&hclog.LoggerOptions{Level: hclog.Off}),
	})

	release, err := subprocess.Start(p.cmd, syscall.SIGKILL, p.connect)
	p.stop = sync.OnceFunc(func() {
		p.stopped.Store(true)
		// A plugin keeps no state, and a polite stop would wait for hung calls.
		if p.cmd.Process != nil {
			_ = p.cmd.Process.Kill() // It may have died already.
		}
		p.client.Kill()
		if release != nil {
			release()
		}
		_ = os.RemoveAll(home) // Nothing more can be done about a leftover.
	})
	if err == nil {
		err = p.prepare(ctx, s.Config)
	}
	if err != nil {
		p.Stop()
		return nil, fmt.Errorf("cannot start the Terraform provider %s: %w", path, err)
	}
	return p, nil
}

func (p *Process) connect() error {
	c, err := p.client.Client()
	if err != nil {
		return err
	}
	g, ok := c.(*goplugin.GRPCClient)
	if !ok {
		return errors.New("it does not speak gRPC")
	}
	p.conn = g.Conn
	return nil
}

// prepare learns the schemas, and checks and applies the provider block.
func (p *Process) prepare(ctx context.Context, config Values) error {
	rsp, err := p.call(ctx, "GetProviderSchema", request{})
	if err != nil {
		return err
	}
	p.resources = map[string]*shape{}
	for name, s := range rsp.ResourceSchemas {
		if p.resources[name], err = s.Block.shape(); err != nil {
			return err
		}
	}
	p.provider.config, p.provider.turn = config, make(chan struct{}, 1)
	if p.provider.shape, err = rsp.Provider.Block.shape(); err != nil {
		return err
	}
	packed, err := p.provider.with(nil)
	if err != nil {
		return err
	}
	if _, err := p.call(ctx, prepareConfig, request{Config: packed}); err != nil {
		return err
	}
	return p.configure(ctx, packed)
}

// call returns the response whenever there is one, even with an error in it.
func (p *Process) call(ctx context.Context, method string, req request) (*response, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if method != applyChange {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.timeouts.Call)
		defer cancel()
	}
	// Plugins ignore cancellation, so a call is never abandoned: it would go on
	// behind its retry. Either it returns, or its process ends.
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(p.timeouts.Grace, giveUp) })()

	p.calls.RLock()
	rsp, err := invoke(patient, p.conn, method, req)
	p.calls.RUnlock()
	if err == nil {
		return rsp, rsp.err(method == validateResource || method == prepareConfig)
	}
	if !errors.Is(err, ErrInterrupted) {
		return nil, err
	}
	defer p.Stop()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrInterrupted, method, ctx.Err())
	}
	for end := time.Now().Add(exitWait); !p.client.Exited() && time.Now().Before(end); {
		time.Sleep(exitWait / 100)
	}
	if line := p.crash.line.Load(); line != nil {
		return nil, fmt.Errorf("%w: it crashed: %s", ErrInterrupted, *line)
	}
	return nil, fmt.Errorf("%w: its process ended", ErrInterrupted)
}

// Alive reports whether the process can still take calls.
func (p *Process) Alive() bool { return !p.stopped.Load() && !p.client.Exited() }

// Stop ends the process and removes its files.
func (p *Process) Stop() { p.stop() }

// crashLine keeps the first line of a Go panic, and drops all other output.
type crashLine struct{ line atomic.Pointer[string] }

func (c *crashLine) Write(b []byte) (int, error) {
	if bytes.HasPrefix(b, []byte("panic: ")) || bytes.HasPrefix(b, []byte("fatal error: ")) {
		c.line.CompareAndSwap(nil, new(string(b)))
	}
	return len(b), nil
}
