package imports

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/cli-runtime/pkg/printers"

	"github.com/xpg-project/provider-postgresql/internal/cli/imports/draft"
	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// A list is a List, as kubectl reads it.
type list struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Items      []json.RawMessage `json:"items"`
}

// print writes the manifests to standard output, and all else to standard error.
func (c *command) print(result draft.Result) error {
	out := bufio.NewWriter(c.streams.Out)
	if err := errors.Join(c.write(out, result), out.Flush()); err != nil {
		return fmt.Errorf("cannot write the manifests: %w", err)
	}
	for _, note := range slices.Concat(result.Notes, result.Doubts) {
		output.Warn(c.streams.ErrOut, printers.EscapeTerminal(strings.ReplaceAll(note.String(), "\n", " ")))
	}
	if result.Caveat != "" {
		output.Warn(c.streams.ErrOut, result.Caveat)
	}
	if printed := len(result.Configs) + len(result.Manifests); printed+result.LeftOut > 0 {
		fmt.Fprintf(c.streams.ErrOut, "%s printed, %s left out\n", output.Counted(printed, "manifest"), output.Counted(result.LeftOut, "PostgreSQL resource"))
	}
	return nil
}

func (c *command) write(w io.Writer, result draft.Result) error {
	if c.output != output.JSON {
		return errors.Join(draft.WriteYAML(w, result.Configs), draft.WriteYAML(w, result.Manifests))
	}
	all := list{APIVersion: "v1", Kind: "List", Items: []json.RawMessage{}}
	for _, config := range result.Configs {
		all.Items = append(all.Items, kind.Encode(config))
	}
	for _, m := range result.Manifests {
		all.Items = append(all.Items, kind.Encode(m))
	}
	return c.output.Encode(w, all)
}
