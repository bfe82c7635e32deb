package imports

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/xpg-project/provider-postgresql/internal/bounded"
)

const maxSize = 128 << 20

// readInput returns the file, or standard input, as UTF-8.
func readInput(path string, stdin io.Reader) ([]byte, error) {
	input := stdin
	if path != "" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	} else if w, ok := input.(io.Writer); ok && printers.IsTerminal(w) {
		return nil, errors.New("give --dsn or a file, or pipe in a Terraform plan or state, or resources of provider-sql")
	}
	// PowerShell redirects into UTF-16, or UTF-8 with a byte order mark.
	text, err := bounded.Read(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxSize)
	if err != nil {
		return nil, fmt.Errorf("cannot read the input: %w", err)
	}
	return text, nil
}

var yamlObject = regexp.MustCompile(`(?m)(^[ -]*|[{,] *)["']?apiVersion["']? *:`)

// holdsManifests tells Kubernetes objects from Terraform's JSON, which may have some among its attributes.
func holdsManifests(text []byte) bool {
	var first struct{ APIVersion string }
	if json.NewDecoder(bytes.NewReader(text)).Decode(&first) == nil {
		return first.APIVersion != ""
	}
	return yamlObject.Match(text) && !bytes.Contains(text, []byte(`"terraform_version"`))
}
