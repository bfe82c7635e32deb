package lua

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gobwas/glob"

	"github.com/xpg-project/provider-postgresql/internal/kube/manifest"
)

const blobKey = "resource.customizations"

// A customization is what argocd-cm says about one lookup key.
type customization struct {
	Health  string `json:"health.lua"`
	Actions string `json:"actions"`
	// Checked but unused: every script gets the same libraries.
	UseOpenLibs bool `json:"health.lua.useOpenLibs"`

	// Where each field came from, for errors.
	healthKey, actionsKey string
}

type actionsYAML struct {
	Discovery   string           `json:"discovery.lua,omitempty"`
	Definitions []definitionYAML `json:"definitions,omitempty"`
	Merge       bool             `json:"mergeBuiltinActions,omitempty"`
}

type definitionYAML struct {
	Name   string `json:"name"`
	Source string `json:"action.lua"`
}

// FromConfigMap reads both of argocd-cm's key forms, and ignores other keys.
// Any fault fails the whole load, with an error that names the key.
func FromConfigMap(data map[string]string) (*Scripts, error) {
	var parser manifest.Parser
	all, err := readBlob(&parser, data[blobKey])
	if err != nil {
		return nil, fmt.Errorf("key %s: %w", blobKey, err)
	}
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if err := readSplitKey(all, key, data[key]); err != nil {
			return nil, fmt.Errorf("key %s: %w", key, err)
		}
	}

	s := &Scripts{exact: map[string]entry{}}
	for _, key := range slices.SortedFunc(maps.Keys(all), mostSpecificFirst) {
		c := all[key]
		var e entry
		if e.health, err = compileIfAny(c.Health); err != nil {
			return nil, fmt.Errorf("key %s: %w", c.healthKey, err)
		}
		if e.actions, err = compileActions(&parser, c.Actions); err != nil {
			return nil, fmt.Errorf("key %s: %w", c.actionsKey, err)
		}
		switch {
		case !strings.ContainsAny(key, "*?[{"):
			s.exact[key] = e
		case e.health != nil:
			pattern, err := glob.Compile(key)
			if err != nil {
				return nil, fmt.Errorf("key %s: bad pattern: %w", c.healthKey, err)
			}
			s.wildcards = append(s.wildcards, wildcard{entry: entry{health: e.health}, pattern: pattern})
		}
	}
	return s, nil
}

func readBlob(parser *manifest.Parser, blob string) (map[string]customization, error) {
	var parsed map[string]customization
	if err := parser.Unmarshal([]byte(blob), &parsed); err != nil {
		return nil, err
	}
	all := make(map[string]customization, len(parsed))
	for key, c := range parsed {
		c.healthKey = fmt.Sprintf("%s, entry %q", blobKey, key)
		c.actionsKey = c.healthKey
		all[key] = c
	}
	return all, nil
}

func readSplitKey(all map[string]customization, key, value string) error {
	rest, ours := strings.CutPrefix(key, blobKey+".")
	field, suffix, complete := strings.Cut(rest, ".")
	if !ours || !complete {
		return nil
	}
	if strings.Count(suffix, "_") > 1 {
		return errors.New("want GROUP_Kind or Kind at the end, with at most one underscore")
	}
	lookup := strings.Replace(suffix, "_", "/", 1)
	if suffix == "all" {
		lookup = "*/*"
	}

	c := all[lookup]
	switch field {
	case "health":
		c.Health, c.healthKey = value, key
	case "actions":
		c.Actions, c.actionsKey = value, key
	case "useOpenLibs":
		if _, err := strconv.ParseBool(value); err != nil {
			return fmt.Errorf("want true or false, not %q", value)
		}
	case "ignoreDifferences", "ignoreResourceUpdates", "knownTypeFields":
	default:
		return fmt.Errorf("unknown type %q; want health, actions or useOpenLibs", field)
	}
	all[lookup] = c
	return nil
}

func compileIfAny(source string) (*script, error) {
	if source == "" {
		return nil, nil
	}
	s := newScript([]byte(source))
	return s, s.err
}

func compileActions(parser *manifest.Parser, text string) (actionSet, error) {
	if text == "" {
		return actionSet{}, nil
	}
	var parsed actionsYAML
	if err := parser.Unmarshal([]byte(text), &parsed); err != nil {
		return actionSet{}, err
	}
	discovery, err := compileIfAny(parsed.Discovery)
	if err != nil {
		return actionSet{}, fmt.Errorf("discovery.lua: %w", err)
	}
	set := actionSet{present: true, merge: parsed.Merge, discovery: discovery, byName: map[string]*script{}}
	// Backwards, so that the first of two with one name wins.
	for _, d := range slices.Backward(parsed.Definitions) {
		s := newScript([]byte(d.Source))
		if s.err != nil {
			return actionSet{}, fmt.Errorf("action %q: %w", d.Name, s.err)
		}
		set.byName[d.Name] = s
	}
	return set, nil
}

var globSyntax = regexp.MustCompile(`[*?]|\[[^\]]*\]|\{[^}]*\}`)

// mostSpecificFirst orders patterns by most literal characters, then fewest
// stars, then name. Argo CD picks among them at random.
func mostSpecificFirst(a, b string) int {
	literal := func(pattern string) int { return len(globSyntax.ReplaceAllString(pattern, "")) }
	return cmp.Or(
		cmp.Compare(literal(b), literal(a)),
		cmp.Compare(strings.Count(a, "*"), strings.Count(b, "*")),
		cmp.Compare(a, b),
	)
}
