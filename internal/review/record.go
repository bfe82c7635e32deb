package review

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// These keep a log line short enough for the usual collectors, whatever the change.
const (
	mostItems = 20
	mostBytes = 1000
)

// Bounded is a copy of the change in which long lists and values are cut, each with a mark that says so.
func (c Change) Bounded() Change {
	c.Joins = few(c.Joins)
	c.Fields = first(c.Fields, func(more string) Field { return Field{Name: more} })
	for i, f := range c.Fields {
		c.Fields[i] = Field{Name: f.Name, Of: Cut(f.Of, mostBytes), On: few(f.On), From: short(f.From), To: short(f.To)}
	}
	c.Losses = first(c.Losses, func(more string) Loss { return Loss{What: more} })
	for i, l := range c.Losses {
		c.Losses[i].On = few(l.On)
	}
	c.Steps = first(c.Steps, func(more string) Step { return Step{SQL: []string{more}} })
	for i, s := range c.Steps {
		c.Steps[i].SQL, c.Steps[i].Attributes = few(s.SQL), map[string]json.RawMessage{}
		for name, value := range s.Attributes {
			c.Steps[i].Attributes[name] = short(value)
		}
	}
	return c
}

// first copies the first items, and adds one that counts the others.
func first[T any](items []T, rest func(more string) T) []T {
	if len(items) <= mostItems {
		return slices.Clone(items)
	}
	return append(slices.Clone(items[:mostItems]), rest(fmt.Sprintf("[%d more]", len(items)-mostItems)))
}

func few(texts []string) []string {
	texts = first(texts, func(more string) string { return more })
	for i, text := range texts {
		texts[i] = Cut(text, mostBytes)
	}
	return texts
}

func short(raw json.RawMessage) json.RawMessage {
	if len(raw) <= mostBytes {
		return raw
	}
	return kind.Encode(Cut(show(raw), mostBytes))
}
