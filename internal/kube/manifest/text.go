package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

// Text returns a file's content as UTF-8 with Unix line ends and no byte order mark.
func Text(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("cannot decode text: %w", err)
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), nil
}

// Documents splits YAML, or a stream of JSON values, into documents. It leaves
// out those that hold only comments.
func Documents(data []byte) ([][]byte, error) {
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	docs, ok := splitJSON(text)
	if !ok {
		docs = splitYAML(text)
	}
	if len(docs) > maxDocuments {
		return nil, errDocuments
	}
	return docs, nil
}

// splitJSON, like splitYAML, stops once it has too many.
func splitJSON(text []byte) (docs [][]byte, ok bool) {
	stream := json.NewDecoder(bytes.NewReader(text))
	for len(docs) <= maxDocuments {
		var doc json.RawMessage
		if err := stream.Decode(&doc); err != nil {
			return docs, errors.Is(err, io.EOF)
		}
		docs = append(docs, doc)
	}
	return docs, true
}

// splitYAML works by lines: YAML allows a marker in the first column nowhere
// but between documents, not even in a quoted string.
func splitYAML(text []byte) [][]byte {
	var docs [][]byte
	var doc []byte
	filled := false
	flush := func() {
		if filled {
			docs = append(docs, doc)
		}
		doc, filled = nil, false
	}
	for line := range bytes.Lines(text) {
		// Files that were joined with cat each keep their byte order mark.
		line = bytes.TrimPrefix(line, []byte(byteOrderMark))
		switch {
		case len(docs) > maxDocuments:
			return docs
		case hasMarker(line, "..."):
			flush()
			continue
		case hasMarker(line, "---"):
			flush()
			line = bytes.TrimLeft(line[3:], " \t")
		case !filled && bytes.HasPrefix(line, []byte("%")):
			continue
		}
		content := bytes.TrimSpace(line)
		filled = filled || len(content) > 0 && content[0] != '#'
		doc = append(doc, line...)
	}
	flush()
	return docs
}

func hasMarker(line []byte, marker string) bool {
	rest, ok := bytes.CutPrefix(line, []byte(marker))
	return ok && (len(rest) == 0 || rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\n')
}
