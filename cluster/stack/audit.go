package stack

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"
)

const (
	auditLog    = "audit.log"
	auditPolicy = "apiVersion: audit.k8s.io/v1\nkind: Policy\nomitStages: [RequestReceived]\nrules: [{level: None, verbs: [watch]}, {level: Metadata}]\n"
)

// A Request is an entry of the API server's audit log.
type Request struct {
	Verb      string
	UserAgent string
	ObjectRef struct{ Resource, Subresource string }
}

// Mutates reports whether the request asked for a change.
func (r Request) Mutates() bool { return r.Verb != "get" && r.Verb != "list" }

// Traffic is what the servers of an audited stack were asked.
type Traffic struct {
	Requests []Request
	Logins   int
}

// Audit returns a function that gives the traffic since this call.
func (s *Stack) Audit() func() (Traffic, error) {
	logins := func() int { return strings.Count(s.Postgres.Log(), "connection authorized") }
	before := logins()
	info, statErr := os.Stat(s.path(auditLog))
	return func() (t Traffic, err error) {
		if statErr != nil {
			return t, statErr
		}
		f, err := os.Open(s.path(auditLog))
		if err != nil {
			return t, err
		}
		defer f.Close()
		t.Logins = logins() - before
		for d := json.NewDecoder(io.NewSectionReader(f, info.Size(), 1<<60)); ; {
			var r Request
			// The last entry may be half written.
			if err := d.Decode(&r); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return t, nil
			} else if err != nil {
				return t, err
			}
			t.Requests = append(t.Requests, r)
		}
	}
}
