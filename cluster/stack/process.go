package stack

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/subprocess"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 40 * time.Second
)

// A Process is a program that the stack started.
type Process struct {
	// LogPath is the file that takes its output.
	LogPath string

	cmd    *exec.Cmd
	stop   syscall.Signal
	exited chan struct{}
}

// run starts cmd. The signal ends it, at Stop or if this process dies first.
func (s *Stack) run(cmd *exec.Cmd, stop syscall.Signal) (*Process, error) {
	log, err := os.CreateTemp(s.Dir, filepath.Base(cmd.Path)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	release, err := subprocess.Start(cmd, stop, cmd.Start)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", cmd.Path, err)
	}
	p := &Process{LogPath: log.Name(), cmd: cmd, stop: stop, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // State has the result.
		release()
		close(p.exited)
	}()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes = append(s.processes, p)
	return p, nil
}

// command is a program whose life the stack manages, rather than a context.
func command(path string, args ...string) *exec.Cmd {
	return exec.Command(path, args...) //nolint:noctx // See above.
}

// await polls ready until it passes, and fails early if the process exits.
func (p *Process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s exited while starting:\n%s", p.cmd.Path, p.Tail(20))
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w\n%s", p.cmd.Path, err, p.Tail(20))
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// PID is the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// State waits for the process to end, and says how it did.
func (p *Process) State() *os.ProcessState {
	<-p.exited
	return p.cmd.ProcessState
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// Stop asks the process to end, and kills it if it does not.
func (p *Process) Stop() {
	p.Signal(p.stop)
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
		p.Kill()
	}
}

// Kill ends the process without warning.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Log is all that the process has printed.
func (p *Process) Log() string {
	out, err := os.ReadFile(p.LogPath)
	if err != nil {
		return err.Error()
	}
	return string(out)
}

// Tail is the last lines of Log.
func (p *Process) Tail(n int) string {
	lines := strings.Split(p.Log(), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
