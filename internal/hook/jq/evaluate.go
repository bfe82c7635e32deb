package jq

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/itchyny/gojq"
)

const (
	maxResult = 8 << 20
	maxValues = 10_000
	maxDepth  = 1000
	// maxMessage is in characters. An error is kept for each object that a filter fails on.
	maxMessage = 1000
	// cacheLimit bounds the total source of the compiled filters that are kept.
	cacheLimit = 64 << 10
)

var (
	errSize  = fmt.Errorf("the filter gives more than the limit of %d MiB", maxResult>>20)
	errDepth = fmt.Errorf("the filter's result nests deeper than the limit of %d levels", maxDepth)
)

// An evaluator is the sandbox's side. It keeps compiled filters by source, and starts afresh when full.
type evaluator struct {
	compiled map[string]*gojq.Code
	size     int
}

func (e *evaluator) answer(req request) (r response) {
	code, err := e.compile(req.Source)
	if err == nil && req.Document != nil {
		r.Result, err = evaluate(code, req.Document)
	}
	if err != nil {
		return response{Error: new(fmt.Sprintf("%.*s", maxMessage, err.Error()))}
	}
	return r
}

func (e *evaluator) compile(source string) (*gojq.Code, error) {
	if code, ok := e.compiled[source]; ok {
		return code, nil
	}
	query, err := gojq.Parse(source)
	if err != nil {
		return nil, err
	}
	code, err := gojq.Compile(query)
	if err != nil {
		return nil, err
	}
	if e.compiled == nil || e.size+len(source) > cacheLimit {
		*e = evaluator{compiled: map[string]*gojq.Code{}}
	}
	e.compiled[source] = code
	// Even a short filter holds a copy of each builtin that it calls.
	e.size += len(source) + 256
	return code, nil
}

func evaluate(code *gojq.Code, document []byte) (json.RawMessage, error) {
	var input any
	d := json.NewDecoder(bytes.NewReader(document))
	d.UseNumber() // It keeps large integers exact.
	if err := d.Decode(&input); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	var values []any
	left := room(maxResult)
	for iter := code.RunWithContext(ctx, input); ; {
		value, ok := iter.Next()
		if !ok {
			break
		}
		if err, failed := value.(error); failed && ctx.Err() != nil {
			return nil, service.TimeError()
		} else if failed {
			return nil, err
		}
		if err := left.spend(value, maxDepth); err != nil {
			return nil, err
		}
		if values = append(values, value); len(values) > maxValues {
			return nil, fmt.Errorf("the filter gives more than %d values", maxValues)
		}
	}
	var result any
	if len(values) == 1 {
		result = values[0]
	} else if len(values) > 1 {
		result = values
	}
	text, err := gojq.Marshal(result)
	if len(text) > maxResult {
		return nil, errSize
	}
	return text, err
}

// room is the bytes that a result may still take.
type room int

// spend takes about the length of a value's JSON. Values share their parts,
// so one that is small in memory can be vast as text.
func (r *room) spend(value any, levels int) error {
	if levels < 0 {
		return errDepth
	}
	switch v := value.(type) {
	case string:
		*r -= room(len(v))
	case json.Number:
		*r -= room(len(v) - 1)
	case []any:
		for _, item := range v {
			if err := r.spend(item, levels-1); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, item := range v {
			*r -= room(len(key))
			if err := r.spend(item, levels-1); err != nil {
				return err
			}
		}
	}
	if *r--; *r < 0 {
		return errSize
	}
	return nil
}
