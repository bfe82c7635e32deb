package lua

import (
	"context"
	"time"

	glua "github.com/yuin/gopher-lua"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/sandbox"
)

// cacheLimit bounds the total source of the compiled scripts that a process keeps.
const cacheLimit = 1 << 20

// The grace leaves a process time to end a plain loop itself, and live.
var service = sandbox.Service[request, outcome]{
	Flag: "--serve-lua-scripts", Noun: "script",
	TimeLimit: TimeLimit, Grace: 200 * time.Millisecond, IdleTimeout: 30 * time.Second,
}

type request struct {
	Source string `json:"source"`
	Input  input  `json:"input"`
}

// A Worker runs scripts in a sandbox. The program must call ServeIfWorker.
type Worker struct {
	pool *sandbox.Pool[request, outcome]
}

// NewWorker returns a Worker that has no process yet.
func NewWorker() *Worker { return &Worker{service.NewPool()} }

// Close waits for the runs under way and stops the processes. Later runs fail.
func (w *Worker) Close() {
	if w != nil {
		w.pool.Close()
	}
}

func (w *Worker) run(ctx context.Context, s *script, in input) outcome {
	in.Globals, _ = portable(in.Globals).(map[string]any)
	out, err := w.pool.Run(ctx, s.turn, request{Source: s.source, Input: in})
	if err != nil {
		return failure(err)
	}
	return out
}

// ServeIfWorker serves scripts and exits if a Worker started this process, and
// otherwise does nothing. Call it first in main and in TestMain.
func ServeIfWorker() {
	var scripts cache
	service.ServeIfWorker(func(req request) outcome {
		proto, err := scripts.compile(req.Source)
		if err != nil {
			return failure(err)
		}
		return interpret(context.Background(), proto, nil, req.Input)
	})
}

// A cache holds compiled scripts by source. When full, it starts afresh.
type cache struct {
	protos map[string]*glua.FunctionProto
	size   int
}

func (c *cache) compile(source string) (*glua.FunctionProto, error) {
	if proto, ok := c.protos[source]; ok {
		return proto, nil
	}
	proto, err := compile(source)
	if err != nil {
		return nil, err
	}
	if c.protos == nil || c.size+len(source) > cacheLimit {
		*c = cache{protos: map[string]*glua.FunctionProto{}}
	}
	c.protos[source] = proto
	// Even an empty script costs the buffers that the compiler starts with.
	c.size += len(source) + 4<<10
	return proto, nil
}
