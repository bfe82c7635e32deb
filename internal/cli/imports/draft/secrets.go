package draft

import "regexp"

var (
	passwordOption = regexp.MustCompile(`(?i)password$`)
	// Nothing marks an option as secret, and each wrapper has its own names.
	secretOption = regexp.MustCompile(`(?i)(secret|token|passwd|passphrase|pwd|credentials?|(^|[_.])pass|(^|[_.])key|(api|access|private|secret)key)$`)
	// Some wrappers take a whole connection string as one option.
	passwordPair = regexp.MustCompile(`(?i)\b(password|pwd)\s*=`)
	loginText    = regexp.MustCompile(`(?i)\b(host|hostaddr|dbname)=[^'\n]*\bpassword=[^\s%']|://[^/\s:@']*:[^\s@/%'][^\s@/']*@`)
)

// IsPasswordOption reports whether the provider leaves an option of that name alone.
func IsPasswordOption(name string) bool { return passwordOption.MatchString(name) }

// SeemsSecret reports whether an option or a setting is better kept out of Git.
func SeemsSecret(name, value string) bool {
	return IsPasswordOption(name) || secretOption.MatchString(name) || passwordPair.MatchString(value) || HoldsLogin(value)
}

// HoldsLogin finds a connection string or a URI with a password, but neither SQL
// about a column of that name nor a template for format().
func HoldsLogin(text string) bool { return loginText.MatchString(text) }
