package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/xpg-project/provider-postgresql/internal/lua"
)

// loadLua runs the script without the global contexts, which asks for its config.
func (r Runner) loadLua(ctx context.Context, h *Hook) ([]byte, error) {
	file, err := os.Open(h.Path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	program, err := lua.Compile(file)
	if err != nil {
		return nil, err
	}
	h.program = &program
	return program.Run(ctx, r.Worker, nil)
}

// A luaResult takes the place of a run's files.
type luaResult struct {
	Patches    []json.RawMessage          `json:"patches"`
	Metrics    []json.RawMessage          `json:"metrics"`
	Admission  map[string]json.RawMessage `json:"admission"`
	Conversion json.RawMessage            `json:"conversion"`
	Log        []string                   `json:"log"`
}

func (r Runner) runLua(ctx context.Context, h *Hook, contexts json.RawMessage) (out Output, err error) {
	if err := json.Unmarshal(contexts, new([]json.RawMessage)); err != nil {
		return out, fmt.Errorf("the contexts are no JSON array: %w", err)
	}
	raw, err := h.program.Run(ctx, r.Worker, lua.Document("contexts", contexts))
	if err != nil || raw == nil || string(raw) == "[]" {
		return out, err
	}
	var result luaResult
	d := json.NewDecoder(bytes.NewReader(raw))
	d.DisallowUnknownFields()
	if err := d.Decode(&result); err != nil {
		return out, fmt.Errorf("it must return a table of patches, metrics, admission, conversion and log: %w", err)
	}
	for _, line := range result.Log {
		r.Log.Info(line, "hook", h.Name)
	}
	out = Output{Patches: joined(result.Patches), Metrics: joined(result.Metrics), Conversion: result.Conversion}
	if result.Admission == nil {
		return out, nil
	}
	// Lua has neither JSON nor base64, so the patch may be a list.
	if patch := result.Admission["patch"]; bytes.HasPrefix(patch, []byte("[")) {
		if result.Admission["patch"], err = json.Marshal([]byte(patch)); err != nil {
			return out, err
		}
	}
	out.Admission, err = json.Marshal(result.Admission)
	return out, err
}

func joined(documents []json.RawMessage) (text []byte) {
	for _, d := range documents {
		text = append(append(text, d...), '\n')
	}
	return text
}
