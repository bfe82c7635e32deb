package draft

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"go.yaml.in/yaml/v2"

	"github.com/xpg-project/provider-postgresql/internal/kind"
)

// WriteYAML writes a document for each manifest. sigs.k8s.io/yaml would parse
// their JSON as YAML, which refuses or rewrites some characters of a name or a body.
func WriteYAML[T Manifest | Config](w io.Writer, manifests []T) error {
	for _, m := range manifests {
		var doc map[string]any
		decoder := json.NewDecoder(bytes.NewReader(kind.Encode(m)))
		decoder.UseNumber() // A large float would get an exponent.
		if err := decoder.Decode(&doc); err != nil {
			return err
		}
		text, err := yaml.Marshal(doc)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}
