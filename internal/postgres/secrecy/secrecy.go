// Package secrecy guesses which options, settings and texts hold a secret, as nothing on a server marks them.
package secrecy

import "regexp"

const (
	serverPair = `\b(host|hostaddr|dbname)=`
	// Inside a literal, a password's own quotes are doubled.
	givenPassword = `\bpassword=('')?[^\s%']`
)

var (
	passwordOption = regexp.MustCompile(`(?i)password$`)
	// Each wrapper has its own names.
	secretOption = regexp.MustCompile(`(?i)secret|(token|passwd|passphrase|pwd|credentials?|(^|[_.])pass|(^|[_.])key|(api|access|private)key)(_?v?\d+)?$`)
	// Some wrappers take a whole connection string as one option.
	passwordPair = regexp.MustCompile(`(?i)\b(password|pwd)\s*=`)
	loginText    = regexp.MustCompile(`(?i)` + serverPair + `[^'\n]*` + givenPassword + `|` + givenPassword + `(''|[^'\n])*` + serverPair +
		`|://[^/\s:@']*:[^\s@/%'][^\s@/']*@`)
)

// IsPasswordOption reports whether the provider leaves an option of that name alone.
func IsPasswordOption(name string) bool { return passwordOption.MatchString(name) }

// SeemsSecret reports whether an option or a setting is better kept out of Git and logs.
func SeemsSecret(name, value string) bool {
	return IsPasswordOption(name) || secretOption.MatchString(name) || passwordPair.MatchString(value) || HoldsLogin(value)
}

// HoldsLogin finds a connection string or a URI with a password, but neither SQL
// about a column of that name nor a template for format().
func HoldsLogin(text string) bool { return loginText.MatchString(text) }
