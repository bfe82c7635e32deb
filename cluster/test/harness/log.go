package harness

import (
	"encoding/json"
	"path"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/review"
)

// A LogLine is one line of the provider's log.
type LogLine struct {
	Message                              string `json:"msg"`
	Resource, Server, User, Cause, Error string
	Change                               review.Change
}

// Logged returns the lines about the fixture's server, or its resources, that have the message.
func (f *Fixture) Logged(message string) (lines []LogLine) {
	for text := range strings.Lines(Provider.Log()) {
		var l LogLine
		if json.Unmarshal([]byte(text), &l) != nil || l.Message != message {
			continue
		}
		// An earlier test's server may have had the same port.
		if l.Resource == "" && l.Server == f.PG.Address() || strings.Contains(l.Resource, "/"+f.NS+"/") || strings.Contains(l.Resource, "/"+f.NS+"-") {
			lines = append(lines, l)
		}
	}
	return lines
}

// Changes returns what the provider has logged of its writes for a resource.
func (f *Fixture) Changes(u Object) (lines []LogLine) {
	for _, l := range f.Logged("Changed the server") {
		if l.Resource == path.Join(u.GetKind(), u.GetNamespace(), u.GetName()) {
			lines = append(lines, l)
		}
	}
	return lines
}
