// Package sandbox runs users' code in copies of this program that have a memory
// limit and can be killed. Within one process, Go can neither recover from
// running out of memory or stack, nor interrupt a library call.
package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// MemoryLimit is the most, in bytes, by which requests can grow one
	// process. They can count on 64 MiB of it.
	MemoryLimit = 160 << 20
	// MaxProcesses is the most processes that a Pool has at once.
	MaxProcesses = 2

	stackLimit = 16 << 20
	// softLimit is the growth at which the collector starts to work harder.
	softLimit = 48 << 20
	// bloatLimit is the growth after which a process is replaced: its address
	// space never shrinks, so the next request might not get its share.
	bloatLimit = 56 << 20
)

// A Service is one sort of work. Its requests and responses travel as JSON.
type Service[Request, Response any] struct {
	// Flag marks its processes. A program that forgot ServeIfWorker rejects
	// a flag, where it would ignore a variable and start in earnest.
	Flag string
	// Noun is what errors call the user's code.
	Noun string
	// Env is all of a process's environment.
	Env []string
	// TimeLimit is for the handler to keep. A process that has not answered Grace later is killed.
	TimeLimit, Grace time.Duration
	// IdleTimeout is how long an unused process is kept.
	IdleTimeout time.Duration
}

// TimeError is how a request fails that passes the time limit.
func (s Service[Request, Response]) TimeError() error {
	return fmt.Errorf("%s ran longer than the time limit of %s", s.Noun, s.TimeLimit)
}

type reply[Response any] struct {
	Response Response `json:"response"`
	Bloated  bool     `json:"bloated,omitempty"`
}

// ServeIfWorker answers requests and exits if a Pool of this service started
// the process, and otherwise does nothing.
func (s Service[Request, Response]) ServeIfWorker(handle func(Request) Response) {
	if len(os.Args) != 2 || os.Args[1] != s.Flag {
		return
	}
	if err := serve(os.Stdin, os.Stdout, handle); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serve[Request, Response any](stdin io.Reader, stdout io.Writer, handle func(Request) Response) error {
	runtime.GOMAXPROCS(1)
	debug.SetMaxStack(stackLimit)
	base := mappedMemory()
	debug.SetMemoryLimit(base + softLimit)
	if err := limitMemory(); err != nil {
		return fmt.Errorf("cannot limit memory: %w", err)
	}

	requests, replies := json.NewDecoder(stdin), newEncoder(stdout)
	var next reply[Response] // The first, empty one is the greeting.
	for {
		if err := replies.Encode(next); err != nil {
			return fmt.Errorf("cannot write response: %w", err)
		}
		var req Request
		if err := requests.Decode(&req); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot read request: %w", err)
		}
		next.Response = handle(req)
		next.Bloated = mappedMemory() > base+bloatLimit
	}
}

// newEncoder does not escape HTML, which could make a message six times as long.
func newEncoder(w io.Writer) *json.Encoder {
	e := json.NewEncoder(w)
	e.SetEscapeHTML(false)
	return e
}

func mappedMemory() int64 {
	sample := []metrics.Sample{{Name: "/memory/classes/total:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64()) //nolint:gosec // Far below 2^63.
}
