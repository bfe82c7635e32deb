package manifest

import (
	"bytes"
	"fmt"
	"io"
	"os"

	yamltree "go.yaml.in/yaml/v3"

	"github.com/xpg-project/provider-postgresql/internal/bounded"
)

// The limits of one input, over all its documents.
const (
	maxSize      = 64 << 20
	maxDocuments = 200_000
	maxValues    = 2_000_000
	// maxAliased is the text that aliases may stand for. The parser limits only their number.
	maxAliased = 8 << 20
)

var (
	errDocuments = fmt.Errorf("it has more than the limit of %d documents", maxDocuments)
	errValues    = fmt.Errorf("it has more than the limit of %d values", maxValues)
	errAliased   = fmt.Errorf("its YAML aliases expand to more than the limit of %d MiB", maxAliased>>20)
)

// Read returns the documents in r, which may be endless.
func Read(r io.Reader) ([][]byte, error) {
	data, err := bounded.Read(r, maxSize)
	if err != nil {
		return nil, err
	}
	return Documents(data)
}

// ReadFile is Read for a file.
func ReadFile(path string) ([][]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file)
}

// A Parser parses the documents of one input, and keeps their sum within the
// limits. Its zero value is ready for use.
type Parser struct{ values, aliased int }

func (p *Parser) spend(values, aliased int) error {
	p.values, p.aliased = p.values+values, p.aliased+aliased
	switch {
	case p.values > maxValues:
		return errValues
	case p.aliased > maxAliased:
		return errAliased
	}
	return nil
}

func (p *Parser) admitJSON(doc []byte) error {
	values, err := bounded.JSONValues(doc)
	if err != nil {
		return err
	}
	return p.spend(values, 0)
}

func (p *Parser) admitYAML(doc []byte) error {
	if err := p.spend(marks(doc), 0); err != nil {
		return err
	}
	if !bytes.Contains(doc, []byte("&")) || !bytes.Contains(doc, []byte("*")) {
		return nil
	}
	// Only version 3 of the parser gives a tree in which aliases are not yet expanded.
	var root yamltree.Node
	if err := yamltree.Unmarshal(doc, &root); err != nil {
		return err
	}
	_, err := p.spendAliases(&root, map[*yamltree.Node]extent{})
	return err
}

// marks counts the signs that can start an item of a list or a map. It counts
// those in strings too, as only parsing, which takes the memory, tells them apart.
func marks(doc []byte) (n int) {
	for i, c := range doc {
		switch c {
		case ',', '[', '{':
			n++
		case ':', '-', '?':
			if i+1 == len(doc) || doc[i+1] <= ' ' || doc[i+1] > '~' {
				n++
			}
		}
	}
	return n
}

// An extent is the size of a node with its aliases expanded.
type extent struct{ values, bytes int }

// spendAliases needs one pass, as an anchor comes before its aliases.
func (p *Parser) spendAliases(n *yamltree.Node, anchors map[*yamltree.Node]extent) (extent, error) {
	if n.Kind == yamltree.AliasNode {
		e := anchors[n.Alias]
		return e, p.spend(e.values, e.bytes)
	}
	total := extent{values: 1, bytes: len(n.Value)}
	for _, child := range n.Content {
		e, err := p.spendAliases(child, anchors)
		if err != nil {
			return e, err
		}
		total = extent{total.values + e.values, total.bytes + e.bytes}
	}
	if n.Anchor != "" {
		anchors[n] = total
	}
	return total, nil
}
