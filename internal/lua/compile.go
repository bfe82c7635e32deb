package lua

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	glua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"

	"github.com/xpg-project/provider-postgresql/internal/concurrency/sandbox"
	"github.com/xpg-project/provider-postgresql/internal/kube/manifest"
)

// chunkName starts the text of runtime errors, which Argo CD's fixtures match exactly.
const chunkName = "<string>"

// A script is compiled source, or the reason it could not be compiled.
type script struct {
	source string
	proto  *glua.FunctionProto
	names  names
	err    error
	turn   sandbox.Turn
}

// scriptFrom reads no more than it takes to find a script too large. UTF-16
// and CRLF can make a file four times as long as its script.
func scriptFrom(r io.Reader) *script {
	source, err := io.ReadAll(io.LimitReader(r, 5*maxSource))
	if err != nil {
		return &script{err: fmt.Errorf("cannot read script: %w", err)}
	}
	return newScript(source)
}

func newScript(source []byte) *script {
	text, err := manifest.Text(source)
	if err != nil {
		return &script{err: err}
	}
	s := &script{source: string(text), turn: sandbox.NewTurn()}
	if s.proto, s.err = compile(s.source); s.err == nil {
		s.names = namesIn(s.proto)
	}
	return s
}

func compile(source string) (proto *glua.FunctionProto, err error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("script is larger than %d KiB", maxSource>>10)
	}
	defer func() {
		if r := recover(); r != nil {
			proto, err = nil, fmt.Errorf("cannot compile script: %v", r)
		}
	}()
	chunk, err := parse.Parse(strings.NewReader(source), chunkName)
	if err != nil {
		return nil, errors.New(clip(strings.Join(strings.Fields(err.Error()), " ")))
	}
	// The compiler recurses without a limit, and runs outside the worker too.
	if deeperThan(reflect.ValueOf(chunk), maxDepth) {
		return nil, fmt.Errorf("script nests more than %d levels deep", maxDepth)
	}
	return glua.Compile(chunk, chunkName)
}

// deeperThan measures a syntax tree, for which gopher-lua has no visitor.
func deeperThan(node reflect.Value, levels int) bool {
	switch node.Kind() {
	case reflect.Interface:
		return deeperThan(node.Elem(), levels)
	case reflect.Pointer:
		return levels == 0 || deeperThan(node.Elem(), levels-1)
	case reflect.Slice:
		for i := range node.Len() {
			if deeperThan(node.Index(i), levels) {
				return true
			}
		}
	case reflect.Struct:
		for i := range node.NumField() {
			if deeperThan(node.Field(i), levels) {
				return true
			}
		}
	}
	return false
}
