package sandbox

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

const startTimeout = 30 * time.Second

var errDied = errors.New("worker died")

// outOfMemory matches the runtime's words for it, and the race detector's.
var outOfMemory = regexp.MustCompile(`out of memory|cannot allocate memory|failed to allocate|address space collisions`)

// A process is the parent's end of one worker process. One goroutine uses it at a time.
type process struct {
	noun      string
	cmd       *exec.Cmd
	release   func()
	requests  io.Writer
	responses *json.Decoder
	stderr    head
}

func startProcess(ctx context.Context, flag, noun string, env []string) (*process, error) {
	program, err := executable()
	if err != nil {
		return nil, err
	}
	// A nil Env would pass on all of ours.
	p := &process{noun: noun, cmd: &exec.Cmd{Path: program, Args: []string{os.Args[0], flag}, Env: append([]string{}, env...), Dir: "/"}}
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

	// Waiting for its greeting keeps a slow start out of the request's time.
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := p.await(ctx, func() error { return p.responses.Decode(&struct{}{}) }); err != nil {
		return nil, err
	}
	return p, nil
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
		return fmt.Errorf("%s ran out of memory: the limit is %d MiB", p.noun, MemoryLimit>>20)
	case strings.Contains(words, "stack overflow"):
		return fmt.Errorf("%s caused a stack overflow: the limit is %d MiB", p.noun, stackLimit>>20)
	case killed:
		return context.Cause(ctx)
	}
	first, _, _ := strings.Cut(words, "\n")
	return fmt.Errorf("the %s %w: %s", p.noun, errDied, strings.TrimSuffix(p.cmd.ProcessState.String()+": "+first, ": "))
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
