package postgres

import (
	"regexp"
	"strings"
)

// verifiers matches the forms in which PostgreSQL stores a password. The server runs all
// iterations of a verifier when it is set, so those with a million or more do not count.
var verifiers = regexp.MustCompile(`SCRAM-SHA-256\$[1-9]\d{0,5}:` + base64Text + `\$[A-Za-z0-9+/]{43}=:[A-Za-z0-9+/]{43}=|md5[0-9a-f]{32}`)

const base64Text = `(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}(?:[A-Za-z0-9+/]{2}|[A-Za-z0-9+/]=|==)`

// AsVerifier returns a value without the white space that a file adds, and whether the
// server would store that as it is. It would take anything else for the password itself.
func AsVerifier(value []byte) (verifier string, ok bool) {
	verifier = strings.TrimSpace(strings.TrimPrefix(string(value), "\ufeff"))
	return verifier, verifier != "" && verifiers.FindString(verifier) == verifier
}
