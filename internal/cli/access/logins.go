package access

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/xpg-project/provider-postgresql/internal/cli/output"
	"github.com/xpg-project/provider-postgresql/internal/postgres/effective"
)

// logins is the answer of who-can.
type logins struct {
	Database  string         `json:"database"`
	Type      effective.Type `json:"type"`
	Object    string         `json:"object"`
	Privilege string         `json:"privilege"`
	Logins    []login        `json:"logins"`
	// CouldGain have no path today.
	CouldGain []gain   `json:"couldGain"`
	Notes     []string `json:"notes,omitempty"`
}

type login struct {
	Login   string `json:"login"`
	Expired bool   `json:"expired,omitempty"`
	Paths   []path `json:"paths"`
}

type path struct {
	How         string   `json:"how"`
	Grantee     string   `json:"grantee"`
	SetRole     string   `json:"setRole,omitempty"`
	Through     []string `json:"through,omitempty"`
	Columns     []string `json:"columns,omitempty"`
	RowSecurity bool     `json:"rowSecurity,omitempty"`
}

type gain struct {
	Login string `json:"login"`
	How   string `json:"how"`
}

func newPath(p effective.Path, how string) path {
	return path{How: how, Grantee: p.Grantee(), SetRole: p.SetRole(), Through: p.Through(), Columns: p.Columns, RowSecurity: p.RowSecurity}
}

func newLogins(c *effective.Catalog, q effective.Question) *logins {
	r := &logins{Database: c.Database.Name.Name, Type: q.Object.Type, Object: q.Object.String(), Privilege: q.Privilege, Logins: []login{}, CouldGain: []gain{}}
	for _, a := range c.WhoCan(q) {
		l := login{Login: a.Login.Name, Expired: a.Login.Expired}
		for _, p := range a.Paths {
			l.Paths = append(l.Paths, newPath(p, p.String()))
		}
		r.Logins = append(r.Logins, l)
	}
	for _, g := range c.WhoCould(q) {
		r.CouldGain = append(r.CouldGain, gain{g.Login.Name, g.How})
	}
	if len(r.Logins) == 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("No login can use %s on the %s %s.", r.Privilege, r.Type, r.Object))
	}
	if c.Closed {
		r.Notes = append(r.Notes, "The database takes no connections.")
	}
	if q.Object.RowSecurity {
		r.Notes = append(r.Notes, "The table has row security. Where that applies, its policies pick the rows, which may be none.")
	}
	if q.Object.Children {
		r.Notes = append(r.Notes, "The table has partitions or child tables, which have privileges of their own. Ask about those too.")
	}
	return r
}

// withAsides puts in brackets what else there is to say about a path.
func withAsides(how string, asides map[string]bool) string {
	var said []string
	for aside, applies := range asides {
		if applies {
			said = append(said, aside)
		}
	}
	if said == nil {
		return how
	}
	slices.Sort(said)
	return how + " (" + strings.Join(said, "; ") + ")"
}

const limited = "row security applies"

func (r *logins) tables(wide bool) [][][]string {
	rows := [][]string{{"LOGIN", "HOW"}}
	for _, l := range r.Logins {
		shown := l.Paths
		if !wide {
			// A way around row security says more than a plainer one that is limited.
			first := max(0, slices.IndexFunc(l.Paths, func(p path) bool { return !p.RowSecurity }))
			shown = l.Paths[first : first+1]
		}
		more := len(l.Paths) - len(shown)
		for _, p := range shown {
			asides := map[string]bool{"password expired": l.Expired, limited: p.RowSecurity, output.Counted(more, "more path"): more > 0}
			rows = append(rows, []string{l.Login, withAsides(p.How, asides)})
		}
	}
	return [][][]string{rows}
}

func (r *logins) records() [][]string {
	rows := [][]string{{"login", "how", "expired", "row_security"}}
	for _, l := range r.Logins {
		for _, p := range l.Paths {
			rows = append(rows, []string{l.Login, p.How, strconv.FormatBool(l.Expired), strconv.FormatBool(p.RowSecurity)})
		}
	}
	return rows
}

func (r *logins) remarks() (notes, warnings []string) {
	notes = slices.Clone(r.Notes)
	for _, g := range r.CouldGain {
		notes = append(notes, fmt.Sprintf("The login %s could give itself %s: %s.", g.Login, r.Privilege, g.How))
	}
	return notes, nil
}
