package access

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/xpg-project/provider-postgresql/internal/postgres/effective"
)

// holdings is the answer of access.
type holdings struct {
	Role      string    `json:"role"`
	Login     bool      `json:"login"`
	Superuser bool      `json:"superuser,omitempty"`
	Expired   bool      `json:"expired,omitempty"`
	Rights    []right   `json:"rights"`
	Owns      []owned   `json:"owns"`
	Sessions  []session `json:"sessions"`
	Notes     []string  `json:"notes,omitempty"`
	Warnings  []string  `json:"warnings,omitempty"`

	major int
}

type right struct {
	Database   string         `json:"database"`
	Type       effective.Type `json:"type"`
	Object     string         `json:"object"`
	Privileges []string       `json:"privileges"`
	path
}

// An owned object has no Database if it belongs to the whole server.
type owned struct {
	Database string `json:"database,omitempty"`
	Type     string `json:"type"`
	Object   string `json:"object"`
}

type session struct {
	PID         int        `json:"pid"`
	Database    string     `json:"database,omitempty"`
	Application string     `json:"application,omitempty"`
	Client      string     `json:"client,omitempty"`
	State       string     `json:"state,omitempty"`
	Since       *time.Time `json:"since,omitempty"`
}

func (s session) since() string {
	if s.Since == nil {
		return ""
	}
	return s.Since.UTC().Format(time.RFC3339)
}

func (h *holdings) add(database string, rights []effective.Right) {
	for _, r := range rights {
		h.Rights = append(h.Rights, right{database, r.Object.Type, r.Object.String(), r.Privileges, newPath(r.Path, r.Path.Brief())})
	}
}

// The limits of the text, which -o wide lifts.
const (
	mostNames = 2
	// mostRows is for each database.
	mostRows = 40
)

// A group is the objects that share a row.
type group struct {
	cells [4]string
	names []string
}

// grouped gathers items with equal cells, of which the first is the database, in the order of their first appearance.
func grouped[T any](items []T, wide bool, split func(T) (cells [4]string, name string)) (all []*group) {
	known := map[[4]string]*group{}
	for _, item := range items {
		cells, name := split(item)
		if wide || known[cells] == nil {
			known[cells] = &group{cells: cells}
			all = append(all, known[cells])
		}
		known[cells].names = append(known[cells].names, name)
	}
	return all
}

func (g *group) few() string {
	if len(g.names) <= mostNames {
		return strings.Join(g.names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(g.names[:mostNames], ", "), len(g.names)-mostNames)
}

func (h *holdings) tables(wide bool) [][][]string {
	owns := [][]string{{"OWNS", "IN DATABASE", "OBJECTS"}}
	for _, g := range grouped(h.Owns, wide, func(o owned) ([4]string, string) { return [4]string{o.Database, o.Type}, o.Object }) {
		owns = append(owns, []string{g.cells[1], cmp.Or(g.cells[0], "-"), g.few()})
	}
	sessions := [][]string{{"SESSIONS", "DATABASE", "APPLICATION", "CLIENT", "STATE"}}
	for _, g := range grouped(h.Sessions, wide, func(s session) ([4]string, string) {
		return [4]string{cmp.Or(s.Database, "-"), cmp.Or(s.Application, "-"), cmp.Or(s.Client, "-"), cmp.Or(s.State, "-")}, strconv.Itoa(s.PID)
	}) {
		sessions = append(sessions, append([]string{g.few()}, g.cells[:]...))
	}
	return [][][]string{h.rightsTable(wide), owns, sessions}
}

func (h *holdings) rightsTable(wide bool) [][]string {
	groups := grouped(h.Rights, wide, func(r right) ([4]string, string) {
		privileges := strings.Join(r.Privileges, ", ")
		if r.Columns != nil {
			privileges += " (" + strings.Join(r.Columns, ", ") + ")"
		} else if r.Type == effective.Table && len(r.Privileges) == len(effective.Table.Privileges(h.major)) {
			privileges = "ALL"
		}
		return [4]string{r.Database, string(r.Type), privileges, withAsides(r.How, map[string]bool{limited: r.RowSecurity})}, r.Object
	})
	rows := [][]string{{"DATABASE", "TYPE", "OBJECTS", "PRIVILEGES", "HOW"}}
	for len(groups) > 0 {
		database := groups[0].cells[0]
		n := slices.IndexFunc(groups, func(g *group) bool { return g.cells[0] != database })
		if n < 0 {
			n = len(groups)
		}
		for i, g := range groups[:n] {
			if i == mostRows && !wide {
				rows = append(rows, []string{database, "...", fmt.Sprintf("%d more rows", n-i), "...", "see -o wide"})
				break
			}
			rows = append(rows, []string{database, g.cells[1], g.few(), g.cells[2], g.cells[3]})
		}
		groups = groups[n:]
	}
	return rows
}

func (h *holdings) records() [][]string {
	rows := [][]string{{"record", "database", "type", "object", "privileges", "columns", "how", "row_security"}}
	for _, r := range h.Rights {
		rows = append(rows, []string{"right", r.Database, string(r.Type), r.Object, strings.Join(r.Privileges, ", "), strings.Join(r.Columns, ", "), r.How, strconv.FormatBool(r.RowSecurity)})
	}
	for _, o := range h.Owns {
		rows = append(rows, []string{"owns", o.Database, o.Type, o.Object, "", "", "", ""})
	}
	for _, s := range h.Sessions {
		details := slices.DeleteFunc([]string{s.Application, s.Client, s.State, s.since()}, func(d string) bool { return d == "" })
		rows = append(rows, []string{"session", s.Database, "pid", strconv.Itoa(s.PID), "", "", strings.Join(details, ", "), ""})
	}
	return rows
}

func (h *holdings) remarks() (notes, warnings []string) { return h.Notes, h.Warnings }
