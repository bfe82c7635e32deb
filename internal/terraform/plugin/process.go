// Package plugin runs Terraform providers and speaks version 5 of the plugin
// protocol to them.
package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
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
	// Env is the process's environment. Nothing is inherited.
	Env []string
	// Files are written into the process's private working directory, so
	// Config can name them by relative path.
	Files map[string][]byte
}

// Timeouts bound each call.
type Timeouts struct {
	// Apply bounds a change, and Call everything else.
	Apply, Call time.Duration
}

// A Process is one running, configured plugin.
type Process struct {
	timeouts  Timeouts
	cmd       *exec.Cmd
	client    *goplugin.Client
	conn      *grpc.ClientConn
	resources map[string]*shape
	crash     crashLine
	stopped   atomic.Bool
	stop      func()
}

// Start runs the plugin at path and configures it.
func Start(ctx context.Context, path string, s Settings, t Timeouts) (*Process, error) {
	home, err := makeHome(s.Files)
	if err != nil {
		return nil, fmt.Errorf("cannot make the Terraform provider's directory: %w", err)
	}
	p := &Process{timeouts: t, cmd: exec.Command(path)} //nolint:noctx // The process outlives ctx.
	p.cmd.Dir = home
	p.cmd.Env = append([]string{
		"HOME=" + home, "TMPDIR=" + home,
		// Unless told not to, the SDK writes trace logs for every call.
		"TF_LOG_SDK=off", "TF_LOG_PROVIDER=off",
		// Many processes may run, and each mostly waits for its server.
		"GOGC=35", "GOMAXPROCS=1",
	}, s.Env...)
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
		err = p.configure(ctx, s.Config)
	}
	if err != nil {
		p.Stop()
		return nil, fmt.Errorf("cannot start the Terraform provider %s: %w", path, err)
	}
	return p, nil
}

func makeHome(files map[string][]byte) (string, error) {
	home, err := os.MkdirTemp("", "plugin")
	if err != nil {
		return "", err
	}
	for name, data := range files {
		if err := os.WriteFile(filepath.Join(home, name), data, 0o600); err != nil {
			return "", errors.Join(err, os.RemoveAll(home))
		}
	}
	return home, nil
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

func (p *Process) configure(ctx context.Context, config Values) error {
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
	provider, err := rsp.Provider.Block.shape()
	if err != nil {
		return err
	}
	if config == nil {
		config = Values{}
	}
	_, packed, err := provider.encode(config)
	if err != nil {
		return err
	}
	if rsp, err = p.call(ctx, prepareConfig, request{Config: packed}); err != nil {
		return err
	}
	if rsp.PreparedConfig != nil {
		packed = rsp.PreparedConfig
	}
	_, err = p.call(ctx, "Configure", request{Config: packed})
	return err
}

// call returns the response whenever there is one, even with an error in it.
func (p *Process) call(ctx context.Context, method string, req request) (*response, error) {
	limit := p.timeouts.Call
	if method == applyChange {
		limit = p.timeouts.Apply
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	callCtx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	rsp, err := invoke(callCtx, p.conn, method, req)
	if err == nil {
		return rsp, rsp.err(method == validateResource || method == prepareConfig)
	}
	if !errors.Is(err, ErrInterrupted) {
		return nil, err
	}
	if method != applyChange && errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err() // An abandoned read does no harm.
	}
	// Plugins may ignore cancellation. Ending the process is the only way to
	// keep an abandoned change from going on behind its retry.
	defer p.Stop()
	if deadline, _ := callCtx.Deadline(); !time.Now().Before(deadline) {
		return nil, fmt.Errorf("%w: %s: %w", ErrInterrupted, method, context.DeadlineExceeded)
	}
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
