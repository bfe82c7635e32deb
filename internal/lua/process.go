package lua

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/subprocess"
)

const (
	// killAfter leaves a process time to end a plain loop itself, and live.
	killAfter    = TimeLimit + 200*time.Millisecond
	startTimeout = 30 * time.Second
)

var errDied = errors.New("the script worker died")

// outOfMemory matches the runtime's words for it, and the race detector's.
var outOfMemory = regexp.MustCompile(`out of memory|cannot allocate memory|failed to allocate|address space collisions`)

// A process is the parent's end of one worker process. One goroutine uses it at a time.
type process struct {
	cmd       *exec.Cmd
	release   func()
	requests  io.Writer
	responses *json.Decoder
	stderr    head
}

func startProcess(ctx context.Context) (*process, error) {
	program, err := executable()
	if err != nil {
		return nil, err
	}
	p := &process{cmd: &exec.Cmd{Path: program, Args: []string{os.Args[0], workerFlag}, Env: []string{}, Dir: "/"}}
	p.cmd.Stderr = &p.stderr
	if p.requests, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.responses = json.NewDecoder(stdout)
	if p.release, err = subprocess.Start(p.cmd, syscall.SIGKILL, p.cmd.Start); err != nil {
		return nil, err
	}

	// Waiting for its greeting keeps a slow start out of the script's time.
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := p.await(ctx, func() error { return p.responses.Decode(&response{}) }); err != nil {
		return nil, err
	}
	return p, nil
}

// exchange runs one request. After an error the process is gone.
func (p *process) exchange(ctx context.Context, req []byte) (response, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, killAfter, errTime)
	defer cancel()
	var resp response
	err := p.await(ctx, func() error {
		if _, err := p.requests.Write(req); err != nil {
			return err
		}
		return p.responses.Decode(&resp)
	})
	return resp, err
}

// await calls talk, and ends the process if that fails or the context ends first.
func (p *process) await(ctx context.Context, talk func() error) error {
	disarm := context.AfterFunc(ctx, func() { _ = p.cmd.Process.Kill() })
	err := talk()
	killed := !disarm()
	if err == nil && !killed {
		return nil
	}
	p.stop()

	// The Go runtime's last words are the only sign of which limit it met.
	words := string(p.stderr)
	switch {
	case outOfMemory.MatchString(words):
		return errMemory
	case strings.Contains(words, "stack overflow"):
		return errors.New("script caused a stack overflow")
	case killed:
		return context.Cause(ctx)
	}
	first, _, _ := strings.Cut(words, "\n")
	return fmt.Errorf("%w: %s", errDied, strings.TrimSuffix(p.cmd.ProcessState.String()+": "+first, ": "))
}

func (p *process) stop() {
	// It may be dead already, and its status is in ProcessState.
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
	p.release()
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), 1024-len(*h))]...)
	return len(data), nil
}
