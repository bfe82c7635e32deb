// Package bounded reads and measures what users supply, before anything is built from it.
package bounded

import (
	"bytes"
	"fmt"
	"io"
)

// MaxDepth is how deep lists and maps may nest. Indented output grows with the depth.
const MaxDepth = 100

// ErrDepth refuses what nests deeper.
var ErrDepth = fmt.Errorf("it nests deeper than the limit of %d levels", MaxDepth)

// Read returns all of r, or stops at a limit of whole MiB.
func Read(r io.Reader, limit int) ([]byte, error) {
	// Growing one slice would take twice the limit to refuse an endless input.
	const chunkSize = 1 << 20
	var chunks [][]byte
	for size := 0; ; {
		chunk, err := io.ReadAll(io.LimitReader(r, chunkSize))
		if err != nil {
			return nil, err
		}
		if size += len(chunk); size > limit {
			return nil, fmt.Errorf("it is larger than the limit of %d MiB", limit>>20)
		}
		if chunks = append(chunks, chunk); len(chunk) < chunkSize {
			return bytes.Join(chunks, nil), nil
		}
	}
}

// JSONValues counts the items of all lists and maps in JSON text, and an empty one as one.
// Decoded, an item of two bytes can take hundreds.
func JSONValues(text []byte) (values int, err error) {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == ',':
			values++
		case c == '[', c == '{':
			values++
			if depth++; depth > MaxDepth {
				return 0, ErrDepth
			}
		case c == ']', c == '}':
			depth--
		}
	}
	return values, nil
}
