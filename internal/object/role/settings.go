package role

import (
	"maps"
	"math"
	"regexp"
	"strconv"

	"github.com/xpg-project/provider-postgresql/internal/object/internal/settings"
	"github.com/xpg-project/provider-postgresql/internal/postgres"
)

// The parameters that have fields of their own.
const (
	searchPath       = "search_path"
	statementTimeout = "statement_timeout"
	idleTimeout      = "idle_in_transaction_session_timeout"
	assumedRole      = "role"
)

// fieldSettings are the parameters that those fields set.
func (r Role) fieldSettings() settings.Settings {
	s := settings.Settings{
		searchPath: postgres.List(r.SearchPath, ident), assumedRole: r.AssumeRole,
		statementTimeout: strconv.Itoa(r.StatementTimeout), idleTimeout: strconv.Itoa(r.IdleTimeout),
	}
	maps.DeleteFunc(s, func(name, value string) bool { return value == "" || value == "0" && name != assumedRole })
	return s
}

func (r Role) allSettings() settings.Settings {
	s := r.fieldSettings()
	maps.Copy(s, r.Settings)
	return s
}

// readSettings shows each parameter in its own field, unless the spec lists it under settings.
func readSettings(want Want, got *Got) {
	r, stored := &got.Object, settings.Parse(got.Facts.Settings)
	fields := map[string]func(string){
		searchPath:       func(v string) { r.SearchPath = settings.SplitList(searchPath, v) },
		statementTimeout: func(v string) { r.StatementTimeout = milliseconds(v) },
		idleTimeout:      func(v string) { r.IdleTimeout = milliseconds(v) },
		assumedRole:      func(v string) { r.AssumeRole = v },
	}
	for name, read := range fields {
		if _, listed := want.Object.Settings[name]; !listed {
			read(stored[name])
		}
	}
	// A stored zero or empty list overrides the server's value, though its field shows it as unset.
	for _, name := range stored.Names() {
		if _, listed := want.Object.Settings[name]; fields[name] != nil && !listed && r.fieldSettings()[name] == "" {
			got.Facts.Blank = append(got.Facts.Blank, name)
			got.Differs(fieldOf(name))
		}
	}
	maps.DeleteFunc(stored, func(name, _ string) bool {
		_, listed := want.Object.Settings[name]
		return fields[name] != nil && !listed
	})
	r.Settings = settings.Read(want, got, stored, func(r Role) settings.Settings { return r.Settings })
}

// fieldOf is the field of a parameter that has one.
func fieldOf(parameter string) string {
	if parameter == assumedRole {
		return "assume_role"
	}
	return parameter
}

var duration = regexp.MustCompile(`^\s*([\d.eE+]+)\s*(us|ms|s|min|h|d|)\s*$`)

// milliseconds reads a timeout, which may have been set with a unit. It gives
// -1, which no spec can match, for a form that it does not know.
func milliseconds(value string) int {
	if value == "" {
		return 0
	}
	m := duration.FindStringSubmatch(value)
	if m == nil {
		return -1
	}
	n, err := strconv.ParseFloat(m[1], 64)
	if err != nil {
		return -1
	}
	return int(math.Round(n * map[string]float64{"us": 1e-3, "": 1, "ms": 1, "s": 1e3, "min": 6e4, "h": 36e5, "d": 864e5}[m[2]]))
}
