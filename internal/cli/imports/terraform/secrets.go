package terraform

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/kind"
	"github.com/xpg-project/provider-postgresql/internal/postgres/secrecy"
)

// minPassword is the length below which a password is likely to occur in other text by chance.
const minPassword = 10

// passwordsOf lists the known secrets, to find their unmarked copies by.
func passwordsOf(objects []*object) (passwords []string) {
	for _, o := range objects {
		if f, ok := o.Kind.SecretField(); ok {
			passwords = append(passwords, kind.Text(o.state, f.Name))
		}
		for name, value := range optionsOf(o.state["options"]) {
			if secrecy.IsPasswordOption(name) {
				passwords = append(passwords, value)
			}
		}
	}
	return slices.DeleteFunc(passwords, func(p string) bool { return len(p) < minPassword })
}

func optionsOf(raw json.RawMessage) (options map[string]string) {
	_ = json.Unmarshal(raw, &options) // Anything else holds no option.
	return options
}

// screen returns a field's value without password options, and whether the rest holds a secret.
func (o *object) screen(f kind.Field, passwords []string) (raw json.RawMessage, secret bool) {
	raw, mark := o.state[f.Name], markOf(o.marks, f.Name)
	holdsSecret := func(text string) bool {
		return secrecy.HoldsLogin(text) || slices.ContainsFunc(passwords, func(p string) bool { return strings.Contains(text, p) })
	}
	if f.Name != "options" {
		// A name is no secret for being part of a bad password, or equal to one.
		free := f.Format == nil
		return raw, marked(mark) || free && slices.ContainsFunc(textsIn(raw), holdsSecret)
	}
	options := optionsOf(raw)
	for _, name := range slices.Sorted(maps.Keys(options)) {
		switch {
		case name == "password" && o.Kind.Access:
			o.Note(passwordStays)
		case secrecy.IsPasswordOption(name):
			o.Note("a password option is not carried over; it stays as it is on the server")
		default:
			secret = secret || marked(markOf(mark, name)) || secrecy.SeemsSecret(name, options[name]) || holdsSecret(options[name])
			continue
		}
		delete(options, name)
	}
	return kind.Encode(options), secret
}

// markOf is the part of sensitive_values for one key. A mark on the whole covers its parts.
func markOf(marks json.RawMessage, key string) json.RawMessage {
	var parts kind.Values
	if json.Unmarshal(marks, &parts) != nil {
		return marks
	}
	return parts[key]
}

func marked(mark json.RawMessage) bool { return slices.ContainsFunc(leaves(mark), isTrue) }

func textsIn(raw json.RawMessage) (texts []string) {
	for _, leaf := range leaves(raw) {
		texts = append(texts, kind.Texts(leaf)...)
	}
	return texts
}

// leaves are the values at any depth that are neither list nor map.
func leaves(raw json.RawMessage) (all []json.RawMessage) {
	var items []json.RawMessage
	if entries := (kind.Values{}); json.Unmarshal(raw, &entries) == nil {
		items = slices.Collect(maps.Values(entries))
	} else if json.Unmarshal(raw, &items) != nil {
		return []json.RawMessage{raw}
	}
	for _, item := range items {
		all = append(all, leaves(item)...)
	}
	return all
}
