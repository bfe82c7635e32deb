package lua

import (
	"context"
	"encoding/json"
	"io"
	"time"
)

// A Program is a user's script that is neither a health check nor an action.
type Program struct{ script *script }

// Compile checks the source.
func Compile(source io.Reader) (Program, error) {
	s := scriptFrom(source)
	return Program{s}, s.err
}

// Run gives the table that the program returns, as JSON, or nil if it returns nothing.
func (p Program) Run(ctx context.Context, w *Worker, globals map[string]any) (json.RawMessage, error) {
	out := w.run(ctx, p.script, input{Globals: globals, Now: time.Now().Unix()})
	if !out.Failed && out.Type == "nil" {
		return nil, nil
	}
	return out.table()
}
