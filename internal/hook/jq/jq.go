// Package jq compiles and runs users' jq filters, always in a sandbox. One call
// of a builtin, or the compiler itself, can use any amount of memory, stack and time.
package jq

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/sandbox"
)

const timeLimit = time.Second

// The grace covers compiling, and the way of a large object and result through the pipes.
// Objects change at any time, so a process is kept for longer than one for scripts.
var service = sandbox.Service[request, response]{
	Flag: "--serve-jq-filters", Noun: "filter", Env: timeZone(),
	TimeLimit: timeLimit, Grace: 2 * time.Second, IdleTimeout: 5 * time.Minute,
}

// pool serves the whole program, so that its memory limit holds for all filters together.
var pool = service.NewPool()

// timeZone is for localtime and strflocaltime.
func timeZone() []string {
	if zone, ok := os.LookupEnv("TZ"); ok {
		return []string{"TZ=" + zone}
	}
	return nil
}

// A request without a document only compiles.
type request struct {
	Source   string          `json:"source"`
	Document json.RawMessage `json:"document,omitempty"`
}

type response struct {
	Result json.RawMessage `json:"result,omitempty"`
	Error  *string         `json:"error,omitempty"`
}

// ServeIfWorker serves filters and exits if this process was started for that,
// and otherwise does nothing. Call it first in main and in TestMain.
func ServeIfWorker() { service.ServeIfWorker(new(evaluator).answer) }

// A Filter is known to compile. It sees no environment.
type Filter struct {
	source string
	turn   sandbox.Turn
}

// Compile checks a filter.
func Compile(source string) (*Filter, error) {
	f := &Filter{source: source, turn: sandbox.NewTurn()}
	if _, err := f.Run(context.Background(), nil); err != nil {
		return nil, err
	}
	return f, nil
}

// Run filters a JSON document. No value gives null, and several give an array.
func (f *Filter) Run(ctx context.Context, document json.RawMessage) (json.RawMessage, error) {
	r, err := pool.Run(ctx, f.turn, request{Source: f.source, Document: document})
	if r.Error != nil {
		return nil, errors.New(*r.Error)
	}
	return r.Result, err
}
