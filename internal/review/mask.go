package review

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/object"
	"github.com/xpg-project/provider-postgresql/internal/postgres/secrecy"
)

// Hidden stands where a secret is.
const Hidden = "(secret)"

// literals matches a literal with the name of its setting or option, if it has one, or else a quoted name.
var literals = regexp.MustCompile(`((?:"[^"]*"\.?)+ (?:TO )?)?E?((?:'[^']*')+)|"[^"]*"`)

// maskSQL hides the value from a Secret, and what seems secret. A statement may repeat what only the server had.
func maskSQL(statement string) string {
	if strings.Contains(statement, "'") {
		statement = literals.ReplaceAllStringFunc(statement, maskLiteral)
	}
	return strings.ReplaceAll(statement, object.Secret, Hidden)
}

func maskLiteral(token string) string {
	m := literals.FindStringSubmatch(token)
	name, value := strings.ReplaceAll(strings.TrimSuffix(strings.TrimSpace(m[1]), " TO"), `"`, ""), strings.ReplaceAll(m[2], "''", "'")
	if name != "" && secrecy.SeemsSecret(name, value) || secrecy.HoldsLogin(value) {
		return m[1] + Hidden
	}
	return token
}

// mask does the same for a value. Key is its own in a map, or "".
func mask(key string, raw json.RawMessage) json.RawMessage {
	var text string
	var items []json.RawMessage
	var members map[string]json.RawMessage
	switch {
	case kind.Unset(raw):
		return nil
	case json.Unmarshal(raw, &text) == nil:
		if text == object.Secret || secrecy.HoldsLogin(text) || key != "" && secrecy.SeemsSecret(key, text) {
			return kind.Encode(Hidden)
		}
	case json.Unmarshal(raw, &items) == nil:
		for i := range items {
			items[i] = mask("", items[i])
		}
		return kind.Encode(items)
	case json.Unmarshal(raw, &members) == nil:
		for key := range members {
			members[key] = mask(key, members[key])
		}
		return kind.Encode(members)
	}
	return raw
}
